#pragma once

// Products on the host by the libraries that the build found.

#include <impl/blas/Irida_BlasCall.hpp>

#include <optional>

namespace Irida::Impl {

/// Calls gemm(alpha, call), with an alpha of the elements' type. Returns false instead if a host's
/// BLAS cannot take these elements or these matrices.
template <class Gemm>
bool with_blas_call(const Product& product, const Matrix& out, const Gemm& gemm) {
  const std::optional call = as_blas_call(product, out);
  if (!call || product.input != accumulator_of(product.input)) return false;
  const auto narrow_alpha = static_cast<float>(product.alpha);
  if (product.input == Precision::Float) gemm(narrow_alpha, *call);
  if (product.input == Precision::Double) gemm(product.alpha, *call);
  if (product.input == Precision::ComplexFloat) gemm(ComplexFloat(narrow_alpha), *call);
  if (product.input == Precision::ComplexDouble) gemm(ComplexDouble(product.alpha), *call);
  return true;
}

/// Whether the Fortran BLAS of this process takes 32-bit integers, as Kokkos Kernels assumes.
bool fortran_blas_takes_int();

/// These store the product in `out` with one call of the library. They return false if Irida was
/// built without it, or it cannot take these matrices.
bool multiply_with_blas(const Product& product, const Matrix& out);
bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace& exec,
                                  const Product& product, const Matrix& out);

}  // namespace Irida::Impl
