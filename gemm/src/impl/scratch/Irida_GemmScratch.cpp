#include <impl/scratch/Irida_GemmScratch.hpp>

namespace Irida::Impl {

std::byte* GemmScratch::reserve(const OperationScope& scope, std::size_t bytes, bool is_captured) {
  const bool on_gpu = scope.instance().is_gpu;
  Buffer& buffer = on_gpu ? m_on_gpu : m_on_host;
  if (bytes > buffer.bytes) {
    if (is_captured) m_captured.push_back(buffer.owner);  // freeing it would wait for the GPU
    buffer = {};
    buffer = on_gpu ? Buffer::on_gpu(scope.state().platform().gpu, bytes) : Buffer::on_host(bytes);
  }
  if (is_captured && (m_captured.empty() || m_captured.back() != buffer.owner))
    m_captured.push_back(buffer.owner);
  return buffer.data(on_gpu);
}

const Kokkos::DefaultExecutionSpace& GemmScratch::second_instance(const OperationScope& scope) {
  if (!m_second) {
    const auto& exec = *scope.instance().gpu;
    m_second = Kokkos::Experimental::partition_space(exec, std::vector{1}).front();
  }
  return *m_second;
}

GpuBlas& GemmScratch::gpu_blas(const OperationScope& scope) {
  if (!m_gpu_blas) {
    const PeerGroup& peers = scope.state().peers();
    m_gpu_blas =
        make_gpu_blas(scope.state().platform().gpu,
                      peers.ranks_on_gpu > 1 ? std::optional(peers.resident_teams) : std::nullopt);
  }
  return *m_gpu_blas;
}

}  // namespace Irida::Impl
