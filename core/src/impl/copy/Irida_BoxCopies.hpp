#pragma once

// The copy of a box without lists, whose source and target may have any strides.

#include <Host/Irida_NonTemporalCopy.hpp>
#include <impl/copy/Irida_CellCopies.hpp>
#include <impl/copy/Irida_Transpose.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

KOKKOS_FORCEINLINE_FUNCTION void swap_axes(BoxCopy& copy, int a, int b) {
  Kokkos::kokkos_swap(copy.extent[a], copy.extent[b]);
  Kokkos::kokkos_swap(copy.to.stride[a], copy.to.stride[b]);
  Kokkos::kokkos_swap(copy.from.stride[a], copy.from.stride[b]);
}

/// The axis with the smallest stride, of those with more than one cell.
KOKKOS_FORCEINLINE_FUNCTION int fastest_axis(const BoxCopy& copy, const CellLayout& side) {
  int fastest = 2;
  std::int64_t smallest = INT64_MAX;
  for (int axis = 2; axis >= 0; --axis) {
    if (copy.extent[axis] == 1 || side.stride[axis] >= smallest) continue;
    fastest = axis;
    smallest = side.stride[axis];
  }
  return fastest;
}

/// Makes the target's fastest axis the last, and the source's, if it is another, the one before.
/// Returns whether it is.
KOKKOS_FORCEINLINE_FUNCTION bool sort_axes(BoxCopy& copy) {
  swap_axes(copy, 2, fastest_axis(copy, copy.to));
  const int of_source = fastest_axis(copy, copy.from);
  if (of_source != 2) swap_axes(copy, 1, of_source);
  return of_source != 2;
}

/// A GPU's shortest loop, for one plane of rows of Vec128 whose strides have 32 bits. Threads take
/// places in rows whose length is rounded up to a power of two, which needs no division.
template <int InFlight>
KOKKOS_FORCEINLINE_FUNCTION void copy_vector_rows(Workers<true> workers, const BoxCopy& copy) {
  const auto rows = static_cast<std::uint32_t>(copy.extent[1]);
  const auto length = static_cast<std::uint32_t>(copy.extent[2]);
  const int shift = Kokkos::Experimental::bit_width_builtin(length - 1);
  const std::uint32_t end = ((rows - 1) << shift) + length;
  IRIDA_IMPL_UNROLL(1)
  for (std::uint32_t first = workers.index; first < end; first += InFlight * workers.count) {
    // Calls access(n, address) for each of this thread's places that holds a unit.
    const auto for_each_unit = [&](const CellLayout& side, const auto& access) {
      std::byte* data = side.data;
      const auto stride = static_cast<std::uint32_t>(side.stride[1]);
      for (int n = 0; n < InFlight; ++n) {
        const std::uint32_t place = first + n * workers.count;
        const std::uint32_t row = place >> shift, k = place - (row << shift);
        if (place < end && k < length)
          access(n, reinterpret_cast<Vec128*>(data + std::uint64_t{row} * stride) + k);
      }
    };
    Vec128 loaded[InFlight] = {};
    if (copy.from.is_used_once) {
      for_each_unit(copy.from,
                    [&](int n, Vec128* at) { assign(loaded[n], Arch::load_streaming(at)); });
    } else {
      for_each_unit(copy.from, [&](int n, Vec128* at) { assign(loaded[n], Arch::load_unit(at)); });
    }
    if (copy.to.is_used_once) {
      for_each_unit(copy.to, [&](int n, Vec128* at) { Arch::store_streaming(at, loaded[n]); });
    } else {
      for_each_unit(copy.to, [&](int n, Vec128* at) { Arch::store_unit(at, loaded[n]); });
    }
  }
}

/// A GPU's copy, worked out in advance. That takes a GPU's thread longer than its part of the copy,
/// so one thread does it for all, in shared memory.
struct PreparedCopy {
  static constexpr int in_flight = 8;
  enum class Way { Nothing, VectorRows, Slices, Patches };

