#include <gemm/VendorBlas.hpp>

#include <Host/Irida_Blas.hpp>
#include <Irida_Error.hpp>

#if defined(IRIDA_PERF_CUBLAS)
#include <cublas_v2.h>
#else
#include <rocblas/rocblas.h>
#endif

#include <array>
#include <memory>

namespace Perf {
namespace {

using Irida::Impl::BlasCall;

void check(int status) {
  if (status != 0)
    throw Irida::Error("the GPU's BLAS failed with status " + std::to_string(status));
}

#if defined(IRIDA_PERF_CUBLAS)

auto make_handle(void* stream) {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  check(cublasSetStream(handle, static_cast<cudaStream_t>(stream)));
  return std::shared_ptr<cublasContext>(handle, cublasDestroy);
}

int multiply(cublasHandle_t handle, std::size_t precision, const BlasCall& call, const void* one,
             const void* zero) {
  const cudaDataType type = std::array{CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F}[precision];
  const auto operation = [](const auto& m) {
    return m.operation == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T;
  };
  const auto& [a, b, c, depth] = call;
  return cublasGemmEx(handle, operation(a), operation(b), c.rows, c.columns, depth, one, a.data,
                      type, a.pitch, b.data, type, b.pitch, zero, c.data, type, c.pitch,
                      type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                      CUBLAS_GEMM_DEFAULT);
}

#else

auto make_handle(void* stream) {
  rocblas_handle handle = nullptr;
  check(rocblas_create_handle(&handle));
  check(rocblas_set_stream(handle, static_cast<hipStream_t>(stream)));
  return std::shared_ptr<std::remove_pointer_t<rocblas_handle> >(handle, rocblas_destroy_handle);
}

int multiply(rocblas_handle handle, std::size_t precision, const BlasCall& call, const void* one,
             const void* zero) {
  const rocblas_datatype type =
      std::array{rocblas_datatype_f16_r, rocblas_datatype_bf16_r, rocblas_datatype_f32_r,
                 rocblas_datatype_f64_r}[precision];
  const auto operation = [](const auto& m) {
    return m.operation == 'N' ? rocblas_operation_none : rocblas_operation_transpose;
  };
  const auto& [a, b, c, depth] = call;
  return rocblas_gemm_ex(handle, operation(a), operation(b), c.rows, c.columns, depth, one, a.data,
                         type, a.pitch, b.data, type, b.pitch, zero, c.data, type, c.pitch, c.data,
                         type, c.pitch,
                         type == rocblas_datatype_f64_r ? type : rocblas_datatype_f32_r,
                         rocblas_gemm_algo_standard, 0, 0);
}

#endif

}  // namespace

VendorGemm make_gpu_blas(void* stream) {
  using namespace Irida::Impl;
  return [handle = make_handle(stream)](Precision precision, const Matrix& c, const Matrix& a,
                                        const Matrix& b) {
    const std::optional call = as_blas_call({a, transposed(b), 1}, c);
    if (!call) return false;
    constexpr std::array doubles{1.0, 0.0};
    constexpr std::array floats{1.0F, 0.0F};
    const auto index = static_cast<std::size_t>(precision);
    check(precision == Precision::Double
              ? multiply(handle.get(), index, *call, &doubles[0], &doubles[1])
              : multiply(handle.get(), index, *call, &floats[0], &floats[1]));
    return true;
  };
}

}  // namespace Perf
