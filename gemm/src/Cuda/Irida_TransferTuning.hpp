#pragma once

// HIP uses these too, since nothing has been measured on an AMD GPU.

#include <impl/Irida_GemmBackend.hpp>

namespace Irida::Impl {

/// Measured on an H100, but for the link between GPUs.
inline constexpr GpuTransferTuning h100_transfers{.sum_us = 24,
                                                  .gather_us = 5,
                                                  .exchange_us = 7,
                                                  .send_us = 2,
                                                  .send_us_per_rank = 2,
                                                  .host_link_slowdown = 3,
                                                  .launch_us = 30,
                                                  .host_link_bytes_per_us = 64e3,
                                                  .gpu_link_bytes_per_us = 200e3,
                                                  .sum_efficiency = 0.7,
                                                  .exchange_efficiency = 0.9,
                                                  .slowdown_of_product = 1.2};

}  // namespace Irida::Impl
