#pragma once

// The kernels of the host-level collectives. They depend on the element type and the operation, so
// they are compiled with the user's code. The rest of a call is in the library.

#include <impl/dense/Irida_Channels.hpp>
#include <impl/dense/algorithms/Irida_LowLatency.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_Instance.hpp>
#include <impl/runtime/Irida_OperationIdentity.hpp>

#include <Kokkos_Core.hpp>

#include <bit>
#include <functional>
#include <optional>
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

/// LowLatencyKernel with a team for each channel, and without a trace.
template <class Step>
struct PlainLowLatencyKernel {
  PlainPlan plan;
  Workspace workspace;
  Step step;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run(team);))
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void run(const Member& team) const {
    const Channel channel(workspace, team.league_rank(), plan.call);
    PacketRound<Member> round(team, channel);
    const int first = team.league_rank() * plan.per_channel;
    step.in_packets(round, plan, first, min(plan.per_channel, plan.count - first));
    round.finish();
  }
};

/// A step as the library sees it. Only the member for the caller's kind of instance is set.
struct StepRef {
  FunctionRef<bool(TeamChannel<SingleThread>&, const Tile<CallPlan>&)> on_host = {};
  GpuLauncher<Workspace, CallPlan> on_gpu = {};
};

/// A thread for each word that a team sends, and a wavefront for the headers. A smaller team starts
/// sooner.
inline int threads_for_packets(const CallPlan& plan, int ranks) {
  using Backend = ExecutionBackend<Kokkos::DefaultExecutionSpace>;
  constexpr std::int64_t wavefront = Backend::wavefront_size;
  const auto words = static_cast<std::uint64_t>(
      divide_up<std::int64_t>(min(plan.count, plan.schedule.per_channel) * plan.element_bytes, 8));
  const auto places = static_cast<std::int64_t>(std::bit_ceil(words)) * max(ranks - 1, 1);
  return static_cast<int>(
      min<std::int64_t>(align_up(places, wavefront) + wavefront, Backend::team_size));
}

template <class Step>
void launch_step(const Step& step, const Instance& instance, const std::string& label, int teams,
                 const Workspace& workspace, const CallPlan& plan) {
  if constexpr (LowLatencyStep<Step>) {
    if (plan.schedule.in_packets) {
      const int threads = threads_for_packets(plan, workspace.peers.size);
      const std::optional<PlainPlan> plain = PlainPlan::of(plan);
      if (plain && teams == plan.schedule.channels && workspace.status_page.trace.device == nullptr)
        return launch_on_gpu(instance, label, teams,
                             PlainLowLatencyKernel<Step>{*plain, workspace, step}, threads);
      return launch_on_gpu(instance, label, teams, LowLatencyKernel<Step>{workspace, plan, step},
                           threads);
    }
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
  std::int64_t row_bytes;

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

/// Combines rows on the calling thread. It owns its operation.
using HostCombiner = std::function<void(const GroupRows&)>;

/// A GPU's call may use its host side too, since MPI may have left the rows in host memory.
struct CombinerRef : ReductionKernelRef<GroupRows> {
  FunctionRef<HostCombiner()> copy = {};  ///< empty unless the work may outlast the call
  bool may_hold_addresses = false;  ///< the operation has members, and they are not all values
};

/// `Op` is the user's operation, and `Applied` the same or a WithInit.
template <bool OnGpu, bool Outlasts, class T, class Op, class Applied>
CombinerRef combiner_ref(const Applied& applied) {
  using Kernel = CombineKernel<T, Applied>;
  CombinerRef combiner{reduction_kernel_ref<OnGpu, Kernel, GroupRows>(applied)};
  combiner.may_hold_addresses = !std::is_empty_v<Op> && value_bytes<Op> == 0;
  if constexpr (Outlasts) {
    combiner.copy = {applied, [](const Applied& op) -> HostCombiner {
                       return [op](const GroupRows& rows) { Kernel::run({0, 1}, rows, op); };
                     }};
  }
  return combiner;
}

}  // namespace Irida::Impl
