#pragma once

#include <impl/Irida_GemmBackend.hpp>

namespace Irida::Impl {

/// Measured on an H100.
template <class Types>
inline constexpr GpuGemmTuning cuda_gemm_tuning{
    .piece_bytes = 64 << 10,
    .multiply_us = Types::is_mixed_precision ? 0.37 : 5.5,
    .sum_us = 28,
    .gather_us = 4,
    .send_us = 2,
    .send_us_per_rank = 2,
    .staging_factor = 3};

}  // namespace Irida::Impl
