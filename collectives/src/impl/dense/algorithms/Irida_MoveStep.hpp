#pragma once

#include <impl/dense/Irida_Tile.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The step of every collective that copies without combining.
struct MoveStep {
  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(Lane<Team>& lane, const Tile<PlanType>& tile) const {
    const Pattern pattern = tile.plan.pattern;
    if (tile.flow == Flow::Shared || (tile.flow == Flow::Push && !pattern.split_in)) {
      fan_out(lane, tile);
    } else if (tile.plan.out.present) {
      copy_blocks(lane, tile);
    }
    return true;
  }

  /// For a message in packets: there is nothing to combine.
  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void combine_rows(Workers<Interleaved>, const Peer*, int,
                                                std::int64_t) const {}

 private:
  /// One source that is read once: this rank's input, or its share of the root's.
  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION static void fan_out(const Lane<Team>& lane,
                                                  const Tile<PlanType>& tile) {
    const PlanType& plan = tile.plan;
    const Peer* peers = lane.peers();
    const bool shared = tile.flow == Flow::Shared;
    const std::byte* source = peers[shared ? plan.root : lane.rank()].in;
    // The root of a broadcast offers its view as the output too, so it is passed over as in place.
    tile.for_each_stripe(
        shared ? lane.rank() : 0, shared ? lane.size() : 1,
        [&](std::int64_t first, std::int64_t length) {
          const std::int64_t offset = first * plan.element_bytes;
          const auto target = [&](int step) {
            return peers[plan.pattern.to_root ? plan.root : lane.partner(step)].out + offset;
          };
          copy_to_each(lane.workers(), target, plan.pattern.to_root ? 1 : lane.size(),
                       source + offset, length * plan.element_bytes);
        });
  }

  /// One copy between this rank and each other, or from the root alone.
  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION static void copy_blocks(const Lane<Team>& lane,
                                                      const Tile<PlanType>& tile) {
    const PlanType& plan = tile.plan;
    const bool from_root = plan.pattern.from_root;
    const bool push = tile.flow == Flow::Push;
    for_each_piece(lane.workers(), from_root ? 1 : lane.size(), tile.length * plan.element_bytes,
                   from_root ? 0 : lane.partner(0), [&](auto workers, int block) {
                     const Peer& peer = lane.peers()[from_root ? plan.root : block];
                     const std::int64_t length =
                         plan.out_piece(block, tile.first, tile.length).length;
                     copy_bytes(workers, push ? peer.out : tile.out(block),
                                push ? tile.in(block) : peer.in, length * plan.element_bytes);
                   });
  }
};

}  // namespace Irida::Impl
