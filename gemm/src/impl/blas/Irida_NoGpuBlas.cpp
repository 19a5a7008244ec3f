// For a build without cuBLAS or rocBLAS.

#include <impl/blas/Irida_GpuBlas.hpp>

namespace Irida::Impl {

bool gpu_blas_takes(Precision) {
  return false;
}

std::unique_ptr<GpuBlas> make_gpu_blas(const std::shared_ptr<GpuRuntime>&, std::optional<int>) {
  return nullptr;
}

}  // namespace Irida::Impl
