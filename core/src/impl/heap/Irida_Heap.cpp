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

std::size_t bytes_of(const AllocationRequest& request) {
  if (request.check_arguments) request.check_arguments();
  // Extents of zero are passed over, since the strides of an empty view must still fit.
  auto bytes = static_cast<std::int64_t>(request.element_bytes);
  for (const std::int64_t extent : request.extents) {
    if (extent < 0) {
      throw InvalidArgument(text("the extents ", request.extents, " must not be negative"));
    }
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      throw InvalidArgument(text("the size of ", describe(request), " overflows 64 bits"));
    }
  }
  return std::ranges::count(request.extents, 0) > 0 ? 0 : static_cast<std::size_t>(bytes);
}

void tell_tools(decltype(Kokkos::Profiling::allocateData)& event, const Block& block) {
  if (block.bytes == 0 || !Kokkos::is_initialized() || !Kokkos::Tools::profileLibraryLoaded())
    return;
  event(Kokkos::Profiling::make_space_handle("IridaHeap"), block.label, block.data, block.bytes);
}

}  // namespace

void destroy(Block* block) noexcept {
  const std::unique_ptr<Block> owned(block);
  tell_tools(Kokkos::Profiling::deallocateData, *block);
  if (block->bytes == 0) return;
  Heap& heap = *block->heap;
  const std::scoped_lock lock(heap.m_mutex);
  const auto offset = static_cast<std::size_t>(block->data - heap.region().data);
  heap.m_extents.find(offset)->second.released = true;
}

Heap::Heap(std::shared_ptr<Segments> segments, std::size_t offset, std::size_t bytes,
           const char* size_option)
    : m_segments(std::move(segments)),
      m_offset(offset),
      m_bytes(bytes),
      m_size_option(size_option) {}

Region Heap::region() const {
  return {m_segments->base() + m_offset, m_bytes};
}

Region Heap::unused_end() {
  const std::scoped_lock lock(m_mutex);
  const auto last = m_extents.rbegin();
  const std::size_t used = m_extents.empty() ? 0 : last->first + last->second.bytes;
  return {region().data + used, m_bytes - used};
}

Block* Heap::allocate(Communicator& comm, const AllocationRequest& request, std::string_view what) {
  const std::scoped_lock lock(m_mutex);
  agree_and_reclaim(comm, request, what);

  std::size_t offset = 0;
  std::size_t bytes = 0;
  comm.fail_together(what, [&] {
    bytes = round_up(bytes_of(request), granule);
    if (bytes == 0) return;
    offset = find_room(bytes, std::max(request.alignment, granule));
    m_segments->prepare(m_offset + offset, bytes);
  });
  if (bytes > 0) m_extents.emplace(offset, Extent{bytes, false});
  auto* block = new Block{1, shared_from_this(), region().data + offset, bytes, request.label};
  tell_tools(Kokkos::Profiling::allocateData, *block);
  return block;
}

void Heap::agree_and_reclaim(Communicator& comm, const AllocationRequest& request,
                             std::string_view what) {
  std::uint64_t hash = hash_combine(hash_combine(hash_of(request.type), hash_of(request.layout)),
                                    request.element_bytes);
  for (const std::int64_t extent : request.extents) {
    hash = hash_combine(hash, static_cast<std::uint64_t>(extent));
  }
  comm.agree(hash, what, [&](std::string& words) { words += describe(request); });

  // One bit for each block, which stays set if every rank has released it.
  constexpr std::size_t bits = 64;
  std::vector<std::uint64_t> released(divide_up(m_extents.size(), bits));
  std::size_t i = 0;
  for (const auto& [offset, extent] : m_extents) {
    if (extent.released) released[i / bits] |= std::uint64_t{1} << (i % bits);
    ++i;
  }
  comm.all_reduce(released, MPI_BAND, what);
  i = 0;
  for (auto at = m_extents.begin(); at != m_extents.end(); ++i) {
    at = (released[i / bits] >> (i % bits) & 1) != 0 ? m_extents.erase(at) : std::next(at);
  }
}

std::size_t Heap::find_room(std::size_t bytes, std::size_t alignment) const {
  std::size_t gap = 0;
  std::size_t free = 0;
  std::size_t largest = 0;
  const auto fits_before = [&](std::size_t end) {
    free += end - gap;
    largest = std::max(largest, end - gap);
    gap = round_up(gap, alignment);
    return gap + bytes <= end;
  };
  for (const auto& [offset, extent] : m_extents) {
    if (fits_before(offset)) return gap;
    gap = offset + extent.bytes;
  }
  if (fits_before(m_bytes)) return gap;
  throw OutOfMemory(text("it needs ", format_bytes(bytes), ", but the heap of ",
                         format_bytes(m_bytes), " has ", format_bytes(free), " free, at most ",
                         format_bytes(largest), " in one piece. Raise ", m_size_option,
                         ", or release views and plans on all ranks"));
}

}  // namespace Irida::Impl
