#pragma once

// What the fused GEMMs of a context keep between calls: memory that only this rank uses, the second
// instance of ProducerConsumer, and the handle of the GPU's BLAS.

#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace Irida::Impl {

class GemmScratch : public ContextExtension {
 public:
  /// At least `bytes` that the scope's instance can use, aligned to 256. Growing waits for the GPU.
  /// `is_captured` says that the call goes into a graph.
  std::byte* reserve(const OperationScope& scope, std::size_t bytes, bool is_captured);

  const Kokkos::DefaultExecutionSpace& second_instance(const OperationScope& scope);

  /// The first call makes it, which must not happen while a graph is captured.
  GpuBlas& gpu_blas(const OperationScope& scope);
  bool has_gpu_blas() const { return m_gpu_blas != nullptr; }

 private:
  Buffer m_on_host;
  Buffer m_on_gpu;
  /// A captured graph may be replayed long after a larger call has replaced its memory.
  std::vector<std::shared_ptr<std::byte>> m_captured;
  std::optional<Kokkos::DefaultExecutionSpace> m_second;
  std::unique_ptr<GpuBlas> m_gpu_blas;
};

}  // namespace Irida::Impl
