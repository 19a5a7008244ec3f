#pragma once

// The loop that every collective runs on a lane: stage, exchange, step, exchange, unstage, with
// each part left out where it is not needed. Only the step differs between collectives.
//
// Each rank decides by itself whether to stage, and the first exchange tells all of them what the
// others do. If nobody stages, the lane's whole range is one tile. If nobody reads a user's view
// in place, nobody needs to hear that the reading is over, and one exchange is the whole call.

#include <impl/dense/Irida_Tile.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Runs elements `range` of every block. step(lane, tile) moves or combines a tile, with
/// lane.peers() pointing at it on each rank, and returns false if it failed, as this does.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_tiles(Lane<Team>& lane, const PlanType& plan, Range range,
                                           const Step& step) {
  const int me = lane.rank();
  const std::int64_t size = plan.element_bytes;
  const int in_blocks = plan.pattern.split_in ? lane.size() : 1;
  const bool sole_reader =
      lane.size() == 1 || (plan.flow == Flow::Pull && plan.pattern.to_root && me == plan.root);
  const bool in_is_read = plan.flow != Flow::Private && !sole_reader;
  Order order = plan.order;

  for (std::int64_t first = range.first;;) {
    const bool in_exposed =
        plan.in.present && in_is_read && !plan.must_stage && plan.in.is_exposed(order);
    const bool in_staged =
        plan.in.present && !in_exposed && (in_is_read || !plan.in.is_dense(order));
    const bool out_hidden = plan.out.present && !plan.out.is_exposed(order);
    const bool out_staged =
        out_hidden && (!plan.out.is_dense(order) || (plan.flow == Flow::Shared && lane.size() > 1));

    const std::int64_t length = least(plan.schedule.tile, range.last - first);
    const std::int64_t pitch = align_up(length * size, 16);
    std::byte* in_slot = lane.outbox(in_blocks * pitch);
    // A share's owner alone reads it, and so can put the result in its place while it has the cache
    // line. Nobody but this rank touches the slot after that.
    std::byte* out_slot = plan.flow == Flow::Shared ? in_slot : lane.slot(2);
    Tile<PlanType> tile{plan, order, plan.flow, first, length, pitch, in_slot, out_slot};
    if (in_staged) tile.template stage<true>(lane);

    const Peer offer{
        in_staged ? tile.in_slot : plan.in.block.data + first * size,
        out_staged ? tile.out_slot : plan.out.block.data + first * size,
        (in_staged || out_staged ? Trait::tiled : 0) | (in_staged ? Trait::in_staged : 0) |
            (in_exposed ? Trait::in_exposed : 0) | (out_hidden ? Trait::out_hidden : 0) |
            (order == Order::LastFastest ? Trait::last_fastest : Trait::first_fastest)};
    // In a split view, only the block that concerns this rank is of interest.
    const std::uint32_t traits =
        lane.exchange(offer, plan.must_stage ? in_blocks * pitch : 0, [&](int other, Peer& peer) {
          if (other == me) {
            peer.in = tile.in(plan.pattern.split_in ? me : 0);
            peer.out = tile.out(plan.pattern.split_out ? me : 0);
            return;
          }
          if (plan.pattern.split_in) {
            peer.in += (peer.traits & Trait::in_staged) != 0
                           ? me * pitch
                           : plan.elements_before(me, other) * size;
          }
          if (plan.pattern.split_out) peer.out += me * plan.count * size;
        });
    if ((traits & Trait::failed) != 0) return false;
    if ((traits & Trait::last_fastest) != 0 && (traits & Trait::first_fastest) != 0) {
      order =
          Order::LastFastest;  // the layouts differ between ranks: all start again in this order
      continue;
    }

    if ((traits & Trait::tiled) == 0 && plan.flow != Flow::Private) {
      tile.length = range.last - first;
      if ((traits & Trait::out_hidden) == 0) tile.flow = plan.direct_flow;
    }
    if (!step(lane, tile)) return false;
    first += tile.length;

    const bool peers_wrote = tile.flow == Flow::Shared || tile.flow == Flow::Push;
    if (peers_wrote || (first == range.last && (traits & Trait::in_exposed) != 0)) {
      if (!lane.exchange()) return false;
    } else if (out_staged) {
      lane.team().team_barrier();  // the step has filled the slot
    }
    if (out_staged) {
      tile.template stage<false>(lane);
      lane.team().team_barrier();  // the next tile may be staged in the same slot
    }
    if (first == range.last) return true;
  }
}

/// Runs lanes `team_index`, `team_index + teams` and so on of a host-level call.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION void run_lanes(const Team& team, int team_index, int teams,
                                           const Workspace& space, const PlanType& plan,
                                           const Step& step) {
  const Schedule& schedule = plan.schedule;
  for (int index = team_index; index < schedule.lanes; index += teams) {
    const std::int64_t first = part_of_team(index, schedule.lanes, space.dies) * schedule.per_lane;
    Lane<Team> lane(team, space, index, plan.call);
    const Range range{first, least(first + schedule.per_lane, plan.count)};
    lane.trace_as(team_index);
    begin_span(space.board, team, team_index, SpanName::Transfer, TraceMark::no_peer,
               (range.last - first) * plan.element_bytes);
    const bool done = lane.ok() && run_tiles(lane, plan, range, step);
    end_span(space.board, team, team_index, SpanName::Transfer);
    if (!done) return;
  }
}

}  // namespace Irida::Impl
