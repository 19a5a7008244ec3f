#pragma once

#include <Irida_Context.hpp>
#include <Irida_DeviceContext.hpp>
#include <Irida_GlobalReference.hpp>
#include <Irida_SymmetricView.hpp>

#include <Kokkos_Core.hpp>

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace Irida {

/// One array whose rows, the indices of its first dimension, are divided among the ranks in rank
/// order. Any kernel can read and write any element by its global index. The template arguments are
/// those of SymmetricView, and the first dimension must have a run-time extent.
///
/// It reaches the ranks that a DeviceContext does, under the same memory model. Its elements can be
/// used while its context lives. Copies share the allocation, and dropping the last is not
/// collective. Only the constructor that allocates blocks or throws.
template <class DataType, class... Properties>
class GlobalView {
 public:
  /// The array of which each rank's rows are the first.
  using symmetric_type = SymmetricView<DataType, Properties...>;
  using data_type = DataType;
  using value_type = typename symmetric_type::value_type;
  using array_layout = typename symmetric_type::array_layout;
  using device_type = typename symmetric_type::device_type;
  using execution_space = typename symmetric_type::execution_space;
  using memory_space = typename symmetric_type::memory_space;
  using reference_type = GlobalReference<value_type>;

  static constexpr auto rank = symmetric_type::rank;
  static_assert(symmetric_type::rank_dynamic() > 0,
                "Irida::GlobalView: the first dimension must have a run-time extent");

  /// A view without an allocation.
  GlobalView() = default;

  /// Allocates the array, and zeroes it. It is collective and blocks, as SymmetricView's does.
  /// Every rank's heap needs room for the most rows that any rank has.
  /// \param ctx The context whose heaps hold the array. It must have the view's memory space.
  /// \param label The name of the array in error messages and in Kokkos Tools.
  /// \param rows_here How many rows this rank owns. It may be zero, and differ between the ranks.
  /// \param extents Those of the other dimensions, which must be the same on all ranks.
  /// \throws InvalidArgument if `rows_here` is negative on any rank.
  /// \throws Error or one of its subclasses, as SymmetricView's constructor does.
  template <class MemorySpace, class... Extents>
  GlobalView(const Context<MemorySpace>& ctx, const std::string& label, std::int64_t rows_here,
             Extents... extents)
      : m_device(ctx.device()) {
    const std::vector<std::int64_t> firsts =
        ctx.impl_state().first_rows(rows_here, "Irida::GlobalView \"" + label + '"');
    m_rows = firsts.back();
    for (int r = 0; r < ctx.size(); ++r)
      m_max_rows = std::max(m_max_rows, firsts[r + 1] - firsts[r]);
    for (int r = 0; r < ctx.size(); ++r) m_is_even = m_is_even && firsts[r] == even_first_row(r);
    m_storage = symmetric_type(ctx, label, m_max_rows, extents...);
    if (m_is_even) return;

    m_firsts = Table(ctx, label + " (first rows)", firsts.size());
    m_host_firsts = HostTable(label + " (first rows)", firsts.size());
    std::ranges::copy(firsts, m_host_firsts.data());
    Kokkos::deep_copy(m_firsts.local(), m_host_firsts);
  }

  /// \param row A global row. If there is none such, the access fails with InvalidArgument.
  /// \param indices One for each other dimension, which are checked as Kokkos checks them.
  /// \return That element, which can be read, assigned and updated.
  template <class... Indices>
  KOKKOS_FORCEINLINE_FUNCTION reference_type operator()(std::int64_t row,
                                                        Indices... indices) const {
    const int owning_rank = owner(row);
    if (owning_rank < 0) [[unlikely]] {
      m_device.impl_fail_for_row(row, m_rows);
      return {m_device, nullptr, owning_rank};
    }
    return {m_device, &m_storage(row - first_row(owning_rank), indices...), owning_rank};
  }

  /// \param row A global row of a view of one dimension.
  /// \return That element.
  KOKKOS_FORCEINLINE_FUNCTION reference_type operator[](std::int64_t row) const {
    return (*this)(row);
  }

  /// \param d A dimension.
  /// \return The number of elements along it; for dimension 0, the rows of all ranks.
  KOKKOS_FUNCTION std::size_t extent(std::size_t d) const {
    return d == 0 ? static_cast<std::size_t>(m_rows) : m_storage.extent(d);
  }

  /// \return The number of elements on all ranks.
  KOKKOS_FUNCTION std::size_t size() const {
    return m_rows == 0 ? 0 : m_storage.size() / m_storage.extent(0) * extent(0);
  }

  /// \param r A rank, or the number of ranks.
  /// \return The first global row of `r`. Its rows end where those of `r + 1` begin.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t first_row(int r) const {
    if (m_is_even) return even_first_row(r);
    return Impl::Arch::on_device ? m_firsts.data()[r] : m_host_firsts.data()[r];
  }

  /// It takes one division if each rank up to the last with any rows has the same number, or the
  /// last fewer. Otherwise it is a binary search among the ranks.
  /// \param row Any integer.
  /// \return The rank that owns the global `row`, or -1 if there is no such row.
  KOKKOS_FORCEINLINE_FUNCTION int owner(std::int64_t row) const {
    if (row < 0 || row >= m_rows) return -1;
    if (m_is_even) return static_cast<int>(row / m_max_rows);
    int low = 0;
    for (int high = m_device.size(); high - low > 1;) {
      const int middle = low + (high - low) / 2;
      if (first_row(middle) <= row) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /// \return This rank's rows as an unmanaged Kokkos::View, numbered from 0. In LayoutLeft it has
  ///   gaps if another rank has more rows.
  KOKKOS_FUNCTION auto local() const {
    return first_rows_of_storage(first_row(m_device.rank() + 1) - first_row(m_device.rank()),
                                 std::make_index_sequence<rank() - 1>{});
  }

  /// For DeviceContext's put and get, which move many elements at a time.
  /// \return The array in whose copy on rank r the global row i is row `i - first_row(r)`.
  KOKKOS_FUNCTION const symmetric_type& symmetric() const { return m_storage; }

  /// \return Whether the view has an allocation, even an empty one.
  KOKKOS_FUNCTION bool is_allocated() const { return m_storage.is_allocated(); }

  /// Host code only.
  /// \return The label of the allocation; empty if there is none.
  std::string label() const { return m_storage.label(); }

 private:
  using Table = SymmetricView<std::int64_t*, memory_space>;
  using HostTable = Kokkos::View<std::int64_t*, Kokkos::HostSpace>;

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t even_first_row(int r) const {
    return Impl::min(r * m_max_rows, m_rows);
  }

  template <std::size_t... Others>
  KOKKOS_FUNCTION auto first_rows_of_storage(std::int64_t rows,
                                             std::index_sequence<Others...>) const {
    return Kokkos::subview(m_storage.local(), Kokkos::pair<std::int64_t, std::int64_t>(0, rows),
                           (static_cast<void>(Others), Kokkos::ALL_t{})...);
  }

  DeviceContext m_device;
  symmetric_type m_storage;
  std::int64_t m_rows = 0;
  std::int64_t m_max_rows = 0;
  bool m_is_even = true;  ///< even_first_row() holds, so the tables are empty
  Table m_firsts;
  HostTable m_host_firsts;
};

}  // namespace Irida
