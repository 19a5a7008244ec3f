#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace Perf {

/// A baseline: another library's one-sided access to host memory. Offsets and sizes are in words.
class OneSided {
 public:
  OneSided() = default;
  OneSided(const OneSided&) = delete;
  OneSided& operator=(const OneSided&) = delete;
  virtual ~OneSided() = default;

  /// This rank's part of the memory.
  virtual std::uint64_t* memory() = 0;
  virtual void put(std::size_t to, const std::uint64_t* from, std::size_t words, int rank) = 0;
  virtual void get(std::uint64_t* to, std::size_t from, std::size_t words, int rank) = 0;
  /// Waits for all puts and gets.
  virtual void complete() = 0;
  virtual std::uint64_t fetch_add(std::size_t at, std::uint64_t value, int rank) = 0;
  virtual void signal(std::size_t at, std::uint64_t value, int rank) = 0;
  virtual void wait_for(std::size_t at, std::uint64_t value) = 0;
};

/// Collective.
std::unique_ptr<OneSided> make_mpi_window(std::size_t words);
/// Collective, and defined only if CMake found OpenSHMEM.
std::unique_ptr<OneSided> make_shmem_heap(std::size_t words);

}  // namespace Perf
