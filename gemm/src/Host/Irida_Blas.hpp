#pragma once

#include <impl/mainloop/Irida_MainLoop.hpp>

#include <optional>

namespace Irida::Impl {

/// c = op(a) op(b), as every BLAS takes it.
struct BlasCall {
  struct Columns {
    char operation;  ///< 'N' or 'T'
    std::byte* data;
    int rows;  ///< these two as stored
    int columns;
    int pitch;
  };

  Columns a;
  Columns b;
  Columns c;
  int depth;
};

/// Nothing if a matrix has gaps along both dimensions, or the depth is zero.
std::optional<BlasCall> as_blas_call(const Product& product, const Matrix& out);

/// Stores the product in `out` with one call of BLAS, or returns false if the library was built
/// without it, or it cannot take these matrices.
bool multiply_with_blas(Precision precision, const Product& product, const Matrix& out);

}  // namespace Irida::Impl
