#pragma once

#include <impl/heap/Irida_Handles.hpp>
#include <impl/mpi/Irida_Communicator.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

namespace Irida::Impl {

class Heap;
class Segments;

struct AllocationRequest {
  std::string label;
  std::string_view type;
  std::size_t element_bytes = 1;
  std::size_t alignment = 1;
  std::string_view layout;
  std::span<const std::int64_t> extents;
  /// The caller's own checks, if any. What they throw on one rank is thrown on all.
  FunctionRef<void()> check_arguments = {};
};

/// One allocation, shared by the views of it on this rank. It keeps the heap mapped.
struct Block {
  std::atomic<std::int64_t> references;
  std::shared_ptr<Heap> heap;
  std::byte* data;
  std::size_t bytes;
  std::string label;
};

/// Deletes `block`, and tells its heap that this rank is done with it.
void destroy(Block* block) noexcept;

/// Hands out blocks at the same offset on every rank. Each rank keeps the same list of blocks and
/// changes it only inside allocate(), by decisions that all ranks share.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  static constexpr std::size_t granule = 256;
  static constexpr std::size_t max_alignment = 4096;

  /// The heap is `bytes` of the segments, from `offset`. `size_option` tells a user who runs out of
  /// it what to raise.
  Heap(std::shared_ptr<Segments> segments, std::size_t offset, std::size_t bytes,
       const char* size_option);

  /// Collective. The caller's kernels must have finished. Returns, with one reference, once all
  /// ranks have zeroed the block; or throws on all ranks and leaves the heap usable.
  Block* allocate(Communicator& comm, const AllocationRequest& request, std::string_view what);

  Region region() const;

  /// What lies behind the last block. Kernels may use it as they like until the next allocate(),
  /// which waits for them on all ranks. On the host it has no memory behind it yet.
  Region unused_end();

 private:
  friend void destroy(Block* block) noexcept;

  struct Extent {
    std::size_t bytes;
    bool released;  ///< by this rank
  };

  void agree_and_reclaim(Communicator& comm, const AllocationRequest& request,
                         std::string_view what);
  std::size_t find_room(std::size_t bytes, std::size_t alignment) const;

  std::shared_ptr<Segments> m_segments;
  std::size_t m_offset;
  std::size_t m_bytes;
  const char* m_size_option;
  std::mutex m_mutex;  ///< any thread may drop a view
  std::map<std::size_t, Extent> m_extents;
};

}  // namespace Irida::Impl
