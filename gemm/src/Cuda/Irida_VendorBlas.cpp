// GpuBlas with cuBLAS and cuBLASLt.

#include <Cuda/Irida_CublasKernelChoice.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/heap/Irida_Buffer.hpp>

#include <map>
#include <optional>

namespace Irida::Impl {
namespace Cublas {
namespace {

/// On an H200, cuBLASLt's kernels for these products take up to two fifths longer. For smaller ones
/// it matters more that cublasGemmEx chooses anew in every call.
bool gemm_ex_chooses_better(const BlasCall& call) {
  return has_imaginary_part(call.input) &&
         multiply_adds(call) >= (call.k >= 4096 ? 1 << 22 : 1 << 25);
}

class Library : public GpuBlas {
 public:
  Library(const std::shared_ptr<GpuRuntime>& gpu, std::optional<int> share)
      : m_workspace(Buffer::on_gpu(gpu, workspace_bytes)), m_share(share) {
    cublasHandle_t handle = nullptr;
    check_cublas(cublasCreate(&handle));
    m_handle.reset(handle);
    check_cublas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    use_stream(nullptr);
  }

  bool multiply(void* stream, const BlasCall& call) override {
    if (gemm_ex_chooses_better(call) && !(m_share && described(call).gemm_ex_may_hang))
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
}  // namespace Cublas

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
  return std::make_unique<Cublas::Library>(gpu, share);
}

}  // namespace Irida::Impl
