#pragma once

// Reduces the partial results that MPI has brought from the other groups of peers.

#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_Instance.hpp>

namespace Irida::Impl {

/// A row of `length` elements from each of `count` groups. This group's row is at `own`, and the
/// others lie `pitch` bytes apart from `received` on.
struct GroupRows {
  std::byte* received;
  std::int64_t pitch;
  std::byte* own;
  std::byte* result;
  int own_index;
  int count;
  std::int64_t length;

  KOKKOS_FORCEINLINE_FUNCTION RankBuffers operator[](int group) const {
    return {group == own_index ? own : received + group * pitch, result, 0};
  }
};

template <class T, class Op>
struct CombineKernel {
  GroupRows rows;
  Op op;

  static void run(Workers<false> workers, const GroupRows& rows, const Op& op) {
    combine<T>(workers, op, rows, rows.count, {0, 1}, 0, rows.length);
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((combine_packs<T, 1, false>(all_workers_of(team), op, rows, rows.count,
                                                    {0, 1}, 0, rows.length);))
  }
};

/// A GPU's call may use its host side too, since MPI may have left the rows in host memory.
using CombinerRef = ReductionKernelRef<GroupRows>;

}  // namespace Irida::Impl
