#include <impl/blas/Irida_BlasCall.hpp>

#include <limits>

namespace Irida::Impl {
namespace {

/// Nothing unless the columns of `stored` are contiguous.
std::optional<BlasMatrix> by_columns(const Matrix& stored, BlasOperation operation) {
  const bool is_contiguous = stored.stride[0] == stored.element_bytes || stored.extent[0] == 1;
  const std::int64_t pitch =
      stored.extent[1] == 1 ? stored.extent[0] : stored.stride[1] / stored.element_bytes;
  if (!is_contiguous || pitch < stored.extent[0] || pitch > std::numeric_limits<int>::max())
    return std::nullopt;
  return BlasMatrix{operation, stored.data, static_cast<int>(stored.extent[0]),
                    static_cast<int>(stored.extent[1]), static_cast<int>(pitch)};
}

std::optional<BlasMatrix> as_blas_operand(const Matrix& matrix, bool conjugates) {
  if (conjugates) return by_columns(transposed(matrix), BlasOperation::Adjoint);
  const std::optional plain = by_columns(matrix, BlasOperation::Plain);
  return plain ? plain : by_columns(transposed(matrix), BlasOperation::Transpose);
}

}  // namespace

bool has_blas_columns(const Matrix& matrix) {
  return by_columns(matrix, BlasOperation::Plain).has_value();
}

std::optional<BlasCall> as_blas_call(const Product& product, const Matrix& out) {
  if (product.k() == 0) return std::nullopt;
  // A single row or column of C can be read in both ways, of which one may suit the operands.
  for (const bool transposes : {false, true}) {
    const Product call = transposes ? transposed(product) : product;
    const std::optional c = by_columns(transposes ? transposed(out) : out, BlasOperation::Plain);
    const std::optional a = as_blas_operand(call.a, call.conjugates_a);
    const std::optional b = as_blas_operand(transposed(call.b), call.conjugates_b);
    if (a && b && c) return BlasCall{*a, *b, *c, call.k(), call.alpha, call.input, call.output};
  }
  return std::nullopt;
}

}  // namespace Irida::Impl
