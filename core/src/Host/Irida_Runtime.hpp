#pragma once

// What Irida needs from Linux: shared memory, a clock, and a way to wait politely.

#include <impl/backend/Irida_Platform.hpp>
#include <impl/os/Irida_Descriptor.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace Irida::Impl {

/// A mapping of an anonymous memory file. The file has no name in /dev/shm, so that file system's
/// size does not matter, other users cannot open it, and it goes with its last process.
class SharedMemory {
 public:
  SharedMemory() = default;
  SharedMemory(SharedMemory&& other) noexcept;
  SharedMemory& operator=(SharedMemory&& other) noexcept;
  ~SharedMemory();

  /// No page may be touched before it is reserved.
  static SharedMemory create(std::size_t bytes);
  /// The same without a file or a handle, for a rank without peers. MPI copies faster out of such
  /// pages, and more systems make them large. `bytes` is a multiple of 2 MiB.
  static SharedMemory create_private(std::size_t bytes);
  /// Whether the creator's descriptor can be reached through /proc. It cannot from another user or
  /// PID namespace, or if the creator is not dumpable.
  static bool is_reachable(const MemoryHandle& handle);
  /// Maps what another process of the same user created and still holds: from `passed`, if that
  /// process has passed its file() here, and otherwise through /proc.
  static SharedMemory open(const MemoryHandle& handle, std::size_t bytes, Descriptor passed = {});

  /// For the creator: takes the pages now, so that a shortage is an error and not a later signal.
  /// `processes` are doing the same at this time.
  void reserve(std::size_t offset, std::size_t bytes, int processes) const;

  MemoryHandle handle() const;
  const Descriptor& file() const { return m_file; }
  std::byte* data() const { return m_data; }

 private:
  void map(std::size_t bytes);

  bool m_is_private = false;
  Descriptor m_file;  ///< kept by the creator only
  std::byte* m_data = nullptr;
  std::size_t m_bytes = 0;
};

std::uint64_t steady_nanoseconds();

bool mpi_is_running();

/// One round of a long wait: yields, later sleeps, and keeps the caller's MPI messages moving.
void idle(std::uint64_t round);

/// Whether the MPI library has one of these functions and it says yes, or is Cray's with its GPU
/// support switched on.
bool mpi_reports_gpu_support(std::initializer_list<const char*> queries);

/// How many ranks the launcher says it started on this node, in any communicator; 1 if unknown.
int ranks_launched_on_node();

}  // namespace Irida::Impl
