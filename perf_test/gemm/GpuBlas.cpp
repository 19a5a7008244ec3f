#include <gemm/VendorBlas.hpp>

#include <Host/Irida_Blas.hpp>
#include <Irida_Error.hpp>

#if defined(IRIDA_PERF_CUBLAS)
#include <cublas_v2.h>
#else
#include <rocblas/rocblas.h>
#endif

#include <memory>

namespace Perf {
namespace {

using Irida::Impl::BlasCall;
using Irida::Impl::Precision;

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

cudaDataType data_type(Precision precision) {
  switch (precision) {
    case Precision::Half:
      return CUDA_R_16F;
    case Precision::BFloat:
      return CUDA_R_16BF;
    case Precision::Float:
      return CUDA_R_32F;
    case Precision::Double:
      return CUDA_R_64F;
  }
  throw Irida::Error("no such element type");
}

int multiply(cublasHandle_t handle, Precision precision, const BlasCall& call, const void* one,
             const void* zero) {
  const cudaDataType type = data_type(precision);
  const auto operation = [](const auto& m) { return m.transpose ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const auto& [a, b, c, k] = call;
  return cublasGemmEx(handle, operation(a), operation(b), c.rows, c.columns, k, one, a.data, type,
                      a.pitch, b.data, type, b.pitch, zero, c.data, type, c.pitch,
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

rocblas_datatype data_type(Precision precision) {
  switch (precision) {
    case Precision::Half:
      return rocblas_datatype_f16_r;
    case Precision::BFloat:
      return rocblas_datatype_bf16_r;
    case Precision::Float:
      return rocblas_datatype_f32_r;
    case Precision::Double:
      return rocblas_datatype_f64_r;
  }
  throw Irida::Error("no such element type");
}

int multiply(rocblas_handle handle, Precision precision, const BlasCall& call, const void* one,
             const void* zero) {
  const rocblas_datatype type = data_type(precision);
  const auto operation = [](const auto& m) {
    return m.transpose ? rocblas_operation_transpose : rocblas_operation_none;
  };
  const auto& [a, b, c, k] = call;
  return rocblas_gemm_ex(handle, operation(a), operation(b), c.rows, c.columns, k, one, a.data,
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
    check(visit_precision<int>(precision, [&]<class Types>(Types) {
      const typename Types::Accumulator one = 1;
      const typename Types::Accumulator zero = 0;
      return multiply(handle.get(), precision, *call, &one, &zero);
    }));
    return true;
  };
}

}  // namespace Perf
