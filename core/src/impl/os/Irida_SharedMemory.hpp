#pragma once

#include <impl/os/Irida_Descriptor.hpp>

#include <array>
#include <cstddef>
#include <memory>

namespace Irida::Impl {

/// What another process needs in order to map a block of host or GPU memory.
using MemoryHandle = std::array<std::byte, 64>;

/// The size of a huge page, on x86-64 and on GPUs.
inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// A mapping of an anonymous memory file. The file has no name in /dev/shm, so that file system's
/// size does not matter, other users cannot open it, and it is freed when the last process that
/// uses it ends.
class SharedMemory {
 public:
  /// Creates the file and maps it. No page may be touched before reserve() has taken it.
  static SharedMemory create(std::size_t bytes);
  /// Like create(), but without a file or a handle, for a rank without peers. MPI copies faster out
  /// of such pages, and more systems make them huge pages. `bytes` is a multiple of
  /// huge_page_bytes.
  static SharedMemory create_private(std::size_t bytes);
  /// Whether the creator's descriptor can be reached through /proc. It cannot from another user or
  /// PID namespace, or if the creator is not dumpable.
  static bool is_reachable(const MemoryHandle& handle);
  /// Maps memory that another process of the same user has created and still holds. It is opened
  /// through /proc, unless that process has sent its file() here as `passed`.
  static SharedMemory open(const MemoryHandle& handle, std::size_t bytes, Descriptor passed = {});

  /// For the creator: takes the pages now, so that a shortage throws OutOfMemory instead of raising
  /// a signal later. `processes` is the number on this node that reserve as much at the same time.
  void reserve(std::size_t offset, std::size_t bytes, int processes) const;

  MemoryHandle handle() const;
  const Descriptor& file() const { return m_file; }
  std::byte* data() const { return m_mapping.get(); }

 private:
  void map(std::size_t bytes, int protection, int flags);

  Descriptor m_file;  ///< none if the memory is private, or was created by another process
  std::shared_ptr<std::byte> m_mapping;
};

}  // namespace Irida::Impl
