#pragma once

// What one launch of a GEMM kernel does. The ranks' blocks of C are always made of rows: if the
// caller's are made of columns, the product has been transposed.

#include <impl/Irida_GemmBackend.hpp>
#include <impl/Irida_GemmTraits.hpp>
#include <impl/kernel/Irida_TileOrder.hpp>
#include <impl/runtime/Irida_Channel.hpp>

#include <cstdint>

namespace Irida::Impl {

/// all_gather_gemm gathers the ranks' shards of A in rectangular pieces, numbered row by row.
struct ShardPieces {
  static constexpr int piece_rows = 128;

  Matrix shard;              ///< this rank's
  Matrix first_block;        ///< where rank 0's shard goes
  std::int64_t block_bytes;  ///< from one rank's place to the next's
  std::int64_t piece_columns;
  int across;  ///< pieces in a row

  /// How many pieces hold the first `rows` rows.
  KOKKOS_FORCEINLINE_FUNCTION int count_in(std::int64_t rows) const {
    return static_cast<int>(divide_up<std::int64_t>(rows, piece_rows)) * across;
  }

  KOKKOS_FORCEINLINE_FUNCTION int count() const { return count_in(shard.extent[0]); }

  KOKKOS_FORCEINLINE_FUNCTION Rectangle operator[](int number) const {
    const std::int64_t top = std::int64_t{number / across} * piece_rows;
    const std::int64_t left = number % across * piece_columns;
    return {top, left, min<std::int64_t>(piece_rows, shard.extent[0] - top),
            min(piece_columns, shard.extent[1] - left)};
  }
};

/// In each round of tiles, a team computes the one at `position`. It communicates on `channel`.
/// Either is -1 if the team does not do that.
struct TeamRole {
  int position;
  int channel;
};

/// How K is divided; see Irida_SplitK.hpp. The rest counts only if there is more than one slice.
struct SplitK {
  static constexpr int slice_multiple = 256;

  int slices = 1;
  int slice_k;  ///< of all but the last, and of the product as the main loop sees it
  Precision accumulator;
  Matrix partials;             ///< the first slice's
  std::int64_t partial_bytes;  ///< from one slice's to the next's
};

/// See Irida_TransferPipeline.hpp.
struct Pipelining {
  int batch = 0;  ///< tiles for each handshake, or a single piece of A; 0 if there is no pipeline
  std::int64_t tile_bytes;  ///< the room for one of them; a multiple of 16
};

/// What a team multiplies at a time: one slice of K for one tile, in the terms of the main loop.
struct WorkItem {
  Rectangle tile;  ///< this one in the terms of C
  int slice;
  std::int64_t top;
  std::int64_t left;
  int first_k;
  int k;
};

struct GemmPlan {
  /// Keeps each team's flag in a cache line of its own.
  static constexpr int words_per_flag = 16;

  KernelTask task;
  Product product;
  bool by_vendor;  ///< the GPU's BLAS multiplies, and no main loop does
  bool swapped;    ///< the loop computes the transpose, so `product` has A and B swapped
  int parts;       ///< the loop's columns for each of C: 2 if it makes a complex product from reals
  TileOrder tiles;
  SplitK split;
  Matrix c;
  ShardPieces pieces;

  int compute_teams;
  int communication_teams;
  bool teams_do_both;  ///< the communication teams are the first of the compute teams
  int first_team;      ///< of this launch, since ProducerConsumer divides the teams between two

  Workspace workspace;
  CallId call;
  Order order;  ///< of whatever is packed for other ranks
  bool push;
  /// The ranks write each other's C, or read each other's A, and need no staging buffers.
  bool zero_copy;
  /// A CPU pushes its tiles with copy_non_temporal(). C is then contiguous along `order`.
  bool non_temporal;
  Algorithm algorithm;  ///< that sums a tile
  Pipelining pipeline;

  /// Buffers for tiles that are computed but not yet sent: one for each team, or else one for each
  /// tile, so that a computing team never waits.
  std::byte* buffers;
  std::int64_t buffer_bytes;
  /// How many tiles, or pieces, each producing team has finished. Only this rank sees these flags,
  /// so it is safe to zero them on the instance before each call.
  std::uint64_t* progress;

  KOKKOS_FORCEINLINE_FUNCTION bool sends_tiles() const {
    return task != KernelTask::GatherA && task != KernelTask::MultiplyOnly;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool sums() const {
    return task == KernelTask::SumTiles || task == KernelTask::SumAndScatterTiles;
  }
  /// Where the ranks' blocks are joined: rank r's goes to first_block() moved by r * block_bytes().
  KOKKOS_FORCEINLINE_FUNCTION const Matrix& first_block() const {
    return task == KernelTask::GatherA ? pieces.first_block : c;
  }
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t block_bytes() const {
    return task == KernelTask::GatherA ? pieces.block_bytes : tiles.rows * c.stride[0];
  }
  /// If K is split, earlier kernels have put all the tiles that this one sends in their buffers.
  KOKKOS_FORCEINLINE_FUNCTION bool multiplies() const {
    return !sends_tiles() || split.slices == 1;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool has_buffer_per_team() const {
    return teams_do_both && split.slices == 1;
  }
  KOKKOS_FORCEINLINE_FUNCTION Matrix buffer(int index, const Rectangle& tile) const {
    return packed_matrix(buffers + index * buffer_bytes, c.element_bytes, tile.rows, tile.columns,
                         order);
  }
  std::int64_t progress_bytes() const {
    return std::int64_t{sizeof(*progress)} * words_per_flag *
           max(compute_teams, communication_teams);
  }

  /// The items are numbered through the tiles of one slice, and then through those of the next.
  KOKKOS_FORCEINLINE_FUNCTION int items() const { return tiles.count() * items_per_tile(); }
  KOKKOS_FORCEINLINE_FUNCTION int items_per_tile() const { return multiplies() ? split.slices : 1; }

  KOKKOS_FORCEINLINE_FUNCTION WorkItem item(int number) const {
    const int slice = number / tiles.count();
    const Rectangle tile = tiles[number - slice * tiles.count()];
    const int first_k = slice * split.slice_k;
    return {.tile = tile,
            .slice = slice,
            .top = swapped ? tile.left : tile.top,
            .left = (swapped ? tile.top : tile.left) * parts,
            .first_k = first_k,
            .k = slice + 1 < split.slices ? split.slice_k : product.k() - first_k};
  }

  /// Producers come before consumers, so the teams finish even if they run one after the other.
  KOKKOS_FORCEINLINE_FUNCTION TeamRole role_of(int team) const {
    const int index = first_team + team;
    const bool gathers = task == KernelTask::GatherA;
    const int computer = gathers && !teams_do_both ? index - communication_teams : index;
    const int channel = gathers || teams_do_both ? index : index - compute_teams;
    const bool computes = computer >= 0 && computer < compute_teams;
    return {.position = computes ? part_of_team(computer, compute_teams, workspace.xcds) : -1,
            .channel = channel >= 0 && channel < communication_teams ? channel : -1};
  }

  /// How many pieces of A must have arrived before items 0 to `number` can be computed.
  KOKKOS_FORCEINLINE_FUNCTION int pieces_for(int number) const {
    const int tile = min(number, tiles.count() - 1);
    return pieces.count_in(tiles.rows_reached(tile, pieces.shard.extent[0]));
  }
};

}  // namespace Irida::Impl
