// GpuBlas with cuBLAS and cuBLASLt.

#include <Irida_Error.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/util/Irida_Text.hpp>

#include <cublasLt.h>
#include <cublas_v2.h>

#include <array>
#include <bit>
#include <map>
#include <span>
#include <tuple>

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

cublasComputeType_t compute_type(Precision input) {
  return real_part_of(input) == Precision::Double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

/// What NVIDIA recommends from Hopper on.
constexpr std::size_t workspace_bytes = 32 << 20;

/// The largest power of two, up to 256, that divides the matrix's address.
std::uint32_t alignment_of(const BlasMatrix& matrix) {
  return 1U << std::countr_zero(address_of(matrix.data) | 256);
}

/// All that the choice of a kernel depends on.
auto key_of(const BlasCall& call) {
  const auto of = [](const BlasMatrix& m) {
    return std::tuple(m.rows, m.columns, m.pitch, m.operation, alignment_of(m));
  };
  return std::tuple_cat(of(call.a), of(call.b), of(call.c), std::tuple(call.input, call.output));
}

/// On an H100, cuBLASLt's kernels for these products take up to a quarter longer.
bool gemm_ex_chooses_better(const BlasCall& call) {
  const double multiply_adds = static_cast<double>(call.c.rows) * call.c.columns * call.k;
  return multiply_adds >= 1 << 25 && (call.input == Precision::ComplexFloat ||
                                      (call.input == Precision::ComplexDouble && call.k >= 8192));
}

/// cuBLASLt's description of a product, and its best kernel for that.
struct LtProduct {
  cublasLtMatmulDescOpaque_t product{};
  cublasLtMatrixLayoutOpaque_t a = {}, b = {}, c = {};
  cublasLtMatmulHeuristicResult_t best{};
  bool has_kernel = false;

  LtProduct(cublasLtHandle_t handle, const BlasCall& call, bool shares_gpu) {
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, cublasOperation_t value) {
      check_cublas(cublasLtMatmulDescSetAttribute(&product, attribute, &value, sizeof value));
    };
    check_cublas(cublasLtMatmulDescInit(&product, compute_type(call.input),
                                        data_type(accumulator_of(call.input))));
    set(CUBLASLT_MATMUL_DESC_TRANSA, operation_on(call.a));
    set(CUBLASLT_MATMUL_DESC_TRANSB, operation_on(call.b));
    const auto describe = [](auto& layout, const BlasMatrix& matrix, Precision precision) {
      check_cublas(cublasLtMatrixLayoutInit(&layout, data_type(precision), matrix.rows,
                                            matrix.columns, matrix.pitch));
    };
    describe(a, call.a, call.input);
    describe(b, call.b, call.input);
    describe(c, call.c, call.output);

    cublasLtMatmulPreferenceOpaque_t limits{};
    check_cublas(cublasLtMatmulPreferenceInit(&limits));
    const auto limit = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_cublas(cublasLtMatmulPreferenceSetAttribute(&limits, attribute, &value, sizeof value));
    };
    limit(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
    if (call.output != accumulator_of(call.input)) {
      limit(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
            std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    }
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(call.a));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(call.b));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(call.c));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(call.c));
    std::array<cublasLtMatmulHeuristicResult_t, 64> fastest_first{};
    int found = 0;
    const cublasStatus_t search = cublasLtMatmulAlgoGetHeuristic(
        handle, &product, &a, &b, &c, &c, &limits, shares_gpu ? fastest_first.size() : 1,
        fastest_first.data(), &found);
    if (search != CUBLAS_STATUS_SUCCESS || found == 0) return;
    for (const auto& candidate : std::span(fastest_first).first(found)) {
      best = candidate;
      has_kernel = !shares_gpu || drop_clusters(handle);
      if (has_kernel) return;
    }
    throw Error(
        "cuBLAS has no kernel for this product that is safe on a shared GPU; set "
        "GemmConfig::multiplier to Own");
  }

 private:
  /// A cluster of thread blocks starts only when that many neighbouring SMs are free. The teams of
  /// other ranks can prevent that for ever, while they wait for this product. Returns false if the
  /// kernel cannot do without clusters.
  bool drop_clusters(cublasLtHandle_t handle) {
    constexpr auto attribute = CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID;
    std::uint16_t shape = 0;
    check_cublas(
        cublasLtMatmulAlgoConfigGetAttribute(&best.algo, attribute, &shape, sizeof shape, nullptr));
    if (shape == CUBLASLT_CLUSTER_SHAPE_AUTO || shape == CUBLASLT_CLUSTER_SHAPE_1x1x1) return true;
    shape = CUBLASLT_CLUSTER_SHAPE_1x1x1;
    check_cublas(cublasLtMatmulAlgoConfigSetAttribute(&best.algo, attribute, &shape, sizeof shape));
    cublasLtMatmulHeuristicResult_t needs{};
    return cublasLtMatmulAlgoCheck(handle, &product, &a, &b, &c, &c, &best.algo, &needs) ==
               CUBLAS_STATUS_SUCCESS &&
           needs.workspaceSize <= workspace_bytes;
  }
};

