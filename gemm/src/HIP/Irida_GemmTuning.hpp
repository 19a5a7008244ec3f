#pragma once

#include <impl/Irida_GemmBackend.hpp>

namespace Irida::Impl {

/// Not measured on AMD hardware. The rates are estimates for an MI300X, and the times of transfers
/// are those of NVIDIA's H100.
template <class Types, int Bytes = sizeof(typename Types::Input)>
inline constexpr GpuGemmTuning hip_gemm_tuning{.piece_bytes = 64 << 10,
                                               .split_teams = 304,
                                               .min_slice_k = Bytes <= 2 ? 1024 : 256,
                                               .multiply_us = Bytes <= 2 ? 0.6 * Bytes : 7,
                                               .vendor_speedup = 1.25,
                                               .sum_us = 28,
                                               .gather_us = 4,
                                               .send_us = 2,
                                               .send_us_per_rank = 2,
                                               .staging_factor = 3,
                                               .fused_launch_us = 30,
                                               .host_link_bytes_per_us = 49e3,
                                               .gpu_link_bytes_per_us = 200e3,
                                               .heap_is_as_fast = false};

}  // namespace Irida::Impl
