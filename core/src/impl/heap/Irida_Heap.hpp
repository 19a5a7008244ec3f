#pragma once

#include <Irida_Error.hpp>
#include <impl/heap/Irida_BlockTree.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/mpi/Irida_Communicator.hpp>

#include <Kokkos_Macros.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace Irida::Impl {

class Heap;
class Segments;

/// Says that no gap of the heap is large enough. Within a step of Heap::allocate(), either all
/// ranks throw this or none does.
class HeapFull : public OutOfMemory {
 public:
  using OutOfMemory::OutOfMemory;
};

/// An array to allocate. All ranks must give the same type, element size, layout and extents.
struct AllocationRequest {
  std::string label;
  std::string_view type;  ///< the name of the elements' type
  std::size_t element_bytes = 1;
  std::size_t alignment = 1;
  std::string_view layout;  ///< its name, which is only compared and quoted
  std::span<const std::int64_t> extents;
  /// The caller's own checks, if any. What they throw on one rank is thrown on all.
  FunctionRef<void()> check_arguments = {};
  /// The block has at least the most that any rank gives here.
  std::size_t min_bytes = 0;
  /// If given, this is called as soon as the ranks have agreed, before anything can fail on one
  /// rank alone. It gets the AND of their `bits`.
  FunctionRef<void(std::uint64_t bits)> on_agreement = {};
  std::uint64_t bits = 0;
};

/// Collective. Returns the memory of a new block.
using Allocate = FunctionRef<std::byte*(const AllocationRequest&)>;

/// One allocation, shared by the views of it on this rank. It keeps the heap mapped.
struct Block {
  std::atomic<std::int64_t> references;
  std::shared_ptr<Heap> heap;
  std::byte* data;
  std::size_t bytes;
  std::string label;
  std::shared_ptr<const void> keeps_alive = nullptr;  ///< whatever else its user needs
};

/// Deletes `block`, and tells its heap that this rank is done with it.
void destroy(Block* block) noexcept;

/// Shares ownership of a Block. Copies made on a GPU are not counted, as with Kokkos::View.
class BlockReference {
 public:
  BlockReference() = default;
  /// Takes over the reference that `block` was created with.
  explicit BlockReference(Block* block) : m_block(block) {}

  KOKKOS_FUNCTION BlockReference(const BlockReference& other) : m_block(other.m_block) {
    KOKKOS_IF_ON_HOST(
        (if (m_block != nullptr) m_block->references.fetch_add(1, std::memory_order_relaxed);))
  }

  KOKKOS_FUNCTION BlockReference& operator=(BlockReference other) {
    Block* const previous = m_block;
    m_block = other.m_block;
    other.m_block = previous;
    return *this;
  }

  KOKKOS_FUNCTION ~BlockReference() {
    KOKKOS_IF_ON_HOST(
        (if (m_block != nullptr && m_block->references.fetch_sub(1) == 1) destroy(m_block);))
  }

  const Block* get() const { return m_block; }

 private:
  Block* m_block = nullptr;
};

/// Hands out blocks at the same offset on every rank, first fit. Each rank keeps the same list of
/// blocks. It changes only inside allocate(), where the ranks learn which blocks all have released.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  /// The offset and the size of every block are multiples of this.
  static constexpr std::size_t granule = 256;
  static constexpr std::size_t max_alignment = 4096;

  /// The heap takes `bytes` of each segment, from `offset` on. `size_option` names the option that
  /// a user who runs out of it should raise.
  Heap(std::shared_ptr<Segments> segments, std::size_t offset, std::size_t bytes,
       const char* size_option);

  /// Collective. Runs step(allocate) in Communicator::fail_together(). The step makes one
  /// allocation, which waits for this rank's kernels, since they may be using released blocks.
  /// Returns that block with one reference, once all ranks have zeroed their copies. If anything
  /// fails, it throws on all ranks and the heap stays usable.
  Block* allocate(Communicator& comm, std::string_view caller, FunctionRef<void(Allocate)> step);

  /// Free memory that this rank's kernels may use, if they are launched while the loan lasts. It is
  /// not given back: allocate() waits for the loan, and then for all ranks' kernels.
  struct Loan {
    std::byte* data;
    std::unique_lock<std::mutex> keeps_allocations_out;
  };

  /// Not collective, and only for a heap in a GPU's memory. Nothing if no gap is large enough, or
  /// if another thread is allocating.
  std::optional<Loan> lend(std::size_t bytes);

  const Region& region() const { return m_region; }
  Segments& segments() const { return *m_segments; }

 private:
  friend void destroy(Block* block) noexcept;

  /// Collective. Frees the blocks that all ranks have released. `released` are this rank's since
  /// the last time, which it lists for the others unless they are `the_same_on_all_ranks`.
  void reclaim(Communicator& comm, std::span<const std::int64_t> released,
               bool the_same_on_all_ranks, std::string_view caller);
  /// The offset of the first gap that fits. Throws OutOfMemory if there is none.
  std::size_t find_room(std::size_t bytes, std::size_t alignment) const;

  std::shared_ptr<Segments> m_segments;
  Region m_region;
  const char* m_size_option;
  std::mutex m_allocating;
  BlockTree m_blocks;
  std::mutex m_releasing;  ///< any thread may drop a view
  /// The offsets of the blocks that this rank has released, until reclaim() has passed them on. It
  /// always has room for all blocks, so that a destructor does not allocate.
  std::vector<std::int64_t> m_released;
};

}  // namespace Irida::Impl
