#include <impl/heap/Irida_Heap.hpp>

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
  const std::scoped_lock lock(heap.m_mutex);
  const auto offset = static_cast<std::size_t>(block->data - heap.region().data);
  heap.m_blocks.find(offset)->second.released = true;
}

Heap::Heap(std::shared_ptr<Segments> segments, std::size_t offset, std::size_t bytes,
           const char* size_option)
    : m_segments(std::move(segments)),
      m_region{m_segments->base() + offset, bytes},
      m_size_option(size_option) {}

Block* Heap::allocate(Communicator& comm, const AllocationRequest& request,
                      std::string_view caller) {
  const std::scoped_lock lock(m_mutex);
  const std::string description = describe(request);
  comm.agree(hash_combine(hash_of(description), request.element_bytes), caller,
             [&](std::string& call) { call += description; });
  reclaim(comm, caller);

  std::size_t offset = 0;
  std::size_t bytes = 0;
  comm.fail_together(caller, [&] {
    bytes = round_up(bytes_of(request), granule);
    if (bytes == 0) return;
    offset = find_room(bytes, std::max(request.alignment, granule));
    m_segments->prepare(m_region.data + offset, bytes);
  });
  if (bytes > 0) m_blocks.emplace(offset, BlockRecord{bytes, false});
  auto* block = new Block{.references = 1,
                          .heap = shared_from_this(),
                          .data = region().data + offset,
                          .bytes = bytes,
                          .label = request.label};
  notify_kokkos_tools(Kokkos::Profiling::allocateData, *block);
  return block;
}

void Heap::reclaim(Communicator& comm, std::string_view caller) {
  // One bit for each block, in order, which stays set if every rank has released the block.
  constexpr std::size_t word_bits = 64;
  std::vector<std::uint64_t> released(divide_up(m_blocks.size(), word_bits));
  const auto mask_of = [](std::size_t i) { return std::uint64_t{1} << (i % word_bits); };
  std::size_t i = 0;
  for (auto block = m_blocks.begin(); block != m_blocks.end(); ++block, ++i) {
    if (block->second.released) released[i / word_bits] |= mask_of(i);
  }
  comm.all_reduce(released, MPI_BAND, caller);
  i = 0;
  for (auto block = m_blocks.begin(); block != m_blocks.end(); ++i) {
    const bool released_by_all = (released[i / word_bits] & mask_of(i)) != 0;
    block = released_by_all ? m_blocks.erase(block) : std::next(block);
  }
}

std::size_t Heap::find_room(std::size_t bytes, std::size_t alignment) const {
  std::size_t gap_begin = 0;
  std::size_t free_bytes = 0;
  std::size_t largest_gap = 0;
  // Looks at the gap from gap_begin to `end`: counts it for the error message, and aligns its
  // start.
  const auto fits_before = [&](std::size_t end) {
    free_bytes += end - gap_begin;
    largest_gap = std::max(largest_gap, end - gap_begin);
    gap_begin = round_up(gap_begin, alignment);
    return gap_begin + bytes <= end;
  };
  for (const auto& [offset, block] : m_blocks) {
    if (fits_before(offset)) return gap_begin;
    gap_begin = offset + block.bytes;
  }
  if (fits_before(m_region.bytes)) return gap_begin;
  throw OutOfMemory(text("it needs ", format_bytes(bytes), ", but the heap of ",
                         format_bytes(m_region.bytes), " has ", format_bytes(free_bytes),
                         " free, at most ", format_bytes(largest_gap), " in one piece. Raise ",
                         m_size_option, ", or release views and plans on all ranks"));
}

}  // namespace Irida::Impl
