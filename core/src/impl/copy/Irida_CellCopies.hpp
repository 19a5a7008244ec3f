#pragma once

// The copy of a box or a list of cells, by a GPU's threads or by one of a CPU.

#include <impl/copy/Irida_CopyEngine.hpp>
#include <impl/heap/Irida_Translate.hpp>

namespace Irida::Impl {

/// Where the target or the source of a copy keeps the cells (i, j, k) of a box.
struct CellLayout {
  std::byte* data;
  std::int64_t stride[3];     ///< in bytes
  const std::int64_t* list;   ///< if it is not null, cell k lies at index list[k] of the last axis
  bool is_used_once = false;  ///< so it should not push other data out of a GPU's cache

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t offset(std::int64_t i, std::int64_t j,
                                                  std::int64_t k) const {
    return i * stride[0] + j * stride[1] + k * stride[2];
  }
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t listed_offset(std::int64_t k) const {
    return (list != nullptr ? list[k] : k) * stride[2];
  }
  KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t alignment_bits() const {
    return address_of(data) | static_cast<std::uintptr_t>(stride[0] | stride[1] | stride[2]);
  }
};

/// A copy of a box of cells. With a list on either side, only its last extent is more than 1.
struct BoxCopy {
  CellLayout to;
  CellLayout from;
  std::int32_t extent[3];
  std::int32_t cell_bytes;
  /// A GPU starts at the end, which is what an earlier copy of the same rows has left in the cache.
  bool goes_backwards = false;
};

/// How many loads a GPU's thread has in flight when it copies the cells of fields.
inline constexpr int cells_in_flight = 4;

/// Where both sides have rows without gaps, this makes their units the cells, since a row may be
/// aligned to wider units than its cells are. Returns the log2 of the unit's size.
KOKKOS_FORCEINLINE_FUNCTION int choose_unit(BoxCopy& copy) {
  auto& [to, from, extent, cell_bytes, goes_backwards] = copy;
  const std::int64_t row_bytes = std::int64_t{extent[2]} * cell_bytes;
  const bool joins =
      to.list == nullptr && from.list == nullptr && row_bytes < (1 << 30) &&
      (extent[2] == 1 || (to.stride[2] == cell_bytes && from.stride[2] == cell_bytes));
  auto bits = static_cast<std::uint32_t>(address_of(to.data) | address_of(from.data) | 16);
  bits |=
      static_cast<std::uint32_t>(joins ? row_bytes : cell_bytes | to.stride[2] | from.stride[2]);
  for (int axis = 0; axis < 2; ++axis)
    bits |= extent[axis] > 1 ? static_cast<std::uint32_t>(to.stride[axis] | from.stride[axis]) : 0;
  const int shift = Kokkos::Experimental::countr_zero_builtin(bits);
  if (joins) {
    extent[2] = static_cast<std::int32_t>(row_bytes >> shift);
    to.stride[2] = from.stride[2] = cell_bytes = 1 << shift;
  }
  return shift;
}

/// How a GPU's threads go through a box. Neighbouring threads take neighbouring units, with the
/// last axis fastest.
///
/// Finding a unit costs a GPU far more than moving it. So the box is cut along one axis into up to
/// InFlight equal slices. A thread finds a unit in the first, and copies it in each.
struct CellSlices {
  std::int64_t to_step;  ///< from one slice to the next
  std::int64_t from_step;
  std::uint32_t planes, rows, length;  ///< of a slice
  std::uint32_t units_per_cell;
  std::uint32_t whole;  ///< the extent of the box along the axis that is cut
  std::uint32_t slice;  ///< and that of a slice
  int shift;            ///< the log2 of the unit's size
  bool cuts_rows;
  bool cuts_planes;

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T along_cut(T of_planes, T of_rows, T of_cells) const {
    const T of_outer = cuts_planes ? of_planes : of_rows;
    return cuts_rows ? of_cells : of_outer;
  }
};

/// Cuts a box for `threads` threads, after choose_unit() has changed it.
template <int InFlight>
KOKKOS_FORCEINLINE_FUNCTION CellSlices slice_cells(BoxCopy& copy, int threads) {
  CellSlices cut{};
  cut.shift = choose_unit(copy);
  cut.units_per_cell = copy.cell_bytes >> cut.shift;
  const std::uint32_t planes = copy.extent[0], rows = copy.extent[1], length = copy.extent[2];
  const std::uint32_t all_units = planes * rows * length * cut.units_per_cell;

  // Rows are cut last, since short rows coalesce badly.
  cut.cuts_rows = max(planes, rows) <= max(length / 16, 1U);
  cut.cuts_planes = !cut.cuts_rows && planes >= rows;
  cut.whole = cut.cuts_rows ? length : max(planes, rows);
  int halvings = 0;
  for (int slices = 1; slices < InFlight; slices *= 2)
    halvings += all_units > static_cast<std::uint32_t>(slices * threads) ? 1 : 0;
  cut.slice = (cut.whole + (1U << halvings) - 1) >> halvings;
  const auto step_in = [&](const CellLayout& side) {
    return cut.slice * cut.along_cut(side.stride[0], side.stride[1], side.stride[2]);
  };
  cut.to_step = step_in(copy.to);
  cut.from_step = step_in(copy.from);
  cut.planes = cut.along_cut(cut.slice, planes, planes);
  cut.rows = cut.along_cut(rows, cut.slice, rows);
  cut.length = cut.along_cut(length, length, cut.slice);
  return cut;
}

/// Copies a box that slice_cells() has cut.
template <int InFlight>
KOKKOS_FORCEINLINE_FUNCTION void copy_slices(Workers<true> workers, const BoxCopy& copy,
                                             const CellSlices& cut) {
  const CellLayout& to = copy.to;
  const CellLayout& from = copy.from;
  const std::int64_t to_step = cut.to_step, from_step = cut.from_step;
  const std::uint32_t planes = cut.planes, rows = cut.rows, length = cut.length, slice = cut.slice;
  const int shift = cut.shift;
  const std::uint32_t units_per_cell = cut.units_per_cell;
  const std::uint32_t units = planes * rows * length * units_per_cell;
  IRIDA_IMPL_UNROLL(1)
  for (std::uint32_t number = workers.index; number < units; number += workers.count) {
    const std::uint32_t unit = copy.goes_backwards ? units - 1 - number : number;
    const std::uint32_t cell = units_per_cell == 1 ? unit : unit / units_per_cell;
    const std::uint32_t in_cell = (unit - cell * units_per_cell) << shift;
    const std::uint32_t row = cell / length;
    const std::uint32_t k = cell - row * length;
    const std::uint32_t i = planes == 1 ? 0 : row / rows;
    const std::uint32_t j = row - i * rows;
    const std::uint32_t left = cut.whole - cut.along_cut(i, j, k);

    // Calls access(n, address) for this unit in each slice n that has it.
    const auto for_each_slice = [&](const CellLayout& side, std::int64_t step, const auto& access) {
      if (side.list != nullptr) {
        for (int n = 0; n < InFlight; ++n) {
          if (n * slice < left) access(n, side.data + side.listed_offset(k + n * slice) + in_cell);
        }
        return;
      }
      std::byte* at = side.data + side.offset(i, j, k) + in_cell;
      for (int n = 0; n < InFlight; ++n, at = add_bytes(at, step)) {
        if (n * slice < left) access(n, at);
      }
    };
    with_widest_unit<16, 8, 4, 2, 1>(1U << shift, [&]<class Unit>(Unit) {
      Unit loaded[InFlight] = {};
      const auto unit_at = [](std::byte* at) { return reinterpret_cast<Unit*>(at); };
      if (sizeof(Unit) >= 8 && from.is_used_once) {
        for_each_slice(from, from_step, [&](int n, std::byte* at) {
          assign(loaded[n], Arch::load_streaming(unit_at(at)));
        });
      } else {
        for_each_slice(from, from_step, [&](int n, std::byte* at) {
          assign(loaded[n], Arch::load_unit(unit_at(at)));
        });
      }
      if (sizeof(Unit) >= 8 && to.is_used_once) {
        for_each_slice(to, to_step, [&](int n, std::byte* at) {
          Arch::store_streaming(unit_at(at), loaded[n]);
        });
      } else {
        for_each_slice(to, to_step,
                       [&](int n, std::byte* at) { Arch::store_unit(unit_at(at), loaded[n]); });
      }
    });
  }
}

/// The GPU's copy.
template <int InFlight = cells_in_flight>
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<true> workers, BoxCopy copy) {
  const CellSlices cut = slice_cells<InFlight>(copy, workers.count);
  copy_slices<InFlight>(workers, copy, cut);
}

