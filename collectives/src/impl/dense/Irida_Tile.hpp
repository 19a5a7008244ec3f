#pragma once

// One tile of a collective on one rank: where its data is, and how it is staged and unstaged.

#include <impl/dense/Irida_Plan.hpp>

#include <cstdint>

namespace Irida::Impl {

/// How many groups of a GPU's `threads` take different pieces at the same time.
KOKKOS_FORCEINLINE_FUNCTION int groups_for(int pieces, int threads) {
  return max(1, min(pieces, threads / 32));
}

/// Calls body(workers, piece) for each piece, starting with piece `start`. If `at_once`, groups of
/// at least 32 of a GPU's threads take different pieces at the same time.
template <bool Interleaved, class Body>
KOKKOS_FORCEINLINE_FUNCTION void for_each_in_groups(Workers<Interleaved> workers, int pieces,
                                                    [[maybe_unused]] bool at_once, int start,
                                                    const Body& body) {
  int groups = 1;
  int group = 0;
  if constexpr (Interleaved) {
    if (pieces > 1 && at_once) {
      groups = groups_for(pieces, workers.count);
      const int each = workers.count / groups;
      group = workers.index / each;
      workers = {workers.index - group * each, each};
      if (group >= groups) return;
    }
  }
  IRIDA_IMPL_UNROLL(1)
  for (int p = group; p < pieces; p += groups) body(workers, wrap(start + p, pieces));
}

/// The same, with groups if one piece would leave most of the team idle.
template <bool Interleaved, class Body>
KOKKOS_FORCEINLINE_FUNCTION void for_each_piece(Workers<Interleaved> workers, int pieces,
                                                std::int64_t piece_bytes, int start,
                                                const Body& body) {
  for_each_in_groups(workers, pieces, piece_bytes * pieces <= std::int64_t{64} * workers.count,
                     start, body);
}

/// Elements `first` to `first + length` of every block.
template <class PlanType>
struct Tile {
  const PlanType& plan;
  Order order;
  Flow flow;
  std::int64_t first;
  std::int64_t length;
  std::int64_t pitch;  ///< between blocks in a staging buffer
  std::byte* in_staging;
  std::byte* out_staging;
  /// Outside Flow::Shared, a reduction writes to the outputs of this many ranks, from this one on.
  int receivers = plan.out.present ? 1 : 0;

  /// This rank's data without gaps: the user's view if that has none, else the staging buffer.
  KOKKOS_FORCEINLINE_FUNCTION const std::byte* in(int block) const {
    const Piece piece = plan.in_piece(block, first, length);
    return plan.in.is_dense(order) ? piece.data + piece.first * plan.element_bytes
                                   : in_staging + block * pitch;
  }
  KOKKOS_FORCEINLINE_FUNCTION std::byte* out(int block) const {
    const Piece piece = plan.out_piece(block, first, length);
    return plan.out.is_dense(order) ? piece.data + piece.first * plan.element_bytes
                                    : out_staging + block * pitch;
  }

  /// The length of one rank's share of the tile. The last shares may be shorter, or empty.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t share(int ranks) const {
    const std::int64_t even = divide_up<std::int64_t>(max<std::int64_t>(length, 1), ranks);
    return align_up(even, plan.schedule.granule);
  }
  /// A share is one stripe, or with Ownership::Strided several that are dealt to the ranks in turn.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t stripe(int ranks) const {
    return min(share(ranks), plan.stripe);
  }

  /// Calls body(first, length), relative to the tile, for each stripe of `rank` in Flow::Shared.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_stripe(int rank, int ranks, const Body& body) const {
    const std::int64_t each = stripe(ranks);
    for (std::int64_t at = rank * each; at < length; at += ranks * each)
      body(at, min(each, length - at));
  }

  /// Where partial results go in a staging buffer: behind the room for staged data.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t partials_offset() const {
    return align_up(plan.schedule.tile * plan.element_bytes, Workspace::margin);
  }

  /// Copies the input into the staging buffer, or the output out of it. The block or stripes that
  /// only this rank uses are left out, unless the view has gaps.
  template <bool Input, class Team>
  KOKKOS_FORCEINLINE_FUNCTION void stage(const TeamChannel<Team>& channel) const {
    const auto& operand = Input ? plan.in : plan.out;
    const bool split = Input ? plan.traits.split_in : plan.traits.split_out;
    const bool shared = flow == Flow::Shared;
    const std::int64_t each = shared ? stripe(channel.size()) : length;
    // The pieces are the blocks of a split view, or else the stripes.
    int pieces = split ? channel.size() : 1;
    if (shared && !split) pieces = static_cast<int>(divide_up(length, each));
    const bool skips_own = (split || shared) && operand.is_dense(order);

    for_each_piece(
        channel.workers(), pieces, each * plan.element_bytes, 0, [&](auto workers, int p) {
          if (skips_own && (split ? p : p % channel.size()) == channel.rank()) return;
          const int block = split ? p : 0;
          const std::int64_t at = split ? 0 : p * each;
          const std::int64_t count = min(each, length - at);
          const Piece piece = Input ? plan.in_piece(block, first + at, count)
                                    : plan.out_piece(block, first + at, count);
          std::byte* packed =
              (Input ? in_staging : out_staging) + block * pitch + at * plan.element_bytes;
          copy_piece(workers, operand.block, operand.is_dense(order), order, piece, packed, Input);
        });
  }
};

}  // namespace Irida::Impl
