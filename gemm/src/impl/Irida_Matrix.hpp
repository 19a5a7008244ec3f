#pragma once

// Matrices of any layout with their type erased. Strides are in bytes. A line is a row or a column,
// whichever the elements follow each other along.

#include <impl/copy/Irida_StridedArray.hpp>

#include <cstdint>

namespace Irida::Impl {

using Matrix = StridedArray<2>;

struct Rectangle {
  std::int64_t top;
  std::int64_t left;
  std::int64_t rows;
  std::int64_t columns;
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T& element_at(const Matrix& m, std::int64_t row, std::int64_t column) {
  return *reinterpret_cast<T*>(m.data + row * m.stride[0] + column * m.stride[1]);
}

KOKKOS_FORCEINLINE_FUNCTION Matrix transposed(const Matrix& m) {
  return {m.data, m.element_bytes, 2, {m.extent[1], m.extent[0]}, {m.stride[1], m.stride[0]}};
}

/// The matrix, or its transpose, whichever has the lines of `order` as its rows.
KOKKOS_FORCEINLINE_FUNCTION Matrix by_lines(const Matrix& m, Order order) {
  const bool flip = order == Order::FirstFastest;
  return {m.data,
          m.element_bytes,
          2,
          {flip ? m.extent[1] : m.extent[0], flip ? m.extent[0] : m.extent[1]},
          {flip ? m.stride[1] : m.stride[0], flip ? m.stride[0] : m.stride[1]}};
}

KOKKOS_FORCEINLINE_FUNCTION Matrix part_of(const Matrix& m, const Rectangle& part) {
  std::byte* first = m.data + part.top * m.stride[0] + part.left * m.stride[1];
  return {first, m.element_bytes, 2, {part.rows, part.columns}, {m.stride[0], m.stride[1]}};
}

/// A matrix whose lines follow each other at the next multiple of `alignment`, a power of two.
KOKKOS_FORCEINLINE_FUNCTION Matrix packed_matrix(std::byte* data, std::int64_t element_bytes,
                                                 std::int64_t rows, std::int64_t columns,
                                                 Order order, std::int64_t alignment = 1) {
  const bool flip = order == Order::FirstFastest;
  const std::int64_t pitch = ((flip ? rows : columns) * element_bytes + alignment - 1) & -alignment;
  return {data,
          element_bytes,
          2,
          {rows, columns},
          {flip ? element_bytes : pitch, flip ? pitch : element_bytes}};
}

/// Whether each row is contiguous, and starts and ends at multiples of `alignment`.
KOKKOS_FORCEINLINE_FUNCTION bool has_aligned_rows(const Matrix& m, std::int64_t alignment) {
  const auto bits = static_cast<std::uintptr_t>(m.stride[0] | m.extent[1] * m.element_bytes);
  return m.stride[1] == m.element_bytes &&
         ((address_of(m.data) | bits) & static_cast<std::uintptr_t>(alignment - 1)) == 0;
}

}  // namespace Irida::Impl
