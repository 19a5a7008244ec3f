#pragma once

// The numbers that each back end chooses for speed. No result depends on them. Their values are in
// the Irida_Tuning.hpp of Host/, Cuda/ and HIP/, and docs/performance.md says how they were found.

#include <cstdint>

namespace Irida::Impl {

/// For dense collectives among peers. Kernels get a copy of it.
struct CollectiveTuning {
  /// An input of up to this size is staged even if peers could read it in place. That saves the
  /// second handshake, in which they would report that they have finished reading it.
  std::int64_t eager_bytes;
  /// The message size above which Algorithm::Auto switches from OneShot to TwoShot.
  std::int64_t one_shot_bytes;
  /// The same where there are only two ranks.
  std::int64_t two_rank_one_shot_bytes;
  /// A message gets one more channel for each this many bytes that a rank moves.
  std::int64_t bytes_per_channel;
  /// The most that a channel stages at a time, so that the staged data stays in the cache.
  std::int64_t tile_bytes;
  /// The same for each block that a root hands out, so that the others unstage one tile while it
  /// stages the next.
  std::int64_t root_tile_bytes;
  /// From this size on, a message whose views have gaps, or differ in their layouts, goes in boxes.
  std::int64_t min_box_bytes;
  /// From this size on, so does any message that must be staged.
  std::int64_t min_dense_box_bytes;
  /// The most that a channel moves at a time there.
  std::int64_t box_bytes;
  /// From this size on, a message would not stay in the cache, so its views are kept out of that.
  std::int64_t streaming_bytes;
  /// From this size of a block on, a CPU's single copy is worth its system calls.
  std::int64_t single_copy_bytes;
  /// The most channels that one collective uses. The fused GEMMs use one for every team.
  int max_channels;
  /// Whether writing to a peer's memory is faster than reading from it.
  bool push;
  /// Whether a rank discards from its cache what peers have pushed to it, once it has used that.
  bool discards = false;
  /// The channels of a long staged message start one after the other within this time.
  int stagger_nanoseconds = 0;
};

/// For send, receive and Redistribution, whose messages pass through pipes, a tile at a time.
struct PipeTuning {
  /// A rank's buffers for send and receive take workspace_bytes divided by this, which must be at
  /// most 16 for the amount that the manual promises.
  int workspace_divisor;
  /// But no more than this for each peer.
  int max_peer_bytes;
  /// The buffer for one peer is divided into up to this many pipes.
  int max_pipes;
  /// The size of a Redistribution's tiles, and how many a pipe holds.
  int tile_bytes;
  int tiles_in_flight;
  /// Where source and target have different fastest dimensions, a tile's size along the target's.
  int transposed_row_bytes;
};

/// For the number of teams in a GPU's parallel_reduce.
struct ReduceTuning {
  /// This many teams keep a compute unit busy.
  int teams_per_compute_unit = 1;
  /// Where a thread would get more iterations than this, there are more teams, up to `max_teams`.
  int max_iterations = 1;
  int max_teams = 1;
  /// A thread whose values are larger than this gets at least `large_value_iterations`.
  int small_value_bytes = 0;
  int large_value_iterations = 1;
};

struct Tuning {
  CollectiveTuning collectives;
  PipeTuning pipes;
  ReduceTuning reductions = {};

  /// The most workspace that a context takes for each channel. More would only push the staged data
  /// out of the caches.
  std::int64_t workspace_bytes_per_channel;

  // Halo and Exchange cut their messages into chunks, each of which one team copies and signals.

  /// Between these limits, the size is chosen to give each resident team a chunk.
  std::int64_t min_chunk_bytes;
  std::int64_t min_chunk_cells;
  std::int64_t max_chunk_cells;
  /// Up to this size, a team gets one chunk. Beyond it, one to another rank and one to its own.
  std::int64_t single_chunk_cells;
  /// A cell in a row of fewer than four counts as this many.
  int short_row_cost;
  /// In device memory, a gather with chunks of up to this size uses the low-latency protocol.
  int max_packet_chunk_bytes;
  /// The chunks that a rank copies to itself are this many times smaller.
  int local_chunk_divisor;
  /// A scatter launches one team for each this many cells that it reduces into.
  int reduced_cells_per_team;

  // Collectives between groups of peers, through MPI.

  /// The most that a group reduces at a time, so that it is still in the cache when it is needed.
  std::int64_t mpi_reduce_bytes;
  /// The most teams that pack a view for MPI.
  int mpi_pack_teams;
};

}  // namespace Irida::Impl
