#pragma once

// The loop that every collective runs on a channel: stage, handshake, step, handshake, unstage,
// with each part left out where it is not needed. Only the step differs between collectives.
//
// Each rank decides by itself whether to stage, and the first handshake tells all of them what the
// others do. If nobody stages, the channel's whole range is one tile. If nobody reads a user's view
// in place, nobody needs to hear that the reading is over, and one handshake is the whole call.

#include <impl/dense/Irida_Tile.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Runs elements `range` of every block. step(channel, tile) moves or combines a tile, with
/// channel.peers() pointing at it on each rank, and returns false if it failed, as this does.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_tiles(TeamChannel<Team>& channel, const PlanType& plan,
                                           Range range, const Step& step) {
  const int me = channel.rank();
  const std::int64_t size = plan.element_bytes;
  const int in_blocks = plan.traits.split_in ? channel.size() : 1;
  const bool sole_reader =
      channel.size() == 1 || (plan.flow == Flow::Pull && plan.traits.to_root && me == plan.root);
  const bool in_is_read = plan.flow != Flow::Private && !sole_reader;
  Order order = plan.order;

  for (std::int64_t first = range.first;;) {
    const bool in_zero_copy =
        plan.in.present && in_is_read && !plan.must_stage && plan.in.is_zero_copy(order);
    const bool in_staged =
        plan.in.present && !in_zero_copy && (in_is_read || !plan.in.is_dense(order));
    const bool out_unreachable = plan.out.present && !plan.out.is_zero_copy(order);
    const bool out_staged = out_unreachable && (!plan.out.is_dense(order) ||
                                                (plan.flow == Flow::Shared && channel.size() > 1));

    const std::int64_t length = min(plan.schedule.tile, range.last - first);
    const std::int64_t pitch = align_up(length * size, 16);
    std::byte* in_staging = channel.outbox(in_blocks * pitch);
    // A share's owner alone reads it, and so can put the result in its place while it has the cache
    // line. Nobody but this rank touches the staging buffer after that.
    std::byte* out_staging = plan.flow == Flow::Shared ? in_staging : channel.staging(2);
    Tile<PlanType> tile{plan, order, plan.flow, first, length, pitch, in_staging, out_staging};
    if (in_staged) tile.template stage<true>(channel);

    const RankBuffers offer{in_staged ? tile.in_staging : plan.in.block.data + first * size,
                            out_staged ? tile.out_staging : plan.out.block.data + first * size,
                            (in_staged || out_staged ? HandshakeFlag::tiled : 0) |
                                (in_staged ? HandshakeFlag::in_staged : 0) |
                                (in_zero_copy ? HandshakeFlag::in_zero_copy : 0) |
                                (out_unreachable ? HandshakeFlag::out_unreachable : 0) |
                                (order == Order::LastFastest ? HandshakeFlag::last_fastest
                                                             : HandshakeFlag::first_fastest)};
    // In a split view, only the block that concerns this rank is of interest.
    const std::uint32_t flags = channel.handshake(
        offer, plan.must_stage ? in_blocks * pitch : 0, [&](int other, RankBuffers& peer) {
          if (other == me) {
            peer.in = tile.in(plan.traits.split_in ? me : 0);
            peer.out = tile.out(plan.traits.split_out ? me : 0);
            return;
          }
          if (plan.traits.split_in) {
            peer.in += (peer.flags & HandshakeFlag::in_staged) != 0
                           ? me * pitch
                           : plan.elements_before(me, other) * size;
          }
          if (plan.traits.split_out) peer.out += me * plan.count * size;
        });
    if ((flags & HandshakeFlag::failed) != 0) return false;
    if ((flags & HandshakeFlag::last_fastest) != 0 && (flags & HandshakeFlag::first_fastest) != 0) {
      order =
          Order::LastFastest;  // the layouts differ between ranks: all start again in this order
      continue;
    }

    if ((flags & HandshakeFlag::tiled) == 0 && plan.flow != Flow::Private) {
      tile.length = range.last - first;
      if ((flags & HandshakeFlag::out_unreachable) == 0) tile.flow = plan.direct_flow;
    }
    if (!step(channel, tile)) return false;
    first += tile.length;

    const bool peers_wrote = tile.flow == Flow::Shared || tile.flow == Flow::Push;
    if (peers_wrote || (first == range.last && (flags & HandshakeFlag::in_zero_copy) != 0)) {
      if (!channel.handshake()) return false;
    } else if (out_staged) {
      channel.team().team_barrier();  // the step has filled the staging buffer
    }
    if (out_staged) {
      tile.template stage<false>(channel);
      channel.team().team_barrier();  // the next tile may be staged in the same staging buffer
    }
    if (first == range.last) return true;
  }
}

/// Runs channels `team_index`, `team_index + teams` and so on of a host-level call.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION void run_channels(const Team& team, int team_index, int teams,
                                              const Workspace& workspace, const PlanType& plan,
                                              const Step& step) {
  const Schedule& schedule = plan.schedule;
  for (int index = team_index; index < schedule.channels; index += teams) {
    const std::int64_t first =
        part_of_team(index, schedule.channels, workspace.xcds) * schedule.per_channel;
    TeamChannel<Team> channel(team, workspace, index, plan.call);
    const Range range{first, min(first + schedule.per_channel, plan.count)};
    channel.trace_as(team_index);
    begin_span(workspace.status_page, team, team_index, SpanName::Transfer, TraceMark::no_peer,
               (range.last - first) * plan.element_bytes);
    const bool done = channel.ok() && run_tiles(channel, plan, range, step);
    end_span(workspace.status_page, team, team_index, SpanName::Transfer);
    if (!done) return;
  }
}

}  // namespace Irida::Impl
