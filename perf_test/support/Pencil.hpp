#pragma once

// A rank's part of a global 3-D array of complex numbers.

#include <support/MpiExchange.hpp>

#include <Irida_Redistribution.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace Perf {

using Complex = Kokkos::complex<double>;
/// The axes 0, 1 and 2 in some order.
using Axes = std::array<int, 3>;

inline std::int64_t cells_in(const Irida::Box<3>& box) {
  return (box.end[0] - box.begin[0]) * (box.end[1] - box.begin[1]) * (box.end[2] - box.begin[2]);
}

/// The box whose axis n is `axes[n]` of the given one.
inline Irida::Box<3> permuted(const Irida::Box<3>& box, const Axes& axes) {
  return {{box.begin[axes[0]], box.begin[axes[1]], box.begin[axes[2]]},
          {box.end[axes[0]], box.end[axes[1]], box.end[axes[2]]}};
}

/// Elements by their global indices, for use in kernels.
struct Block {
  Complex* data;
  Kokkos::Array<int, 3> begin;
  Kokkos::Array<int, 3> stride;

  KOKKOS_FUNCTION Complex& operator()(int x, int y, int z) const {
    return data[(x - begin[0]) * stride[0] + (y - begin[1]) * stride[1] +
                (z - begin[2]) * stride[2]];
  }
};

/// Calls visit(x, y, z) in the box. Square tiles keep a transposing copy in the cache.
template <class Visit>
void for_each_cell(const Exec& exec, const Irida::Box<3>& box, bool in_squares,
                   const Visit& visit) {
  using Policy =
      Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3, Kokkos::Iterate::Left, Kokkos::Iterate::Left>,
                            Kokkos::IndexType<int>>;
  const std::int64_t row = on_gpu ? 64 : std::max<std::int64_t>(box.end[0] - box.begin[0], 1);
  Kokkos::parallel_for(
      "cells",
      Policy(exec, {box.begin[0], box.begin[1], box.begin[2]}, {box.end[0], box.end[1], box.end[2]},
             {in_squares ? 16 : row, in_squares ? 16 : 4, 1}),
      visit);
}

/// The elements of a box, stored without gaps.
struct Pencil {
  Complex* data;
  Irida::Box<3> box;
  Axes order;  ///< from the fastest axis to the slowest

  int extent(int axis) const { return static_cast<int>(box.end[axis] - box.begin[axis]); }

  /// Its index n runs along `axes[n]`.
  Block block(const Axes& axes = {0, 1, 2}) const {
    std::array<int, 3> strides{};
    int stride = 1;
    for (const int axis : order) strides[axis] = std::exchange(stride, stride * extent(axis));
    Block result{data, {}, {}};
    for (int n = 0; n < 3; ++n) {
      result.begin[n] = static_cast<int>(box.begin[axes[n]]);
      result.stride[n] = strides[axes[n]];
    }
    return result;
  }

  /// The same elements as a View in Kokkos's default layout.
  Irida::GridField<Kokkos::View<Complex***>> field() const {
    std::array<int, 3> dimensions{}, extents{};
    for (int n = 0; n < 3; ++n) {
      const int dimension = default_layout_is_left ? n : 2 - n;
      dimensions[order[n]] = dimension;
      extents[dimension] = extent(order[n]);
    }
    return Irida::field(Kokkos::View<Complex***>(data, extents[0], extents[1], extents[2]),
                        {.axes = dimensions});
  }
};

}  // namespace Perf
