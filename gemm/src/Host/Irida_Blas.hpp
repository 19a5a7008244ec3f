#pragma once

// Products on the host by the libraries that the build found.

#include <impl/mainloop/Irida_MainLoop.hpp>

#include <optional>

namespace Irida::Impl {

/// A matrix that is stored by columns, as every BLAS takes it.
struct BlasMatrix {
  bool transpose;  ///< the product takes its transpose
  std::byte* data;
  int rows;  ///< these two as stored
  int columns;
  int pitch;  ///< the leading dimension
};

/// c = op(a) op(b). `c.transpose` has been dealt with by swapping the operands.
struct BlasCall {
  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix c;
  int k;
};

/// Nothing if a matrix is contiguous along neither dimension, or K is zero.
std::optional<BlasCall> as_blas_call(const Product& product, const Matrix& out);

/// Calls gemm(alpha, call), with an alpha of the elements' type. Returns false instead if BLAS
/// cannot take these elements or these matrices.
template <class Gemm>
bool with_blas_call(Precision precision, const Product& product, const Matrix& out,
                    const Gemm& gemm) {
  const std::optional call = as_blas_call(product, out);
  if (!call) return false;
  if (precision == Precision::Float) gemm(static_cast<float>(product.alpha), *call);
  if (precision == Precision::Double) gemm(product.alpha, *call);
  return precision == Precision::Float || precision == Precision::Double;
}

/// Whether the Fortran BLAS of this process takes 32-bit integers, as Kokkos Kernels assumes.
bool fortran_blas_takes_int();

/// These store the product in `out` with one call of the library. They return false if Irida was
/// built without it, or it cannot take these matrices.
bool multiply_with_blas(Precision precision, const Product& product, const Matrix& out);
bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace& exec,
                                  Precision precision, const Product& product, const Matrix& out);

}  // namespace Irida::Impl
