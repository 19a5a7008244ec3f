#pragma once

// The user's fields, with their types erased. This part is compiled with the user's code.

#include <Irida_Field.hpp>
#include <impl/runtime/Irida_Arguments.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <array>
#include <string_view>
#include <vector>

namespace Irida::Impl {

inline constexpr std::int64_t max_cell_element_bytes = 32 << 10;

/// One field of a call. It refers to the user's argument, which must outlive it.
struct FieldView {
  StridedArray<max_view_rank> array;
  std::uint64_t type_hash;
  std::string_view type;
  LazyLabel label;
  const FieldOptions* options;  ///< null for a plain View
  std::size_t alignment;        ///< of its elements
  int argument;                 ///< which of the call's arguments it is, or is a part of

  // put_axes_first() reorders the dimensions of `array`, and sets these.
  std::array<std::int8_t, max_view_rank> dimension = {0, 1, 2, 3, 4, 5, 6, 7};  ///< in the View
  unsigned staggered = 0;  ///< a bit for each axis
};

/// The type of the Views in an argument: a View, a GridField, or a std::vector of either.
template <class Argument>
struct FieldTraits {
  using View = Argument;
  static constexpr bool is_list = false;
};
template <class Wrapped>
struct FieldTraits<GridField<Wrapped>> : FieldTraits<Wrapped> {};
template <class Entry, class Allocator>
struct FieldTraits<std::vector<Entry, Allocator>> : FieldTraits<Entry> {
  static constexpr bool is_list = true;
};

template <class Argument>
using ViewOf = typename FieldTraits<Argument>::View;

template <class View>
FieldView field_view(const View& view, int argument, const FieldOptions* options = nullptr) {
  using Element = std::remove_const_t<typename View::value_type>;
  static_assert(sizeof(Element) <= max_cell_element_bytes,
                "Irida: the element of a field may have at most 32 KiB; make its parts components");
  return {strided_array_of<max_view_rank>(view),
          type_hash<Element>,
          name_of_type<Element>,
          label_of(view),
          options,
          alignof(Element),
          argument};
}

template <class View>
FieldView field_view(const GridField<View>& field, int argument) {
  return field_view(field.view, argument, &field.options);
}

template <class Argument>
void append_fields(std::vector<FieldView>& list, const Argument& fields, int argument) {
  if constexpr (FieldTraits<Argument>::is_list) {
    for (const auto& entry : fields) append_fields(list, entry, argument);
  } else {
    list.push_back(field_view(fields, argument));
  }
}

/// A std::array of the fields, or a std::vector if their number is known only at run time.
template <int Dimensions, class... Fields>
auto field_views(const Fields&... fields) {
  static_assert(sizeof...(Fields) >= 1, "Irida: give at least one field");
  static_assert(((rank_bound<ViewOf<Fields>> >= Dimensions) && ...),
                "Irida: a field needs a dimension for each axis");
  int argument = 0;
  if constexpr ((FieldTraits<Fields>::is_list || ...)) {
    std::vector<FieldView> list;
    (append_fields(list, fields, argument++), ...);
    return list;
  } else {
    return std::array<FieldView, sizeof...(Fields)>{field_view(fields, argument++)...};
  }
}

template <class ExecutionSpace, class... Fields>
constexpr void require_writable_fields() {
  require_access<ExecutionSpace, typename ViewOf<Fields>::memory_space...>();
  static_assert((!std::is_const_v<typename ViewOf<Fields>::value_type> && ...),
                "Irida: a field must be writable");
}

}  // namespace Irida::Impl