/// The same on a CPU, where a team is one thread.
template <int InFlight = 1>
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<false>, BoxCopy copy) {
  CellLayout& to = copy.to;
  CellLayout& from = copy.from;
  const std::uintptr_t bits = to.alignment_bits() | from.alignment_bits() | copy.cell_bytes;
  const Range cells{0, std::int64_t{copy.extent[0]} * copy.extent[1] * copy.extent[2]};
  if (to.list != nullptr || from.list != nullptr) {
    // Each cell of a list is a row of its own.
    const auto locate = [=](std::int64_t k) {
      return RowPair{{to.listed_offset(k), 1, 0}, {from.listed_offset(k), 1, 0}};
    };
    return copy_rows<16, 8, 4, 2, 1>(cells, to.data, from.data, bits, locate, copy.cell_bytes);
  }
  std::int32_t rows = copy.extent[1];
  std::int32_t length = copy.extent[2];
  if (length == 1) {
    // Rows of one cell are slow, so the axis j takes the place of k, and i that of j.
    to = {to.data, {0, to.stride[0], to.stride[1]}, nullptr};
    from = {from.data, {0, from.stride[0], from.stride[1]}, nullptr};
    length = rows;
    rows = copy.extent[0];
  }
  // Rows can be as short as two cells, so (i, j) is stepped from row to row, without divisions.
  std::int64_t i = 0;
  std::int64_t j = 0;
  const auto locate = [&](std::int64_t) {
    const RowPair pair{{to.offset(i, j, 0), length, to.stride[2]},
                       {from.offset(i, j, 0), length, from.stride[2]}};
    if (++j == rows) {
      j = 0;
      ++i;
    }
    return pair;
  };
  constexpr int min_memcpy_bytes = 64;  // for shorter rows the call costs more than it saves
  copy_rows<16, 8, 4, 2, 1>(cells, to.data, from.data, bits, locate, copy.cell_bytes,
                            min_memcpy_bytes);
}

}  // namespace Irida::Impl
