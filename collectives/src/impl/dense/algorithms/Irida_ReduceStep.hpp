#pragma once

#include <impl/dense/Irida_Tile.hpp>
#include <impl/runtime/Irida_Combine.hpp>

#include <cstdint>

namespace Irida::Impl {

/// OneShot and TwoShot, for every collective that reduces. Both combine in rank order, and differ
/// only in who does it: each receiver for the whole tile, or each rank for its share.
template <class T, class Op>
struct ReduceStep {
  Op op;

  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(TeamChannel<Team>& channel,
                                              const Tile<PlanType>& tile) const {
    const PlanType& plan = tile.plan;
    const bool shared = tile.flow == Flow::Shared;
    if (!shared && !plan.out.present) return true;
    Receivers receivers{channel.rank(), 1};
    if (shared)
      receivers = plan.traits.to_root ? Receivers{plan.root, 1}
                                      : Receivers{channel.partner(0), channel.size()};
    tile.for_each_stripe(shared ? channel.rank() : 0, shared ? channel.size() : 1,
                         [&](std::int64_t first, std::int64_t length) {
                           combine<T>(channel.workers(), op, channel.buffers(), channel.size(),
                                      receivers, first, length);
                         });
    return true;
  }

  /// For the low-latency protocol: combines the rows that have arrived into the first. Each thread
  /// has at most a few elements, so they are not packed into vectors.
  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void combine_rows(Workers<Interleaved> workers,
                                                const RankBuffers* rows, int size,
                                                std::int64_t length) const {
    combine_packs<T, 1, false>(workers, op, rows, size, {0, 1}, 0, length);
  }
};

}  // namespace Irida::Impl
