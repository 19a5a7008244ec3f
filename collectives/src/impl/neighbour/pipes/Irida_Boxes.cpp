#include <impl/neighbour/pipes/Irida_Boxes.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

namespace Irida::Impl {

HeldBox HeldBox::of(const BoxFields& given, const char* name) {
  constexpr std::int64_t max_index = std::int64_t{1} << 61;
  const StridedArray<max_view_rank>& array = given.fields[0].array;
  HeldBox box{.axes = static_cast<int>(given.begin.size()), .dimensions = array.rank()};
  std::ranges::copy(array.extents(), box.end.begin());
  std::ranges::copy(given.begin, box.begin.begin());
  std::ranges::copy(given.end, box.end.begin());
  for (int d = 0; d < box.axes; ++d) {
    if (box.end[d] < box.begin[d] || box.begin[d] < -max_index || box.end[d] > max_index)
      reject("the box `", name, "` is ", box.describe(),
             ", but must not end before it begins, nor reach beyond 2^61");
  }
  const std::span order(box.fastest_first.data(), static_cast<std::size_t>(box.dimensions));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int64_t d) { return std::pair(array.stride[d], d); });
  return box;
}

void HeldBox::write(std::span<std::int64_t> card) const {
  auto next = card.begin();
  for (const auto* values : {&begin, &end, &fastest_first})
    next = std::copy_n(values->begin(), dimensions, next);
}

HeldBox HeldBox::read(std::span<const std::int64_t> card, int axes) {
  HeldBox box{.axes = axes, .dimensions = static_cast<int>(card.size() / words(1))};
  auto next = card.begin();
  for (auto* values : {&box.begin, &box.end, &box.fastest_first}) {
    std::copy_n(next, box.dimensions, values->begin());
    next += box.dimensions;
  }
  return box;
}

bool HeldBox::is_empty() const {
  for (int d = 0; d < axes; ++d) {
    if (extent(d) == 0) return true;
  }
  return false;
}

std::int64_t HeldBox::cells() const {
  std::int64_t count = is_empty() ? 0 : 1;
  for (int d = 0; d < axes; ++d) count *= extent(d);
  return count;
}

HeldBox HeldBox::meet(const HeldBox& other) const {
  HeldBox common = *this;
  for (int d = 0; d < axes; ++d) {
    common.begin[d] = std::max(begin[d], other.begin[d]);
    common.end[d] = std::max(common.begin[d], std::min(end[d], other.end[d]));
  }
  return common;
}

std::string HeldBox::describe() const {
  const auto count = static_cast<std::size_t>(axes);
  return text(std::span(begin).first(count), " to ", std::span(end).first(count));
}

std::optional<TiledTransfer> transfer_between(const HeldBox& target, const HeldBox& source,
                                              std::int64_t element_bytes,
                                              const PipeTuning& tuning) {
  const HeldBox common = target.meet(source);
  if (common.is_empty()) return std::nullopt;
  const auto long_dimensions = [&](const HeldBox& box) {
    std::vector<int> list;
    for (int n = 0; n < box.dimensions; ++n) {
      const auto d = static_cast<int>(box.fastest_first[n]);
      if (common.extent(d) != 1) list.push_back(d);
    }
    return list;
  };

  // The dimensions go in the target's order. But where the source's order leaves that early, the
  // target's rows are cut short, and the source's next dimension comes straight after them.
  std::vector<int> order = long_dimensions(target);
  const std::vector<int> of_source = long_dimensions(source);
  const auto [differs, sources_next] = std::ranges::mismatch(order, of_source);
  const auto shortened = differs - order.begin();
  const bool transposes = differs != order.end() && shortened < 2;
  if (transposes) {
    const auto moved = std::ranges::find(order, *sources_next);
    std::rotate(differs + 1, moved, moved + 1);
  }

  TiledTransfer result{.transfer = {}, .tiles = 1, .elements = 1};
  BoxTransfer& transfer = result.transfer;
  transfer.dimension_count = std::max(static_cast<int>(order.size()), 3);
  for (int n = 0; n < transfer.dimension_count; ++n) {
    transfer.dimensions[n] = {1, 0, 0, result.elements, 1, 1, TransferDimension::absent};
    if (n >= std::ssize(order)) continue;
    transfer.dimensions[n].number = order[n];
    result.elements *= transfer.dimensions[n].extent = common.extent(order[n]);
  }
  if (result.elements == 0) return std::nullopt;  // there are no components
  // Dimensions of extent 1 still say where the transfer starts.
  for (int d = 0; d < common.dimensions; ++d) {
    const auto place = static_cast<int>(std::ranges::find(order, d) - order.begin());
    const bool is_listed = place < std::ssize(order);
    if (is_listed || common.begin[d] != source.begin[d] || common.begin[d] != target.begin[d]) {
      TransferDimension& entry =
          transfer.dimensions[is_listed ? place : transfer.dimension_count++];
      if (!is_listed) entry = {1, 0, 0, 0, 1, 1, d};
      entry.source_origin = common.begin[d] - source.begin[d];
      entry.target_origin = common.begin[d] - target.begin[d];
    }
  }

  // Makes a tile as long as `bytes` allow along one dimension, in equal parts of the extent.
  const auto grow = [&](std::int64_t n, std::int64_t bytes) {
    TransferDimension& d = transfer.dimensions[n];
    d.tile_extent = 1;
    const std::int64_t limit =
        std::max<std::int64_t>(bytes / element_bytes / transfer.tile_elements(), 1);
    d.tile_extent = static_cast<std::uint32_t>(divide_up(d.extent, divide_up(d.extent, limit)));
  };
  for (int n = 0; n < 3; ++n)
    grow(n, transposes && n == shortened ? tuning.transposed_row_bytes : tuning.tile_bytes);
  if (transposes) grow(shortened, tuning.tile_bytes);
  for (int n = 0; n < transfer.dimension_count; ++n) {
    TransferDimension& d = transfer.dimensions[n];
    const auto tiles = divide_up<std::int64_t>(d.extent, d.tile_extent);
    d.tiles = static_cast<std::uint32_t>(tiles);
    result.tiles *= tiles;
  }
  if (result.tiles > std::numeric_limits<std::int32_t>::max())
    reject("the part ", common.describe(), " would be cut into more than 2^31 - 1 tiles");
  return result;
}

}  // namespace Irida::Impl