  BoxCopy box;
  CellSlices cut;
  Way way;

  /// `threads` is the size of the group that will call copy_in_group().
  KOKKOS_FORCEINLINE_FUNCTION void prepare(const BoxCopy& given, bool may_transpose, int threads) {
    box = given;
    const bool transposes = may_transpose && sort_axes(box);  // where it may be indexed at run time
    BoxCopy copy = box;
    const int size = copy.cell_bytes;
    const std::uintptr_t bits = copy.to.alignment_bits() | copy.from.alignment_bits();
    const bool fits_patches = (size == 4 || size == 8 || size == 16) && (bits & (size - 1)) == 0 &&
                              min(copy.extent[1], copy.extent[2]) >= Patch::min_extent;
    way = transposes && fits_patches ? Way::Patches : Way::Slices;
    if (way == Way::Slices) {
      cut = slice_cells<in_flight>(copy, threads);
      const bool has_vector_rows = copy.extent[0] == 1 && copy.to.stride[2] == sizeof(Vec128) &&
                                   copy.from.stride[2] == sizeof(Vec128) &&
                                   copy.cell_bytes == sizeof(Vec128) && cut.units_per_cell == 1;
      if (has_vector_rows && (copy.to.stride[1] | copy.from.stride[1]) >> 32 == 0)
        way = Way::VectorRows;
    }
    box = copy;
  }

  // One of these two makes the copy, and the other does nothing.

  KOKKOS_FORCEINLINE_FUNCTION void copy_in_group(Workers<true> workers) const {
    if (way == Way::VectorRows) return copy_vector_rows<in_flight>(workers, BoxCopy(box));
    if (way != Way::Slices) return;
    BoxCopy copy = box;
    // So that the compiler leaves out the code for these.
    copy.to.list = copy.from.list = nullptr;
    copy.goes_backwards = false;
    copy_slices<in_flight>(workers, copy, CellSlices(cut));
  }

  /// All threads of the team call it. It uses Patch::shared_bytes at `shared`.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void copy_in_team(const Team& team, std::byte* shared) const {
    if (way != Way::Patches) return;
    const BoxCopy copy = box;
    with_widest_unit<16, 8, 4>(copy.cell_bytes, [&]<class Unit>(Unit) {
      transpose_cells<Unit>(team, workers_of(team), copy, shared);
    });
  }
};

/// A CPU thread's copy of a box without lists.
KOKKOS_INLINE_FUNCTION void copy_box(BoxCopy copy, bool may_transpose) {
  constexpr int min_streamed_bytes = 512;
  // A strip of the source's rows stays in the first cache until each of its lines has been used.
  constexpr int strip_rows = 16;
  const bool transposes = may_transpose && sort_axes(copy);
  const BoxCopy whole = copy;
  const CellLayout& to = whole.to;
  const CellLayout& from = whole.from;
  const auto& extent = whole.extent;
  const int size = whole.cell_bytes;
  const std::int64_t row_bytes = std::int64_t{extent[2]} * size;
  if (to.is_used_once && to.stride[2] == size && from.stride[2] == size &&
      row_bytes >= min_streamed_bytes) {
    for (int i = 0; i < extent[0]; ++i) {
      KOKKOS_IF_ON_HOST((copy_non_temporal(to.data + i * to.stride[0], to.stride[1],
                                           from.data + i * from.stride[0], from.stride[1],
                                           extent[1], row_bytes);))
    }
    return;
  }
  const int strip = transposes ? strip_rows : extent[2];
  for (int k = 0; k < extent[2]; k += strip) {
    copy.to.data = to.data + k * to.stride[2];
    copy.from.data = from.data + k * from.stride[2];
    copy.extent[2] = min(strip, extent[2] - k);
    copy_cells(Workers<false>{0, 1}, copy);
  }
}

}  // namespace Irida::Impl
