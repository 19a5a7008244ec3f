#pragma once

#include <Cuda/Irida_TransferTuning.hpp>

namespace Irida::Impl {

/// Measured on an H100.
template <class Types, int Bytes = sizeof(typename Types::Input)>
inline constexpr GpuGemmTuning hopper_gemm_tuning{.piece_bytes = 256 << 10,
                                                  .split_teams = 132,
                                                  .min_slice_k = Bytes <= 2 ? 1024 : 256,
                                                  .multiply_us = Bytes <= 2 ? 0.19 * Bytes : 5.5,
                                                  .vendor_speedup = Bytes <= 2 ? 1.02 : 1.15,
                                                  .unaligned_side = Bytes == 2 ? 768 : 0,
                                                  .unaligned_multiply_adds = 4e9,
                                                  .launch_bound_k = Bytes == 1 ? 512 : 0,
                                                  .launch_bound_elements = 1 << 21,
                                                  .transfers = h100_transfers,
                                                  .heap_is_as_fast = true};

/// For the other GPUs, with the SMs of an A100.
template <class Types>
inline constexpr GpuGemmTuning cuda_gemm_tuning =
    for_portable_loop<Types>(hopper_gemm_tuning<Types>, 108);

}  // namespace Irida::Impl
