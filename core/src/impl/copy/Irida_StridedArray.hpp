#pragma once

// Arrays of any layout and element type, reduced to extents and strides in bytes.

#include <impl/copy/Irida_Copy.hpp>
#include <impl/copy/Irida_Workers.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace Irida::Impl {

/// The order in which an array's elements are numbered: which index runs fastest.
enum class Order : std::int32_t { LastFastest, FirstFastest };

inline constexpr int max_view_rank = 8;

/// Host-level calls put views of any rank in a StridedArray<max_view_rank>. Kernels use the view's
/// rank.
template <int MaxRank>
struct StridedArray {
  static constexpr int unrolled = MaxRank > 0 && MaxRank < max_view_rank ? MaxRank : 1;

  std::byte* data;
  std::int64_t element_bytes;
  int used;  ///< dimensions
  std::int64_t extent[MaxRank > 0 ? MaxRank : 1];
  std::int64_t stride[MaxRank > 0 ? MaxRank : 1];

  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return MaxRank < max_view_rank ? MaxRank : used; }

  /// For the host: those from dimension `first` on.
  std::span<const std::int64_t> extents(int first = 0) const {
    return {&extent[0] + first, &extent[0] + rank()};
  }

  /// Calls visit(extent, stride) for each dimension, the fastest first. There are two loops so that
  /// an array made in a kernel is indexed by constants, and stays in registers.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_dimension(Order order, const Visit& visit) const {
    if (order == Order::FirstFastest) {
      IRIDA_IMPL_UNROLL(unrolled)
      for (int d = 0; d < rank(); ++d) visit(extent[d], stride[d]);
    } else {
      IRIDA_IMPL_UNROLL(unrolled)
      for (int d = rank() - 1; d >= 0; --d) visit(extent[d], stride[d]);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t size() const {
    std::int64_t count = 1;
    for (int d = 0; d < rank(); ++d) count *= extent[d];
    return count;
  }

  /// From `data` to the end of the last element.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t span_bytes() const {
    std::int64_t bytes = element_bytes;
    for (int d = 0; d < rank(); ++d) bytes += (extent[d] - 1) * stride[d];
    return size() == 0 ? 0 : bytes;
  }

  /// Whether the elements, numbered in `order`, follow each other in memory.
  KOKKOS_FORCEINLINE_FUNCTION bool is_dense(Order order) const {
    std::int64_t next = element_bytes;
    bool dense = true;
    each_dimension(order, [&](std::int64_t length, std::int64_t step) {
      dense = dense && (length == 1 || step == next);
      next *= length;
    });
    return dense || next == 0;
  }

  /// The order that follows memory best. It is LastFastest wherever the two are the same.
  KOKKOS_FORCEINLINE_FUNCTION Order natural_order() const {
    std::int64_t first = 0;
    std::int64_t last = 0;
    for (int d = 0; d < rank(); ++d) {
      if (extent[d] <= 1) continue;
      if (first == 0) first = stride[d];
      last = stride[d];
    }
    return first < last ? Order::FirstFastest : Order::LastFastest;
  }

  /// Where element `number` is, and the row of elements that starts there.
  struct Row {
    std::int64_t offset;
    std::int64_t length;
    std::int64_t stride;
  };

  KOKKOS_FORCEINLINE_FUNCTION Row row_at(std::int64_t number, Order order) const {
    Row row{0, 0, element_bytes};
    each_dimension(order, [&](std::int64_t length, std::int64_t step) {
      if (length == 1) return;
      const std::int64_t rest = number < length ? 0 : number / length;
      const std::int64_t index = number - rest * length;
      if (row.length == 0) row = {0, length - index, step};
      row.offset += index * step;
      number = rest;
    });
    row.length = max<std::int64_t>(row.length, 1);
    return row;
  }

  /// Bits that are set in the address of some element or in its size.
  KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t alignment_bits() const {
    std::int64_t bits = element_bytes;
    IRIDA_IMPL_UNROLL(unrolled)
    for (int d = 0; d < rank(); ++d) bits |= stride[d];
    return address_of(data) | static_cast<std::uintptr_t>(bits);
  }

  /// Bits that are set in the address or the size of some row; all of them if rows have gaps.
  KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t row_bits(Order order) const {
    std::int64_t bits = 0;
    each_dimension(order, [&](std::int64_t length, std::int64_t step) {
      if (length == 1) return;
      bits |= bits != 0 ? step : step == element_bytes ? length * step : -1;
    });
    return address_of(data) | static_cast<std::uintptr_t>(bits != 0 ? bits : -1);
  }
};

/// Takes a Kokkos::View or a SymmetricView.
template <int MaxRank, class View>
KOKKOS_FORCEINLINE_FUNCTION StridedArray<MaxRank> strided_array_of(const View& view) {
  using Element = std::remove_const_t<typename View::value_type>;
  static_assert(std::is_trivially_copyable_v<Element>,
                "Irida moves elements as bytes, so their type must be trivially copyable");
  StridedArray<MaxRank> array;
  array.data = reinterpret_cast<std::byte*>(const_cast<Element*>(view.data()));
  array.element_bytes = sizeof(Element);
  array.used = static_cast<int>(View::rank());
  if constexpr (View::rank() > 0) {
    for (int d = 0; d < static_cast<int>(View::rank()); ++d) {
      array.extent[d] = static_cast<std::int64_t>(view.extent(d));
      array.stride[d] = static_cast<std::int64_t>(view.stride(d) * sizeof(Element));
    }
  }
  return array;
}

template <int Rank>
StridedArray<max_view_rank> widened(const StridedArray<Rank>& narrow) {
  StridedArray<max_view_rank> wide{narrow.data, narrow.element_bytes, Rank, {}, {}};
  for (int d = 0; d < Rank; ++d) {
    wide.extent[d] = narrow.extent[d];
    wide.stride[d] = narrow.stride[d];
  }
  return wide;
}

/// Whether two arrays of the same extents would coincide if they started at the same address.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION bool same_strides(const StridedArray<MaxRank>& a,
                                              const StridedArray<MaxRank>& b) {
  bool same = true;
  for (int d = 0; d < a.rank(); ++d)
    same = same && (a.extent[d] == 1 || a.stride[d] == b.stride[d]);
  return same;
}

template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION bool spans_meet(const StridedArray<MaxRank>& a,
                                            const StridedArray<MaxRank>& b) {
  const auto distance = static_cast<std::int64_t>(address_of(b.data) - address_of(a.data));
  return a.size() > 0 && b.size() > 0 && distance < a.span_bytes() && -distance < b.span_bytes();
}

/// Whether two arrays are sure to share memory, by a test that is cheap enough for a kernel: it
/// sees arrays that start together, and those of which neither has gaps.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION bool plainly_overlap(const StridedArray<MaxRank>& a,
                                                 const StridedArray<MaxRank>& b) {
  return spans_meet(a, b) && (a.data == b.data || (a.span_bytes() == a.size() * a.element_bytes &&
                                                   b.span_bytes() == b.size() * b.element_bytes));
}

}  // namespace Irida::Impl
