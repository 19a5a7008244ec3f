#pragma once

// Copies of a chunk's cells: from fields to a message, back, or from fields to fields.

#include <impl/copy/Irida_StridedCopy.hpp>
#include <impl/neighbour/Irida_NeighbourJob.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// Where one side of a copy has the cell at (i, j, k) of a box.
struct CellSide {
  std::byte* data;
  std::int64_t stride[3];
  const std::int64_t* list;

  KOKKOS_FORCEINLINE_FUNCTION std::byte* at(std::int64_t i, std::int64_t j, std::int64_t k) const {
    return data + i * stride[0] + j * stride[1] + (list != nullptr ? list[k] : k) * stride[2];
  }
  KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t alignment_bits() const {
    return address_of(data) | static_cast<std::uintptr_t>(stride[0] | stride[1] | stride[2]);
  }
};

/// Cells `first` to `last` of a box with `rows` rows of `length` in each plane.
struct CellCopy {
  CellSide to;
  CellSide from;
  std::uint32_t rows;
  std::uint32_t length;
  std::uint32_t first;
  std::uint32_t last;
  std::uint32_t cell_bytes;

  /// Of the widest unit to which everything is aligned.
  KOKKOS_FORCEINLINE_FUNCTION int unit_shift() const {
    const std::uintptr_t bits = to.alignment_bits() | from.alignment_bits() | cell_bytes;
    return bits % 8 == 0 ? 3 : bits % 4 == 0 ? 2 : bits % 2 == 0 ? 1 : 0;
  }
};

/// Calls use(Unit{}) with the type of 2^shift bytes.
template <class Use>
KOKKOS_FORCEINLINE_FUNCTION void with_unit(int shift, const Use& use) {
  if (shift == 3) {
    use(std::uint64_t{});
  } else if (shift == 2) {
    use(std::uint32_t{});
  } else if (shift == 1) {
    use(std::uint16_t{});
  } else {
    use(std::uint8_t{});
  }
}

/// Each worker takes single units, and has several loads in flight before its first store.
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<true> workers, const CellCopy& copy) {
  constexpr int in_flight = 2;
  const int shift = copy.unit_shift();
  const std::uint32_t parts = copy.cell_bytes >> shift;
  const std::uint32_t units = (copy.last - copy.first) * parts;
  const auto step = static_cast<std::uint32_t>(workers.count);
  IRIDA_IMPL_UNROLL(1)
  for (auto unit = static_cast<std::uint32_t>(workers.index); unit < units;
       unit += in_flight * step) {
    std::byte* to[in_flight];
    const std::byte* from[in_flight];
    for (int n = 0; n < in_flight; ++n) {
      // Past the end, the same unit is copied twice.
      const std::uint32_t mine = unit + n * step < units ? unit + n * step : unit;
      const std::uint32_t cell = parts == 1 ? mine : mine / parts;
      const std::uint32_t within = (mine - cell * parts) << shift;
      const std::uint32_t row = (copy.first + cell) / copy.length;
      const std::uint32_t k = copy.first + cell - row * copy.length;
      const std::uint32_t i = row / copy.rows;
      to[n] = copy.to.at(i, row - i * copy.rows, k) + within;
      from[n] = copy.from.at(i, row - i * copy.rows, k) + within;
    }
    with_unit(shift, [&](auto type) {
      using Unit = decltype(type);
      Unit held[in_flight];
      for (int n = 0; n < in_flight; ++n)
        held[n] = reinterpret_cast<const Raw<Unit>*>(from[n])->bits;
      for (int n = 0; n < in_flight; ++n) reinterpret_cast<Raw<Unit>*>(to[n])->bits = held[n];
    });
  }
}

/// Calls copy_row(i, j, first k, last k) for each row of the copy.
template <class CopyRow>
KOKKOS_FORCEINLINE_FUNCTION void for_each_row(const CellCopy& copy, const CopyRow& copy_row) {
  std::uint32_t k = copy.first % copy.length;
  std::uint32_t j = copy.first / copy.length % copy.rows;
  std::uint32_t i = copy.first / copy.length / copy.rows;
  for (std::uint32_t left = copy.last - copy.first; left > 0; k = 0) {
    const std::uint32_t length = min(copy.length - k, left);
    copy_row(i, j, k, k + length);
    left -= length;
    if (++j == copy.rows) {
      j = 0;
      ++i;
    }
  }
}

