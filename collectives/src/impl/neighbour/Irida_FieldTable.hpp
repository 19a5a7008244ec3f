#pragma once

// Fields and their cells as kernels see them, and where the cells lie in a message: those of the
// first field, then those of the second, and so on.

#include <impl/backend/Irida_Backend.hpp>
#include <impl/util/Irida_Arithmetic.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// A user's View. Its axes are in the plan's order, and its component dimensions are merged where
/// they can be. Usually that leaves at most two, whose strides are here, the faster first. Any
/// between those are in the FieldTable. Strides are in bytes.
struct Field {
  std::byte* data;
  std::int64_t stride[3];
  std::int64_t component_stride[2];
  std::int32_t fast_components;  ///< the extent of the fastest
  std::int32_t components;
  std::int32_t bytes_before;  ///< the size of one cell of all the call's earlier fields together
  std::int32_t argument;      ///< as in FieldView
  std::uint16_t element_bytes;
  std::uint8_t first_middle;  ///< this and the next give its part of the middle dimensions
  std::uint8_t last_middle;
  std::uint8_t first_pass;  ///< in a plain table
  std::uint8_t staggered;   ///< a bit for each axis
  bool is_adjacent;  ///< a cell's components are few, and follow each other here and in a message
};

/// A box of cells, numbered with the last axis fastest; or a list of indices along that axis.
struct Cells {
  static constexpr std::int64_t box = -1;

  std::int64_t origin[3];
  std::int32_t extent[3];
  std::int64_t list;  ///< where the list starts in the plan's indices, or `box`
  /// A bit for each axis whose last layer belongs only to the fields that are staggered along it.
  std::uint32_t staggered = 0;

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t count() const {
    return std::int64_t{extent[0]} * extent[1] * extent[2];
  }
  /// Those that `field` has. A message has room for all, whatever the field.
  KOKKOS_FORCEINLINE_FUNCTION Cells of(const Field& field) const {
    const auto missing = static_cast<std::int32_t>(staggered & ~std::uint32_t{field.staggered});
    return {{origin[0], origin[1], origin[2]},
            {extent[0] - (missing & 1), extent[1] - (missing >> 1 & 1), extent[2] - (missing >> 2)},
            list};
  }
};

/// A smaller box within some Cells.
struct CellPart {
  std::int32_t start[3];
  std::int32_t extent[3];

  KOKKOS_FORCEINLINE_FUNCTION std::int32_t count() const {
    return extent[0] * extent[1] * extent[2];
  }
};

/// The room that `cells` cells of the first `fields` fields take in a message, given the size of
/// one cell of those. Each field starts at a multiple of 16 bytes. Rounding the cells up to 16
/// ensures that, and so does padding each field; this takes whichever wastes less.
KOKKOS_FORCEINLINE_FUNCTION std::int64_t packed_bytes(std::int64_t cells, std::int64_t cell_bytes,
                                                      std::int64_t fields) {
  return min(align_up(cells, 16) * cell_bytes, align_up(cells * cell_bytes, 16) + 16 * fields);
}

/// Where one component of a field lies in a message.
struct PackedComponent {
  std::byte* data;
  std::int64_t pitch;  ///< between cells
};

/// As many of a call's fields as fit in a kernel's argument. A call with more launches its kernels
/// once for each table.
struct FieldTable {
  static constexpr int max_fields = 24;
  /// Dimensions between a field's fastest and its slowest dimension of components, after merging.
  static constexpr int max_middle_dimensions = 12;
  static constexpr int max_plain_passes = 64;

  int first;  ///< how many of the call's fields come before these
  int count;
  int cell_bytes;  ///< of these fields together
  int passes;      ///< their components, where adjacent ones count as one
  /// There are at most max_plain_passes, and no field has several dimensions of components.
  bool is_plain;
  bool components_fastest;  ///< in a message; else each component of all cells lies together
  std::uint8_t field_of_pass[max_plain_passes];  ///< if the table is plain
  Field fields[max_fields];
  std::int64_t middle_stride[max_middle_dimensions];
  std::int32_t middle_extent[max_middle_dimensions];

  /// Where a component of the field's first cell is.
  KOKKOS_FORCEINLINE_FUNCTION std::byte* component(const Field& field, int index) const {
    if (index < field.fast_components) return field.data + index * field.component_stride[0];
    std::byte* at = field.data + index % field.fast_components * field.component_stride[0];
    index /= field.fast_components;
    IRIDA_IMPL_UNROLL(1)
    for (int d = field.first_middle; d < field.last_middle; ++d) {
      at += index % middle_extent[d] * middle_stride[d];
      index /= middle_extent[d];
    }
    return at + index * field.component_stride[1];
  }

  /// The distance between the field's components in a message with room for `cells` cells.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t component_pitch(const Field& field,
                                                           std::int64_t cells) const {
    return (components_fastest ? 1 : cells) * field.element_bytes;
  }

  /// Where a component of field `f` is in a `message` with room for `cells` cells.
  KOKKOS_FORCEINLINE_FUNCTION PackedComponent packed(int f, int index, std::int64_t cells,
                                                     std::byte* message) const {
    const Field& field = fields[f];
    const std::int64_t size = field.element_bytes;
    return {message + packed_bytes(cells, field.bytes_before, first + f) +
                index * component_pitch(field, cells),
            components_fastest ? field.components * size : size};
  }
};

}  // namespace Irida::Impl
