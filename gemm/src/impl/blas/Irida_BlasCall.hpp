#pragma once

// A product in the terms that every BLAS takes, on the host and on a GPU.

#include <impl/mainloop/Irida_MainLoop.hpp>

#include <optional>

namespace Irida::Impl {

/// What the product takes of a stored matrix.
enum class BlasOperation { Plain, Transpose, Adjoint };

/// A matrix that is stored by columns.
struct BlasMatrix {
  BlasOperation operation;
  std::byte* data;
  int rows;  ///< these two as stored
  int columns;
  int pitch;  ///< the leading dimension
};

/// c = alpha op(a) op(b). If the caller's C is stored by rows, this is the transposed product.
struct BlasCall {
  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix c;
  int k;
  double alpha;
  Precision input;
  Precision output;
};

/// Whether the columns are contiguous, with a leading dimension that BLAS takes.
bool has_blas_columns(const Matrix& matrix);

inline bool is_blas_matrix(const Matrix& matrix) {
  return has_blas_columns(matrix) || has_blas_columns(transposed(matrix));
}

/// Nothing if K is zero, if a matrix fails is_blas_matrix(), or if BLAS would have to conjugate an
/// operand without transposing it.
std::optional<BlasCall> as_blas_call(const Product& product, const Matrix& out);

/// A real number as the alpha or beta of a call with any type of elements.
class BlasScalar {
 public:
  BlasScalar(double value, Precision input)
      : m_floats{static_cast<float>(value), 0},
        m_doubles{value, 0},
        m_is_double(real_part_of(input) == Precision::Double) {}

  const void* address() const {
    return m_is_double ? static_cast<const void*>(m_doubles) : m_floats;
  }

 private:
  alignas(16) float m_floats[2];
  alignas(16) double m_doubles[2];
  bool m_is_double;
};

}  // namespace Irida::Impl
