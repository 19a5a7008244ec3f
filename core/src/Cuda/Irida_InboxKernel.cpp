#include <Cuda/Irida_InboxKernel.hpp>

#include <impl/remote/Irida_Inbox.hpp>

namespace Irida::Impl {

/// Stands in for a Kokkos team.
struct ThreadBlock {
  KOKKOS_FORCEINLINE_FUNCTION void team_barrier() const { KOKKOS_IF_ON_DEVICE((__syncthreads();)) }
};

template <class Jobs>
__global__ void __launch_bounds__(Jobs::team_size)
    serve_jobs([[maybe_unused]] Jobs inbox, [[maybe_unused]] std::uint64_t launch) {
  KOKKOS_IF_ON_DEVICE((inbox.serve(ThreadBlock{}, static_cast<int>(blockIdx.x), launch);))
}

InboxKernel inbox_kernel() {
  return {reinterpret_cast<const void*>(&serve_jobs<Inbox>), Inbox::teams, Inbox::team_size};
}

}  // namespace Irida::Impl
