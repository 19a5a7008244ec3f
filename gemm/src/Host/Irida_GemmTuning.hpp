#pragma once

// The GEMM's numbers for a CPU. docs/performance.md says how they were measured.

#include <cstdint>

namespace Irida::Impl::HostGemmTuning {

/// Auto fuses products up to this K. A core cannot compute while it copies, so fusing only saves a
/// trip through memory. With a larger K, packing the operands for every tile costs more than that.
inline constexpr std::int64_t small_k = 256;
/// A larger C does not stay in the cache, and is written with non-temporal stores.
inline constexpr std::int64_t cache_bytes = 16 << 20;
/// A fused pattern's tile is a square of this side.
inline constexpr std::int64_t tile_side = 512;
/// For a small K, the tile has only this many contiguous lines of that length.
inline constexpr std::int64_t small_k_tile_lines = 64;
/// BulkSynchronous gives each thread a strip whose width is a multiple of this.
inline constexpr std::int64_t strip_multiple = 16;
/// K is split if a rank's product has no more elements than this, and K is at least min_split_k.
inline constexpr std::int64_t max_split_elements = 1 << 16;
inline constexpr std::int64_t min_split_k = 8192;
inline constexpr std::int64_t min_slice_k = 1024;
inline constexpr std::int64_t max_slices = 64;
/// all_gather_gemm gathers A in pieces of this size.
inline constexpr std::int64_t piece_bytes = 64 << 10;
/// The part of the teams that only communicates, where the teams are split.
inline constexpr double communication_share = 0.25;

}  // namespace Irida::Impl::HostGemmTuning
