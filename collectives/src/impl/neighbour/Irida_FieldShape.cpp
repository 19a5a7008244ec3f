#include <impl/neighbour/Irida_FieldShape.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <limits>

namespace Irida::Impl {
namespace {

constexpr std::int64_t max_cell_bytes = std::int64_t{1} << 30;

std::int64_t cell_bytes_of(const FieldView& field, int dimensions) {
  std::int64_t bytes = field.array.element_bytes;
  for (const std::int64_t extent : field.array.extents(dimensions))
    bytes = std::min(bytes * std::min(extent, max_cell_bytes), 2 * max_cell_bytes);
  return bytes;
}

/// Merges the component dimensions wherever one continues the other in memory, and adds any that
/// remain between the fastest and the slowest to the job's, from `middles` on. Returns false if the
/// job has no room for those.
bool set_components(NeighbourJob& job, Field& field, int& middles,
                    const StridedArray<max_view_rank>& view, const FieldShape& shape) {
  std::array<std::int64_t, max_view_rank> extent{1};
  std::array<std::int64_t, max_view_rank> stride{};
  std::int64_t components = 1;
  int used = 0;
  for (int step = shape.dimensions; step < view.rank(); ++step) {
    const int d =
        shape.order == Order::FirstFastest ? step : view.rank() - 1 - step + shape.dimensions;
    if (view.extent[d] == 1) continue;
    if (used == 0 || view.stride[d] != extent[used - 1] * stride[used - 1]) {
      extent[used] = 1;
      stride[used++] = view.stride[d];
    }
    extent[used - 1] *= view.extent[d];
    components *= view.extent[d];
  }
  field.fast_components = static_cast<std::int32_t>(extent[0]);
  field.components = static_cast<std::int32_t>(components);
  field.component_stride[0] = stride[0];
  field.component_stride[1] = used > 1 ? stride[used - 1] : 0;
  field.first_middle = static_cast<std::uint8_t>(middles);
  for (int d = 1; d + 1 < used; ++d) {
    if (middles == max_middle_dimensions) return false;
    job.middle_stride[middles] = stride[d];
    job.middle_extent[middles++] = static_cast<std::int32_t>(extent[d]);
  }
  field.last_middle = static_cast<std::uint8_t>(middles);
  return true;
}

std::string name_of(const FieldView& field) {
  return text("the field \"", field.label(), "\" of extents ", field.array.extents());
}

/// The compiler has checked this for all but a DynRankView.
void require_axes(std::span<const FieldView> fields, int dimensions) {
  for (const FieldView& field : fields) {
    if (field.array.rank() < dimensions)
      reject(name_of(field), " needs a dimension for each of the ", dimensions, " axes");
  }
}

}  // namespace

FieldShape agree_on_shape(Communicator& comm, const std::string& what, const std::string& grid,
                          int dimensions, std::span<const FieldView> fields) {
  require_axes(fields, dimensions);
  FieldShape shape{.dimensions = dimensions};
  shape.extent.fill(std::numeric_limits<std::int64_t>::max());
  // Messages follow the layout of the field with the largest cells.
  std::int64_t heaviest = -1;
  for (const FieldView& field : fields) {
    const std::int64_t bytes = cell_bytes_of(field, dimensions);
    shape.cell_bytes += bytes;
    for (int d = 0; d < dimensions; ++d)
      shape.extent[d] = std::min(shape.extent[d], field.array.extent[d]);
    if (field.array.rank() == 1 || bytes <= heaviest) continue;
    heaviest = bytes;
    shape.order = field.array.natural_order();
  }

  // The order is FirstFastest only if all ranks want that. A rank with empty fields has no
  // preference.
  const bool accepts_first = shape.order == Order::FirstFastest || fields[0].array.size() == 0;
  const std::uint64_t hash = hash_combine(hash_of(grid), hash_of(fields, dimensions));
  const auto describe_plan = [&](std::string& to) { describe(to += grid, fields, dimensions); };
  const bool all_accept = comm.agree(hash, what, describe_plan, accepts_first ? 1 : 0) != 0;
  shape.order = all_accept ? Order::FirstFastest : Order::LastFastest;
  if (shape.cell_bytes > max_cell_bytes) reject("one cell of all fields may have at most 1 GiB");
  return shape;
}

void set_fields(NeighbourJob& job, const FieldShape& shape, std::span<const FieldView> fields) {
  const std::span wanted(shape.extent.data(), static_cast<std::size_t>(shape.dimensions));
  std::int64_t cell_bytes = 0;
  int middles = 0;
  job.field_count = 0;
  require_axes(fields, shape.dimensions);
  for (const FieldView& view : fields) {
    Field& field = job.fields[job.field_count++];
    field.data = view.array.data;
    field.element_bytes = static_cast<std::uint16_t>(view.array.element_bytes);
    field.bytes_before = static_cast<std::int32_t>(cell_bytes);
    std::ranges::fill(field.stride, 0);
    for (int d = 0; d < shape.dimensions; ++d) {
      field.stride[shape.axis_of(d)] = view.array.stride[d];
      const std::int64_t excess = view.array.extent[d] - shape.extent[d];
      if (excess == 0 || (excess > 0 && shape.may_be_longer)) continue;
      reject(name_of(view), " does not fit the plan, which needs ",
             shape.may_be_longer ? "at least " : "", wanted, " with the ghosts");
    }
    cell_bytes += cell_bytes_of(view, shape.dimensions);
    if (cell_bytes > shape.cell_bytes)
      reject("with ", name_of(view), ", a cell has more than the ", shape.cell_bytes,
             " bytes that the plan has room for; make it with all fields that travel together");
    if (view.array.is_unallocated()) reject(name_of(view), " has no memory");
    if (!set_components(job, field, middles, view.array, shape))
      reject("with ", name_of(view), ", the fields have more than ", max_middle_dimensions,
             " dimensions of components besides two each; pass them in several calls");
    for (const FieldView* earlier = fields.data(); job.scatters && earlier != &view; ++earlier) {
      if (spans_meet(earlier->array, view.array) && overlap(earlier->array, view.array))
        reject(name_of(view), " overlaps ", name_of(*earlier), "; pass each field once");
    }
  }
  job.cell_bytes = static_cast<int>(cell_bytes);
  job.components_fastest = shape.order == Order::LastFastest;
}

std::uint64_t hash_of(std::span<const FieldView> fields, int dimensions) {
  std::uint64_t hash = fields.size();
  for (const FieldView& field : fields) {
    hash = hash_combine(hash, field.type_hash);
    for (int d = dimensions; d < field.array.rank(); ++d)
      hash = hash_combine(hash, field.array.extent[d]);
  }
  return hash;
}

std::uint64_t hash_of_places(std::span<const FieldView> fields) {
  std::uint64_t hash = 0;
  for (const FieldView& field : fields) {
    hash = hash_combine(hash, address_of(field.array.data));
    for (int d = 0; d < field.array.rank(); ++d) {
      if (field.array.extent[d] > 1) hash = hash_combine(hash, field.array.stride[d]);
    }
  }
  return hash;
}

void describe(std::string& description, std::span<const FieldView> fields, int dimensions) {
  for (const FieldView& field : fields) {
    append(description, &field == fields.data() ? " of " : " and ", field.type);
    if (field.array.rank() > dimensions)
      append(description, " with components ", field.array.extents(dimensions));
  }
}

}  // namespace Irida::Impl
