// GpuBlas with cuBLAS and cuBLASLt.

#include <Irida_Error.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/util/Irida_Text.hpp>

#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <optional>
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

double multiply_adds(const BlasCall& call) {
  return static_cast<double>(call.c.rows) * call.c.columns * call.k;
}

/// On an H200, cuBLASLt's kernels for these products take up to two fifths longer. For smaller ones
/// it matters more that cublasGemmEx chooses anew in every call.
bool gemm_ex_chooses_better(const BlasCall& call) {
  return has_imaginary_part(call.input) &&
         multiply_adds(call) >= (call.k >= 4096 ? 1 << 22 : 1 << 25);
}

using Candidate = cublasLtMatmulHeuristicResult_t;

/// A cluster of thread blocks starts only when that many neighbouring SMs are free. On a shared
/// GPU, the teams of other ranks can prevent that for ever, while they wait for this product.
bool has_clusters(const Candidate& kernel) {
  std::uint16_t shape = 0;
  check_cublas(cublasLtMatmulAlgoConfigGetAttribute(
      &kernel.algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &shape, sizeof shape, nullptr));
  return shape != CUBLASLT_CLUSTER_SHAPE_AUTO && shape != CUBLASLT_CLUSTER_SHAPE_1x1x1;
}

/// cuBLASLt's description of a product, and its best kernel for that.
struct LtProduct {
  cublasLtMatmulDescOpaque_t product{};
  cublasLtMatrixLayoutOpaque_t a = {}, b = {}, c = {};
  std::optional<Candidate> best;
  /// On a shared GPU: cuBLAS has kernels with clusters for it, which cublasGemmEx might pick.
  bool gemm_ex_may_hang = false;

  LtProduct(cublasLtHandle_t handle, const BlasCall& call, std::optional<int> share) {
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

    Candidates room{};
    const std::span candidates =
        fastest_kernels(handle, call, {room.data(), share ? room.size() : 1});
    if (candidates.empty()) return;
    best = candidates.front();
    if (!share) return;
    gemm_ex_may_hang = std::ranges::any_of(candidates, has_clusters);
    if (has_clusters(*best)) best = best_without_clusters(handle, call, *share);
  }

 private:
  using Candidates = std::array<Candidate, 64>;

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    check_cublas(cublasLtMatmulDescSetAttribute(&product, attribute, &value, sizeof value));
  }

  /// As many as fit in `room`, the fastest first by cuBLASLt's estimate.
  std::span<Candidate> fastest_kernels(cublasLtHandle_t handle, const BlasCall& call,
                                       std::span<Candidate> room) {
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
    // Gauss's product of three real multiplications (3M) adds real to imaginary parts first, and so
    // loses an imaginary part that is much the smaller.
    limit(CUBLASLT_MATMUL_PREF_IMPL_MASK, ~std::uint64_t{CUBLASLT_NUMERICAL_IMPL_FLAGS_GAUSSIAN});
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(call.a));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(call.b));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(call.c));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(call.c));
    int found = 0;
    const cublasStatus_t search =
        cublasLtMatmulAlgoGetHeuristic(handle, &product, &a, &b, &c, &c, &limits,
                                       static_cast<int>(room.size()), room.data(), &found);
    return room.first(search == CUBLAS_STATUS_SUCCESS ? found : 0);
  }

  /// To fill the GPU with a small product, cuBLASLt takes small tiles, and relies on clusters to
  /// share their loads. Without clusters, the larger tiles for this rank's `share` of the SMs are
  /// faster. A large product stays free to use the SMs that other ranks leave idle.
  Candidate best_without_clusters(cublasLtHandle_t handle, const BlasCall& call, int share) {
    constexpr std::int32_t all_sms = 0;
    Candidates room{};
    for (const std::int32_t sms : {multiply_adds(call) < 0x1p31 ? share : all_sms, all_sms}) {
      set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, sms);
      for (Candidate& kernel : fastest_kernels(handle, call, room)) {
        if (!has_clusters(kernel) || drop_clusters(handle, kernel)) return kernel;
      }
    }
    throw Error(
        "cuBLAS has no kernel for this product that is safe on a shared GPU; set "
        "GemmConfig::multiplier to Own");
  }

  /// Returns false if the kernel cannot do without them.
  bool drop_clusters(cublasLtHandle_t handle, Candidate& kernel) {
    const std::uint16_t shape = CUBLASLT_CLUSTER_SHAPE_1x1x1;
    check_cublas(cublasLtMatmulAlgoConfigSetAttribute(
        &kernel.algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &shape, sizeof shape));
    Candidate needs{};
    return cublasLtMatmulAlgoCheck(handle, &product, &a, &b, &c, &c, &kernel.algo, &needs) ==
               CUBLAS_STATUS_SUCCESS &&
           needs.workspaceSize <= workspace_bytes;
  }
};

class Cublas : public GpuBlas {
 public:
  Cublas(const std::shared_ptr<GpuRuntime>& gpu, std::optional<int> share)
      : m_workspace(Buffer::on_gpu(gpu, workspace_bytes)), m_share(share) {
    cublasHandle_t handle = nullptr;
    check_cublas(cublasCreate(&handle));
    m_handle.reset(handle);
    check_cublas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    use_stream(nullptr);
  }

  bool multiply(void* stream, const BlasCall& call) override {
    if (gemm_ex_chooses_better(call) && !described(call).gemm_ex_may_hang)
      return multiply_plainly(stream, call);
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

  /// A handle of cuBLAS is also one of cuBLASLt.
  cublasLtHandle_t lt_handle() const { return reinterpret_cast<cublasLtHandle_t>(m_handle.get()); }

  LtProduct& described(const BlasCall& call) {
    if (m_remembered.size() > max_remembered) m_remembered.clear();
    return m_remembered.try_emplace(key_of(call), lt_handle(), call, m_share).first->second;
  }

  bool multiply_with_lt(void* stream, const BlasCall& call) {
    LtProduct& lt = described(call);
    if (!lt.best) return false;
    const BlasScalar alpha(call.alpha, call.input);
    const BlasScalar zero(0, call.input);
    check_cublas(cublasLtMatmul(lt_handle(), &lt.product, alpha.address(), call.a.data, &lt.a,
                                call.b.data, &lt.b, zero.address(), call.c.data, &lt.c, call.c.data,
                                &lt.c, &lt.best->algo, m_workspace.data(true), workspace_bytes,
                                static_cast<cudaStream_t>(stream)));
    return true;
  }

  Buffer m_workspace;
  std::optional<int> m_share;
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

std::unique_ptr<GpuBlas> make_gpu_blas(const std::shared_ptr<GpuRuntime>& gpu,
                                       std::optional<int> share) {
  return std::make_unique<Cublas>(gpu, share);
}

}  // namespace Irida::Impl
