#pragma once

#include <Irida_Context.hpp>
#include <impl/heap/Irida_BlockReference.hpp>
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

  SymmetricView() = default;

  /// Collective, with the same extents on all ranks. Fences, and returns once every rank's copy is
  /// zeroed. Throws on all ranks or on none.
  template <class MemorySpace, class... Extents>
    requires((std::is_integral_v<Extents> || std::is_enum_v<Extents>) && ...)
  SymmetricView(const Context<MemorySpace>& ctx, const std::string& label, Extents... extents) {
    static_assert(sizeof...(Extents) == rank_dynamic() || sizeof...(Extents) == rank(),
                  "Irida::SymmetricView: give one extent for each run-time dimension");
    allocate(ctx, label,
             std::array<std::int64_t, sizeof...(Extents)>{static_cast<std::int64_t>(extents)...});
  }

  /// The same with the extents of a layout, such as another view's layout().
  template <class MemorySpace>
  SymmetricView(const Context<MemorySpace>& ctx, const std::string& label,
                const array_layout& layout) {
    std::array<std::int64_t, rank_dynamic()> extents{};
    std::copy_n(&layout.dimension[0], extents.size(), extents.begin());
    allocate(ctx, label, extents);
  }

  /// Converts as Kokkos::View does, for instance to const elements or to LayoutStride.
  template <class... Other>
    requires std::is_constructible_v<view_type, typename SymmetricView<Other...>::view_type> &&
                 std::is_convertible_v<typename SymmetricView<Other...>::value_type*, value_type*>
  KOKKOS_FUNCTION SymmetricView(const SymmetricView<Other...>& other)
      : m_view(other.m_view), m_peers(other.m_peers), m_block(other.m_block) {}

  /// The part `view` of `whole`; see subview().
  template <class... Other>
  KOKKOS_FUNCTION static SymmetricView impl_part(const SymmetricView<Other...>& whole,
                                                 const view_type& view) {
    SymmetricView part;
    part.m_view = view;
    part.m_peers = whole.m_peers;
    part.m_block = whole.m_block;
    return part;
  }

  // This rank's copy, as in a View.

  template <class... Indices>
  KOKKOS_FORCEINLINE_FUNCTION decltype(auto) operator()(Indices... indices) const {
    return m_view(indices...);
  }

  template <class Index>
  KOKKOS_FORCEINLINE_FUNCTION decltype(auto) operator[](Index index) const {
    return m_view(index);
  }

  KOKKOS_FUNCTION std::size_t extent(std::size_t d) const { return m_view.extent(d); }
  KOKKOS_FUNCTION int extent_int(std::size_t d) const { return m_view.extent_int(d); }
  KOKKOS_FUNCTION std::size_t stride(std::size_t d) const { return m_view.stride(d); }
  KOKKOS_FUNCTION std::size_t size() const { return m_view.size(); }
  KOKKOS_FUNCTION std::size_t span() const { return m_view.span(); }
  KOKKOS_FUNCTION bool span_is_contiguous() const { return m_view.span_is_contiguous(); }
  KOKKOS_FUNCTION array_layout layout() const { return m_view.layout(); }
  KOKKOS_FUNCTION value_type* data() const { return m_view.data(); }
  KOKKOS_FUNCTION bool is_allocated() const { return m_peers.size > 0; }

  std::string label() const { return m_block.get() != nullptr ? m_block.get()->label : ""; }
  int use_count() const {
    return m_block.get() != nullptr ? static_cast<int>(m_block.get()->references.load()) : 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION view_type local() const { return m_view; }

  /// The copy of `peer`. In every build, a rank that is out of range or not a peer throws
  /// InvalidArgument on a CPU and aborts a GPU kernel, as a failed bounds check does.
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
    std::size_t d = 0;
    for (std::int64_t& extent : extents) {
      const auto fixed = static_cast<std::int64_t>(view_type::static_extent(d));
      extent = d + 1 <= Given ? given.data()[d] : fixed;
      if (d + 1 > rank_dynamic() && extent != fixed) fits_type = false;
      ++d;
    }
    const auto check_extents = [&] {
      if (!fits_type) throw InvalidArgument("an extent differs from the one in the type");
    };

    Kokkos::fence("Irida::SymmetricView: finish with released memory");
    m_block = Impl::BlockReference(ctx.impl_state().allocate_view(
        {label, Impl::type_name<value_type>(), sizeof(value_type), alignof(value_type),
         is_left ? "LayoutLeft" : "LayoutRight", extents, check_extents},
        !std::is_integral_v<value_type>));
    m_peers = ctx.impl_state().view_table();
    m_view = std::apply(
        [&](auto... each) {
          return view_type(reinterpret_cast<value_type*>(m_block.get()->data),
                           static_cast<std::size_t>(each)...);
        },
        given);
  }

  view_type m_view;
  Impl::PeerTable m_peers;
  Impl::BlockReference m_block;
};

/// As Kokkos::subview. The result is symmetric too: its remote(r) is the same part of r's copy.
template <class... Arguments, class... Slices>
KOKKOS_INLINE_FUNCTION auto subview(const SymmetricView<Arguments...>& whole, Slices... slices) {
  const auto part = Kokkos::subview(whole.local(), slices...);
  using Part = std::remove_const_t<decltype(part)>;
  return SymmetricView<typename Part::data_type, typename Part::array_layout,
                       typename Part::device_type>::impl_part(whole, part);
}

template <class T>
inline constexpr bool is_symmetric_view_v = false;
template <class... Arguments>
inline constexpr bool is_symmetric_view_v<SymmetricView<Arguments...>> = true;

}  // namespace Irida
