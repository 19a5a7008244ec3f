#pragma once

// The kernels of the host-level collectives. They depend on the element type and the operation, so
// they are compiled with the user's code. The rest of a call is in the library.

#include <impl/dense/Irida_Channels.hpp>
#include <impl/dense/algorithms/Irida_LowLatency.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <Kokkos_Core.hpp>

#include <string>

namespace Irida::Impl {

using CallPlan = Plan<max_view_rank>;
using CallRequest = Request<max_view_rank>;

template <class PlanType, class Step>
struct CollectiveKernel {
  Workspace workspace;
  PlanType plan;
  Step step;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE(
        (run_channels(team, team.league_rank(), team.league_size(), workspace, plan, step);))
  }
};

template <class Step>
struct LowLatencyKernel {
  Workspace workspace;
  CallPlan plan;
  Step step;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run_low_latency_channels(team, team.league_rank(), team.league_size(),
                                                  workspace, plan, step);))
  }
};

/// A step as the library sees it. Only the member for the caller's kind of instance is set.
struct StepRef {
  FunctionRef<bool(TeamChannel<SingleThread>&, const Tile<CallPlan>&)> on_host = {};
  GpuLauncher<Workspace, CallPlan> on_gpu = {};
};

template <class Step>
void launch_step(const Step& step, const Instance& instance, const std::string& label, int teams,
                 const Workspace& workspace, const CallPlan& plan) {
  if constexpr (LowLatencyStep<Step>) {
    if (plan.schedule.in_packets)
      return launch_on_gpu(instance, label, teams, LowLatencyKernel<Step>{workspace, plan, step});
  }
  launch_on_gpu(instance, label, teams, CollectiveKernel<CallPlan, Step>{workspace, plan, step});
}

template <bool OnGpu, class Step>
StepRef step_ref(const Step& step) {
  if constexpr (OnGpu) {
    return {.on_gpu = {step, [](const auto&... arguments) { launch_step(arguments...); }}};
  } else {
    return {.on_host = step};
  }
}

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