/// A host team is one thread, which takes a row at a time.
KOKKOS_FORCEINLINE_FUNCTION void copy_cells(Workers<false>, CellCopy copy) {
  const bool boxes = copy.to.list == nullptr && copy.from.list == nullptr;
  if (boxes && copy.length == 1) {
    // Rows of one cell make one row along the next axis.
    copy.to = {copy.to.data, {0, copy.to.stride[0], copy.to.stride[1]}, nullptr};
    copy.from = {copy.from.data, {0, copy.from.stride[0], copy.from.stride[1]}, nullptr};
    copy.length = copy.rows;
    copy.rows = copy.last;
  }
  const CellSide to = copy.to;
  const CellSide from = copy.from;
  const std::int64_t size = copy.cell_bytes;
  if (boxes && to.stride[2] == size && from.stride[2] == size && copy.length * size >= 64) {
    for_each_row(copy, [&](std::int64_t i, std::int64_t j, std::int64_t k, std::int64_t end) {
      __builtin_memcpy(to.at(i, j, k), from.at(i, j, k),
                       static_cast<std::size_t>((end - k) * size));
    });
    return;
  }
  with_unit(copy.unit_shift(), [&](auto type) {
    using Unit = Raw<decltype(type)>;
    for_each_row(copy, [&](std::int64_t i, std::int64_t j, std::int64_t k, std::int64_t end) {
      if (boxes) {
        copy_row_as<Unit>(to.at(i, j, k), to.stride[2], from.at(i, j, k), from.stride[2], end - k,
                          size);
        return;
      }
      for (; k < end; ++k) copy_row_as<Unit>(to.at(i, j, k), 0, from.at(i, j, k), 0, 1, size);
    });
  });
}

/// Copies a part of `source` in every field. A null message stands for the fields themselves, in
/// which the cells go to `destination`.
template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION void copy_chunk(Workers<Interleaved> workers, const NeighbourJob& job,
                                            const Cells& destination, std::byte* to_message,
                                            const ChunkCells& source, std::byte* from_message) {
  if (source.first == source.last) return;
  const auto rows = static_cast<std::uint32_t>(source.cells.extent[1]);
  const auto length = static_cast<std::uint32_t>(source.cells.extent[2]);
  IRIDA_IMPL_UNROLL(1)
  for (int f = 0; f < job.field_count; ++f) {
    const Field& field = job.fields[f];
    const auto side = [&](const Cells& cells, std::byte* message, int component) -> CellSide {
      if (message != nullptr) {
        const auto [data, pitch] = packed_component(job, field, component, source.cells, message);
        return {data, {pitch * rows * length, pitch * length, pitch}, nullptr};
      }
      CellSide in_field{
          field.component(component), {field.stride[0], field.stride[1], field.stride[2]}, nullptr};
      in_field.data = in_field.at(cells.origin[0], cells.origin[1], cells.origin[2]);
      if (cells.list != Cells::box) in_field.list = job.indices + cells.list;
      return in_field;
    };
    const bool adjoin = job.components_fastest && field.fast_components == field.components &&
                        field.component_stride[0] == field.element_bytes &&
                        field.components * field.element_bytes <= max_cell_element_bytes;
    const int at_once = adjoin ? field.components : 1;
    IRIDA_IMPL_UNROLL(1)
    for (int component = 0; component < field.components; component += at_once) {
      copy_cells(workers,
                 {side(destination, to_message, component),
                  side(source.cells, from_message, component), rows, length,
                  static_cast<std::uint32_t>(source.first), static_cast<std::uint32_t>(source.last),
                  static_cast<std::uint32_t>(at_once * field.element_bytes)});
    }
  }
}

}  // namespace Irida::Impl
