#pragma once

// What the host side of a GEMM needs from a back end.

#include <impl/mainloop/Irida_MainLoop.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <string>

namespace Irida::Impl {

struct GemmPlan;

/// What a fused kernel's transfers cost. Times are a team's microseconds for 64 KiB.
struct GpuTransferTuning {
  double sum_us;       ///< to sum them over the ranks, a tile at a time
  double gather_us;    ///< to read them in place from each rank
  double exchange_us;  ///< in a pipeline, to stage them and read as many from one rank
  double send_us;      ///< to write them in place to all ranks, plus send_us_per_rank for each
  double send_us_per_rank;
  double host_link_slowdown;  ///< of all that reads, if the heap is in host memory
  double launch_us;           ///< what the kernel takes to start and to end

  double host_link_bytes_per_us;
  double gpu_link_bytes_per_us;
  /// The parts of a link's rate that a few teams reach, where a collective with all teams has 1.
  double sum_efficiency;
  double exchange_efficiency;
  double slowdown_of_product;  ///< while the transfers share the GPU's memory and power
};

/// A GPU back end's numbers for one real element type; see Irida_GemmCosts.hpp.
struct GpuGemmTuning {
  std::int64_t piece_bytes;  ///< all_gather_gemm gathers A in pieces of this size
  /// K is split until there is work for this many teams. It is fixed, so that the bits of a product
  /// do not depend on how many teams a call gets.
  int split_teams;
  int min_slice_k;  ///< a shorter slice would not repay the trip of its partial product

  double multiply_us;     ///< microseconds that one team needs for 2^20 multiply-adds
  double vendor_speedup;  ///< how many times faster the vendor's library is at a large product
  /// If the lines of some matrix are not aligned to 16 bytes, the library is the slower one from
  /// this size of all extents, and this many multiply-adds, on. A side of 0 says that it never is.
  int unaligned_side = 0;
  double unaligned_multiply_adds = 0;
  /// Up to this K and this many elements of C, a single rank's call lasts as long as its launch,
  /// for which the library takes longer.
  int launch_bound_k = 0;
  std::int64_t launch_bound_elements = 0;

  GpuTransferTuning transfers;
  bool heap_is_as_fast;  ///< a product loses nothing if a matrix lies in a device heap
};

/// `tuning` with the rates of TiledLoop, which uses no matrix instructions. They are estimates from
/// the data sheet of an A100.
template <class Types>
constexpr GpuGemmTuning for_portable_loop(GpuGemmTuning tuning, int compute_units) {
  const bool is_double = std::is_same_v<typename Types::Input, double>;
  tuning.split_teams = compute_units;
  tuning.min_slice_k = 256;
  tuning.multiply_us = is_double ? 30 : 15;
  tuning.vendor_speedup = is_double ? 2.5 : 1.25;
  if (Types::is_mixed_precision) tuning.vendor_speedup = 18;
  tuning.unaligned_side = 0;
  tuning.launch_bound_k = 0;
  return tuning;
}

/// The kernel for one element type: run_gemm_team() around one of the back end's main loops.
struct GemmKernel {
  int tile_rows = 0;  ///< this and the next are 0 if the main loop takes any tile
  int tile_columns = 0;
  int thin_rows = 0;           ///< a tile with no more rows takes less time; 0 if none does
  int alignment = 0;           ///< bytes that it needs of the operands; see Product
  bool needs_k_major = false;  ///< it reads only operands that are contiguous along K
  /// On the host, it also waits for the teams.
  void (*launch)(const Instance&, const std::string& label, int teams, const GemmPlan&) = nullptr;
  const GpuGemmTuning* gpu_tuning = nullptr;  ///< null on the host
};

GemmKernel host_gemm_kernel(Precision precision);
/// Defined in a build with a GPU, for real types.
GemmKernel gpu_gemm_kernel(Precision precision);

}  // namespace Irida::Impl
