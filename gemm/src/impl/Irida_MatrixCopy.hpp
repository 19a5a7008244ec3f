#pragma once

#include <Host/Irida_NonTemporalCopy.hpp>
#include <impl/Irida_Matrix.hpp>
#include <impl/copy/Irida_StridedCopy.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

namespace Irida::Impl {

/// Copies a matrix to several targets, which lie distance(0) ... distance(targets - 1) bytes after
/// `to`. The distances are multiples of 16, the extents are below 2^31, and the elements have from
/// sizeof(Smallest) to 16 bytes. It contains no barrier.
template <class Smallest, bool Interleaved, class Targets>
KOKKOS_FORCEINLINE_FUNCTION void copy_matrix(Workers<Interleaved> workers, const Matrix& to,
                                             const Targets& distance, int targets,
                                             const Matrix& from) {
  if (from.extent[0] <= 0 || from.extent[1] <= 0) return;
  const auto for_each_target = [&](const auto& visit) {
    IRIDA_IMPL_UNROLL(1)
    for (int t = 0; t < targets; ++t) visit(to.data + distance(t));
  };
  if constexpr (Interleaved) {
    // Neighbouring threads write neighbouring addresses.
    const Order order = to.stride[0] < to.stride[1] ? Order::FirstFastest : Order::LastFastest;
    const Matrix target = by_lines(to, order);
    const Matrix source = by_lines(from, order);
    const bool aligned = has_aligned_rows(target, 16) && has_aligned_rows(source, 16);
    const std::int64_t unit = aligned ? 16 : from.element_bytes;
    const auto rows = static_cast<unsigned>(source.extent[0]);
    const auto columns = static_cast<unsigned>(aligned ? source.extent[1] * from.element_bytes / 16
                                                       : source.extent[1]);
    const std::int64_t to_step = aligned ? 16 : target.stride[1];
    const std::int64_t from_step = aligned ? 16 : source.stride[1];
    // The matrix has `rows` by `columns` units. A thread steps from one of its units to the next,
    // which needs no division inside the loop.
    unsigned row = workers.index / columns;
    unsigned column = workers.index % columns;
    const auto locate = [&, row_step = workers.count / columns,
                         column_step = workers.count % columns](std::int64_t) {
      const CopyItem item{row * target.stride[0] + column * to_step,
                          row * source.stride[0] + column * from_step, row < rows};
      column += column_step;
      const bool wraps = column >= columns;
      row += wraps ? row_step + 1 : row_step;
      if (wraps) column -= columns;
      return item;
    };
    constexpr unsigned smallest = sizeof(Smallest);
    copy_items<8, 16, 8, max(4U, smallest), max(2U, smallest), smallest>(
        workers.index, workers.count, std::int64_t{rows} * columns, for_each_target, from.data,
        static_cast<std::uintptr_t>(unit), locate);
  } else {
    for_each_target([&](std::byte* data) {
      Matrix target = to;
      target.data = data;
      copy_strided(workers, target, from);
    });
  }
}

/// A CPU's copy_matrix() for targets that are too large for its cache. An ordinary store would
/// first read each cache line of the target. On x86-64, this bypasses the cache instead.
///
/// The rows of both matrices are contiguous. A later release covers the writes.
inline void copy_non_temporal(const Matrix& to, FunctionRef<std::int64_t(int)> distance,
                              int targets, const Matrix& from) {
  for (int t = 0; t < targets; ++t)
    copy_non_temporal(to.data + distance(t), to.stride[0], from.data, from.stride[0],
                      from.extent[0], from.extent[1] * from.element_bytes);
}

}  // namespace Irida::Impl
