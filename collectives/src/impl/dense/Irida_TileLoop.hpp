#pragma once

// The loop that every dense collective runs on a channel. For each tile:
//
// 1. Stage the input: copy it to the staging buffer, unless the peers can read it zero-copy.
// 2. Handshake: tell the other ranks where this rank's input and output are, and learn theirs.
// 3. Step: move or combine the data. Only this differs between collectives and algorithms.
// 4. Handshake again, if the ranks must know that the others have finished their step.
// 5. Unstage the output, if the step left it in the staging buffer.
//
// Each rank decides by itself what it stages, and the first handshake tells the others. If no rank
// stages anything, the channel's whole range is one tile. If all inputs are staged and every rank
// writes only its own output, the first handshake is the only one.

#include <impl/dense/Irida_Tile.hpp>

#include <cstdint>

namespace Irida::Impl {

/// How this rank makes its views available to the step.
struct Staging {
  bool in_zero_copy;  ///< peers read the user's input where it is
  bool in_staged;
  bool out_unreachable;  ///< peers cannot write the user's output
  bool out_staged;

  template <class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION Staging(const PlanType& plan, Order order, int rank, int ranks) {
    const bool only_reader =
        ranks == 1 ||
        (plan.flow == Flow::Pull && plan.traits.keeps_input_to_itself(rank, plan.root, ranks));
    const bool peers_read = plan.flow != Flow::Private && !only_reader;
    const bool peers_write = plan.flow == Flow::Shared && ranks > 1;
    // A step takes only data without gaps, so a view with gaps is staged even for this rank alone.
    in_zero_copy = plan.in.present && peers_read && !plan.must_stage && plan.in.is_zero_copy(order);
    in_staged = plan.in.present && !in_zero_copy && (peers_read || !plan.in.is_dense(order));
    out_unreachable = plan.out.present && !plan.out.is_zero_copy(order);
    out_staged = out_unreachable && (!plan.out.is_dense(order) || peers_write);
  }
};

/// The first handshake of a tile. Afterwards channel.buffers()[r] points at the parts of rank r's
/// input and output that concern this rank. Returns the OR of all ranks' HandshakeFlags.
template <class Team, class PlanType>
KOKKOS_FORCEINLINE_FUNCTION std::uint32_t offer_tile(TeamChannel<Team>& channel,
                                                     const Tile<PlanType>& tile, Staging staging,
                                                     std::int64_t staged_bytes) {
  const PlanType& plan = tile.plan;
  const int me = channel.rank();
  const std::int64_t offset = tile.first * plan.element_bytes;
  RankBuffers offer{staging.in_staged ? tile.in_staging : plan.in.block.data + offset,
                    staging.out_staged ? tile.out_staging : plan.out.block.data + offset,
                    tile.order == Order::LastFastest ? HandshakeFlag::last_fastest
                                                     : HandshakeFlag::first_fastest};
  if (staging.in_staged || staging.out_staged) offer.flags |= HandshakeFlag::tiled;
  if (staging.in_staged) offer.flags |= HandshakeFlag::in_staged;
  if (staging.in_zero_copy) offer.flags |= HandshakeFlag::in_zero_copy;
  if (staging.out_unreachable) offer.flags |= HandshakeFlag::out_unreachable;

  // Of a split view, only the block with this rank's number is of interest.
  const auto point_at_my_block = [&](int other, RankBuffers& theirs) {
    if (other == me) {
      theirs.in = tile.in(plan.traits.split_in ? me : 0);
      theirs.out = tile.out(plan.traits.split_out ? me : 0);
      return;
    }
    const bool staged = (theirs.flags & HandshakeFlag::in_staged) != 0;
    if (plan.traits.split_in)
      theirs.in += staged ? me * tile.pitch : plan.elements_before(me, other) * plan.element_bytes;
    if (plan.traits.split_out) theirs.out += me * plan.count * plan.element_bytes;
  };
  return channel.handshake(offer, plan.must_stage ? staged_bytes : 0, point_at_my_block);
}

/// On the host, the user's operation may throw. The other ranks then wait in vain for this one, or
/// would take its next call for the rest of this one.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_step(TeamChannel<Team>& channel, const Tile<PlanType>& tile,
                                          const Step& step) {
  KOKKOS_IF_ON_HOST((
      try { return step(channel, tile); } catch (...) {
        channel.fail_for_exception();
        throw;
      }))
  KOKKOS_IF_ON_DEVICE((return step(channel, tile);))
}

/// Runs the loop over elements `range` of every block. step(channel, tile) moves or combines one
/// tile. Both return false if a handshake has failed. This also does so if the first handshake
/// shows that the ranks should go in boxes, which only a plan that may_use_boxes can.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_tiles(TeamChannel<Team>& channel, const PlanType& plan,
                                           Range range, const Step& step) {
  Order order = plan.order;
  for (std::int64_t first = range.first;;) {
    const Staging staging(plan, order, channel.rank(), channel.size());
    const std::int64_t length = min(plan.schedule.tile, range.last - first);
    const std::int64_t pitch = align_up(length * plan.element_bytes, 16);
    const std::int64_t staged_bytes = (plan.traits.split_in ? channel.size() : 1) * pitch;
    std::byte* in_staging = channel.outbox(staged_bytes);
    // In Flow::Shared, only the owner of a share reads it, so the owner can put the result in the
    // same place, while it has the cache line.
    std::byte* out_staging = plan.flow == Flow::Shared ? in_staging : channel.staging(2);
    Tile<PlanType> tile{plan, order, plan.flow, first, length, pitch, in_staging, out_staging};
    if (staging.in_staged) tile.template stage<true>(channel);

    const std::uint32_t flags = offer_tile(channel, tile, staging, staged_bytes);
    const auto some_rank = [flags](std::uint32_t flag) { return (flags & flag) != 0; };
    if (some_rank(HandshakeFlag::failed | HandshakeFlag::wants_boxes)) return false;
    if (some_rank(HandshakeFlag::last_fastest) && some_rank(HandshakeFlag::first_fastest)) {
      if (plan.may_use_boxes) return false;
      // The ranks' layouts differ. All of them start the tile again, in the same order.
      order = Order::LastFastest;
      continue;
    }
    if (!some_rank(HandshakeFlag::tiled) && plan.flow != Flow::Private) {
      tile.length = range.last - first;
      if (!some_rank(HandshakeFlag::out_unreachable)) tile.flow = plan.direct_flow;
    }

    if (!run_step(channel, tile, step)) return false;
    first += tile.length;

    // This rank must not return while peers may still be writing its output or reading its input.
    const bool peers_wrote = tile.flow == Flow::Shared || tile.flow == Flow::Push;
    if (peers_wrote || (first == range.last && some_rank(HandshakeFlag::in_zero_copy))) {
      if (!channel.handshake()) return false;
    } else if (staging.out_staged) {
      channel.team().team_barrier();  // the step has filled the staging buffer
    }
    if (staging.out_staged) {
      tile.template stage<false>(channel);
      channel.team().team_barrier();  // the next tile may be staged in the same buffer
    }
    if (first == range.last) return true;
  }
}

}  // namespace Irida::Impl
