#pragma once

#include <impl/mainloop/Irida_MainLoop.hpp>

#include <functional>

namespace Perf {

/// Queues c = a b on the default instance. Each matrix has rows or columns without gaps. False if
/// the library has no such product.
using VendorGemm = std::function<bool(Irida::Impl::Precision, const Irida::Impl::Matrix& c,
                                      const Irida::Impl::Matrix& a, const Irida::Impl::Matrix& b)>;

/// cuBLAS or rocBLAS, with sums in at least single precision and without TF32.
VendorGemm make_gpu_blas(void* stream);

}  // namespace Perf
