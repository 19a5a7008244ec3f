#pragma once

#include <Irida_Context.hpp>
#include <impl/heap/Irida_Heap.hpp>
#include <impl/heap/Irida_Translate.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <Kokkos_Core.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

namespace Irida {

/// An array of which every rank has a copy, at the same place in its heap. The template arguments
/// are those of Kokkos::View, without memory traits.
///
/// Copies and subviews share the allocation, and may outlive the context. Dropping the last is not
/// collective; the memory is used again once every rank has dropped its own.
///
/// Only the two constructors that allocate block. Only they and remote() throw.
template <class DataType, class... Properties>
class SymmetricView {
  using Traits = Kokkos::ViewTraits<DataType, Properties...>;
  template <class, class...>
  friend class SymmetricView;

 public:
  using data_type = DataType;
  using value_type = typename Traits::value_type;
  using const_value_type = typename Traits::const_value_type;
  using non_const_value_type = typename Traits::non_const_value_type;
  using array_layout = typename Traits::array_layout;
  using device_type = typename Traits::device_type;
  using execution_space = typename Traits::execution_space;
  using memory_space = typename Traits::memory_space;
  using const_type = SymmetricView<typename Traits::const_data_type, Properties...>;
  /// What local() and remote() return. It does not keep the allocation alive.
  using view_type =
      Kokkos::View<DataType, array_layout, device_type, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  static_assert(std::is_trivially_copyable_v<non_const_value_type>,
                "Irida::SymmetricView: the element type must be trivially copyable");
  static_assert(
      !Traits::memory_traits::is_atomic,
      "Irida::SymmetricView: Kokkos's atomics do not reach other ranks; use DeviceContext's");

  static constexpr auto rank = view_type::rank;
  static constexpr auto rank_dynamic = view_type::rank_dynamic;

  /// A view without an allocation.
  SymmetricView() = default;

  /// Allocates the array. Collective over the context. It fences all instances, and blocks until
  /// every rank has zeroed its copy, so a peer's copy may be written at once. A failure on one rank
  /// is thrown on all, and leaves the context usable unless it is a time-out.
  /// \param ctx The context whose heap holds the array. It must have the view's memory space.
  /// \param label The name of the array in error messages and in Kokkos Tools.
  /// \param extents One for each run-time dimension, or one for every dimension. They must be the
  ///   same on all ranks.
  /// \throws InvalidArgument if an extent is negative or differs from the one in the type, or the
  ///   size overflows 64 bits.
  /// \throws Disagreement if the ranks differ in their extents, element type or layout.
  /// \throws OutOfMemory if the heap has no room for the array.
  /// \throws Timeout if a rank does not make the call within the time-out.
  /// \throws Error or one of its subclasses if an earlier failure has broken the context.
  template <class MemorySpace, class... Extents>
    requires((std::is_integral_v<Extents> || std::is_enum_v<Extents>) && ...)
  SymmetricView(const Context<MemorySpace>& ctx, const std::string& label, Extents... extents) {
    static_assert(sizeof...(Extents) == rank_dynamic() || sizeof...(Extents) == rank(),
                  "Irida::SymmetricView: give one extent for each run-time dimension");
    allocate(ctx, label,
             std::array<std::int64_t, sizeof...(Extents)>{static_cast<std::int64_t>(extents)...});
  }

  /// Allocates the array with the extents of a layout. Collective and blocking, like the
  /// constructor above.
  /// \param ctx The context whose heap holds the array. It must have the view's memory space.
  /// \param label The name of the array in error messages and in Kokkos Tools.
  /// \param layout Gives the extents; for instance another view's layout().
  /// \throws Error or one of its subclasses, as the constructor above does.
  template <class MemorySpace>
  SymmetricView(const Context<MemorySpace>& ctx, const std::string& label,
                const array_layout& layout) {
    std::array<std::int64_t, rank_dynamic()> extents{};
    std::copy_n(&layout.dimension[0], extents.size(), extents.begin());
    allocate(ctx, label, extents);
  }

