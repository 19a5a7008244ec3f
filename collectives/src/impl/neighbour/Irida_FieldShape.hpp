#pragma once

// What a plan asks of its fields, and how kernels get them.

#include <impl/neighbour/Irida_NeighbourCalls.hpp>

#include <array>
#include <span>
#include <string>

namespace Irida::Impl {

struct FieldShape {
  int dimensions = 1;
  Order order = Order::LastFastest;      ///< of cells and components in a message
  std::array<std::int64_t, 3> extent{};  ///< along the user's axes
  bool may_be_longer = false;
  std::int64_t cell_bytes = 0;

  /// Which of a kernel's axes the user's `dimension` is.
  int axis_of(int dimension) const {
    return order == Order::LastFastest ? dimension + 3 - dimensions : 2 - dimension;
  }
};

/// Collective. Throws on all ranks unless they have the same `grid`, in words, and like fields.
/// The extents are the smallest of any field.
FieldShape agree_on_shape(Communicator& comm, const std::string& what, const std::string& grid,
                          int dimensions, std::span<const FieldView> fields);

/// Describes the fields in `job`. Throws InvalidArgument if they do not fit `shape`.
void set_fields(NeighbourJob& job, const FieldShape& shape, std::span<const FieldView> fields);

/// Of the fields' types and components.
std::uint64_t hash_of(std::span<const FieldView> fields, int dimensions);

/// Appends, for instance, " of double and float with components (3)".
void describe(std::string& words, std::span<const FieldView> fields, int dimensions);

}  // namespace Irida::Impl
