#pragma once

#include <impl/dense/Irida_Kernels.hpp>

#include <cstdint>

namespace Irida::Impl {

/// A collective with uneven blocks runs as if all were as long as the longest that any rank sends.
/// This plan cuts each piece of a block off at the block's real end. A view that is not split is
/// block 0. `Table` is a pointer on the host, and an array in a GPU kernel's arguments.
template <class Table>
struct UnevenPlan : CallPlan {
  static constexpr bool has_even_blocks = false;

  Table in_starts;     ///< the first element of each input block, and then the end of the last
  Table out_starts;    ///< the same for the output
  Table their_starts;  ///< where the block for this rank starts in each rank's input

  KOKKOS_FORCEINLINE_FUNCTION Piece in_piece(int block, std::int64_t first,
                                             std::int64_t length) const {
    return cut(in.block.data, in_starts[block], in_starts[block + 1], first, length);
  }
  KOKKOS_FORCEINLINE_FUNCTION Piece out_piece(int block, std::int64_t first,
                                              std::int64_t length) const {
    return cut(out.block.data, out_starts[block], out_starts[block + 1], first, length);
  }
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t elements_before(int /*receiver*/, int sender) const {
    return their_starts[sender];
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION static Piece cut(std::byte* data, std::int64_t start,
                                               std::int64_t end, std::int64_t first,
                                               std::int64_t length) {
    const std::int64_t from = min(start + first, end);
    return {data, from, min(length, end - from)};
  }
};

using HostUnevenPlan = UnevenPlan<const std::int64_t*>;

}  // namespace Irida::Impl
