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
  const int j_mask = (1 << j_shift) - 1;
  const int k_mask = (1 << k_shift) - 1;
  const auto place = [&](int number) -> Unit& {
    return reinterpret_cast<Unit*>(shared)[number + (number >> gap_shift)];
  };

  int i0 = 0, j0 = 0, k0 = 0;
  // Calls access(address) if the box has that cell of the patch.
  const auto with_cell = [&](const CellLayout& side, int i, int j, int k, const auto& access) {
    if (i0 + i < copy.extent[0] && j0 + j < copy.extent[1] && k0 + k < copy.extent[2])
      access(reinterpret_cast<Unit*>(side.data + side.offset(i0 + i, j0 + j, k0 + k)));
  };
  IRIDA_IMPL_UNROLL(1)
  while (i0 < copy.extent[0]) {
    Unit loaded[in_flight] = {};
    for (int n = 0; n < in_flight; ++n) {
      const int number = workers.index + n * workers.count;
      with_cell(copy.from, number >> plane_shift, number & j_mask, number >> j_shift & k_mask,
                [&](const Unit* at) { assign(loaded[n], *at); });
    }
    team.team_barrier();  // the last patch has been read
    for (int n = 0; n < in_flight; ++n) assign(place(workers.index + n * workers.count), loaded[n]);
    team.team_barrier();
    IRIDA_IMPL_UNROLL(2)
    for (int n = 0; n < in_flight; ++n) {
      const int number = workers.index + n * workers.count;
      const int i = number >> plane_shift, j = number >> k_shift & j_mask, k = number & k_mask;
      with_cell(copy.to, i, j, k, [&](Unit* at) {
        const Unit& cell = place(i << plane_shift | k << j_shift | j);
        if (copy.to.is_used_once) return Arch::store_streaming(at, cell);
        assign(*at, cell);
      });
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

/// Swaps axis `which`, which is at most `Last`, with axis `Last`. The axes are indexed by
/// constants, so that a GPU keeps them in registers.
template <int Last>
KOKKOS_FORCEINLINE_FUNCTION void move_axis_to(BoxCopy& copy, int which) {
  const auto swap = [&](auto& values) {
    const auto last = values[Last];
    for (int axis = 0; axis < Last; ++axis) {
      values[Last] = axis == which ? values[axis] : values[Last];
      values[axis] = axis == which ? last : values[axis];
    }
  };
  swap(copy.extent);
  swap(copy.to.stride);
  swap(copy.from.stride);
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
  move_axis_to<2>(copy, fastest_axis(copy, copy.to));
  const int of_source = fastest_axis(copy, copy.from);
  if (of_source != 2) move_axis_to<1>(copy, of_source);
  return of_source != 2;
}

/// Copies a box that has no lists. If `may_transpose`, the workers are the whole team, which may
/// take barriers and use Patch::shared_bytes at `shared`.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void copy_box(const Team& team, Workers<true> workers, BoxCopy copy,
                                          bool may_transpose, std::byte* shared) {
  if (may_transpose && sort_axes(copy)) {
    const int size = copy.cell_bytes;
    const std::uintptr_t bits = copy.to.alignment_bits() | copy.from.alignment_bits();
    if ((size == 4 || size == 8 || size == 16) && (bits & (size - 1)) == 0)
      return with_widest_unit<16, 8, 4>(
          size, [&]<class Unit>(Unit) { transpose_cells<Unit>(team, workers, copy, shared); });
  }
  copy_cells<8>(workers, copy);
}

/// The same on a CPU, where a team is one thread.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void copy_box(const Team&, Workers<false> workers, BoxCopy copy,
                                          bool may_transpose, std::byte*) {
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
    copy_cells(workers, copy);
  }
}

}  // namespace Irida::Impl
