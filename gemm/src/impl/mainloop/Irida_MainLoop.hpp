#pragma once

// What the communication patterns need from a back end: a loop that computes one tile.
//
// A loop has `multiply(team, product, top, left, out)`, which all threads of the team call. It
// stores alpha times the product of rows `top` on of x and rows `left` on of y in `out`, whose
// extents are at most the loop's tile's. It need not end with a barrier.

#include <impl/Irida_ElementTypes.hpp>
#include <impl/Irida_Matrix.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <string>

namespace Irida::Impl {

/// alpha x y^T. In x and in y, either the rows or the columns are aligned as the loop asks, or are
/// followed by zeros up to such an alignment.
struct Product {
  Matrix x;
  Matrix y;
  double alpha;

  KOKKOS_FORCEINLINE_FUNCTION int depth() const { return static_cast<int>(x.extent[1]); }
};

KOKKOS_FORCEINLINE_FUNCTION bool runs_along_depth(const Matrix& operand) {
  return operand.stride[1] == operand.element_bytes;
}

/// Scales, rounds and stores one element of a tile, unless it is past the edge.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION void store_sum(const Matrix& out, int row, int column, double alpha,
                                           SumOf<T> sum) {
  if (row < static_cast<int>(out.extent[0]) && column < static_cast<int>(out.extent[1])) {
    *reinterpret_cast<T*>(out.data + row * out.stride[0] + column * out.stride[1]) =
        static_cast<T>(static_cast<SumOf<T>>(alpha) * sum);
  }
}

struct GemmJob;

/// A loop with the patterns around it, for the host side.
struct GemmKernel {
  int tile_rows;  ///< this and the next are 0 if the loop takes any tile
  int tile_columns;
  int alignment;  ///< bytes
  /// Null on the host, where the teams are launched through the instance.
  void (*launch)(const Instance& exec, const std::string& label, int teams, const GemmJob& job);
  void (*run_on_host)(const void* job, int team, int teams);
};

GemmKernel host_gemm_kernel(Precision precision);
/// Defined in a build with a GPU.
GemmKernel gpu_gemm_kernel(Precision precision);

/// Stores the whole product in `out` with Kokkos Kernels, or returns false if that is not at hand.
bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace& exec,
                                  Precision precision, const Product& product, const Matrix& out);

}  // namespace Irida::Impl
