// GpuBlas with rocBLAS, which has no products of FP8 elements.

#include <Irida_Error.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/util/Irida_Text.hpp>

#include <rocblas/rocblas.h>

#include <type_traits>

namespace Irida::Impl {
namespace {

void check_rocblas(rocblas_status status) {
  if (status != rocblas_status_success)
    throw Error(text("rocBLAS failed: ", rocblas_status_to_string(status)));
}

rocblas_datatype data_type(Precision precision) {
  // clang-format off
  switch (precision) {
    case Precision::Half:          return rocblas_datatype_f16_r;
    case Precision::BFloat:        return rocblas_datatype_bf16_r;
    case Precision::Float:         return rocblas_datatype_f32_r;
    case Precision::Double:        return rocblas_datatype_f64_r;
    case Precision::ComplexFloat:  return rocblas_datatype_f32_c;
    case Precision::ComplexDouble: return rocblas_datatype_f64_c;
    case Precision::E4M3:
    case Precision::E5M2:          break;
  }
  // clang-format on
  return rocblas_datatype_invalid;
}

rocblas_operation operation_on(const BlasMatrix& matrix) {
  if (matrix.operation == BlasOperation::Plain) return rocblas_operation_none;
  return matrix.operation == BlasOperation::Transpose ? rocblas_operation_transpose
                                                      : rocblas_operation_conjugate_transpose;
}

class Rocblas : public GpuBlas {
 public:
  explicit Rocblas(const std::shared_ptr<GpuRuntime>& gpu)
      : m_workspace(Buffer::on_gpu(gpu, workspace_bytes)) {
    rocblas_handle handle = nullptr;
    check_rocblas(rocblas_create_handle(&handle));
    m_handle.reset(handle);
    // ROCm 6.4 deprecates this call, but would sum with atomics, in any order, without it.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    check_rocblas(rocblas_set_atomics_mode(handle, rocblas_atomics_not_allowed));
#pragma GCC diagnostic pop
    check_rocblas(rocblas_set_workspace(handle, m_workspace.data(true), workspace_bytes));
  }

  bool multiply(void* stream, const BlasCall& call) override {
    const BlasScalar alpha(call.alpha, call.input);
    const BlasScalar zero(0, call.input);
    const rocblas_datatype input = data_type(call.input);
    const rocblas_datatype output = data_type(call.output);
    check_rocblas(rocblas_set_stream(m_handle.get(), static_cast<hipStream_t>(stream)));
    const rocblas_status status = rocblas_gemm_ex(
        m_handle.get(), operation_on(call.a), operation_on(call.b), call.c.rows, call.c.columns,
        call.k, alpha.address(), call.a.data, input, call.a.pitch, call.b.data, input, call.b.pitch,
        zero.address(), call.c.data, output, call.c.pitch, call.c.data, output, call.c.pitch,
        data_type(accumulator_of(call.input)), rocblas_gemm_algo_standard, 0, 0);
    // This one says that the product was made, but that more workspace would have been faster.
    if (status != rocblas_status_perf_degraded) check_rocblas(status);
    return true;
  }

 private:
  /// rocBLAS cannot grow it, so it is generous.
  static constexpr std::size_t workspace_bytes = 128 << 20;

  Buffer m_workspace;
  std::unique_ptr<std::remove_pointer_t<rocblas_handle>, decltype(&rocblas_destroy_handle)>
      m_handle{nullptr, rocblas_destroy_handle};
};

}  // namespace

bool gpu_blas_takes(Precision input) {
  return data_type(input) != rocblas_datatype_invalid;
}

std::unique_ptr<GpuBlas> make_gpu_blas(const std::shared_ptr<GpuRuntime>& gpu, std::optional<int>) {
  return std::make_unique<Rocblas>(gpu);
}

}  // namespace Irida::Impl
