#pragma once

// Operands of a GEMM that are the transpose or the adjoint of a View. No element is copied.

#include <type_traits>

namespace Irida {

/// What transposed() and adjoint() return. It shares the matrix's memory, as a copy of a View does.
/// Only the GEMM functions take it.
template <class View, bool Transposes, bool Conjugates>
struct MatrixOperand {
  static constexpr bool transposes = Transposes;
  static constexpr bool conjugates = Conjugates;

  View view;
};

namespace Impl {

/// Any argument of a GEMM as a MatrixOperand. It refers to a plain View, and does not copy it.
template <class View>
MatrixOperand<const View&, false, false> as_operand(const View& view) {
  return {view};
}
template <class View, bool Transposes, bool Conjugates>
MatrixOperand<const View&, Transposes, Conjugates> as_operand(
    const MatrixOperand<View, Transposes, Conjugates>& operand) {
  return {operand.view};
}

template <class Operand>
using OperandView = std::remove_cvref_t<decltype(Operand::view)>;

template <class T>
concept ViewOrOperand = requires { typename T::memory_space; } || requires { T::transposes; };

template <bool Conjugates, class Operand>
auto flipped(const Operand& operand) {
  return MatrixOperand<OperandView<Operand>, !Operand::transposes,
                       Operand::conjugates != Conjugates>{operand.view};
}

}  // namespace Impl

/// The transpose of a matrix, to be passed to a GEMM as A, B or C. Does not block or throw.
/// \param matrix a View or SymmetricView of rank 2, or a result of transposed() or adjoint()
/// \return an operand whose element (i, j) is matrix(j, i)
template <Impl::ViewOrOperand Matrix>
auto transposed(const Matrix& matrix) {
  return Impl::flipped<false>(Impl::as_operand(matrix));
}

/// The conjugate transpose of a matrix, to be passed to a GEMM as A or B. For real elements it is
/// the transpose. Does not block or throw.
/// \param matrix a View or SymmetricView of rank 2, or a result of transposed() or adjoint()
/// \return an operand whose element (i, j) is the complex conjugate of matrix(j, i)
template <Impl::ViewOrOperand Matrix>
auto adjoint(const Matrix& matrix) {
  return Impl::flipped<true>(Impl::as_operand(matrix));
}

}  // namespace Irida
