#pragma once

// The copy of a box whose source and target may have different fastest axes.

#include <Host/Irida_NonTemporalCopy.hpp>
#include <impl/copy/Irida_CellCopies.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// A GPU's team transposes a *patch* at a time. It reads the patch along the source's fastest axis
/// into shared memory, and writes it from there along the target's, so both sides coalesce.
struct Patch {
  static constexpr int max_threads = 512;
  static constexpr int bytes_per_thread = 64;
  /// A thread's cells lie along one of the two axes, so shorter axes are not worth a patch.
  static constexpr int min_extent = 8;
  /// A gap after each row, but at most one in 16 cells, spreads a column over the memory's banks.
  static constexpr int min_gap_shift = 4;
  static constexpr std::size_t shared_bytes = max_threads * bytes_per_thread * 17 / 16;
};

/// The source's fastest axis is 1, and the target's 2. A cell is one aligned Unit. All threads of
/// the team call it, and their number is a power of two.
template <class Unit, class Team>
KOKKOS_FORCEINLINE_FUNCTION void transpose_cells(const Team& team, Workers<true> workers,
                                                 const BoxCopy& copy, std::byte* shared) {
  constexpr int in_flight = min<int>(Patch::bytes_per_thread / sizeof(Unit), 8);
  const auto shift_for = [](int length) {
    return Kokkos::Experimental::bit_width_builtin(static_cast<unsigned>(length - 1));
  };
  // The patch is as near to a square as the box allows, and takes more planes if that is small.
  const int shift = shift_for(workers.count * in_flight);
  const int k_shift =
      min(shift_for(copy.extent[2]), shift - min(shift_for(copy.extent[1]), shift / 2));
  const int j_shift = min(shift_for(copy.extent[1]), shift - k_shift);
  const int plane_shift = j_shift + k_shift;
  const int gap_shift = max(j_shift, Patch::min_gap_shift);
  const auto place = [&](int number) -> Unit& {
    return reinterpret_cast<Unit*>(shared)[number + (number >> gap_shift)];
  };
  // A thread reads cells that lie k_step apart along k, and writes some that lie j_step apart.
  const int k_step = (1 << k_shift) / in_flight, j_step = (1 << j_shift) / in_flight;
  const int i = workers.index >> (plane_shift - shift_for(in_flight));
  const int j_read = workers.index & ((1 << j_shift) - 1);
  const int k_read = workers.index >> j_shift & (k_step - 1);
  const int k_written = workers.index & ((1 << k_shift) - 1);
  const int j_written = workers.index >> k_shift & (j_step - 1);

  int i0 = 0, j0 = 0, k0 = 0;
  IRIDA_IMPL_UNROLL(1)
  while (i0 < copy.extent[0]) {
    const bool has_plane = i0 + i < copy.extent[0];
    Unit cells[in_flight] = {};
    std::byte* at = add_bytes(copy.from.data, copy.from.offset(i0 + i, j0 + j_read, k0 + k_read));
    int left = has_plane && j0 + j_read < copy.extent[1] ? copy.extent[2] - k0 - k_read : 0;
    for (int n = 0; n < in_flight; ++n, at = add_bytes(at, k_step * copy.from.stride[2])) {
      if (n * k_step >= left) continue;
      if (copy.from.is_used_once) {
        assign(cells[n], Arch::load_streaming(reinterpret_cast<const Unit*>(at)));
      } else {
        assign(cells[n], Arch::load_unit(reinterpret_cast<const Unit*>(at)));
      }
    }
    team.team_barrier();  // the last patch has been read
    for (int n = 0; n < in_flight; ++n)
      assign(place(i << plane_shift | (k_read + n * k_step) << j_shift | j_read), cells[n]);
    team.team_barrier();
    for (int n = 0; n < in_flight; ++n)
      assign(cells[n], place(i << plane_shift | k_written << j_shift | (j_written + n * j_step)));
    at = add_bytes(copy.to.data, copy.to.offset(i0 + i, j0 + j_written, k0 + k_written));
    left = has_plane && k0 + k_written < copy.extent[2] ? copy.extent[1] - j0 - j_written : 0;
    for (int n = 0; n < in_flight; ++n, at = add_bytes(at, j_step * copy.to.stride[1])) {
      if (n * j_step >= left) continue;
      if (copy.to.is_used_once) {
        Arch::store_streaming(reinterpret_cast<Unit*>(at), cells[n]);
      } else {
        Arch::store_unit(reinterpret_cast<Unit*>(at), cells[n]);
      }
    }

    k0 += 1 << k_shift;
    if (k0 < copy.extent[2]) continue;
    k0 = 0;
    j0 += 1 << j_shift;
    if (j0 < copy.extent[1]) continue;
    j0 = 0;
    i0 += 1 << (shift - plane_shift);
  }
}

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

/// The copy of a box without lists, worked out in advance. That takes a GPU's thread longer than
/// its part of the copy, so one thread does it for all, in shared memory.
struct PreparedCopy {
  static constexpr int in_flight = 8;
  enum class Way { Nothing, Slices, Patches };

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
    if (way == Way::Slices) cut = slice_cells<in_flight>(copy, threads);
    box = copy;
  }

  // One of these two makes the copy, and the other does nothing.

  KOKKOS_FORCEINLINE_FUNCTION void copy_in_group(Workers<true> workers) const {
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