  /// Converts as Kokkos::View does, for instance to const elements or to LayoutStride.
  /// \param other The view whose allocation this one shares.
  template <class... Other>
    requires std::is_constructible_v<view_type, typename SymmetricView<Other...>::view_type> &&
                 std::is_convertible_v<typename SymmetricView<Other...>::value_type*, value_type*>
  KOKKOS_FUNCTION SymmetricView(const SymmetricView<Other...>& other)
      : m_view(other.m_view), m_peers(other.m_peers), m_block(other.m_block) {}

  /// For Irida's own use: the part `view` of `whole`. See subview().
  template <class... Other>
  KOKKOS_FUNCTION static SymmetricView impl_part(const SymmetricView<Other...>& whole,
                                                 const view_type& view) {
    SymmetricView part;
    part.m_view = view;
    part.m_peers = whole.m_peers;
    part.m_block = whole.m_block;
    return part;
  }

  // The members from here to local() describe this rank's copy, and are as in Kokkos::View.

  /// \param indices One for each dimension.
  /// \return A reference to that element.
  template <class... Indices>
  KOKKOS_FORCEINLINE_FUNCTION decltype(auto) operator()(Indices... indices) const {
    return m_view(indices...);
  }

  /// \param index The index into a view of one dimension.
  /// \return A reference to that element.
  template <class Index>
  KOKKOS_FORCEINLINE_FUNCTION decltype(auto) operator[](Index index) const {
    return m_view(index);
  }

  /// \param d A dimension.
  /// \return The number of elements along it.
  KOKKOS_FUNCTION std::size_t extent(std::size_t d) const { return m_view.extent(d); }

  /// \param d A dimension.
  /// \return extent(d) as an int.
  KOKKOS_FUNCTION int extent_int(std::size_t d) const { return m_view.extent_int(d); }

  /// \param d A dimension.
  /// \return The distance between neighbours along it, in elements.
  KOKKOS_FUNCTION std::size_t stride(std::size_t d) const { return m_view.stride(d); }

  /// \return The product of the extents.
  KOKKOS_FUNCTION std::size_t size() const { return m_view.size(); }

  /// \return The number of elements that the view stretches over in memory, gaps included.
  KOKKOS_FUNCTION std::size_t span() const { return m_view.span(); }

  /// \return Whether the elements have no gaps between them.
  KOKKOS_FUNCTION bool span_is_contiguous() const { return m_view.span_is_contiguous(); }

  /// \return The layout, which holds the extents.
  KOKKOS_FUNCTION array_layout layout() const { return m_view.layout(); }

  /// \return The address of the first element.
  KOKKOS_FUNCTION value_type* data() const { return m_view.data(); }

  /// \return Whether the view belongs to an allocation, even an empty one.
  KOKKOS_FUNCTION bool is_allocated() const { return m_peers.size > 0; }

  /// Host code only.
  /// \return The label of the allocation; empty if there is none.
  std::string label() const { return m_block.get() != nullptr ? m_block.get()->label : ""; }

  /// Host code only.
  /// \return How many SymmetricViews in this rank's host code share the allocation; 0 if there is
  ///   none.
  int use_count() const {
    return m_block.get() != nullptr ? static_cast<int>(m_block.get()->references.load()) : 0;
  }

  /// \return This rank's copy as an unmanaged Kokkos::View, which is valid while a SymmetricView of
  ///   the allocation lives.
  KOKKOS_FORCEINLINE_FUNCTION view_type local() const { return m_view; }

  /// Gives direct access to a peer's copy. Loads and stores through the result are plain ones: a
  /// barrier, a signal or an atomic must order them against the peer's own.
  /// \param peer The rank whose copy is wanted, which may be this one.
  /// \return That copy as an unmanaged Kokkos::View, which is valid while a SymmetricView of the
  ///   allocation lives.
  /// \throws InvalidArgument on a CPU if `peer` is out of range or not a peer. No exception can
  ///   leave an OpenMP kernel, so there it ends the process unless the kernel catches it. A GPU
  ///   kernel aborts, as after a failed bounds check. This is checked in every build.
  KOKKOS_FORCEINLINE_FUNCTION view_type remote(int peer) const {
    const std::ptrdiff_t offset = Impl::offset_to(m_peers, peer);
    if (offset == Impl::PeerTable::unmapped) Impl::Arch::refuse_remote(peer, m_peers.size);
    view_type view = m_view;
    view.assign_data(Impl::add_bytes(m_view.data(), offset));
    return view;
  }

