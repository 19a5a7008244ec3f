#pragma once

// Products on a GPU by its vendor's library: cuBLAS or rocBLAS. They sum in at least single
// precision, never round to TF32, and give the same bits every time.

#include <impl/backend/Irida_Platform.hpp>
#include <impl/blas/Irida_BlasCall.hpp>

#include <memory>
#include <optional>

namespace Irida::Impl {

/// The library's handle, and the workspace that it needs to be captured in a graph. Its products
/// must not run at the same time.
class GpuBlas {
 public:
  virtual ~GpuBlas() = default;

  /// Queues the product in `stream`. Returns false instead if it is one of FP8 elements for which
  /// the library has no kernel.
  virtual bool multiply(void* stream, const BlasCall& call) = 0;

  /// The same by the call that an application would make. The benchmarks compare with this.
  virtual bool multiply_plainly(void* stream, const BlasCall& call) {
    return multiply(stream, call);
  }
};

/// Whether this build has such a library, and that multiplies these elements on the GPU in use.
bool gpu_blas_takes(Precision input);

/// Null in a build without the library. It may wait for the GPU, and throws if memory is short.
/// `share` is given if other ranks' teams may wait on this GPU while a product has yet to start. It
/// is the number of compute units that they leave to this rank.
std::unique_ptr<GpuBlas> make_gpu_blas(const std::shared_ptr<GpuRuntime>& gpu,
                                       std::optional<int> share);

}  // namespace Irida::Impl
