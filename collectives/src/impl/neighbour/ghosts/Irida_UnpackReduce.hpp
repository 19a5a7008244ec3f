#pragma once

// The receiving half of a scatter, which unpacks the ghosts and reduces them into the owned cells.
// Each cell is combined with its values by one thread, in an order that the plan fixes, so there
// are no atomics and the bits do not vary.

#include <impl/neighbour/ghosts/Irida_GhostKernel.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_Instance.hpp>

namespace Irida::Impl {

/// The number of a source among those of its link's `exports` that `field` has. It is negative if
/// only a field that is staggered otherwise has that cell.
KOKKOS_FORCEINLINE_FUNCTION std::int64_t number_in_message(const Cells& exports, const Field& field,
                                                           const ReduceTarget& target,
                                                           const ReduceSource& source) {
  if ((exports.staggered & ~std::uint32_t{field.staggered}) == 0) return source.cell;
  const Cells cells = exports.of(field);
  std::int64_t number = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t index = target.index[axis] - cells.origin[axis];
    if (index >= cells.extent[axis]) return -1;
    number = number * cells.extent[axis] + index;
  }
  return number;
}

/// Reduces into one component of target `t` in field `f`.
template <class T, class Op>
KOKKOS_FORCEINLINE_FUNCTION void reduce_into(const GhostJob& job, int f, std::int64_t t,
                                             int component, const Op& op) {
  using Partial = Accumulator<T, Op>;
  const Field& field = job.table.fields[f];
  const ReduceTarget& target = job.targets[t];
  std::int64_t offset = 0;
  for (int axis = 0; axis < 3; ++axis) offset += target.index[axis] * field.stride[axis];
  auto* cell = reinterpret_cast<T*>(job.table.component(field, component) + offset);
  Partial partial{};
  bool has_source = false;  // without one, the field may not even have the cell
  IRIDA_IMPL_UNROLL(1)
  for (std::int64_t s = target.first_source; s < job.targets[t + 1].first_source; ++s) {
    const ReduceSource& source = job.sources[s];
    const Chunk& chunk = job.chunks[source.chunk];
    const std::int64_t number = number_in_message(chunk.exports.cells, field, target, source);
    if (number < 0) continue;
    // A rank's chunks to itself have only one inbox.
    const std::uint64_t call = source.chunk < job.remote_chunks ? job.sent[source.chunk] : 0;
    const PackedComponent packed = job.table.packed(f, component, chunk.exports.cells.count(),
                                                    chunk.cells_in(chunk.inbox, call));
    const T& value = *reinterpret_cast<const T*>(packed.data + number * packed.pitch);
    if (!has_source) partial = static_cast<Partial>(*cell);
    has_source = true;
    partial = static_cast<Partial>(op(partial, static_cast<Partial>(value)));
  }
  if (has_source) *cell = static_cast<T>(partial);
}

/// Does the fields in the job's table that come from the call's `argument`.
template <class T, bool Interleaved, class Op>
KOKKOS_FORCEINLINE_FUNCTION void unpack_and_reduce(Workers<Interleaved> workers,
                                                   const GhostJob& job, int argument,
                                                   const Op& op) {
  IRIDA_IMPL_UNROLL(1)
  for (int f = 0; f < job.table.count; ++f) {
    const Field& field = job.table.fields[f];
    if (field.argument != argument) continue;
    // The workers share the cells or the components, whichever are more.
    const bool share_cells = job.target_count >= field.components;
    const int each = static_cast<int>(min<std::int64_t>(job.target_count, field.components));
    for_each(workers, max<std::int64_t>(job.target_count, field.components),
             [&](std::int64_t shared) {
               IRIDA_IMPL_UNROLL(1)
               for (int own = 0; own < each; ++own)
                 reduce_into<T>(job, f, share_cells ? shared : own,
                                share_cells ? own : static_cast<int>(shared), op);
             });
  }
}

/// `T` has the element type of each of the call's arguments.
template <class Op, class... T>
struct UnpackReduceKernel {
  static_assert((ReductionOf<Op, T> && ...) && ((alignof(T) <= 16) && ...),
                "Irida: the operation of a scatter must take two elements of each field and return "
                "one, and they must be default-constructible and aligned to at most 16 bytes");

  GhostJob job;
  Op op;

  /// The messages must have arrived.
  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION static void run(Workers<Interleaved> workers, const GhostJob& job,
                                              const Op& op) {
    int argument = 0;
    (unpack_and_reduce<T>(workers, job, argument++, op), ...);
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((await_chunks(team, team.league_rank(), job, TeamChunks(job), 0, 1);
                         run(all_workers_of(team), job, op);))
  }
};

}  // namespace Irida::Impl
