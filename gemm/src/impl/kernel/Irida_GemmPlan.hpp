#pragma once

// What one launch of a GEMM kernel does. A product that is split among the ranks by columns has
// been transposed, so blocks are always made of rows.

#include <impl/Irida_GemmDispatch.hpp>
#include <impl/kernel/Irida_TileOrder.hpp>
#include <impl/mainloop/Irida_MainLoop.hpp>
#include <impl/runtime/Irida_Channel.hpp>

#include <cstdint>

namespace Irida::Impl {

/// How the shards of A come together: in pieces, which are numbered row by row.
struct Gathering {
  static constexpr int piece_rows = 128;

  Matrix shard;
  Matrix first_block;        ///< where rank 0's shard goes
  std::int64_t block_bytes;  ///< from one rank's place to the next's
  std::int64_t piece_columns;
  int across;

  /// How many pieces hold the first `rows` rows.
  KOKKOS_FORCEINLINE_FUNCTION int pieces_in(std::int64_t rows) const {
    return static_cast<int>(divide_up<std::int64_t>(rows, piece_rows)) * across;
  }

  KOKKOS_FORCEINLINE_FUNCTION Rectangle operator[](int number) const {
    const std::int64_t top = std::int64_t{number / across} * piece_rows;
    const std::int64_t left = number % across * piece_columns;
    return {top, left, min<std::int64_t>(piece_rows, shard.extent[0] - top),
            min(piece_columns, shard.extent[1] - left)};
  }
};

/// A team computes the tiles at `position` in each round, and communicates on `channel`; -1 for
/// never.
struct Role {
  int position;
  int channel;
};

struct GemmJob {
  /// Keeps each team's flag in a cache line of its own.
  static constexpr int words_per_flag = 16;

  Fusion fusion;
  Product product;
  bool swapped;  ///< the loop computes the transpose, so `product` has y first
  TileOrder tiles;
  Matrix c;
  Gathering gathering;

  int computers;
  int communicators;
  bool teams_do_both;
  int first_team;  ///< of this launch

  Workspace workspace;
  CallId call;
  Order order;  ///< of whatever is packed for other ranks
  bool push;
  /// The ranks reach each other's C, or A, in place, so nothing passes through the channels' slots.
  bool direct;
  /// A CPU pushes its tiles with copy_to_cold(). Then C has no gaps along `order`.
  bool streams;
  Algorithm algorithm;

  /// Tiles between being computed and being sent: one for each team if teams do both, or else one
  /// for each tile, so that a computing team never waits.
  std::byte* buffers;
  std::int64_t buffer_bytes;
  /// How many tiles, or pieces, each producing team has finished. Only this rank sees these flags,
  /// so it is safe to zero them on the instance before each call.
  std::uint64_t* progress;

  /// Producers come before consumers, so the teams finish even if they run one after the other.
  KOKKOS_FORCEINLINE_FUNCTION Role role_of(int team) const {
    const int index = first_team + team;
    const bool gathers = fusion == Fusion::AllGather;
    const int computer = gathers && !teams_do_both ? index - communicators : index;
    const int channel = gathers || teams_do_both ? index : index - computers;
    return {computer >= 0 && computer < computers
                ? part_of_team(computer, computers, workspace.xcds)
                : -1,
            channel >= 0 && channel < communicators ? channel : -1};
  }

  /// How many pieces of A tiles 0 to `tile` need.
  KOKKOS_FORCEINLINE_FUNCTION int pieces_for(int tile) const {
    return gathering.pieces_in(tiles.rows_reached(tile, gathering.shard.extent[0]));
  }
};

}  // namespace Irida::Impl
