#pragma once

// One collective call as the benchmark sees it, and the interface of those that can make it.

#include <Irida_CollectiveConfig.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <memory>

namespace Perf {

enum class Type { Int8, Int32, Int64, Half, BFloat16, Float, Double };
inline constexpr std::array type_names{"int8",     "int32", "int64", "half",
                                       "bfloat16", "float", "double"};

enum class Operation { Sum, Prod, Min, Max };
inline constexpr std::array operation_names{"sum", "prod", "min", "max"};

struct Job {
  Irida::Collective collective;
  Type type;
  Operation operation;
  int root;
  std::size_t element_bytes;
  std::size_t count;  ///< elements in one block
  /// This rank's, which are 0 where it has no input or no output.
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

  /// Collective. The result starts the job once on the default instance; it is empty if this
  /// library has no such call.
  virtual std::function<void()> prepare(const Job& job) = 0;
};

struct BaselineSetup {
  std::size_t capacity;  ///< the most bytes in an input or an output
  void* stream;
};

/// On a GPU it goes through pinned memory unless `gpu_aware`.
std::unique_ptr<Baseline> make_mpi_baseline(const BaselineSetup& setup, bool gpu_aware);
/// One copy, by rank 0, of as many bytes as all ranks together must read and write.
std::unique_ptr<Baseline> make_copy_baseline();
/// These two exist where CMake found the library.
std::unique_ptr<Baseline> make_nccl_baseline(const BaselineSetup& setup);
std::unique_ptr<Baseline> make_nvshmem_baseline(const BaselineSetup& setup);

}  // namespace Perf
