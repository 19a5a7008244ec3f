#pragma once

// Copies of cells: from fields to a message, back, or from fields to fields.

#include <impl/copy/Irida_CopyEngine.hpp>
#include <impl/neighbour/Irida_FieldTable.hpp>

namespace Irida::Impl {

/// Where the target or the source of a copy keeps the cells (i, j, k) of a box.
struct CellLayout {
  std::byte* data;
  std::int64_t stride[3];    ///< in bytes
  const std::int64_t* list;  ///< if it is not null, cell k lies at index list[k] of the last axis

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t offset(std::int64_t i, std::int64_t j,
                                                  std::int64_t k) const {
    return i * stride[0] + j * stride[1] + (list != nullptr ? list[k] : k) * stride[2];
  }
  KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t alignment_bits() const {
    return address_of(data) | static_cast<std::uintptr_t>(stride[0] | stride[1] | stride[2]);
  }
};

/// How many loads a GPU's thread has in flight when it copies the cells of fields.
inline constexpr int cells_in_flight = 4;

/// Copies cells part.first to part.last - 1 of a box with the extents of part.cells. They are
/// numbered with k fastest.
///
/// On a GPU an item is one unit, so neighbouring threads share a cell that has several. Numbers
/// have 32 bits, since a GPU divides those much faster.
template <int InFlight = cells_in_flight>
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<true> workers, CellLayout to, CellLayout from,
                                            CellRange part, int cell_bytes) {
  // A unit has 2^shift bytes.
  const int shift =
      with_widest_unit<16, 8, 4, 2, 1>(to.alignment_bits() | from.alignment_bits() | cell_bytes,
                                       [](auto unit) { return Kokkos::countr_zero(sizeof(unit)); });
  const std::uint32_t units_per_cell = cell_bytes >> shift;
  const std::uint32_t units = (part.last - part.first) * units_per_cell;
  const auto locate = [&](std::uint32_t unit) {
    // Past the end, a thread copies its first unit again, which spares it a branch.
    if (unit >= units) unit = workers.index;
    const std::uint32_t cell = units_per_cell == 1 ? unit : unit / units_per_cell;
    const std::uint32_t in_cell = (unit - cell * units_per_cell) << shift;
    const std::uint32_t row = (part.first + cell) / part.cells.extent[2];
    const std::uint32_t k = part.first + cell - row * part.cells.extent[2];
    const std::uint32_t i = row / part.cells.extent[1];
    const std::uint32_t j = row - i * part.cells.extent[1];
    return CopyItem{to.offset(i, j, k) + in_cell, from.offset(i, j, k) + in_cell};
  };
  const auto one_target = [&](const auto& store) { store(to.data); };
  copy_items<InFlight, 16, 8, 4, 2, 1>(workers.index, workers.count, units, one_target, from.data,
                                       1U << shift, locate);
}

/// The same on a CPU, where a team is one thread.
template <int InFlight = 1>
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<false>, CellLayout to, CellLayout from,
                                            CellRange part, int cell_bytes) {
  const std::uintptr_t bits = to.alignment_bits() | from.alignment_bits() | cell_bytes;
  const Range cells{part.first, part.last};
  if (to.list != nullptr || from.list != nullptr) {
    // A list has only the last axis, and each of its cells is a row of its own.
    const auto locate = [=](std::int64_t k) {
      return RowPair{{to.offset(0, 0, k), 1, 0}, {from.offset(0, 0, k), 1, 0}};
    };
    return copy_rows<16, 8, 4, 2, 1>(cells, to.data, from.data, bits, locate, cell_bytes);
  }
  std::int32_t rows = part.cells.extent[1];
  std::int32_t length = part.cells.extent[2];
  if (length == 1) {
    // Rows of one cell are slow, so the axis j takes the place of k, and i that of j.
    to = {to.data, {0, to.stride[0], to.stride[1]}, nullptr};
    from = {from.data, {0, from.stride[0], from.stride[1]}, nullptr};
    length = rows;
    rows = part.cells.extent[0];
  }
  // Rows can be as short as two cells, so (i, j, k) is stepped from row to row, without divisions.
  std::int64_t k = part.first % length;
  std::int64_t j = part.first / length % rows;
  std::int64_t i = part.first / length / rows;
  const auto locate = [&](std::int64_t) {
    const RowPair pair{{to.offset(i, j, k), length - k, to.stride[2]},
                       {from.offset(i, j, k), length - k, from.stride[2]}};
    k = 0;
    if (++j == rows) {
      j = 0;
      ++i;
    }
    return pair;
  };
  constexpr int min_memcpy_bytes = 64;  // for shorter rows the call costs more than it saves
  copy_rows<16, 8, 4, 2, 1>(cells, to.data, from.data, bits, locate, cell_bytes, min_memcpy_bytes);
}

