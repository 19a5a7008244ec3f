#pragma once

#include <impl/backend/Irida_Tuning.hpp>

namespace Irida::Impl {

/// Chosen on an H100, where 64 channels leave half of the SMs to other kernels. A halo's chunks
/// grow with the grid, since a team pays the latency of the GPU's memory once for each chunk.
inline constexpr Tuning cuda_tuning{.collectives = {.eager_bytes = 1 << 20,
                                                    .one_shot_bytes = 256 << 10,
                                                    .two_rank_one_shot_bytes = 256 << 10,
                                                    .bytes_per_channel = 8 << 10,
                                                    .tile_bytes = 256 << 10,
                                                    .root_tile_bytes = 256 << 10,
                                                    .min_box_bytes = 256 << 10,
                                                    .min_dense_box_bytes = 12 << 20,
                                                    .box_bytes = 128 << 10,
                                                    .streaming_bytes = 4 << 20,
                                                    .single_copy_bytes = 4 << 20,
                                                    .max_channels = 64,
                                                    .push = true,
                                                    .discards = true,
                                                    .stagger_nanoseconds = 16'000},
                                    .pipes = {.workspace_divisor = 4,
                                              .max_peer_bytes = 4 << 20,
                                              .max_pipes = 32,
                                              .tile_bytes = 64 << 10,
                                              .tiles_in_flight = 2,
                                              .transposed_row_bytes = 128},
                                    .reductions = {.teams_per_compute_unit = 4,
                                                   .max_iterations = 16,
                                                   .max_teams = 4096,
                                                   .small_value_bytes = 128,
                                                   .large_value_iterations = 32},
                                    .workspace_bytes_per_channel = 1 << 20,
                                    .min_chunk_bytes = 4 << 10,
                                    .min_chunk_cells = 128,
                                    .max_chunk_cells = 64 << 10,
                                    .single_chunk_cells = 2048,
                                    .short_row_cost = 2,
                                    .max_packet_chunk_bytes = 12 << 10,
                                    .local_chunk_divisor = 1,
                                    .reduced_cells_per_team = 512,

                                    .mpi_reduce_bytes = 1 << 30,
                                    .mpi_pack_teams = 32};

}  // namespace Irida::Impl
