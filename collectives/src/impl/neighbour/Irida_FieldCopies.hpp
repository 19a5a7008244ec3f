#pragma once

// Copies of the cells of a call's fields: to a message, back, or from fields to fields.

#include <impl/copy/Irida_CellCopies.hpp>
#include <impl/neighbour/Irida_FieldTable.hpp>

#include <type_traits>

namespace Irida::Impl {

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
  if (!Interleaved || !Kokkos::has_single_bit(static_cast<unsigned>(team.count))) return {team};
  const auto log2_up = [](int value) {
    return 32 - Kokkos::Experimental::countl_zero_builtin(static_cast<unsigned>(max(value, 1) - 1));
  };
  // A squad has 2 to the power of `size` threads.
  const int whole = log2_up(team.count);
  const int wanted = max(log2_up(max(cells / cells_in_flight, wavefront)), whole - log2_up(passes));
  const int size = passes > max(cells, wavefront) ? whole : min(wanted, whole);
  return {{team.index & ((1 << size) - 1), 1 << size}, team.index >> size, team.count >> size};
}

/// How a part of the cells of one field is copied, in passes of one BoxCopy each.
///
/// A pass copies one component of all the cells. Adjacent components take one pass, as one large
/// cell. And where there are more components than cells, the passes go cell by cell.
///
/// With `Plain`, the table must be plain and the share whole. That leaves out the rare cases, whose
/// mere tests take a GPU longer than a short copy.
template <bool Plain>
class FieldPasses {
 public:
  KOKKOS_FORCEINLINE_FUNCTION FieldPasses(const FieldTable& table, int f, const Cells& cells,
                                          const CellPart& part, ComponentShare share)
      : m_table(table),
        m_field(table.fields[f]),
        m_f(f),
        m_room(cells.count()),
        m_cells(cells.of(m_field)),
        m_part(part),
        m_components(m_field.components) {
    for (int axis = 0; axis < 3; ++axis)
      m_part.extent[axis] = max(min(part.extent[axis], m_cells.extent[axis] - part.start[axis]), 0);
    if (!Plain && share.parts > 1) [[unlikely]] {
      const int each = divide_up(m_components, share.parts);
      m_first_component = each * share.part;
      m_components = max(min(each, m_components - m_first_component), 0);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION int count() const {
    if (m_part.count() == 0 || m_components == 0) return 0;
    if (m_field.is_adjacent) return 1;
    return goes_by_cell() ? runs_per_cell * m_part.count() : m_components;
  }

  KOKKOS_FORCEINLINE_FUNCTION BoxCopy pass(int number, const CellPlace& to, const CellPlace& from,
                                           const std::int64_t* indices) const {
    const bool by_cell = !Plain && !m_field.is_adjacent && goes_by_cell();
    const int component = by_cell ? 0 : m_first_component + number;
    BoxCopy copy{layout_of(to, component, indices),
                 layout_of(from, component, indices),
                 {m_part.extent[0], m_part.extent[1], m_part.extent[2]},
                 (m_field.is_adjacent ? m_components : 1) * m_field.element_bytes,
                 from.message != nullptr};
    if (by_cell) [[unlikely]]
      turn_to_components(copy, number, to, from);
    return copy;
  }

 private:
  /// A share of components with two dimensions is the end of a row, whole rows, and the start of
  /// one.
  static constexpr int runs_per_cell = 3;

  KOKKOS_FORCEINLINE_FUNCTION bool goes_by_cell() const {
    return m_components / runs_per_cell > m_part.count() &&
           m_field.first_middle == m_field.last_middle;
  }

  KOKKOS_FORCEINLINE_FUNCTION CellLayout layout_of(const CellPlace& place, int component,
                                                   const std::int64_t* indices) const {
    const auto& start = m_part.start;
    if (place.message != nullptr) {
      const PackedComponent packed = m_table.packed(m_f, component, m_room, place.message);
      const std::int64_t row_pitch = packed.pitch * m_cells.extent[2];
      CellLayout layout{
          packed.data, {row_pitch * m_cells.extent[1], row_pitch, packed.pitch}, nullptr};
      layout.data += layout.offset(start[0], start[1], start[2]);
      return layout;
    }
    const Cells& box = place.cells;
    CellLayout layout{Plain ? m_field.data + component * m_field.component_stride[0]
                            : m_table.component(m_field, component),
                      {m_field.stride[0], m_field.stride[1], m_field.stride[2]},
                      nullptr};
    if (box.list != Cells::box) {
      layout.list = indices + box.list + start[2];
    } else {
      layout.data += layout.offset(box.origin[0] + start[0], box.origin[1] + start[1],
                                   box.origin[2] + start[2]);
    }
    return layout;
  }

  /// Makes `copy`, which has the first component of all cells, one of a run of one cell's
  /// components.
  KOKKOS_FORCEINLINE_FUNCTION void turn_to_components(BoxCopy& copy, int number,
                                                      const CellPlace& to,
                                                      const CellPlace& from) const {
    const int length = m_field.fast_components;
    const int last = m_first_component + m_components;
    const int rows_begin = min(round_up(m_first_component, length), last);
    const int rows_end = max(round_down(last, length), rows_begin);
    int first = m_first_component;
    copy.extent[0] = copy.extent[1] = 1;
    copy.extent[2] = rows_begin - first;
    if (number % runs_per_cell == 1) {
      first = rows_begin;
      copy.extent[1] = (rows_end - rows_begin) / length;
      copy.extent[2] = length;
    } else if (number % runs_per_cell == 2) {
      first = rows_end;
      copy.extent[2] = last - rows_end;
    }

    const int cell = number / runs_per_cell;
    const int row = cell / m_part.extent[2];
    const std::int64_t pitch = m_table.component_pitch(m_field, m_room);
    const auto turn = [&](CellLayout& layout, bool is_message) {
      layout.data += layout.offset(row / m_part.extent[1], row % m_part.extent[1], 0) +
                     layout.listed_offset(cell % m_part.extent[2]);
      layout.stride[1] = is_message ? pitch * length : m_field.component_stride[1];
      layout.stride[2] = is_message ? pitch : m_field.component_stride[0];
      layout.list = nullptr;
      layout.data += layout.offset(0, first / length, first % length);
    };
    turn(copy.to, to.message != nullptr);
    turn(copy.from, from.message != nullptr);
  }

  const FieldTable& m_table;
  std::conditional_t<Plain && Arch::on_device, const Field, const Field&> m_field;
  int m_f;
  std::int64_t m_room;  ///< cells in the message
  Cells m_cells;        ///< those that the field has
  CellPart m_part;      ///< of those
  int m_components;
  int m_first_component = 0;
};

/// Copies the `share` of a `part` of the cells, for every field in the table. The two places have
/// the same extents, and `indices` holds their lists. Each pass is a call of copy_box(workers,
/// BoxCopy).
template <bool Plain, bool Interleaved, class CopyBox>
KOKKOS_FORCEINLINE_FUNCTION void copy_fields(Workers<Interleaved> workers, const FieldTable& table,
                                             const std::int64_t* indices, CellPlace to,
                                             CellPlace from, const CellPart& part,
                                             ComponentShare share, const CopyBox& copy_box) {
  const Squad<Interleaved> squad = squad_of(workers, part.count(), table.passes);
  if constexpr (Plain) {
    IRIDA_IMPL_UNROLL(1)
    for (int pass = squad.index; pass < table.passes; pass += squad.count) {
      const int f = table.field_of_pass[pass];
      const FieldPasses<true> passes(table, f, from.cells, part, {});
      copy_box(squad.workers, passes.pass(pass - table.fields[f].first_pass, to, from, indices));
    }
  } else {
    int passes_before = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int f = 0; f < table.count; ++f) {
      const FieldPasses<false> passes(table, f, from.cells, part, share);
      const int count = passes.count();
      IRIDA_IMPL_UNROLL(1)
      for (int pass = (squad.index - passes_before) & (squad.count - 1); pass < count;
           pass += squad.count)
        copy_box(squad.workers, passes.pass(pass, to, from, indices));
      passes_before += count;
    }
  }
}

}  // namespace Irida::Impl