 private:
  template <class MemorySpace, std::size_t Given>
  void allocate(const Context<MemorySpace>& ctx, const std::string& label,
                const std::array<std::int64_t, Given>& given) {
    constexpr bool is_left = std::is_same_v<array_layout, Kokkos::LayoutLeft>;
    static_assert(std::is_same_v<MemorySpace, memory_space>,
                  "Irida::SymmetricView: its memory space must be the context's");
    static_assert(is_left || std::is_same_v<array_layout, Kokkos::LayoutRight>,
                  "Irida::SymmetricView: allocate with LayoutLeft or LayoutRight");
    static_assert(!std::is_const_v<value_type>, "Irida::SymmetricView: allocate without const");
    static_assert(alignof(value_type) <= Impl::Heap::max_alignment);

    std::array<std::int64_t, rank()> extents{};
    bool fits_type = true;
    // The extents that were not given are those in the type. Any that is in both must be the same.
    std::size_t d = 0;
    for (std::int64_t& extent : extents) {
      const auto in_type = static_cast<std::int64_t>(view_type::static_extent(d));
      // With d + 1, no compiler warns that an unsigned value is compared with a constant zero.
      const bool is_given = d + 1 <= Given;
      const bool is_static = d + 1 > rank_dynamic();
      extent = is_given ? given.data()[d] : in_type;
      if (is_static && extent != in_type) fits_type = false;
      ++d;
    }
    const auto check_extents = [&] {
      if (!fits_type) throw InvalidArgument("an extent differs from the one in the type");
    };

    const Impl::AllocationRequest request{.label = label,
                                          .type = Impl::type_name<value_type>(),
                                          .element_bytes = sizeof(value_type),
                                          .alignment = alignof(value_type),
                                          .layout = is_left ? "LayoutLeft" : "LayoutRight",
                                          .extents = extents,
                                          .check_arguments = check_extents};
    constexpr bool may_hold_floats = !std::is_integral_v<value_type>;
    m_block = Impl::BlockReference(ctx.impl_state().allocate_view(request, may_hold_floats));
    m_peers = ctx.impl_state().view_table();
    m_view = std::apply(
        [&](auto... sizes) {
          return view_type(reinterpret_cast<value_type*>(m_block.get()->data),
                           static_cast<std::size_t>(sizes)...);
        },
        given);
  }

  view_type m_view;
  Impl::PeerTable m_peers;
  Impl::BlockReference m_block;
};

/// Takes a part of a symmetric view, as Kokkos::subview does, on the host or in a kernel. It is not
/// collective and does not block. It throws nothing; the slices are checked as Kokkos checks them.
/// \param whole The view to take a part of.
/// \param slices For each dimension an index, a pair of bounds or Kokkos::ALL.
/// \return A SymmetricView that shares the allocation. Its remote(r) is the same part of r's copy.
template <class... Arguments, class... Slices>
KOKKOS_INLINE_FUNCTION auto subview(const SymmetricView<Arguments...>& whole, Slices... slices) {
  const auto part = Kokkos::subview(whole.local(), slices...);
  using Part = std::remove_const_t<decltype(part)>;
  return SymmetricView<typename Part::data_type, typename Part::array_layout,
                       typename Part::device_type>::impl_part(whole, part);
}

/// Whether T is a SymmetricView.
template <class T>
inline constexpr bool is_symmetric_view_v = false;
template <class... Arguments>
inline constexpr bool is_symmetric_view_v<SymmetricView<Arguments...>> = true;

}  // namespace Irida
