#pragma once

#include <impl/Irida_Matrix.hpp>
#include <impl/copy/Irida_StridedCopy.hpp>

namespace Irida::Impl {

/// Copies `units` units of each row, `to_step` and `from_step` bytes apart, with InFlight loads
/// ahead of the stores.
template <class Unit, int InFlight, class Targets>
KOKKOS_FORCEINLINE_FUNCTION void copy_matrix_as(Workers<true> workers, const Matrix& to,
                                                const Targets& distance, int targets,
                                                const Matrix& from, int units, std::int64_t to_step,
                                                std::int64_t from_step) {
  struct Cursor {
    unsigned row;
    unsigned unit;
  };
  const auto width = static_cast<unsigned>(units);
  const auto rows = static_cast<unsigned>(from.extent[0]);
  const auto index = static_cast<unsigned>(workers.index);
  const auto count = static_cast<unsigned>(workers.count);
  const Cursor leap{count / width, count % width};
  const auto advance = [&](Cursor& at) {
    at = {at.row + leap.row, at.unit + leap.unit};
    if (at.unit >= width) at = {at.row + 1, at.unit - width};
  };

  IRIDA_IMPL_UNROLL(1)
  for (Cursor next{index / width, index % width}; next.row < rows;) {
    const Cursor first = next;
    Unit held[InFlight] = {};
    for (int k = 0; k < InFlight; ++k, advance(next)) {
      const std::byte* source = from.data + next.row * from.stride[0] + next.unit * from_step;
      if (next.row < rows) assign(held[k], *reinterpret_cast<const Unit*>(source));
    }
    IRIDA_IMPL_UNROLL(1)
    for (int t = 0; t < targets; ++t) {
      std::byte* data = to.data + distance(t);
      Cursor at = first;
      for (int k = 0; k < InFlight; ++k, advance(at)) {
        std::byte* target = data + at.row * to.stride[0] + at.unit * to_step;
        if (at.row < rows) assign(*reinterpret_cast<Unit*>(target), held[k]);
      }
    }
  }
}

/// Copies to `to` moved by each of distance(0) ... distance(targets - 1) bytes, which are multiples
/// of 16. Extents are below 2^31. It contains no barrier.
template <class T, bool Interleaved, class Targets>
KOKKOS_FORCEINLINE_FUNCTION void copy_matrix(Workers<Interleaved> workers, const Matrix& to,
                                             const Targets& distance, int targets,
                                             const Matrix& from) {
  if (from.extent[0] <= 0 || from.extent[1] <= 0) return;
  if constexpr (Interleaved) {
    const Order order = to.stride[0] < to.stride[1] ? Order::FirstFastest : Order::LastFastest;
    const Matrix target = by_lines(to, order);
    const Matrix source = by_lines(from, order);
    const auto length = static_cast<int>(source.extent[1]);
    if (has_aligned_rows(target, 16) && has_aligned_rows(source, 16)) {
      copy_matrix_as<Vec128, 8>(workers, target, distance, targets, source,
                                length / static_cast<int>(16 / sizeof(T)), 16, 16);
    } else {
      using Bits =
          std::conditional_t<sizeof(T) == 2, std::uint16_t,
                             std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
      copy_matrix_as<Raw<Bits>, 4>(workers, target, distance, targets, source, length,
                                   target.stride[1], source.stride[1]);
    }
  } else {
    for (int t = 0; t < targets; ++t) {
      Matrix target = to;
      target.data += distance(t);
      copy_strided(workers, target, from);
    }
  }
}

}  // namespace Irida::Impl