/// One of `parts` equal shares of each field's components.
struct ComponentShare {
  std::int32_t part = 0;
  std::int32_t parts = 1;
};

/// Where a copy reads or writes: in a message, or if that is null at `cells` of the fields.
struct CellPlace {
  const Cells& cells;
  std::byte* message;
};

/// The threads that take every `count`-th pass of a copy, from number `index` on.
template <bool Interleaved>
struct Squad {
  Workers<Interleaved> workers;
  int index = 0;
  int count = 1;  ///< a power of two
};

/// A GPU's team pays the latency of memory in each pass. So where a pass has too few cells for all
/// its threads, it splits into squads of whole wavefronts.
template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION Squad<Interleaved> squad_of(Workers<Interleaved> team, int cells,
                                                        int passes) {
  constexpr int wavefront = 64;
  Squad<Interleaved> squad{team};
  if (!Interleaved || passes > max(cells, wavefront)) return squad;
  IRIDA_IMPL_UNROLL(1)
  while (squad.count < passes && squad.workers.count % (2 * wavefront) == 0 &&
         cells <= squad.workers.count / 2 * cells_in_flight) {
    squad.count *= 2;
    squad.index *= 2;
    squad.workers.count /= 2;
    if (squad.workers.index < squad.workers.count) continue;
    squad.workers.index -= squad.workers.count;
    ++squad.index;
  }
  return squad;
}

/// Copies the `share` of the cells `first` to `last` - 1, for every field in the table. The two
/// places have the same extents, and `indices` holds their lists.
template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION void copy_fields(Workers<Interleaved> workers, const FieldTable& table,
                                             const std::int64_t* indices, CellPlace to,
                                             CellPlace from, int first, int last,
                                             ComponentShare share = {}) {
  if (first == last) return;
  const Squad<Interleaved> squad = squad_of(workers, last - first, table.passes);
  int passes_before = 0;
  IRIDA_IMPL_UNROLL(1)
  for (int f = 0; f < table.count; ++f) {
    const Field& field = table.fields[f];
    const int each = share.parts == 1 ? field.components : divide_up(field.components, share.parts);
    const int first_component = each * share.part;
    const int components = min(each, field.components - first_component);
    CellRange range{from.cells.of(field), first, last};
    range.last = min(last, static_cast<int>(range.cells.count()));
    const int cells = range.last - first;
    if (components <= 0 || cells <= 0) continue;

    // Each pass copies one component of all cells, or whichever is fewer, all components of one
    // cell. Adjacent components take one pass, as one large cell.
    constexpr int max_cell_bytes = 32 << 10;
    const bool adjacent = field.is_adjacent && components * field.element_bytes <= max_cell_bytes;
    const bool by_cell = !adjacent && components > cells && field.first_middle == field.last_middle;
    int passes = by_cell ? cells : components;
    if (adjacent) passes = 1;
    const auto& extent = range.cells.extent;

    IRIDA_IMPL_UNROLL(1)
    for (int pass = (squad.index - passes_before) & (squad.count - 1); pass < passes;
         pass += squad.count) {
      const int component = by_cell ? 0 : first_component + pass;
      const auto layout_of = [&](const CellPlace& place) -> CellLayout {
        if (place.message != nullptr) {
          const auto [data, pitch, component_pitch] =
              table.packed(f, component, from.cells.count(), place.message);
          if (by_cell)
            return {data + (first + pass) * pitch,
                    {0, component_pitch * field.fast_components, component_pitch},
                    nullptr};
          return {data, {pitch * extent[1] * extent[2], pitch * extent[2], pitch}, nullptr};
        }
        const Cells& box = place.cells;
        CellLayout in_field{table.component(field, component),
                            {field.stride[0], field.stride[1], field.stride[2]},
                            nullptr};
        in_field.data += in_field.offset(box.origin[0], box.origin[1], box.origin[2]);
        if (box.list != Cells::box) in_field.list = indices + box.list;
        if (!by_cell) return in_field;
        const int cell = first + pass;
        const int row = cell / extent[2];
        return {in_field.data + in_field.offset(row / extent[1], row % extent[1], cell % extent[2]),
                {0, field.component_stride[1], field.component_stride[0]},
                nullptr};
      };
      // By cell, the components take the place of the cells, as a box with two axes.
      CellRange part = range;
      if (by_cell)
        part = {
            {{}, {1, field.components / field.fast_components, field.fast_components}, Cells::box},
            first_component,
            first_component + components};
      copy_cells(squad.workers, layout_of(to), layout_of(from), part,
                 (adjacent ? components : 1) * field.element_bytes);
    }
    passes_before += passes;
  }
}

}  // namespace Irida::Impl
