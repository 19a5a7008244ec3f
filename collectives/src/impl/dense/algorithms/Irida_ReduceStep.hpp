#pragma once

#include <impl/dense/Irida_Tile.hpp>
#include <impl/dense/algorithms/Irida_LowLatency.hpp>
#include <impl/runtime/Irida_Combine.hpp>

#include <cstdint>

namespace Irida::Impl {

/// OneShot and TwoShot, for every collective that reduces. Both combine in rank order, and differ
/// only in who does it: each receiver for the whole tile, or each rank for its share. FewTeams is
/// that of combine().
template <class T, class Op, bool FewTeams = false>
struct ReduceStep {
  Op op;

  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(TeamChannel<Team>& channel,
                                              const Tile<PlanType>& tile) const {
    const PlanType& plan = tile.plan;
    const bool shared = tile.flow == Flow::Shared;
    if (!shared && tile.receivers == 0) return true;
    Receivers receivers{channel.rank(), tile.receivers};
    if (shared)
      receivers = plan.traits.to_root ? Receivers{plan.root, 1}
                                      : Receivers{channel.partner(0), channel.size()};
    tile.for_each_stripe(shared ? channel.rank() : 0, shared ? channel.size() : 1,
                         [&](std::int64_t first, std::int64_t length) {
                           combine<T, FewTeams>(
                               channel.workers(), op, channel.buffers(),
                               plan.traits.contributors(channel.rank(), channel.size()), receivers,
                               first, length);
                         });
    return true;
  }

  static constexpr BoxForm box_form =
      sizeof(T) <= max_box_element_bytes ? BoxForm::Combines : BoxForm::None;
  static constexpr bool has_packet_form = sizeof(T) <= max_packet_element_bytes;

  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION void in_packets(PacketRound<Team>& round, const PlanType& plan,
                                              std::int64_t first, int length) const {
    reduce_in_packets<T>(round, plan, first, length, op);
  }
};

}  // namespace Irida::Impl
