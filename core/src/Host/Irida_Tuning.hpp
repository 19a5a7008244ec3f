#pragma once

#include <impl/backend/Irida_Tuning.hpp>

namespace Irida::Impl {

/// A halo's chunks are small and all of one size. Those of one face of the grid then reuse the
/// cache lines that those of the opposite face have just loaded.
inline constexpr Tuning host_tuning{.collectives = {.eager_bytes = 1 << 10,
                                                    .one_shot_bytes = 512,
                                                    .two_rank_one_shot_bytes = 4 << 10,
                                                    .bytes_per_channel = 128 << 10,
                                                    .tile_bytes = 128 << 10,
                                                    .root_tile_bytes = 16 << 10,
                                                    .min_box_bytes = 16 << 10,
                                                    .min_dense_box_bytes = 256 << 10,
                                                    .box_bytes = 384 << 10,
                                                    .streaming_bytes = 8 << 20,
                                                    .single_copy_bytes = 128 << 10,
                                                    .max_channels = 1 << 30,
                                                    .push = false},
                                    .pipes = {.workspace_divisor = 16,
                                              .max_peer_bytes = 256 << 10,
                                              .max_pipes = 1,
                                              .tile_bytes = 64 << 10,
                                              .tiles_in_flight = 3,
                                              .transposed_row_bytes = 256},
                                    .workspace_bytes_per_channel = 1 << 20,
                                    .min_chunk_bytes = 0,
                                    .min_chunk_cells = 2048,
                                    .max_chunk_cells = 2048,
                                    .single_chunk_cells = 2048,
                                    .short_row_cost = 1,
                                    .max_packet_chunk_bytes = 0,
                                    .local_chunk_divisor = 4,
                                    .reduced_cells_per_team = 512,

                                    .mpi_reduce_bytes = 256 << 10,
                                    .mpi_pack_teams = 1};

/// A wait for a header prefetches the staged data too, if there is no more than this.
inline constexpr std::int64_t max_prefetch_bytes = 512;

/// In a collective with uneven blocks, an ordinary input of up to this size travels with the
/// counts.
inline constexpr std::int64_t max_carried_bytes = 16 << 10;

/// An operation that moves up to this much runs on the calling thread, since waking the other
/// threads would cost more than they gain.
inline constexpr std::int64_t calling_thread_bytes = 128 << 10;

/// Between ranks that share a cache, two copies of a shorter block than this are faster than
/// Linux's single one. For longer ones they gain little, and lose much if the cache is not really
/// shared, as in a virtual machine whose host moves its cores around.
inline constexpr std::int64_t long_block_bytes = 1 << 20;
/// Beside a single copy, a rank's own block bypasses the cache from this size on.
inline constexpr std::int64_t non_temporal_block_bytes = 2 << 20;

/// Through MPI, a longer broadcast among three or more groups is a scatter and an all-gather.
inline constexpr std::int64_t mpi_broadcast_bytes = 64 << 10;
/// The data of all ranks rides with their agreement if it has at most the larger of these sizes.
inline constexpr std::size_t mpi_cargo_bytes = 16 << 10;
inline constexpr std::size_t mpi_cargo_bytes_per_rank = 128;

/// Up to this many groups always send each other their parts of a collective directly. More do so
/// only if a part has `mpi_direct_bytes`. Otherwise they relay the parts, in messages of about
/// `mpi_relay_bytes` or in the fewest rounds.
inline constexpr int mpi_direct_groups = 4;
inline constexpr std::int64_t mpi_direct_bytes = 16 << 10;
inline constexpr std::int64_t mpi_relay_bytes = 32 << 10;

/// A collective starts no more sends and receives once it has this many in flight for one tile.
inline constexpr int mpi_window = 32;

/// A GPU's messages of up to this size go through host memory, even if MPI is GPU-aware.
inline constexpr std::int64_t mpi_host_message_bytes = 16 << 10;

/// The progress thread polls for this long after its last work, and then naps for up to this long.
inline constexpr std::uint64_t progress_spin_nanoseconds = 500'000;
inline constexpr std::uint64_t max_progress_nap_nanoseconds = 1'000'000;
/// If a yield has cost it its core for longer than the first of these, it takes naps of the second
/// length between its polls, for the third.
inline constexpr std::uint64_t lost_core_nanoseconds = 500'000;
inline constexpr std::uint64_t short_progress_nap_nanoseconds = 50'000;
inline constexpr std::uint64_t shared_core_nanoseconds = 100'000'000;

/// Through MPI, an all-reduce gathers every group's whole input if those add up to at most this.
inline constexpr std::int64_t mpi_gather_bytes = 16 << 10;
/// Two groups do so if each has at most this.
inline constexpr std::int64_t mpi_two_group_bytes = 32 << 10;

/// MPI moves a long message only while it is polled, so a wait for MPI yields seldom and sleeps
/// late.
inline constexpr std::uint64_t mpi_tests_per_yield = 32;
inline constexpr double mpi_seconds_before_sleeping = 2;

}  // namespace Irida::Impl
