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

/// The entries that the field has along `axis` besides one for each cell.
int extra_entries(const FieldView& field, int axis) {
  return static_cast<int>(field.staggered >> axis & 1);
}

void reorder_dimensions(FieldView& field, const PerAxis<int>& axes, int dimensions) {
  if (axes.size() != dimensions)
    reject(name_of(field), " names ", axes.size(), " axes, but the plan has ", dimensions);
  const StridedArray<max_view_rank> given = field.array;
  unsigned taken = 0;
  for (int axis = 0; axis < dimensions; ++axis) {
    const int d = axes[axis];
    if (d < 0 || d >= given.rank() || (taken >> d & 1) != 0)
      reject(name_of(field), " has dimension ", d, " for axis ", axis,
             "; each axis needs another dimension from 0 to ", given.rank() - 1);
    taken |= 1U << d;
  }
  int next_component = 0;
  for (int place = 0; place < given.rank(); ++place) {
    while ((taken >> next_component & 1) != 0) ++next_component;
    const int d = place < dimensions ? axes[place] : next_component++;
    field.dimension[place] = static_cast<std::int8_t>(d);
    field.array.extent[place] = given.extent[d];
    field.array.stride[place] = given.stride[d];
  }
}

void read_staggering(FieldView& field, const PerAxis<bool>& staggered, int dimensions) {
  // Code for any number of axes may always give three.
  bool has_too_many = staggered.size() > std::max(dimensions, 3);
  for (int axis = 0; axis < staggered.size() && !has_too_many; ++axis) {
    if (!staggered[axis]) continue;
    field.staggered |= 1U << axis;
    has_too_many = axis >= dimensions;
  }
  if (has_too_many)
    reject(name_of(field), " has ", staggered.size(),
           " entries in `staggered`, which takes one "
           "for each of the plan's ",
           dimensions, " axes");
}

/// The strides of the first and the last of some dimensions, and the smallest. Dimensions of extent
/// 1 do not count, and all three are 0 if there are no others.
struct Strides {
  Strides(const StridedArray<max_view_rank>& array, int begin, int end) {
    for (int d = begin; d < end; ++d) {
      if (array.extent[d] <= 1) continue;
      last = array.stride[d];
      if (first == 0) first = min = last;
      min = std::min(min, last);
    }
  }
  std::int64_t first = 0, last = 0, min = 0;
};

/// The layout of a message that is most like the field's own.
std::uint64_t layout_of(const FieldView& field, int dimensions) {
  const Strides axes(field.array, 0, dimensions);
  const Strides components(field.array, dimensions, field.array.rank());
  // Where this field does not care, the others are likely to have its View's layout.
  const bool is_left = field.array.natural_order() == Order::FirstFastest;
  const auto first_is_fastest = [&](const Strides& strides) {
    return strides.first != strides.last ? strides.first < strides.last : is_left;
  };
  std::uint64_t layout = 0;
  if (first_is_fastest(axes)) layout |= FieldShape::first_axis_fastest;
  if (first_is_fastest(components)) layout |= FieldShape::first_component_fastest;
  if (axes.min != 0 && components.min != 0 ? axes.min < components.min : is_left)
    layout |= FieldShape::components_slowest;
  return layout;
}

/// Merges the component dimensions wherever one continues the other in memory, and adds any that
/// remain between the fastest and the slowest to the table's, from `middles` on. Returns false if
/// the table has no room for those.
bool set_components(FieldTable& table, Field& field, int& middles,
                    const StridedArray<max_view_rank>& view, const FieldShape& shape) {
  std::array<std::int64_t, max_view_rank> extent{1};
  std::array<std::int64_t, max_view_rank> stride{};
  std::int64_t components = 1;
  int used = 0;
  const bool first_fastest = (shape.layout & FieldShape::first_component_fastest) != 0;
  for (int step = shape.dimensions; step < view.rank(); ++step) {
    const int d = first_fastest ? step : view.rank() - 1 - step + shape.dimensions;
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
  field.is_adjacent = table.components_fastest && used == 1 && stride[0] == view.element_bytes &&
                      components * view.element_bytes <= max_cell_element_bytes;
  field.first_middle = static_cast<std::uint8_t>(middles);
  for (int d = 1; d + 1 < used; ++d) {
    if (middles == FieldTable::max_middle_dimensions) return false;
    table.middle_stride[middles] = stride[d];
    table.middle_extent[middles++] = static_cast<std::int32_t>(extent[d]);
  }
  field.last_middle = static_cast<std::uint8_t>(middles);
  return true;
}

void check_extents(const FieldShape& shape, const FieldView& field) {
  std::array<std::int64_t, 3> wanted = shape.extent;
  bool fits = true;
  for (int axis = 0; axis < shape.dimensions; ++axis) {
    wanted[axis] += extra_entries(field, axis);
    const std::int64_t excess = field.array.extent[axis] - wanted[axis];
    fits = fits && (excess == 0 || (excess > 0 && shape.may_be_longer));
  }
  if (fits) return;
  reject(name_of(field), " does not fit the plan, which needs ",
         shape.may_be_longer ? "at least " : "",
         std::span(wanted).first(static_cast<std::size_t>(shape.dimensions)),
         " along the axes, with the ghosts. Irida::field says which dimensions are the axes, and "
         "which are staggered");
}

}  // namespace

