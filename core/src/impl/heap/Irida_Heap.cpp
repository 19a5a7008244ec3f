#include <impl/heap/Irida_Heap.hpp>

#include <Host/Irida_Threads.hpp>
#include <Irida_Error.hpp>
#include <impl/heap/Irida_Segments.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Identity.hpp>
#include <impl/util/Irida_Text.hpp>

#include <Kokkos_Core.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace Irida::Impl {
namespace {

std::string describe(const AllocationRequest& request) {
  return text(request.extents, " of ", request.type, " in ", request.layout);
}

/// Checks the request, and returns the size of its array.
std::size_t bytes_of(const AllocationRequest& request) {
  if (request.check_arguments) request.check_arguments();
  // An extent of zero counts as one here, since even the strides of an empty view must not
  // overflow.
  auto bytes = static_cast<std::int64_t>(request.element_bytes);
  for (const std::int64_t extent : request.extents) {
    if (extent < 0) reject("the extents ", request.extents, " must not be negative");
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes))
      reject("the size of ", describe(request), " overflows 64 bits");
  }
  return std::ranges::count(request.extents, 0) > 0 ? 0 : static_cast<std::size_t>(bytes);
}

void notify_kokkos_tools(decltype(Kokkos::Profiling::allocateData)& event, const Block& block) {
  if (block.bytes == 0 || !Kokkos::is_initialized() || !Kokkos::Tools::profileLibraryLoaded())
    return;
  event(Kokkos::Profiling::make_space_handle("IridaHeap"), block.label, block.data, block.bytes);
}

}  // namespace

void destroy(Block* block) noexcept {
  const std::unique_ptr<Block> owned(block);
  notify_kokkos_tools(Kokkos::Profiling::deallocateData, *block);
  if (block->bytes == 0) return;
  Heap& heap = *block->heap;
  const std::scoped_lock lock(heap.m_releasing);
  heap.m_released.push_back(block->data - heap.region().data);
}

Heap::Heap(std::shared_ptr<Segments> segments, std::size_t offset, std::size_t bytes,
           const char* size_option)
    : m_segments(std::move(segments)),
      m_region{m_segments->base() + offset, bytes},
      m_size_option(size_option),
      m_blocks(bytes) {}

Block* Heap::allocate(Communicator& comm, std::string_view caller,
                      FunctionRef<void(Allocate)> step) {
  const std::scoped_lock allocating(m_allocating);
  std::unique_ptr<Block> block;
  std::optional<std::size_t> inserted;
  const auto allocate_and_zero = [&](const AllocationRequest& request) {
    std::vector<std::int64_t> released;
    {
      const std::scoped_lock lock(m_releasing);
      released = m_released;
      if (m_released.capacity() <= m_blocks.blocks()) m_released.reserve(2 * m_blocks.blocks() + 1);
    }
    require_outside_kernel();
    m_segments->wait_for_gpu();
    Kokkos::fence("Irida: finish with released memory");

    const std::string description = describe(request);
    std::uint64_t released_hash = 0;
    for (const std::int64_t offset : released) released_hash += hash_combine(1, offset, offset);
    const Ballot all = comm.agree(
        hash_combine(hash_of(description), request.element_bytes), caller,
        [&](std::string& call) { call += description; },
        Ballot{.bits = request.bits, .maxima = {request.min_bytes, released_hash, ~released_hash}});
    if (request.on_agreement) request.on_agreement(all.bits);
    const auto [min_bytes, highest_hash, lowest_hash_inverted] = all.maxima;
    reclaim(comm, released, highest_hash == ~lowest_hash_inverted, caller);

    const std::size_t bytes =
        round_up(std::max<std::size_t>(bytes_of(request), min_bytes), granule);
    const std::size_t offset =
        bytes == 0 ? 0 : find_room(bytes, std::max(request.alignment, granule));
    // NOLINTNEXTLINE(modernize-make-unique): it cannot take designated initialisers
    block.reset(new Block{.references = 1,
                          .heap = shared_from_this(),
                          .data = m_region.data + offset,
                          .bytes = bytes,
                          .label = request.label});
    if (bytes == 0) return block->data;
    m_segments->prepare(block->data, bytes);
    m_blocks.insert(offset, bytes, comm.size());
    inserted = offset;
    return block->data;
  };
  try {
    comm.fail_together(caller, [&] { step(allocate_and_zero); });
  } catch (...) {
    if (inserted) m_blocks.release(*inserted, comm.size());
    throw;
  }
  notify_kokkos_tools(Kokkos::Profiling::allocateData, *block);
  return block.release();
}

std::optional<Heap::Loan> Heap::lend(std::size_t bytes) {
  std::unique_lock lock(m_allocating, std::try_to_lock);
  const std::optional offset = lock ? m_blocks.first_fit(bytes, granule) : std::nullopt;
  if (!offset) return std::nullopt;
  return Loan{m_region.data + *offset, std::move(lock)};
}

void Heap::reclaim(Communicator& comm, std::span<const std::int64_t> released,
                   bool the_same_on_all_ranks, std::string_view caller) {
  if (the_same_on_all_ranks) {
    for (const std::int64_t offset : released) m_blocks.release(offset, comm.size());
  } else {
    Communicator::Lists lists;
    comm.fail_together(caller, [&] {
      lists.assign(comm.size(), {released.begin(), released.end()});
      lists = comm.all_to_all(lists, caller);
    });
    for (const std::vector<std::int64_t>& list : lists) {
      for (const std::int64_t offset : list) m_blocks.release(offset, 1);
    }
  }
  const std::scoped_lock lock(m_releasing);
  m_released.erase(m_released.begin(), m_released.begin() + std::ssize(released));
}

std::size_t Heap::find_room(std::size_t bytes, std::size_t alignment) const {
  if (const auto offset = m_blocks.first_fit(bytes, alignment)) return *offset;
  throw HeapFull(text(
      "it needs ", format_bytes(bytes), ", but the heap of ", format_bytes(m_region.bytes), " has ",
      format_bytes(m_blocks.free_bytes()), " free, at most ", format_bytes(m_blocks.largest_gap()),
      " in one piece. Raise ", m_size_option, ", or release views and plans on all ranks"));
}

}  // namespace Irida::Impl
