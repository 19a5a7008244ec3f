#pragma once

#include <impl/dense/Irida_Kernels.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

namespace Irida::Impl {

/// Packs or unpacks the same piece of consecutive blocks.
struct PackKernel {
  Operand<max_view_rank> operand;
  Order order;
  Piece piece;
  int blocks;
  std::byte* packed;
  bool pack;

  /// Runs it on the scope's instance.
  void launch(const OperationScope& scope) const;

  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Workers<Interleaved> workers) const {
    IRIDA_IMPL_UNROLL(1)
    for (int b = 0; b < blocks; ++b) {
      copy_piece(workers, operand.block, operand.is_dense(order), order,
                 {piece.data + b * operand.block_stride, piece.first, piece.length},
                 packed + b * piece.length * operand.block.element_bytes, pack);
    }
  }
};

/// The order in which elements travel if the ranks have not agreed on one first: that of the
/// default layout.
inline Order default_order(const ContextState& state) {
  return state.platform().gpu ? Order::FirstFastest : Order::LastFastest;
}

}  // namespace Irida::Impl
