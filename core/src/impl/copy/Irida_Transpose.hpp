#pragma once

// A GPU's copy of a box whose source and target have different fastest axes.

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
  const auto shift_for = [](int length) -> int {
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

  // Each iteration starts to read the patch at (i0, j0, k0), and meanwhile writes the one before.
  int i0 = 0, j0 = 0, k0 = 0;
  std::byte* to = nullptr;
  int left_to_write = 0;
  IRIDA_IMPL_UNROLL(1)
  for (;;) {
    const bool has_plane = i0 + i < copy.extent[0];
    Unit cells[in_flight] = {};
    std::byte* from = add_bytes(copy.from.data, copy.from.offset(i0 + i, j0 + j_read, k0 + k_read));
    const int left = has_plane && j0 + j_read < copy.extent[1] ? copy.extent[2] - k0 - k_read : 0;
    for (int n = 0; n < in_flight; ++n, from = add_bytes(from, k_step * copy.from.stride[2])) {
      if (n * k_step >= left) continue;
      if (copy.from.is_used_once) {
        assign(cells[n], Arch::load_streaming(reinterpret_cast<const Unit*>(from)));
      } else {
        assign(cells[n], Arch::load_unit(reinterpret_cast<const Unit*>(from)));
      }
    }
    team.team_barrier();  // the patch before is whole in shared memory
    for (int n = 0; n < in_flight; ++n, to = add_bytes(to, j_step * copy.to.stride[1])) {
      if (n * j_step >= left_to_write) continue;
      const Unit& cell = place(i << plane_shift | k_written << j_shift | (j_written + n * j_step));
      if (copy.to.is_used_once) {
        Arch::store_streaming(reinterpret_cast<Unit*>(to), cell);
      } else {
        Arch::store_unit(reinterpret_cast<Unit*>(to), cell);
      }
    }
    if (i0 >= copy.extent[0]) return;
    team.team_barrier();  // all threads have read it
    for (int n = 0; n < in_flight; ++n)
      assign(place(i << plane_shift | (k_read + n * k_step) << j_shift | j_read), cells[n]);
    to = add_bytes(copy.to.data, copy.to.offset(i0 + i, j0 + j_written, k0 + k_written));
    left_to_write =
        has_plane && k0 + k_written < copy.extent[2] ? copy.extent[1] - j0 - j_written : 0;

    k0 += 1 << k_shift;
    if (k0 < copy.extent[2]) continue;
    k0 = 0;
    j0 += 1 << j_shift;
    if (j0 < copy.extent[1]) continue;
    j0 = 0;
    i0 += 1 << (shift - plane_shift);
  }
}

}  // namespace Irida::Impl
