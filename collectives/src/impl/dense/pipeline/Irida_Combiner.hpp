#pragma once

// Combining what MPI has brought from the other nodes.

#include <impl/dense/Irida_Kernels.hpp>
#include <impl/runtime/Irida_Combine.hpp>

#include <string>

namespace Irida::Impl {

/// A row of `length` elements from each of `count` groups of ranks, this one's not among them.
struct Rows {
  std::byte* received;
  std::int64_t pitch;
  std::byte* own;
  std::byte* result;
  int own_index;
  int count;
  std::int64_t length;

  KOKKOS_FORCEINLINE_FUNCTION RankBuffers operator[](int index) const {
    return {index == own_index ? own : received + index * pitch, result, 0};
  }
};

template <class T, class Op>
struct CombineKernel {
  Rows rows;
  Op op;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((combine_packs<T, 1, false>(all_workers_of(team), op, rows, rows.count,
                                                    {0, 1}, 0, rows.length);))
  }
};

struct AnyCombiner {
  const void* op = nullptr;
  bool commutes = false;
  void (*run_on_host)(const void* op, const Rows& rows) = nullptr;
  void (*run_on_gpu)(const void* op, const void* exec, const std::string& label, int teams,
                     const Rows& rows) = nullptr;
};

template <bool OnGpu, class T, class Op>
AnyCombiner any_combiner(const Op& op) {
  AnyCombiner any{&op, std::is_base_of_v<BuiltInOperation, Op> && std::is_arithmetic_v<T>};
  any.run_on_host = [](const void* erased, const Rows& rows) {
    combine<T>(Workers<false>{0, 1}, *static_cast<const Op*>(erased), rows, rows.count, {0, 1}, 0,
               rows.length);
  };
  if constexpr (OnGpu) {
    any.run_on_gpu = [](const void* erased, const void* exec, const std::string& label, int teams,
                        const Rows& rows) {
      launch_on_gpu(exec, label, teams,
                    CombineKernel<T, Op>{rows, *static_cast<const Op*>(erased)});
    };
  }
  return any;
}

}  // namespace Irida::Impl
