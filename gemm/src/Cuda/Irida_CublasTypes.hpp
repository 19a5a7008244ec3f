#pragma once

// The parts of a BlasCall in the types of cuBLAS and cuBLASLt, and their errors as ours.

#include <Irida_Error.hpp>
#include <impl/blas/Irida_BlasCall.hpp>
#include <impl/util/Irida_Text.hpp>

#include <cublas_v2.h>

namespace Irida::Impl::Cublas {

inline void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(text("cuBLAS failed: ", cublasGetStatusString(status)));
}

inline cudaDataType data_type(Precision precision) {
  // clang-format off
  switch (precision) {
    case Precision::Half:          return CUDA_R_16F;
    case Precision::BFloat:        return CUDA_R_16BF;
    case Precision::Float:         return CUDA_R_32F;
    case Precision::Double:        return CUDA_R_64F;
    case Precision::ComplexFloat:  return CUDA_C_32F;
    case Precision::ComplexDouble: return CUDA_C_64F;
    case Precision::E4M3:          return CUDA_R_8F_E4M3;
    case Precision::E5M2:          return CUDA_R_8F_E5M2;
  }
  // clang-format on
  throw Error("no such element type");
}

inline cublasOperation_t operation_on(const BlasMatrix& matrix) {
  if (matrix.operation == BlasOperation::Plain) return CUBLAS_OP_N;
  return matrix.operation == BlasOperation::Transpose ? CUBLAS_OP_T : CUBLAS_OP_C;
}

inline cublasComputeType_t compute_type(Precision input) {
  return real_part_of(input) == Precision::Double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

}  // namespace Irida::Impl::Cublas
