#pragma once

#include <impl/dense/Irida_Tile.hpp>
#include <impl/dense/algorithms/Irida_LowLatency.hpp>

#include <cstdint>

namespace Irida::Impl {

/// OneShot and TwoShot for every collective that copies without combining.
struct MoveStep {
  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(TeamChannel<Team>& channel,
                                              const Tile<PlanType>& tile) const {
    const CollectiveTraits traits = tile.plan.traits;
    if (tile.flow == Flow::Shared || (tile.flow == Flow::Push && !traits.split_in)) {
      fan_out(channel, tile);
    } else if (tile.plan.out.present) {
      copy_blocks(channel, tile);
    }
    return true;
  }

  static constexpr BoxForm box_form = BoxForm::Copies;
  static constexpr bool has_packet_form = true;

  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION void in_packets(PacketRound<Team>& round, const PlanType& plan,
                                              std::int64_t first, int length) const {
    move_in_packets(round, plan, first, length);
  }

 private:
  /// Reads one source once and writes it to every receiver. The source is this rank's input, or in
  /// a TwoShot broadcast this rank's share of the root's.
  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION static void fan_out(const TeamChannel<Team>& channel,
                                                  const Tile<PlanType>& tile) {
    const PlanType& plan = tile.plan;
    const RankBuffers* buffers = channel.buffers();
    const bool shared = tile.flow == Flow::Shared;
    const std::byte* source = buffers[shared ? plan.root : channel.rank()].in;
    // In a broadcast the root's view is both source and target, and copy_to_each() skips it.
    tile.for_each_stripe(
        shared ? channel.rank() : 0, shared ? channel.size() : 1,
        [&](std::int64_t first, std::int64_t length) {
          const std::int64_t offset = first * plan.element_bytes;
          const auto target = [&](int step) {
            return buffers[plan.traits.to_root ? plan.root : channel.partner(step)].out + offset;
          };
          copy_to_each(channel.workers(), target, plan.traits.to_root ? 1 : channel.size(),
                       source + offset, length * plan.element_bytes);
        });
  }

  /// Pulls one block from each sender, or pushes one to each receiver.
  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION static void copy_blocks(const TeamChannel<Team>& channel,
                                                      const Tile<PlanType>& tile) {
    const PlanType& plan = tile.plan;
    const bool from_root = plan.traits.from_root;
    const bool push = tile.flow == Flow::Push;
    for_each_piece(
        channel.workers(), from_root ? 1 : channel.size(), tile.length * plan.element_bytes,
        from_root ? 0 : channel.partner(0), [&](auto workers, int block) {
          const RankBuffers& theirs = channel.buffers()[from_root ? plan.root : block];
          const std::int64_t length = plan.out_piece(block, tile.first, tile.length).length;
          copy_bytes(workers, push ? theirs.out : tile.out(block),
                     push ? tile.in(block) : theirs.in, length * plan.element_bytes);
        });
  }
};

}  // namespace Irida::Impl
