#pragma once

// The kernel of an Inbox, for CUDA and HIP. It is not launched through Kokkos, since a thread of
// Irida's launches it, and Kokkos Tools would then be called from there and fence the whole GPU.

#include <impl/remote/Irida_Inbox.hpp>

namespace Irida::Impl {

/// Stands in for a Kokkos team.
struct ThreadBlock {
  KOKKOS_FORCEINLINE_FUNCTION void team_barrier() const { KOKKOS_IF_ON_DEVICE((__syncthreads();)) }
};

template <class Jobs>
__global__ void __launch_bounds__(Jobs::team_size)
    inbox_kernel([[maybe_unused]] Jobs inbox, [[maybe_unused]] std::uint64_t launch) {
  KOKKOS_IF_ON_DEVICE((inbox.serve(ThreadBlock{}, static_cast<int>(blockIdx.x), launch);))
}

}  // namespace Irida::Impl
