#pragma once

// Cuts a block into boxes that have long rows in every rank's views. It follows from the extents
// and from the OR of all ranks' LayoutFlags, so all ranks cut alike.

#include <impl/copy/Irida_CellCopies.hpp>
#include <impl/dense/boxes/Irida_Layouts.hpp>

#include <cstdint>

namespace Irida::Impl {

/// One box of a BoxGrid. The axes are those of a BoxCopy, so the last is the grid's first
/// dimension.
struct GridBox {
  std::int64_t start[3];
  std::int32_t extent[3];
  std::uint32_t outer;  ///< its number along the dimensions after the first three

  KOKKOS_FORCEINLINE_FUNCTION std::int32_t size() const {
    return extent[0] * extent[1] * extent[2];
  }

  /// Where its elements are if they follow each other from `data` on.
  KOKKOS_FORCEINLINE_FUNCTION CellLayout packed(std::byte* data, std::int64_t element_bytes) const {
    const std::int64_t row = extent[2] * element_bytes;
    return {data, {row * extent[1], row, element_bytes}, nullptr};
  }
};

/// A GPU keeps it in shared memory, since its dimensions are indexed at run time.
struct BoxGrid {
  struct Dimension {
    std::int64_t extent;
    int source;  ///< the block's dimension whose stride it has; several may have been merged
    std::int32_t box_extent;
    std::uint32_t boxes;
  };

  /// A box extends along the first three, and has one index of the others.
  Dimension dimensions[max_view_rank];
  int count;  ///< of the dimensions with more than one element
  std::uint32_t boxes;
  std::int32_t capacity;  ///< no box has more elements

  template <int MaxRank>
  KOKKOS_FORCEINLINE_FUNCTION void cut(const StridedArray<MaxRank>& block, std::uint32_t flags,
                                       std::int32_t max_elements) {
    capacity = max_elements;
    list_dimensions(block, flags);
    choose_first_three(flags);
    std::int32_t room = capacity;
    boxes = 1;
    IRIDA_IMPL_UNROLL(1)
    for (int k = 0; k < max(count, 3); ++k) {
      Dimension& d = dimensions[k];
      std::int64_t longest = k < 3 ? room : 1;
      if (k == 0 && transposes(flags)) {
        // Near a square, unless the second dimension is too short for that.
        const int root = 1 << (Kokkos::bit_width(static_cast<unsigned>(room)) - 1) / 2;
        longest = max<std::int64_t>(root, room / dimensions[1].extent);
      }
      // Boxes of equal length, whose rows start on whole cache lines if they can.
      const std::int64_t even = divide_up(d.extent, divide_up(d.extent, longest));
      d.box_extent = static_cast<std::int32_t>(
          k == 0 && even < d.extent ? min(align_up(even, 32), longest) : even);
      d.boxes = static_cast<std::uint32_t>(divide_up<std::int64_t>(d.extent, d.box_extent));
      room /= d.box_extent;
      boxes *= d.boxes;
    }
  }

  /// Whether the views differ in their fastest dimension.
  KOKKOS_FORCEINLINE_FUNCTION static bool transposes(std::uint32_t flags) {
    const std::uint32_t fastest = flags & LayoutFlag::any_fastest;
    return (fastest & (fastest - 1)) != 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION GridBox box(std::uint32_t number) const {
    GridBox result{};
    for (int k = 0; k < 3; ++k) {
      const Dimension& d = dimensions[k];
      const std::uint32_t rest = number < d.boxes ? 0 : number / d.boxes;
      result.start[2 - k] = std::int64_t{number - rest * d.boxes} * d.box_extent;
      result.extent[2 - k] = static_cast<std::int32_t>(
          min<std::int64_t>(d.box_extent, d.extent - result.start[2 - k]));
      number = rest;
    }
    result.outer = number;
    return result;
  }

  /// Where a box is in block `block` of a view that starts at `data`.
  KOKKOS_FORCEINLINE_FUNCTION CellLayout place(const GridBox& box, const ViewLayout& view,
                                               std::byte* data, int block) const {
    CellLayout layout{add_bytes(data, block * view.block_stride), {}, nullptr};
    for (int k = 0; k < 3; ++k) {
      layout.stride[2 - k] = k < count ? view.stride[dimensions[k].source] : 0;
      layout.data = add_bytes(layout.data, box.start[2 - k] * layout.stride[2 - k]);
    }
    std::uint32_t number = box.outer;
    IRIDA_IMPL_UNROLL(1)
    for (int k = 3; k < count; ++k) {
      layout.data =
          add_bytes(layout.data, number % dimensions[k].boxes * view.stride[dimensions[k].source]);
      number /= dimensions[k].boxes;
    }
    return layout;
  }

  /// Whether the elements of each box follow each other in the view, as they do when packed.
  KOKKOS_FORCEINLINE_FUNCTION bool is_flat_in(const ViewLayout& view,
                                              std::int64_t element_bytes) const {
    return count == 1 && view.stride[dimensions[0].source] == element_bytes;
  }

 private:
  /// From the fastest to the slowest. Where all views have one order, those that follow each other
  /// without a gap become one.
  template <int MaxRank>
  KOKKOS_FORCEINLINE_FUNCTION void list_dimensions(const StridedArray<MaxRank>& block,
                                                   std::uint32_t flags) {
    const bool backwards = (flags & HandshakeFlag::first_fastest) == 0;
    const bool may_merge = backwards || (flags & HandshakeFlag::last_fastest) == 0;
    count = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int n = 0; n < block.rank(); ++n) {
      const int d = backwards ? block.rank() - 1 - n : n;
      if (block.extent[d] == 1) continue;
      if (count > 0 && may_merge && (flags & LayoutFlag::gap_before(d)) == 0) {
        dimensions[count - 1].extent *= block.extent[d];
      } else {
        dimensions[count++] = {block.extent[d], d, 1, 1};
      }
    }
    IRIDA_IMPL_UNROLL(1)
    for (int k = count; k < 3; ++k) dimensions[k] = {1, 0, 1, 1};
  }

  /// The views' fastest dimensions come first. If the first three are too short to fill a box, the
  /// longest other one takes the third place.
  KOKKOS_FORCEINLINE_FUNCTION void choose_first_three(std::uint32_t flags) {
    const auto bring_forward = [&](int from, int to) {
      IRIDA_IMPL_UNROLL(1)
      for (int k = from; k > to; --k) {
        Kokkos::kokkos_swap(dimensions[k].extent, dimensions[k - 1].extent);
        Kokkos::kokkos_swap(dimensions[k].source, dimensions[k - 1].source);
      }
    };
    IRIDA_IMPL_UNROLL(1)
    for (int k = 0, placed = 0; k < count; ++k) {
      if ((flags & LayoutFlag::fastest(dimensions[k].source)) != 0) bring_forward(k, placed++);
    }
    IRIDA_IMPL_UNROLL(1)
    for (int k = 3; k < count; ++k) {
      const bool is_small =
          dimensions[0].extent * dimensions[1].extent * dimensions[2].extent < capacity;
      if (is_small && dimensions[k].extent > dimensions[2].extent) bring_forward(k, 2);
    }
  }
};

}  // namespace Irida::Impl
