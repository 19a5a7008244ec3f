#pragma once

// One collective call as the benchmark sees it, and the interface of the baselines.

#include <cli/Names.hpp>

#include <Irida_CollectiveConfig.hpp>

#include <cstddef>
#include <functional>
#include <memory>

namespace Perf {

enum class Type { Int8, Int32, Int64, Half, BFloat16, Float, Double };

constexpr const char* to_string(Type type) {
  switch (type) {
    case Type::Int8:
      return "int8";
    case Type::Int32:
      return "int32";
    case Type::Int64:
      return "int64";
    case Type::Half:
      return "half";
    case Type::BFloat16:
      return "bfloat16";
    case Type::Float:
      return "float";
    case Type::Double:
      return "double";
  }
  return nullptr;
}

inline constexpr auto all_types = Cli::all_named<Type>;

enum class Operation { Sum, Prod, Min, Max };

constexpr const char* to_string(Operation operation) {
  switch (operation) {
    case Operation::Sum:
      return "sum";
    case Operation::Prod:
      return "prod";
    case Operation::Min:
      return "min";
    case Operation::Max:
      return "max";
  }
  return nullptr;
}

inline constexpr auto all_operations = Cli::all_named<Operation>;

/// What an exclusive scan starts from.
inline constexpr int scan_init = 1;

struct Job {
  Irida::Collective collective;
  Type type;
  Operation operation;
  int root;
  std::size_t element_bytes;
  std::size_t count;  ///< elements in one block
  /// The sizes on this rank: 0 if it has no input, or no output.
  std::size_t in_bytes;
  std::size_t out_bytes;
  /// Ordinary memory that the execution space can reach. A broadcast uses `in` alone.
  std::byte* in;
  std::byte* out;
};

/// Another library that is timed beside Irida.
class Baseline {
 public:
  Baseline() = default;
  Baseline(const Baseline&) = delete;
  Baseline& operator=(const Baseline&) = delete;
  virtual ~Baseline() = default;

  /// Collective. Returns a function that starts the job once on the default instance, or an empty
  /// one if this library has no such call.
  virtual std::function<void()> prepare(const Job& job) = 0;
};

struct BaselineSetup {
  std::size_t capacity;  ///< the most bytes in an input or an output
  void* stream;          ///< the GPU stream of Kokkos's default instance
};

/// On a GPU the data is staged through pinned host memory, unless `gpu_aware`.
std::unique_ptr<Baseline> make_mpi_baseline(const BaselineSetup& setup, bool gpu_aware);
/// A bound from memory bandwidth: rank 0 makes one local copy that reads and writes as many bytes
/// as the collective must on all ranks together.
std::unique_ptr<Baseline> make_copy_baseline();
/// These two are defined only if CMake found the library.
std::unique_ptr<Baseline> make_nccl_baseline(const BaselineSetup& setup);
std::unique_ptr<Baseline> make_nvshmem_baseline(const BaselineSetup& setup);

}  // namespace Perf
