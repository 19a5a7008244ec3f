#pragma once

// What a plan asks of its fields, and how kernels get them.

#include <impl/neighbour/Irida_FieldTable.hpp>
#include <impl/neighbour/Irida_FieldView.hpp>

#include <array>
#include <span>
#include <string>

namespace Irida::Impl {

struct FieldShape {
  /// The bits of `layout`, which orders the cells and the components in a message. The ranks
  /// combine their wishes by AND.
  static constexpr std::uint64_t first_axis_fastest = 1, first_component_fastest = 2,
                                 components_slowest = 4;

  int dimensions = 1;
  std::uint64_t layout = 0;
  /// Along the user's axes, for a field that is not staggered.
  std::array<std::int64_t, 3> extent{};
  bool may_be_longer = false;   ///< fields need only reach `extent`
  unsigned staggered = 0;       ///< a bit for each of the user's axes along which a field may be
  std::int64_t cell_bytes = 0;  ///< of all fields together
  std::int64_t max_fields = FieldTable::max_fields;  ///< that a message has padding for

  /// How many cells of a usual size one of these counts as, when the work is divided among teams.
  std::int64_t weight() const {
    constexpr std::int64_t usual_bytes = 32;
    return cell_bytes <= 8 * usual_bytes ? 1 : cell_bytes / usual_bytes;
  }

  /// Kernels always have three axes, of which the last is the fastest. This is the user's
  /// `dimension` among them.
  int axis_of(int dimension) const {
    return (layout & first_axis_fastest) != 0 ? 2 - dimension : dimension + 3 - dimensions;
  }

  /// What `cells` cells of any fields that fit take in a message.
  std::int64_t room_for(std::int64_t cells) const {
    return packed_bytes(cells, cell_bytes, max_fields);
  }
};

/// Applies each field's options, for a grid of `dimensions` axes, and checks that it has memory.
/// All that follows needs this first. Throws InvalidArgument.
void put_axes_first(std::span<FieldView> fields, int dimensions);

/// The shape that this rank's fields ask for. Its extents are the smallest of any field.
FieldShape shape_of(std::span<const FieldView> fields, int dimensions);

/// Throws InvalidArgument unless the fields fit `shape`. Returns the size of one cell of them all.
std::int64_t check_fields(const FieldShape& shape, std::span<const FieldView> fields);

/// Throws InvalidArgument if a field is staggered.
void require_unstaggered(std::span<const FieldView> fields);

/// Throws InvalidArgument if two of the fields have an element in common.
void require_disjoint(std::span<const FieldView> fields);

/// Puts fields from number `first` on in the table, and returns the number of the first that has
/// found no room. The table must be empty, or hold the fields before `first`.
std::size_t fill_table(FieldTable& table, const FieldShape& shape,
                       std::span<const FieldView> fields, std::size_t first);

/// Calls use(is_last) with each table that the fields fill, and once if there are none.
template <class Use>
void for_each_table(FieldTable& table, const FieldShape& shape, std::span<const FieldView> fields,
                    const Use& use) {
  std::size_t next = 0;
  do {
    next = fill_table(table, shape, fields, next);
    use(next == fields.size());
  } while (next < fields.size());
}

/// A hash of the fields' types, their staggering and the extents of their components.
std::uint64_t hash_of(std::span<const FieldView> fields, int dimensions);

/// A hash of where the fields are in this rank's memory.
std::uint64_t hash_of_places(std::span<const FieldView> fields);

/// Appends, for instance, " of double and float with components (3)".
void describe(std::string& description, std::span<const FieldView> fields, int dimensions);

/// As in: the field "u" of extents (3, 4).
std::string name_of(const FieldView& field);

}  // namespace Irida::Impl