std::string name_of(const FieldView& field) {
  StridedArray<max_view_rank> given = field.array;
  for (int d = 0; d < given.rank(); ++d) given.extent[field.dimension[d]] = field.array.extent[d];
  return text("the field \"", field.label(), "\" of extents ", given.extents());
}

void put_axes_first(std::span<FieldView> fields, int dimensions) {
  for (FieldView& field : fields) {
    // The compiler has checked this for all but a DynRankView.
    if (field.array.rank() < dimensions)
      reject(name_of(field), " needs a dimension for each of the ", dimensions, " axes");
    if (field.array.is_unallocated()) reject(name_of(field), " has no memory");
    if (field.options == nullptr) continue;
    if (field.options->axes.size() > 0) reorder_dimensions(field, field.options->axes, dimensions);
    read_staggering(field, field.options->staggered, dimensions);
  }
}

FieldShape shape_of(std::span<const FieldView> fields, int dimensions) {
  if (fields.empty()) reject("a plan needs at least one field");
  FieldShape shape{.dimensions = dimensions};
  shape.extent.fill(std::numeric_limits<std::int64_t>::max());
  shape.max_fields = std::max(shape.max_fields, std::ssize(fields));
  // Messages follow the layout of the field with the largest cells.
  std::int64_t heaviest = -1;
  for (const FieldView& field : fields) {
    const std::int64_t bytes = cell_bytes_of(field, dimensions);
    shape.cell_bytes += bytes;
    shape.staggered |= field.staggered;
    for (int d = 0; d < dimensions; ++d)
      shape.extent[d] = std::min(shape.extent[d], field.array.extent[d] - extra_entries(field, d));
    if (field.array.rank() == 1 || bytes <= heaviest) continue;
    heaviest = bytes;
    shape.layout = layout_of(field, dimensions);
  }
  if (shape.cell_bytes > max_cell_bytes) reject("one cell of all fields may have at most 1 GiB");
  if (fields[0].array.size() == 0) shape.layout = ~std::uint64_t{0};  // it has no wishes
  return shape;
}

std::int64_t check_fields(const FieldShape& shape, std::span<const FieldView> fields) {
  if (std::ssize(fields) > shape.max_fields)
    reject("it has ", fields.size(), " fields, and the plan has room for ", shape.max_fields);
  std::int64_t cell_bytes = 0;
  for (const FieldView& field : fields) {
    if ((field.staggered & ~shape.staggered) != 0)
      reject(name_of(field), " is staggered along an axis that no field of the plan was");
    check_extents(shape, field);
    cell_bytes += cell_bytes_of(field, shape.dimensions);
    if (cell_bytes > shape.cell_bytes)
      reject("with ", name_of(field), ", a cell has more than the ", shape.cell_bytes,
             " bytes that the plan has room for; make it with all fields that travel together");
  }
  return cell_bytes;
}

void require_unstaggered(std::span<const FieldView> fields) {
  for (const FieldView& field : fields) {
    if (field.staggered != 0) reject(name_of(field), " is staggered, which only a Halo can take");
  }
}

void require_disjoint(std::span<const FieldView> fields) {
  for (const FieldView& field : fields) {
    for (const FieldView* earlier = fields.data(); earlier != &field; ++earlier) {
      if (spans_meet(earlier->array, field.array) && overlap(earlier->array, field.array))
        reject(name_of(field), " overlaps ", name_of(*earlier), "; pass each field once");
    }
  }
}

std::size_t fill_table(FieldTable& table, const FieldShape& shape,
                       std::span<const FieldView> fields, std::size_t first) {
  const int bytes_before = first == 0 ? 0 : table.fields[0].bytes_before + table.cell_bytes;
  table.first = static_cast<int>(first);
  table.count = table.cell_bytes = table.passes = 0;
  table.is_plain = true;
  table.components_fastest = (shape.layout & FieldShape::components_slowest) == 0;
  int middles = 0;
  for (const FieldView& view : fields.subspan(first)) {
    if (table.count == FieldTable::max_fields) break;
    Field& field = table.fields[table.count];
    field = {};
    field.data = view.array.data;
    field.bytes_before = bytes_before + table.cell_bytes;
    field.argument = view.argument;
    field.element_bytes = static_cast<std::uint16_t>(view.array.element_bytes);
    for (int d = 0; d < shape.dimensions; ++d) {
      field.stride[shape.axis_of(d)] = view.array.stride[d];
      field.staggered |= extra_entries(view, d) << shape.axis_of(d);
    }
    if (!set_components(table, field, middles, view.array, shape)) break;
    table.cell_bytes += field.components * field.element_bytes;
    field.first_pass = static_cast<std::uint8_t>(table.passes);
    table.passes += field.is_adjacent ? 1 : field.components;
    table.is_plain = table.is_plain && table.passes <= FieldTable::max_plain_passes &&
                     field.fast_components == field.components;
    if (table.is_plain)
      std::fill(&table.field_of_pass[0] + field.first_pass, &table.field_of_pass[0] + table.passes,
                static_cast<std::uint8_t>(table.count));
    ++table.count;
  }
  return first + static_cast<std::size_t>(table.count);
}

std::uint64_t hash_of(std::span<const FieldView> fields, int dimensions) {
  std::uint64_t hash = fields.size();
  for (const FieldView& field : fields) {
    hash = hash_combine(hash, field.type_hash + field.staggered);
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
    for (int axis = 0; axis < dimensions; ++axis) {
      if (extra_entries(field, axis) != 0) append(description, " staggered along ", axis);
    }
  }
}

}  // namespace Irida::Impl
