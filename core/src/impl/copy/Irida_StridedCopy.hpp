#pragma once

// Copies of strided arrays, shared among workers. None of them contains a barrier.

#include <impl/copy/Irida_StridedArray.hpp>

namespace Irida::Impl {

/// Copies elements 0 to count - 1, where rows_at(i) gives the RowPair that starts at element i.
/// `element_bits` and `row_bits` cover both sides: see StridedArray's alignment_bits() and
/// row_alignment_bits().
template <bool Interleaved, class RowsAt>
KOKKOS_FORCEINLINE_FUNCTION void copy_elements(Workers<Interleaved> workers, std::byte* to,
                                               const std::byte* from, std::int64_t count,
                                               std::int64_t element_bytes,
                                               std::uintptr_t element_bits, std::uintptr_t row_bits,
                                               const RowsAt& rows_at) {
  if constexpr (Interleaved) {
    // Finding an element costs far more than moving it. So where the rows consist of whole Vec128,
    // an item is one of those, of 2^shift elements. Otherwise it is one element.
    const auto size = static_cast<std::uint64_t>(element_bytes);
    const bool vectors = row_bits % 16 == 0 && size <= 16 && Kokkos::has_single_bit(size);
    const int shift = vectors ? 4 - Kokkos::countr_zero(size) : 0;
    const auto locate = [&](std::int64_t i) {
      const RowPair rows = rows_at(i << shift);
      return CopyItem{rows.to.offset, rows.from.offset};
    };
    // `| 8` keeps the units of a single element at 8 bytes or less.
    copy_items<1, 16, 8, 4, 1>(
        workers.index, workers.count, count >> shift, [&](const auto& store) { store(to); }, from,
        vectors ? 16 : element_bits | 8, locate, element_bytes);
  } else {
    copy_rows<8, 4, 1>(run_of(workers, count), to, from, element_bits, rows_at, element_bytes);
  }
}

/// Copies between two arrays of the same extents and element size.
template <bool Interleaved, int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void copy_strided(Workers<Interleaved> workers,
                                              const StridedArray<MaxRank>& to,
                                              const StridedArray<MaxRank>& from) {
  const Order order = to.natural_order();
  if (to.is_dense(order) && from.is_dense(order))
    return copy_bytes(workers, to.data, from.data, to.size() * to.element_bytes);
  copy_elements(workers, to.data, from.data, to.size(), to.element_bytes,
                to.alignment_bits() | from.alignment_bits(),
                to.row_alignment_bits(order) | from.row_alignment_bits(order), [&](std::int64_t i) {
                  return RowPair{to.row_at(i, order), from.row_at(i, order)};
                });
}

/// `length` consecutively numbered elements, from number `first` on, of a block that starts at
/// `data`.
struct Piece {
  std::byte* data;
  std::int64_t first;
  std::int64_t length;
};

/// Packs a piece into the contiguous buffer `packed`, or unpacks it from there if `pack` is false.
/// `block` gives the extents and strides of the piece's block, and `order` numbers its elements.
/// `dense` is block.is_dense(order), which callers have at hand.
template <bool Interleaved, int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void copy_piece(Workers<Interleaved> workers,
                                            const StridedArray<MaxRank>& block, bool dense,
                                            Order order, const Piece& piece, std::byte* packed,
                                            bool pack) {
  const std::int64_t size = block.element_bytes;
  std::byte* data = dense ? piece.data + piece.first * size : piece.data;
  std::byte* to = pack ? packed : data;
  const std::byte* from = pack ? data : packed;
  if (dense) return copy_bytes(workers, to, from, piece.length * size);
  const std::uintptr_t start_bits = address_of(data) | address_of(packed);
  // A piece may begin and end in the middle of a row.
  const auto cut_bits = static_cast<std::uintptr_t>(piece.first * size | piece.length * size);
  copy_elements(workers, to, from, piece.length, size, block.alignment_bits() | start_bits,
                block.row_alignment_bits(order) | start_bits | cut_bits, [&](std::int64_t i) {
                  const StridedRow in_block = block.row_at(piece.first + i, order);
                  const StridedRow in_buffer{i * size, in_block.length, size};
                  return pack ? RowPair{in_buffer, in_block} : RowPair{in_block, in_buffer};
                });
}

}  // namespace Irida::Impl
