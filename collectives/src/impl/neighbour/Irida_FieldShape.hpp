#pragma once

// What a plan asks of its fields, and how kernels get them.

#include <impl/mpi/Irida_Communicator.hpp>
#include <impl/neighbour/Irida_NeighbourCalls.hpp>

#include <array>
#include <span>
#include <string>

namespace Irida::Impl {

struct FieldShape {
  int dimensions = 1;
  Order order = Order::LastFastest;      ///< of cells and components in a message
  std::array<std::int64_t, 3> extent{};  ///< along the user's axes
  bool may_be_longer = false;            ///< an Exchange's fields need only reach its last index
  std::int64_t cell_bytes = 0;           ///< of all fields together

  /// How many cells of a usual size one of these counts as, when the work is divided among teams.
  std::int64_t weight() const {
    constexpr std::int64_t usual_bytes = 32;
    return cell_bytes <= 8 * usual_bytes ? 1 : cell_bytes / usual_bytes;
  }

  /// Kernels always have three axes, of which the last is the fastest. This is the user's
  /// `dimension` among them.
  int axis_of(int dimension) const {
    return order == Order::LastFastest ? dimension + 3 - dimensions : 2 - dimension;
  }
};

/// Collective, inside fail_together(). Throws Disagreement on all ranks unless they pass the same
/// `grid`, a description of the plan, and fields of the same types and components. The extents are
/// the smallest of any field.
FieldShape agree_on_shape(Communicator& comm, const std::string& what, const std::string& grid,
                          int dimensions, std::span<const FieldView> fields);

/// Describes the fields in `job`. Throws InvalidArgument if they do not fit `shape`.
void set_fields(NeighbourJob& job, const FieldShape& shape, std::span<const FieldView> fields);

/// A hash of the fields' types and the extents of their components.
std::uint64_t hash_of(std::span<const FieldView> fields, int dimensions);

/// A hash of where the fields are in this rank's memory.
std::uint64_t hash_of_places(std::span<const FieldView> fields);

/// Appends, for instance, " of double and float with components (3)".
void describe(std::string& description, std::span<const FieldView> fields, int dimensions);

}  // namespace Irida::Impl
