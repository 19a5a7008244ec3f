// The part of a BLAS with 64-bit integers that Irida can meet, for a test to put in front of the
// one that Irida was built with.

#include <cstdint>
#include <cstdlib>

using Int = std::int64_t;

extern "C" {

// NOLINTBEGIN(readability-identifier-naming): Fortran's names
double ddot_(const Int* n, const double* x, const Int* x_step, const double* y, const Int* y_step) {
  double sum = 0;
  for (Int i = 0; i < *n; ++i) sum += x[i * *x_step] * y[i * *y_step];
  return sum;
}

// A caller with 32-bit integers would make these read far out of bounds.
void sgemm_() {
  std::abort();
}
void dgemm_() {
  std::abort();
}
// NOLINTEND(readability-identifier-naming)

void cblas_dgemm() {
  std::abort();
}  // the soak multiplies floats

/// For matrices that are stored by columns, and a beta of zero.
void cblas_sgemm(int, int a_form, int b_form, Int m, Int n, Int k, float alpha, const float* a,
                 Int a_pitch, const float* b, Int b_pitch, float, float* c, Int c_pitch) {
  constexpr int plain = 111;
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < m; ++i) {
      float sum = 0;
      for (Int l = 0; l < k; ++l)
        sum += a[a_form == plain ? i + l * a_pitch : l + i * a_pitch] *
               b[b_form == plain ? l + j * b_pitch : j + l * b_pitch];
      c[i + j * c_pitch] = alpha * sum;
    }
  }
}
}
