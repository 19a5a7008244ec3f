#pragma once

// The receiving half of a scatter, which unpacks the ghosts and reduces them into the owned cells.
// Each cell is combined with its values by one thread, in an order that the plan fixes, so there
// are no atomics and the bits do not vary.

#include <impl/neighbour/Irida_NeighbourKernel.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_Instance.hpp>

namespace Irida::Impl {

template <class T, bool Interleaved, class Op>
KOKKOS_FORCEINLINE_FUNCTION void unpack_and_reduce_field(Workers<Interleaved> workers,
                                                         const NeighbourJob& job, int f,
                                                         const Op& op) {
  const Field& field = job.fields[f];
  using Partial = Accumulator<T, Op>;
  // The call's number selects the inbox. It is the same in all chunks to other ranks, and a rank's
  // chunks to itself have only one inbox.
  const std::uint64_t call = job.remote_chunks > 0 ? job.sent[0] : 0;
  // The workers share the cells or the components, whichever are more.
  const bool share_cells = job.target_count >= field.components;
  const int each = static_cast<int>(min<std::int64_t>(job.target_count, field.components));
  for_each(
      workers, max<std::int64_t>(job.target_count, field.components), [&](std::int64_t shared) {
        IRIDA_IMPL_UNROLL(1)
        for (int own = 0; own < each; ++own) {
          const std::int64_t t = share_cells ? shared : own;
          const int component = share_cells ? own : static_cast<int>(shared);
          const ReduceTarget& target = job.targets[t];
          std::int64_t offset = 0;
          for (int axis = 0; axis < 3; ++axis) offset += target.index[axis] * field.stride[axis];
          T& cell = *reinterpret_cast<T*>(job.component(field, component) + offset);
          auto partial = static_cast<Partial>(cell);
          IRIDA_IMPL_UNROLL(1)
          for (std::int64_t s = target.first_source; s < job.targets[t + 1].first_source; ++s) {
            const Chunk& chunk = job.chunks[job.sources[s].chunk];
            const PackedComponent packed = packed_component(job, f, component, chunk.exports.cells,
                                                            chunk.cells_in(chunk.inbox, call));
            const T& value =
                *reinterpret_cast<const T*>(packed.data + job.sources[s].cell * packed.pitch);
            partial = static_cast<Partial>(op(partial, static_cast<Partial>(value)));
          }
          cell = static_cast<T>(partial);
        }
      });
}

template <class Op, class... T>
struct UnpackReduceKernel {
  static_assert((ReductionOf<Op, T> && ...) && ((alignof(T) <= 16) && ...),
                "Irida: the operation of a scatter must take two elements of each field and return "
                "one, and they must be default-constructible and aligned to at most 16 bytes");

  NeighbourJob job;
  Op op;

  /// The messages must have arrived.
  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION static void run(Workers<Interleaved> workers, const NeighbourJob& job,
                                              const Op& op) {
    int field = 0;
    (unpack_and_reduce_field<T>(workers, job, field++, op), ...);
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE(
        (await_chunks(team, team.league_rank(), job, 0, 1); run(all_workers_of(team), job, op);))
  }
};

}  // namespace Irida::Impl
