#pragma once

// Fields of any rank and layout between guard bands, with an image on the host of what they should
// hold.

#include <support/Arena.hpp>

#include <numeric>

namespace Test {

template <class T, int Rank>
struct Stars : Stars<T*, Rank - 1> {};
template <class T>
struct Stars<T, 0> {
  using type = T;
};

/// Numbers its elements with the last index fastest, whatever the layout.
template <class T, int Rank>
class Field {
 public:
  using View = Kokkos::View<typename Stars<T, Rank>::type, Kokkos::LayoutStride, Memory,
                            Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  /// `extents` may go on with ones past the rank.
  Field(const std::vector<std::int64_t>& extents, Layout layout)
      : m_extents(extents.begin(), extents.begin() + Rank) {
    const bool left = is_left(layout);
    const bool has_gaps = is_padded(layout) || layout == Layout::Strided;
    std::int64_t stride = layout == Layout::Strided ? 2 : 1;
    for (int step = 0; step < Rank; ++step) {
      const int d = left ? step : Rank - 1 - step;
      m_layout.dimension[d] = static_cast<std::size_t>(m_extents[d]);
      m_layout.stride[d] = static_cast<std::size_t>(stride);
      stride *= std::max<std::int64_t>(m_extents[d], 1) + (has_gaps && step == 0 ? 1 : 0);
    }
    m_image.resize(static_cast<std::size_t>(stride + 2 * guard));
    std::memset(static_cast<void*>(m_image.data()), 0xA5, m_image.size() * sizeof(T));
    m_memory = decltype(m_memory)("field", m_image.size());
  }

  View view() const { return View(m_memory.data() + guard, m_layout); }

  T& expected(std::int64_t number) {
    std::int64_t position = guard;
    for (int d = Rank - 1; d >= 0; --d) {
      position += number % m_extents[d] * static_cast<std::int64_t>(m_layout.stride[d]);
      number /= m_extents[d];
    }
    return m_image[static_cast<std::size_t>(position)];
  }

  void upload() {
    Kokkos::deep_copy(m_memory,
                      Kokkos::View<T*, Kokkos::HostSpace>(m_image.data(), m_image.size()));
  }

  std::int64_t wrong() const {
    const auto found = on_host(m_memory);
    return std::inner_product(m_image.begin(), m_image.end(), found.data(), std::int64_t{0},
                              std::plus{}, std::not_equal_to{});
  }

 private:
  static constexpr std::int64_t guard = 33;

  std::vector<std::int64_t> m_extents;
  Kokkos::LayoutStride m_layout;
  std::vector<T> m_image;
  Kokkos::View<T*, Memory> m_memory;
};

/// Three fields that travel together, one with two dimensions of components. Each cell of a rank
/// stands for a global entry, and is its owner, a ghost of it, or neither.
template <int Dimensions>
class Mesh {
 public:
  struct Cell {
    std::int64_t entry = -1;  ///< negative for a cell that no call may touch
    bool owned = false;
  };

  Mesh(std::vector<std::int64_t> extents, std::array<std::int64_t, 2> components,
       const std::array<Layout, 3>& layouts, std::vector<Cell> cells, std::int64_t entries)
      : m_cells(std::move(cells)),
        m_entries(entries),
        m_components(components[0] * components[1]),
        m_wide((extents.insert(extents.end(), components.begin(), components.end()), extents),
               layouts[0]),
        m_narrow(extents, layouts[1]),
        m_real(extents, layouts[2]) {}

  /// Calls use(views...).
  template <class Use>
  auto with_views(const Use& use) const {
    return use(m_narrow.view(), m_wide.view(), m_real.view());
  }

  /// Every ghost gets the values of its entry.
  template <class Plan>
  void check_gather(const Context& ctx, const Plan& plan, int round, bool in_parts) {
    set([&](std::size_t c) {
      return m_cells[c].owned ? value_of(m_cells[c].entry, round) : own_value(c, round);
    });
    upload();
    skew(round);
    with_views([&](const auto&... views) {
      if (!in_parts) return plan.gather(Exec(), views...);
      plan.gather_begin(Exec(), views...);
      plan.gather_end(Exec(), views...);
    });
    set([&](std::size_t c) {
      return m_cells[c].entry >= 0 ? value_of(m_cells[c].entry, round) : own_value(c, round);
    });
    require_expected(ctx);
  }

  /// Every owner gets the sum of all cells of its entry, as MPI finds it. That makes the scatter
  /// the transpose of the gather.
  template <class Plan>
  void check_scatter(const Context& ctx, const Plan& plan, int round, bool in_parts) {
    std::vector<std::int64_t> sums(static_cast<std::size_t>(m_entries) + 1);
    for (std::size_t c = 0; c < m_cells.size(); ++c)
      sums[m_cells[c].entry + 1] += own_value(c, round);
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), static_cast<int>(sums.size()), MPI_INT64_T, MPI_SUM,
                  MPI_COMM_WORLD);
    set([&](std::size_t c) { return own_value(c, round); });
    upload();
    skew(round);
    with_views([&](const auto&... views) {
      if (!in_parts) return plan.scatter(Exec(), Irida::Sum{}, views...);
      plan.scatter_begin(Exec(), Irida::Sum{}, views...);
      plan.scatter_end(Exec(), Irida::Sum{}, views...);
    });
    set([&](std::size_t c) {
      return m_cells[c].owned ? sums[m_cells[c].entry + 1] : own_value(c, round);
    });
    require_expected(ctx);
  }

 private:
  std::int64_t value_of(std::int64_t entry, int round) const {
    return 1 + entry + round * m_entries;
  }
  static std::int64_t own_value(std::size_t cell, int round) {
    return -sample(world_rank(), static_cast<std::int64_t>(cell), round);
  }

  /// All elements of a cell are multiples of its value, so that sums stay so.
  template <class Value>
  void set(const Value& value_at) {
    for (std::int64_t c = 0; c < std::ssize(m_cells); ++c) {
      const std::int64_t value = value_at(static_cast<std::size_t>(c));
      for (std::int64_t k = 0; k < m_components; ++k)
        m_wide.expected(c * m_components + k) = value * (1 + 1000 * k);
      m_narrow.expected(c) = static_cast<std::uint8_t>(value * 3);
      m_real.expected(c) = 0.5F * static_cast<float>(value);
    }
  }

  void upload() {
    m_wide.upload();
    m_narrow.upload();
    m_real.upload();
  }

  void require_expected(const Context& ctx) const {
    ctx.fence(Exec());
    REQUIRE(std::array{m_wide.wrong(), m_narrow.wrong(), m_real.wrong()} ==
            std::array<std::int64_t, 3>{});
  }

  std::vector<Cell> m_cells;
  std::int64_t m_entries;
  std::int64_t m_components;
  Field<std::int64_t, Dimensions + 2> m_wide;
  Field<std::uint8_t, Dimensions> m_narrow;
  Field<float, Dimensions> m_real;
};

/// In half of the cases, all fields of all ranks have one layout.
inline std::array<Layout, 3> random_layouts(Random& shared) {
  const Layout common = random_layout(shared);
  Random own(noise(world_rank(), pick(shared, 1 << 30)));
  if (pick(shared, 2) == 0) return {common, common, common};
  return {random_layout(own), random_layout(own), random_layout(own)};
}

}  // namespace Test
