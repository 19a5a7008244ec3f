#pragma once

#include <impl/copy/Irida_StridedArray.hpp>

namespace Irida::Impl {

template <class Unit>
KOKKOS_FORCEINLINE_FUNCTION void copy_row_as(std::byte* to, std::int64_t to_stride,
                                             const std::byte* from, std::int64_t from_stride,
                                             std::int64_t count, std::int64_t element_bytes) {
  IRIDA_IMPL_UNROLL(1)
  for (std::int64_t part = 0; part < element_bytes; part += sizeof(Unit)) {
    for (std::int64_t i = 0; i < count; ++i) {
      *reinterpret_cast<Unit*>(to + part + i * to_stride) =
          *reinterpret_cast<const Unit*>(from + part + i * from_stride);
    }
  }
}

/// One side of a row that copy_rows() moves.
struct RowStart {
  std::byte* data;
  std::int64_t stride;
};

struct RowPair {
  RowStart to;
  RowStart from;
  std::int64_t length;
};

/// Copies elements 0 to count - 1, where locate(i) gives the rows that start at element i.
/// `row_bits` are set in the address or the size of some row.
template <bool Interleaved, class Locate>
KOKKOS_FORCEINLINE_FUNCTION void copy_rows(Workers<Interleaved> workers, std::int64_t count,
                                           std::int64_t element_bytes,
                                           std::uintptr_t alignment_bits, std::uintptr_t row_bits,
                                           const Locate& locate) {
  const auto copy = [&](const RowPair& rows, std::int64_t length) {
    const auto [to, from, ignored] = rows;
    if (alignment_bits % 8 == 0) {
      copy_row_as<Raw<std::uint64_t>>(to.data, to.stride, from.data, from.stride, length,
                                      element_bytes);
    } else if (alignment_bits % 4 == 0) {
      copy_row_as<Raw<std::uint32_t>>(to.data, to.stride, from.data, from.stride, length,
                                      element_bytes);
    } else {
      copy_row_as<std::byte>(to.data, to.stride, from.data, from.stride, length, element_bytes);
    }
  };
  if constexpr (Interleaved) {
    // Finding an element costs far more than moving it, so each worker takes 16 bytes if it can.
    const auto size = static_cast<std::uint64_t>(element_bytes);
    const bool wide = row_bits % 16 == 0 && size <= 16 && Kokkos::has_single_bit(size);
    const int shift = wide ? 4 - Kokkos::countr_zero(size) : 0;
    for_each(workers, count >> shift, [&](std::int64_t i) {
      const RowPair rows = locate(i << shift);
      if (wide) {
        assign(*reinterpret_cast<Vec128*>(rows.to.data),
               *reinterpret_cast<const Vec128*>(rows.from.data));
      } else {
        copy(rows, 1);
      }
    });
  } else {
    const Range run = run_of(workers, count);
    for (std::int64_t i = run.first; i < run.last;) {
      const RowPair rows = locate(i);
      const std::int64_t length = min(rows.length, run.last - i);
      if (rows.to.stride == element_bytes && rows.from.stride == element_bytes) {
        copy_bytes(Workers<false>{0, 1}, rows.to.data, rows.from.data, length * element_bytes);
      } else {
        copy(rows, length);
      }
      i += length;
    }
  }
}

/// Copies between two arrays of the same extents and element size.
template <bool Interleaved, int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void copy_strided(Workers<Interleaved> workers,
                                              const StridedArray<MaxRank>& to,
                                              const StridedArray<MaxRank>& from) {
  const Order order = to.natural_order();
  if (to.is_dense(order) && from.is_dense(order)) {
    copy_bytes(workers, to.data, from.data, to.size() * to.element_bytes);
    return;
  }
  copy_rows(workers, to.size(), to.element_bytes, to.alignment_bits() | from.alignment_bits(),
            to.row_bits(order) | from.row_bits(order), [&](std::int64_t i) {
              const auto a = to.row_at(i, order);
              const auto b = from.row_at(i, order);
              return RowPair{
                  {to.data + a.offset, a.stride}, {from.data + b.offset, b.stride}, a.length};
            });
}

/// Elements `first` to `first + length` of a block that starts at `data`.
struct Piece {
  std::byte* data;
  std::int64_t first;
  std::int64_t length;
};

/// Copies a piece of a block with the strides of `block` to `packed`, or back from there.
template <bool Interleaved, int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void copy_piece(Workers<Interleaved> workers,
                                            const StridedArray<MaxRank>& block, bool dense,
                                            Order order, const Piece& piece, std::byte* packed,
                                            bool pack) {
  const std::int64_t size = block.element_bytes;
  if (dense) {
    std::byte* data = piece.data + piece.first * size;
    copy_bytes(workers, pack ? packed : data, pack ? data : packed, piece.length * size);
    return;
  }
  const std::uintptr_t starts = address_of(piece.data) | address_of(packed);
  const auto ends = static_cast<std::uintptr_t>(piece.first * size | piece.length * size);
  copy_rows(workers, piece.length, size, block.alignment_bits() | starts,
            block.row_bits(order) | starts | ends, [&](std::int64_t i) {
              const auto row = block.row_at(piece.first + i, order);
              const RowStart strided{piece.data + row.offset, row.stride};
              const RowStart flat{packed + i * size, size};
              return RowPair{pack ? flat : strided, pack ? strided : flat, row.length};
            });
}

}  // namespace Irida::Impl
