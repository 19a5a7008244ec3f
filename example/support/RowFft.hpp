#pragma once

// 1-D Fourier transforms by the back end's library: cuFFT, hipFFT or FFTW.

#include <Kokkos_Core.hpp>

#if defined(KOKKOS_ENABLE_CUDA)
#include <cufft.h>
#define GPU_FFT(name) cufft##name
#define GPU_FFT_CONSTANT(name) CUFFT_##name
#elif defined(KOKKOS_ENABLE_HIP)
#include <hipfft/hipfft.h>
#define GPU_FFT(name) hipfft##name
#define GPU_FFT_CONSTANT(name) HIPFFT_##name
#else
#include <fftw3.h>
#endif

#include <stdexcept>

/// A plan for transforming, in place, `rows` rows of `length` numbers that follow each other from
/// `data` on. The transforms are ordered on `exec`, and neither is normalised.
class RowFft {
 public:
  RowFft(const Kokkos::DefaultExecutionSpace& exec, Kokkos::complex<double>* data, int length,
         int rows)
      : m_exec(exec), m_data(reinterpret_cast<Number*>(data)), m_is_empty(rows == 0) {
    if (!m_is_empty) create(length, rows);
  }
  RowFft(const RowFft&) = delete;
  RowFft& operator=(const RowFft&) = delete;
  ~RowFft() {
    if (!m_is_empty) destroy();
  }

  void forward() const {
    if (!m_is_empty) transform(-1);
  }
  void backward() const {
    if (!m_is_empty) transform(1);
  }

 private:
#if defined(GPU_FFT)
  using Number = GPU_FFT(DoubleComplex);

  static void check(GPU_FFT(Result) result) {
    if (result != GPU_FFT_CONSTANT(SUCCESS)) throw std::runtime_error("a 1-D transform failed");
  }
  void create(int length, int rows) {
    check(GPU_FFT(Plan1d)(&m_plan, length, GPU_FFT_CONSTANT(Z2Z), rows));
#if defined(KOKKOS_ENABLE_CUDA)
    check(cufftSetStream(m_plan, m_exec.cuda_stream()));
#else
    check(hipfftSetStream(m_plan, m_exec.hip_stream()));
#endif
  }
  void transform(int sign) const { check(GPU_FFT(ExecZ2Z)(m_plan, m_data, m_data, sign)); }
  void destroy() {
    m_exec.fence();
    static_cast<void>(GPU_FFT(Destroy)(m_plan));
  }

  GPU_FFT(Handle) m_plan {};
#else
  using Number = fftw_complex;

  void create(int length, int rows) {
    const auto plan = [&](int sign) {
      return fftw_plan_many_dft(1, &length, rows, m_data, nullptr, 1, length, m_data, nullptr, 1,
                                length, sign, FFTW_ESTIMATE);
    };
    m_forward = plan(FFTW_FORWARD);
    m_backward = plan(FFTW_BACKWARD);
  }
  void transform(int sign) const {
    m_exec.fence();
    fftw_execute(sign == FFTW_FORWARD ? m_forward : m_backward);
  }
  void destroy() {
    fftw_destroy_plan(m_forward);
    fftw_destroy_plan(m_backward);
  }

  fftw_plan m_forward = nullptr;
  fftw_plan m_backward = nullptr;
#endif
  Kokkos::DefaultExecutionSpace m_exec;
  Number* m_data;
  bool m_is_empty;
};

#undef GPU_FFT
#undef GPU_FFT_CONSTANT
