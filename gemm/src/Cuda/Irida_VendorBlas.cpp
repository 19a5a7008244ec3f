// GpuBlas with cuBLAS, and with cuBLASLt for FP8.

#include <Irida_Error.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/util/Irida_Text.hpp>

#include <cublasLt.h>
#include <cublas_v2.h>

#include <type_traits>

namespace Irida::Impl {
namespace {

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(text("cuBLAS failed: ", cublasGetStatusString(status)));
}

cudaDataType data_type(Precision precision) {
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

cublasOperation_t operation_on(const BlasMatrix& matrix) {
  if (matrix.operation == BlasOperation::Plain) return CUBLAS_OP_N;
  return matrix.operation == BlasOperation::Transpose ? CUBLAS_OP_T : CUBLAS_OP_C;
}

class Cublas : public GpuBlas {
 public:
  explicit Cublas(const std::shared_ptr<GpuRuntime>& gpu)
      : m_workspace(Buffer::on_gpu(gpu, workspace_bytes)) {
    cublasHandle_t handle = nullptr;
    check_cublas(cublasCreate(&handle));
    m_handle.reset(handle);
    check_cublas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    use_stream(nullptr);
  }

  bool multiply(void* stream, const BlasCall& call) override {
    const BlasScalar alpha(call.alpha, call.input);
    const BlasScalar zero(0, call.input);
    if (stream != m_stream) use_stream(static_cast<cudaStream_t>(stream));
    if (call.input == Precision::E4M3) return multiply_fp8(call, alpha, zero);

    const cudaDataType input = data_type(call.input);
    const bool is_double = real_part_of(call.input) == Precision::Double;
    check_cublas(cublasGemmEx(
        m_handle.get(), operation_on(call.a), operation_on(call.b), call.c.rows, call.c.columns,
        call.k, alpha.address(), call.a.data, input, call.a.pitch, call.b.data, input, call.b.pitch,
        zero.address(), call.c.data, data_type(call.output), call.c.pitch,
        is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    return true;
  }

 private:
  /// What NVIDIA recommends from Hopper on.
  static constexpr std::size_t workspace_bytes = 32 << 20;

  /// Setting the stream makes cuBLAS forget the workspace.
  void use_stream(cudaStream_t stream) {
    check_cublas(cublasSetStream(m_handle.get(), stream));
    check_cublas(cublasSetWorkspace(m_handle.get(), m_workspace.data(true), workspace_bytes));
    m_stream = stream;
  }

  bool multiply_fp8(const BlasCall& call, const BlasScalar& alpha, const BlasScalar& zero) const {
    // Its search for a kernel assumes aligned addresses.
    if ((address_of(call.a.data) | address_of(call.b.data) | address_of(call.c.data)) % 16 != 0)
      return false;
    cublasLtMatmulDescOpaque_t product{};
    check_cublas(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    for (const auto& [attribute, operation] :
         {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, operation_on(call.a)),
          std::pair(CUBLASLT_MATMUL_DESC_TRANSB, operation_on(call.b))})
      check_cublas(
          cublasLtMatmulDescSetAttribute(&product, attribute, &operation, sizeof operation));

    const auto layout_of = [](const BlasMatrix& matrix, Precision precision) {
      cublasLtMatrixLayoutOpaque_t layout{};
      check_cublas(cublasLtMatrixLayoutInit(&layout, data_type(precision), matrix.rows,
                                            matrix.columns, matrix.pitch));
      return layout;
    };
    auto a = layout_of(call.a, call.input);
    auto b = layout_of(call.b, call.input);
    auto c = layout_of(call.c, call.output);

    cublasLtMatmulPreferenceOpaque_t preference{};
    check_cublas(cublasLtMatmulPreferenceInit(&preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_cublas(
          cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      prefer(attribute, std::uint32_t{16});

    // A handle of cuBLAS is also one of cuBLASLt.
    auto* handle = reinterpret_cast<cublasLtHandle_t>(m_handle.get());
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t search = cublasLtMatmulAlgoGetHeuristic(handle, &product, &a, &b, &c, &c,
                                                                 &preference, 1, &best, &found);
    if (search != CUBLAS_STATUS_SUCCESS || found == 0) return false;
    check_cublas(cublasLtMatmul(handle, &product, alpha.address(), call.a.data, &a, call.b.data, &b,
                                zero.address(), call.c.data, &c, call.c.data, &c, &best.algo,
                                m_workspace.data(true), workspace_bytes, m_stream));
    return true;
  }

  Buffer m_workspace;
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> m_handle{nullptr, cublasDestroy};
  cudaStream_t m_stream = nullptr;
};

}  // namespace

bool gpu_blas_takes(Precision input) {
  static const int capability = [] {
    cudaDeviceProp device{};
    cudaGetDeviceProperties(&device, Kokkos::device_id());
    return 10 * device.major + device.minor;
  }();
  if (input == Precision::BFloat) return capability >= 80;
  if (input == Precision::E4M3) return capability >= 89;
  return input != Precision::E5M2;  // cuBLASLt takes it for one operand only
}

std::unique_ptr<GpuBlas> make_gpu_blas(const std::shared_ptr<GpuRuntime>& gpu) {
  return std::make_unique<Cublas>(gpu);
}

}  // namespace Irida::Impl
