#pragma once

// Copies of a chunk's cells: from fields to a message, back, or from fields to fields.

#include <impl/copy/Irida_CopyEngine.hpp>
#include <impl/neighbour/Irida_NeighbourJob.hpp>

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

/// Copies cells part.first to part.last - 1 of a box with the extents of part.cells. They are
/// numbered with k fastest.
///
/// On a GPU an item is one unit, so neighbouring threads share a cell that has several. Numbers
/// have 32 bits, since a GPU divides those much faster.
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<true> workers, CellLayout to, CellLayout from,
                                            ChunkCells part, int cell_bytes) {
  // A unit has 2^shift bytes.
  const int shift =
      with_widest_unit<8, 4, 2, 1>(to.alignment_bits() | from.alignment_bits() | cell_bytes,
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
  copy_items<2, 8, 4, 2, 1>(workers.index, workers.count, units, one_target, from.data, 1U << shift,
                            locate);
}

/// The same on a CPU, where a team is one thread.
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<false>, CellLayout to, CellLayout from,
                                            ChunkCells part, int cell_bytes) {
  const std::uintptr_t bits = to.alignment_bits() | from.alignment_bits() | cell_bytes;
  const Range cells{part.first, part.last};
  if (to.list != nullptr || from.list != nullptr) {
    // A list has only the last axis, and each of its cells is a row of its own.
    const auto locate = [=](std::int64_t k) {
      return RowPair{{to.offset(0, 0, k), 1, 0}, {from.offset(0, 0, k), 1, 0}};
    };
    return copy_rows<8, 4, 2, 1>(cells, to.data, from.data, bits, locate, cell_bytes);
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
  copy_rows<8, 4, 2, 1>(cells, to.data, from.data, bits, locate, cell_bytes, min_memcpy_bytes);
}

/// Copies the chunk's share of the components of its cells `source`, for every field. They are read
/// from `from_message`, or from the fields if that is null. They are written to `to_message`, or if
/// that is null to the chunk's imports in the fields.
template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION void copy_chunk(Workers<Interleaved> workers, const NeighbourJob& job,
                                            const Chunk& chunk, std::byte* to_message,
                                            const ChunkCells& source, std::byte* from_message) {
  const int cells = source.last - source.first;
  if (cells == 0) return;
  const auto& extent = source.cells.extent;
  IRIDA_IMPL_UNROLL(1)
  for (int f = 0; f < job.field_count; ++f) {
    const Field& field = job.fields[f];
    const int share =
        chunk.parts == 1 ? field.components : divide_up(field.components, chunk.parts);
    const int first = share * chunk.part;
    const int count = min(share, field.components - first);
    if (count <= 0) continue;

    // Each pass copies one component of all cells, or whichever is fewer, all components of one
    // cell. Components that are adjacent in the field and in a message take one pass, as one large
    // cell.
    const bool adjacent = job.components_fastest && field.fast_components == field.components &&
                          field.component_stride[0] == field.element_bytes &&
                          count * field.element_bytes <= max_cell_element_bytes;
    const bool by_cell = !adjacent && count > cells && field.first_middle == field.last_middle;
    int passes = by_cell ? cells : count;
    if (adjacent) passes = 1;

    IRIDA_IMPL_UNROLL(1)
    for (int pass = 0; pass < passes; ++pass) {
      const int component = by_cell ? 0 : first + pass;
      const auto layout_of = [&](const Cells& box, std::byte* message) -> CellLayout {
        if (message != nullptr) {
          const auto [data, pitch, component_pitch] =
              packed_component(job, f, component, source.cells, message);
          if (by_cell)
            return {data + (source.first + pass) * pitch,
                    {0, component_pitch * field.fast_components, component_pitch},
                    nullptr};
          return {data, {pitch * extent[1] * extent[2], pitch * extent[2], pitch}, nullptr};
        }
        CellLayout in_field{job.component(field, component),
                            {field.stride[0], field.stride[1], field.stride[2]},
                            nullptr};
        in_field.data += in_field.offset(box.origin[0], box.origin[1], box.origin[2]);
        if (box.list != Cells::box) in_field.list = job.indices + box.list;
        if (!by_cell) return in_field;
        const int cell = source.first + pass;
        const int row = cell / extent[2];
        return {in_field.data + in_field.offset(row / extent[1], row % extent[1], cell % extent[2]),
                {0, field.component_stride[1], field.component_stride[0]},
                nullptr};
      };
      // By cell, the components take the place of the cells, as a box with two axes.
      ChunkCells part = source;
      if (by_cell)
        part = {
            {{}, {1, field.components / field.fast_components, field.fast_components}, Cells::box},
            first,
            first + count};
      copy_cells(workers, layout_of(chunk.imports.cells, to_message),
                 layout_of(source.cells, from_message), part,
                 (adjacent ? count : 1) * field.element_bytes);
    }
  }
}

}  // namespace Irida::Impl
