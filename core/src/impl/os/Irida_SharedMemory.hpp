#pragma once

#include <impl/os/Irida_Descriptor.hpp>

#include <array>
#include <cstddef>

namespace Irida::Impl {

/// What another process needs in order to map a block of host or GPU memory.
using MemoryHandle = std::array<std::byte, 64>;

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

}  // namespace Irida::Impl
