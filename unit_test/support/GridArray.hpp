#pragma once

// A field whose axes are any of its View's five dimensions, in any layout.

#include <support/Fields.hpp>

#include <algorithm>

namespace Test {

inline constexpr int grid_array_rank = 5;

/// Indices or extents: the axes first, and then the components.
using Index = std::array<std::int64_t, grid_array_rank>;

/// Calls visit(index) for all indices below `extents`.
template <class Visit>
void for_each_index(const Index& extents, const Visit& visit) {
  const std::int64_t count =
      std::reduce(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies{});
  for (std::int64_t number = 0; number < count; ++number) {
    Index index{};
    std::int64_t rest = number;
    for (int d = grid_array_rank - 1; d >= 0; rest /= extents[d--]) index[d] = rest % extents[d];
    visit(index);
  }
}

/// From 1 to 100, so that a sum of some fits in a byte or wraps alike everywhere.
inline int sample_at(int seed, const Index& index, int round) {
  std::uint64_t position = 1;
  for (const std::int64_t i : index) position = Irida::Impl::hash_combine(position, i);
  return 1 + static_cast<int>(noise(seed, static_cast<std::int64_t>(position), round) % 100);
}

template <class T>
class GridArray {
 public:
  using View = typename Field<T, grid_array_rank>::View;
  using GridField = Irida::GridField<View>;

  /// `random` places the axes among the dimensions, and chooses the layout.
  GridArray(int axes, const Index& index_extents, Random& random)
      : extents(index_extents),
        m_axes(axes),
        m_dimensions(place_axes(axes, random)),
        m_field(view_extents(), random_layout(random)) {}

  GridField field(const std::vector<bool>& staggered = {}) const {
    return Irida::field(m_field.view(),
                        {.axes = std::vector(m_dimensions.begin(), m_dimensions.begin() + m_axes),
                         .staggered = staggered});
  }

  T& expected(const Index& index) {
    Index in_view{};
    Index lengths{};
    for (int d = 0; d < grid_array_rank; ++d) {
      in_view[m_dimensions[d]] = index[d];
      lengths[m_dimensions[d]] = extents[d];
    }
    std::int64_t number = 0;
    for (int d = 0; d < grid_array_rank; ++d) number = number * lengths[d] + in_view[d];
    return m_field.expected(number);
  }

  /// Sets each element, and what it is expected to be, to value_at(index).
  template <class Value>
  void write(const Value& value_at) {
    for_each_index(extents,
                   [&](const Index& index) { expected(index) = static_cast<T>(value_at(index)); });
    m_field.upload();
  }

  std::int64_t wrong() const { return m_field.wrong(); }

  Index extents;

 private:
  static std::array<int, grid_array_rank> place_axes(int axes, Random& random) {
    std::array<int, grid_array_rank> dimensions{0, 1, 2, 3, 4};
    if (pick(random, 3) != 0) std::ranges::shuffle(dimensions, random);
    std::sort(dimensions.begin() + axes, dimensions.end());
    return dimensions;
  }

  std::vector<std::int64_t> view_extents() const {
    std::vector<std::int64_t> result(grid_array_rank);
    for (int d = 0; d < grid_array_rank; ++d) result[m_dimensions[d]] = extents[d];
    return result;
  }

  int m_axes;
  std::array<int, grid_array_rank> m_dimensions;
  Field<T, grid_array_rank> m_field;
};

/// Random extents for the components that follow `axes` axes.
inline Index random_components(int axes, Random& random) {
  Index extents{};
  for (int d = axes; d < grid_array_rank; ++d)
    extents[d] = pick(random, 2) == 0 ? 1 : 1 + pick(random, 3);
  return extents;
}

/// Factors `ranks` at random into a grid of `axes` axes.
inline std::array<int, grid_array_rank> random_grid(int ranks, int axes, Random& random) {
  std::array<int, grid_array_rank> grid{1, 1, 1, 1, 1};
  for (int factor = 2; ranks > 1; ++factor) {
    for (; ranks % factor == 0; ranks /= factor) grid[pick(random, axes)] *= factor;
  }
  return grid;
}

}  // namespace Test
