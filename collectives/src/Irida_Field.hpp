#pragma once

// Says how a View lies on a grid; see docs/halo.md.

#include <array>
#include <cstddef>
#include <initializer_list>
#include <utility>
#include <vector>

namespace Irida {

/// One value for each axis of a grid, from a list in braces, a std::array or a std::vector.
template <class T>
class PerAxis {
 public:
  PerAxis() = default;
  PerAxis(std::initializer_list<T> values) { assign(values); }
  template <std::size_t Count>
  PerAxis(const std::array<T, Count>& values) {
    assign(values);
  }
  PerAxis(const std::vector<T>& values) { assign(values); }

  /// \return How many values were given.
  int size() const { return m_size; }
  /// \param axis from 0 to 7
  /// \return Its value, or T{} if none was given.
  T operator[](int axis) const { return m_values[static_cast<std::size_t>(axis)]; }

 private:
  template <class Values>
  void assign(const Values& values) {
    for (const T value : values) {
      if (m_size < std::ssize(m_values)) m_values[static_cast<std::size_t>(m_size)] = value;
      ++m_size;
    }
  }

  std::array<T, 8> m_values{};  ///< a View has no more dimensions, so a longer list is refused
  int m_size = 0;
};

struct FieldOptions {
  /// The View's dimension for each axis of the grid. Its other dimensions are components. By
  /// default the axes come first.
  PerAxis<int> axes = {};
  /// For each axis of the grid, whether the field lies on the faces between the cells. It then has
  /// one more entry along that axis. Only a Halo takes such fields.
  PerAxis<bool> staggered = {};
};

/// What field() returns. It shares the View's elements.
template <class View>
struct GridField {
  View view;
  FieldOptions options;
};

/// Describes a field for a Halo, an Exchange, a Migration or a Redistribution. It neither blocks
/// nor throws: the plan or the call that gets the field checks it.
/// \param view a View, a DynRankView or a SymmetricView
/// \param options its axes and its staggering
template <class View>
GridField<View> field(const View& view, const FieldOptions& options = {}) {
  return {view, options};
}

}  // namespace Irida
