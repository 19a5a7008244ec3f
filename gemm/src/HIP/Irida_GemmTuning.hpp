#pragma once

#include <Cuda/Irida_TransferTuning.hpp>

namespace Irida::Impl {

/// Not measured on AMD hardware. The rates are estimates for an MI300X.
template <class Types, int Bytes = sizeof(typename Types::Input)>
inline constexpr GpuGemmTuning hip_gemm_tuning{.piece_bytes = 64 << 10,
                                               .split_teams = 304,
                                               .min_slice_k = Bytes <= 2 ? 1024 : 256,
                                               .multiply_us = Bytes <= 2 ? 0.6 * Bytes : 7,
                                               .vendor_speedup = 1.25,
                                               .transfers = h100_transfers,
                                               .heap_is_as_fast = false};

}  // namespace Irida::Impl
