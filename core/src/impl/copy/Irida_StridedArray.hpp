#pragma once

// Arrays of any layout and element type, reduced to extents and strides in bytes.

#include <impl/copy/Irida_Copy.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace Irida::Impl {

/// The order in which an array's elements are numbered: which index runs fastest.
enum class Order : std::int32_t { LastFastest, FirstFastest };

inline constexpr int max_view_rank = 8;

/// A view without its type: an address, extents, and strides in bytes.
///
/// StridedArray<max_view_rank> holds a view of any rank, which it knows at run time. Calls from the
/// host use it. With a smaller MaxRank the rank is exactly that, so loops over the dimensions
/// unroll. Calls inside kernels use those.
template <int MaxRank>
struct StridedArray {
  /// Loops over the dimensions are unrolled only if the rank is a constant.
  static constexpr int unroll_count = MaxRank > 0 && MaxRank < max_view_rank ? MaxRank : 1;

  std::byte* data;
  std::int64_t element_bytes;
  int used;  ///< how many entries of `extent` and `stride` are in use; read it with rank()
  std::int64_t extent[MaxRank > 0 ? MaxRank : 1];
  std::int64_t stride[MaxRank > 0 ? MaxRank : 1];

  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return MaxRank < max_view_rank ? MaxRank : used; }

  /// The extents from dimension `first` on. For host code only.
  std::span<const std::int64_t> extents(int first = 0) const {
    return {&extent[0] + first, &extent[0] + rank()};
  }

  /// Calls visit(extent, stride) for each dimension, the fastest first. There are two loops so that
  /// an array made in a kernel is indexed by constants, and stays in registers.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_dimension(Order order, const Visit& visit) const {
    if (order == Order::FirstFastest) {
      IRIDA_IMPL_UNROLL(unroll_count)
      for (int d = 0; d < rank(); ++d) visit(extent[d], stride[d]);
    } else {
      IRIDA_IMPL_UNROLL(unroll_count)
      for (int d = rank() - 1; d >= 0; --d) visit(extent[d], stride[d]);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t size() const {
    std::int64_t count = 1;
    for (int d = 0; d < rank(); ++d) count *= extent[d];
    return count;
  }

  /// Whether it has elements but no memory, as a default-constructed View of rank 0 does.
  KOKKOS_FORCEINLINE_FUNCTION bool is_unallocated() const { return data == nullptr && size() > 0; }

  /// The bytes from `data` to the end of the last element, gaps included.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t span_bytes() const {
    std::int64_t bytes = element_bytes;
    for (int d = 0; d < rank(); ++d) bytes += (extent[d] - 1) * stride[d];
    return size() == 0 ? 0 : bytes;
  }

  /// Whether the elements, numbered in `order`, follow each other in memory without gaps.
  KOKKOS_FORCEINLINE_FUNCTION bool is_dense(Order order) const {
    std::int64_t dense_stride = element_bytes;
    bool dense = true;
    for_each_dimension(order, [&](std::int64_t length, std::int64_t step) {
      dense = dense && (length == 1 || step == dense_stride);
      dense_stride *= length;
    });
    return dense || dense_stride == 0;  // an empty array is dense
  }

  /// The order whose fastest index has the smaller stride, or LastFastest if neither has.
  /// Dimensions of extent 1 do not count.
  KOKKOS_FORCEINLINE_FUNCTION Order natural_order() const {
    std::int64_t first_stride = 0;
    std::int64_t last_stride = 0;
    for (int d = 0; d < rank(); ++d) {
      if (extent[d] <= 1) continue;
      if (first_stride == 0) first_stride = stride[d];
      last_stride = stride[d];
    }
    return first_stride < last_stride ? Order::FirstFastest : Order::LastFastest;
  }

  /// The elements from element `number` to the end of its row. Rows run along the fastest dimension
  /// whose extent is not 1.
  KOKKOS_FORCEINLINE_FUNCTION StridedRow row_at(std::int64_t number, Order order) const {
    StridedRow row{0, 0, element_bytes};
    for_each_dimension(order, [&](std::int64_t length, std::int64_t step) {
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

  /// The bitwise OR of the address, the strides and the element size. Every element consists of
  /// whole, aligned units of any power of two that divides it.
  KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t alignment_bits() const {
    std::int64_t bits = element_bytes;
    for_each_dimension(Order::FirstFastest, [&](std::int64_t, std::int64_t step) { bits |= step; });
    return address_of(data) | static_cast<std::uintptr_t>(bits);
  }

  /// The same for rows: every row consists of whole, aligned units of any power of two that divides
  /// the result. All bits are set if there are gaps within a row, or if there is only one element.
  KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t row_alignment_bits(Order order) const {
    std::int64_t bits = 0;
    for_each_dimension(order, [&](std::int64_t length, std::int64_t step) {
      // The first dimension that counts gives the size of a row, and the others where rows start.
      const std::int64_t row_bytes = step == element_bytes ? length * step : -1;
      if (length != 1) bits |= bits == 0 ? row_bytes : step;
    });
    return address_of(data) | static_cast<std::uintptr_t>(bits != 0 ? bits : -1);
  }
};

/// A DynRankView knows its rank only at run time.
template <class View>
concept HasStaticRank = requires { std::integral_constant<std::size_t, View::rank()>{}; };

/// The MaxRank of the smallest StridedArray that can describe a View.
template <class View>
inline constexpr int rank_bound = max_view_rank;
template <HasStaticRank View>
inline constexpr int rank_bound<View> = static_cast<int>(View::rank());

/// Describes a Kokkos::View, a Kokkos::DynRankView or a SymmetricView. If the view's rank is not
/// MaxRank, `used` says so, and any further extents are 1.
template <int MaxRank, class View>
KOKKOS_FORCEINLINE_FUNCTION StridedArray<MaxRank> strided_array_of(const View& view) {
  using Element = std::remove_const_t<typename View::value_type>;
  static_assert(std::is_trivially_copyable_v<Element>,
                "Irida moves elements as bytes, so their type must be trivially copyable");
  StridedArray<MaxRank> array;
  array.data = reinterpret_cast<std::byte*>(const_cast<Element*>(view.data()));
  array.element_bytes = sizeof(Element);
  array.used = static_cast<int>(view.rank());
  if constexpr (rank_bound<View> > 0) {
    for (int d = 0; d < min(static_cast<int>(view.rank()), MaxRank); ++d) {
      array.extent[d] = static_cast<std::int64_t>(view.extent(d));
      array.stride[d] = static_cast<std::int64_t>(view.stride(d) * sizeof(Element));
    }
  }
  for (int d = array.used; d < array.rank(); ++d) {
    array.extent[d] = 1;
    array.stride[d] = sizeof(Element);
  }
  return array;
}

/// Adds a dimension of extent 1 before dimension `at`. There must be room for it.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void insert_dimension(StridedArray<MaxRank>& array, int at) {
  ++array.used;
  for (int d = array.rank() - 1; d >= 0; --d) {
    if (d < at) continue;
    const bool moves = d > at && d > 0;
    array.extent[d] = moves ? array.extent[d - 1] : 1;
    array.stride[d] = moves ? array.stride[d - 1] : array.element_bytes;
  }
}

/// The same array in the type that holds any rank.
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

/// Whether the address ranges of two arrays intersect. They may still share no element, if one lies
/// in the gaps of the other.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION bool spans_meet(const StridedArray<MaxRank>& a,
                                            const StridedArray<MaxRank>& b) {
  const auto distance = static_cast<std::int64_t>(address_of(b.data) - address_of(a.data));
  return a.size() > 0 && b.size() > 0 && distance < a.span_bytes() && -distance < b.span_bytes();
}

/// Whether two arrays are sure to share memory, by a test that is cheap enough for a kernel. It
/// finds an overlap only if they start at the same address, or if neither has gaps.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION bool plainly_overlap(const StridedArray<MaxRank>& a,
                                                 const StridedArray<MaxRank>& b) {
  return spans_meet(a, b) && (a.data == b.data || (a.span_bytes() == a.size() * a.element_bytes &&
                                                   b.span_bytes() == b.size() * b.element_bytes));
}

}  // namespace Irida::Impl
