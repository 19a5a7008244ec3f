#pragma once

// What the host side of a GEMM needs from a back end.

#include <impl/mainloop/Irida_MainLoop.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <string>

namespace Irida::Impl {

struct GemmPlan;

/// A GPU back end's numbers for one element type. The times decide how many teams communicate.
struct GpuGemmTuning {
  std::int64_t piece_bytes;  ///< all_gather_gemm gathers A in pieces of this size
  double multiply_us;        ///< microseconds that one team needs for 2^20 multiply-adds
  double sum_us;             ///< and to sum 64 KiB over the ranks
  double gather_us;          ///< and to gather 64 KiB from each rank
  double send_us;            ///< and to send 64 KiB to all ranks, plus send_us_per_rank for each
  double send_us_per_rank;
  double staging_factor;  ///< how many times longer a staged gather or send takes
};

/// The kernel for one element type: run_gemm_team() around one of the back end's main loops.
struct GemmKernel {
  int tile_rows = 0;  ///< this and the next are 0 if the main loop takes any tile
  int tile_columns = 0;
  int alignment = 0;  ///< bytes that it needs of the operands; see Product
  /// On the host, it also waits for the teams.
  void (*launch)(const Instance&, const std::string& label, int teams, const GemmPlan&) = nullptr;
  const GpuGemmTuning* gpu_tuning = nullptr;  ///< null on the host
};

GemmKernel host_gemm_kernel(Precision precision);
/// Defined in a build with a GPU.
GemmKernel gpu_gemm_kernel(Precision precision);

}  // namespace Irida::Impl