class Cublas : public GpuBlas {
 public:
  Cublas(const std::shared_ptr<GpuRuntime>& gpu, bool shares_gpu)
      : m_workspace(Buffer::on_gpu(gpu, workspace_bytes)), m_shares_gpu(shares_gpu) {
    cublasHandle_t handle = nullptr;
    check_cublas(cublasCreate(&handle));
    m_handle.reset(handle);
    check_cublas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    use_stream(nullptr);
  }

  // cublasGemmEx chooses its kernel anew in every call, which takes longer than a small product.
  // Nor can it be kept from using clusters.
  bool multiply(void* stream, const BlasCall& call) override {
    if (!m_shares_gpu && gemm_ex_chooses_better(call)) return multiply_plainly(stream, call);
    return multiply_with_lt(stream, call) || multiply_plainly(stream, call);
  }

  bool multiply_plainly(void* stream, const BlasCall& call) override {
    if (call.input == Precision::E4M3) return multiply_with_lt(stream, call);
    if (stream != m_stream) use_stream(static_cast<cudaStream_t>(stream));
    const BlasScalar alpha(call.alpha, call.input);
    const BlasScalar zero(0, call.input);
    const cudaDataType input = data_type(call.input);
    check_cublas(cublasGemmEx(m_handle.get(), operation_on(call.a), operation_on(call.b),
                              call.c.rows, call.c.columns, call.k, alpha.address(), call.a.data,
                              input, call.a.pitch, call.b.data, input, call.b.pitch, zero.address(),
                              call.c.data, data_type(call.output), call.c.pitch,
                              compute_type(call.input), CUBLAS_GEMM_DEFAULT));
    return true;
  }

 private:
  static constexpr std::size_t max_remembered = 1024;

  /// Setting the stream makes cuBLAS forget the workspace.
  void use_stream(cudaStream_t stream) {
    check_cublas(cublasSetStream(m_handle.get(), stream));
    check_cublas(cublasSetWorkspace(m_handle.get(), m_workspace.data(true), workspace_bytes));
    m_stream = stream;
  }

  bool multiply_with_lt(void* stream, const BlasCall& call) {
    // A handle of cuBLAS is also one of cuBLASLt.
    auto* handle = reinterpret_cast<cublasLtHandle_t>(m_handle.get());
    if (m_remembered.size() > max_remembered) m_remembered.clear();
    LtProduct& lt =
        m_remembered.try_emplace(key_of(call), handle, call, m_shares_gpu).first->second;
    if (!lt.has_kernel) return false;
    const BlasScalar alpha(call.alpha, call.input);
    const BlasScalar zero(0, call.input);
    check_cublas(cublasLtMatmul(handle, &lt.product, alpha.address(), call.a.data, &lt.a,
                                call.b.data, &lt.b, zero.address(), call.c.data, &lt.c, call.c.data,
                                &lt.c, &lt.best.algo, m_workspace.data(true), workspace_bytes,
                                static_cast<cudaStream_t>(stream)));
    return true;
  }

  Buffer m_workspace;
  bool m_shares_gpu;
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> m_handle{nullptr, cublasDestroy};
  cudaStream_t m_stream = nullptr;
  std::map<decltype(key_of(BlasCall{})), LtProduct> m_remembered;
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

std::unique_ptr<GpuBlas> make_gpu_blas(const std::shared_ptr<GpuRuntime>& gpu, bool shares_gpu) {
  return std::make_unique<Cublas>(gpu, shares_gpu);
}

}  // namespace Irida::Impl
