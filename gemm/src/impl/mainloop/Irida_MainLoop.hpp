#pragma once

// A main loop computes one tile of a product. It is all that the patterns need from a back end.

#include <impl/Irida_ElementTypes.hpp>
#include <impl/Irida_Matrix.hpp>

#include <concepts>

namespace Irida::Impl {

/// alpha A B. Both operands have K as their second extent: `a` is M by K, and `b` is the transpose
/// of B, N by K. So swapping the two gives the transposed product. In each, either the rows or the
/// columns are contiguous and aligned as the loop asks, or padded with zeros up to that alignment.
struct Product {
  Matrix a;
  Matrix b;
  double alpha;
  Precision input;
  Precision output;
  /// Whether an operand's complex conjugate is meant. A GPU's main loop only gets real operands.
  bool conjugates_a = false;
  bool conjugates_b = false;

  KOKKOS_FORCEINLINE_FUNCTION int k() const { return static_cast<int>(a.extent[1]); }
};

KOKKOS_FORCEINLINE_FUNCTION Product transposed(const Product& p) {
  return {p.b, p.a, p.alpha, p.input, p.output, p.conjugates_b, p.conjugates_a};
}

/// All threads of the team call multiply(team, product, top, left, out). It stores the tile of the
/// product that starts at (top, left) in `out`, which is no larger than the loop's tile. It need
/// not end with a barrier.
///
/// The elements of `out` have the type `product.output`, whose real part is one of the loop's
/// Types::Outputs. If they are complex and the operands are real, columns 2j and 2j + 1 of the
/// product are the two parts of column j of `out`; see store_result().
///
/// `has_feeder` says that threads outside the team load the operands, and so it is they who wait
/// for a gathered A.
template <class Loop, class Team>
concept MainLoop = requires(Loop loop, Team team, Product product, std::int64_t at, Matrix out) {
  { Loop::has_feeder } -> std::convertible_to<bool>;
  loop.multiply(team, product, at, at, out);
};

/// What a GPU's main loop adds, so that GemmTeams can launch it: its team's size, its tile, and the
/// bytes of shared memory (LDS) that it is constructed from. GemmKernel explains the other two.
template <class Loop>
concept LaunchableLoop = requires(std::byte* memory) {
  requires Loop::threads > 0 && Loop::tile_rows > 0 && Loop::tile_columns > 0;
  requires Loop::memory_bytes > 0;
  Loop{memory};
  { Loop::thin_rows } -> std::convertible_to<int>;
  { Loop::needs_k_major } -> std::convertible_to<bool>;
};

/// Whether an operand of a Product is contiguous along K.
KOKKOS_FORCEINLINE_FUNCTION bool is_k_major(const Matrix& operand) {
  return operand.stride[1] == operand.element_bytes;
}

/// The operand or its transpose, whichever has contiguous rows.
inline Matrix lines_of(const Matrix& operand) {
  return is_k_major(operand) ? operand : transposed(operand);
}

/// Scales, rounds and stores one element of a tile, unless it is past the edge. Output is the type
/// of the elements of `out`, or of their parts.
template <class Output, class Accumulator>
KOKKOS_FORCEINLINE_FUNCTION void store_result(const Matrix& out, int row, int column, double alpha,
                                              Accumulator sum) {
  const int in_pairs = out.element_bytes > std::int64_t{sizeof(Output)} ? 1 : 0;
  if (row < static_cast<int>(out.extent[0]) && column >> in_pairs < static_cast<int>(out.extent[1]))
    (&element_at<Output>(out, row, column >> in_pairs))[column & in_pairs] =
        static_cast<Output>(static_cast<Accumulator>(alpha) * sum);
}

}  // namespace Irida::Impl
