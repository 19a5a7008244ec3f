#pragma once

// Reduces the partial results that MPI has brought from the other groups of peers.

#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <string>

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

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Workers<true> workers) const {
    combine_packs<T, 1, false>(workers, op, rows, rows.count, {0, 1}, 0, rows.length);
  }
};

/// A reduction as the library sees it. A GPU's call needs both members, since MPI may have left the
/// rows in host memory.
struct CombinerRef {
  FunctionRef<void(const GroupRows&)> on_host = {};
  GpuLauncher<GroupRows> on_gpu = {};
};

template <bool OnGpu, class T, class Op>
CombinerRef combiner_ref(const Op& operation) {
  CombinerRef combiner;
  combiner.on_host = {operation, [](const Op& op, const GroupRows& rows) {
                        combine<T>(Workers<false>{0, 1}, op, rows, rows.count, {0, 1}, 0,
                                   rows.length);
                      }};
  if constexpr (OnGpu) {
    combiner.on_gpu = {operation, [](const Op& op, const Instance& instance,
                                     const std::string& label, int teams, const GroupRows& rows) {
                         launch_on_gpu(instance, label, teams,
                                       AllWorkersKernel<CombineKernel<T, Op>>{{rows, op}});
                       }};
  }
  return combiner;
}

}  // namespace Irida::Impl
