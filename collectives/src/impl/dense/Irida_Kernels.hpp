#pragma once

// Launching a collective on the caller's instance. Only this much of a call is compiled with the
// caller's code; the rest is in the library and reaches it through function pointers.

#include <impl/backend/Irida_Backend.hpp>
#include <impl/dense/Irida_TileLoop.hpp>
#include <impl/dense/algorithms/Irida_LowLatency.hpp>

#include <Kokkos_Core.hpp>

#include <string>

namespace Irida::Impl {

using CallPlan = Plan<max_view_rank>;
using CallRequest = Request<max_view_rank>;

/// Work for the teams of a host kernel, each of which is one thread.
struct HostWork {
  void (*run)(const void* data, int team, int teams);
  const void* data;

  template <class Member>
  KOKKOS_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_HOST((run(data, team.league_rank(), team.league_size());))
  }
};

/// An execution space instance of any type. A GPU's is always a DefaultExecutionSpace.
struct Instance {
  const void* exec;
  void* stream;
  bool is_gpu;
  bool is_synchronous;
  void (*fence)(const void* exec, const std::string& label);
  /// Launches up to `teams` teams, and waits for them. Null for a GPU.
  void (*launch_on_host)(const void* exec, const std::string& label, int teams, HostWork work);
};

template <class ExecutionSpace>
Instance instance_of(const ExecutionSpace& exec) {
  using Backend = ExecutionBackend<ExecutionSpace>;
  Instance instance{&exec,
                    Backend::stream(exec),
                    Backend::is_gpu,
                    Backend::is_synchronous,
                    [](const void* erased, const std::string& label) {
                      static_cast<const ExecutionSpace*>(erased)->fence(label);
                    },
                    nullptr};
  if constexpr (!Backend::is_gpu) {
    instance.launch_on_host = [](const void* erased, const std::string& label, int teams,
                                 HostWork work) {
      const auto& space = *static_cast<const ExecutionSpace*>(erased);
      const Kokkos::TeamPolicy<ExecutionSpace> policy(space, min(teams, space.concurrency()), 1);
      Kokkos::parallel_for(label, policy, work);
      if (!Backend::is_synchronous) space.fence(label);
    };
  }
  return instance;
}

/// Does nothing in a build without a GPU, where it is never called.
template <int TeamSize = ExecutionBackend<Kokkos::DefaultExecutionSpace>::team_size, class Kernel,
          class ExecutionSpace = Kokkos::DefaultExecutionSpace>
void launch_on_gpu([[maybe_unused]] const void* exec, [[maybe_unused]] const std::string& label,
                   [[maybe_unused]] int teams, [[maybe_unused]] const Kernel& kernel) {
  if constexpr (ExecutionBackend<ExecutionSpace>::is_gpu) {
    const Kokkos::TeamPolicy<ExecutionSpace, Kokkos::LaunchBounds<TeamSize, 1>> policy(
        *static_cast<const ExecutionSpace*>(exec), teams, TeamSize);
    // Without the hint, a large functor goes through constant memory, and the host then waits for
    // the last kernel that used it.
    Kokkos::parallel_for(label,
                         Kokkos::Experimental::require(
                             policy, Kokkos::Experimental::WorkItemProperty::HintLightWeight),
                         kernel);
  }
}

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

static_assert(!ExecutionBackend<Kokkos::DefaultExecutionSpace>::is_gpu ||
                  ExecutionBackend<Kokkos::DefaultExecutionSpace>::team_size >=
                      Workspace::packets >> Workspace::packets_per_thread_shift,
              "run_packets assumes that a GPU's team has all the threads that it needs");

template <class Step>
struct LowLatencyKernel {
  Workspace workspace;
  CallPlan plan;
  Step step;
  bool whole_words;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((
        const int index = team.league_rank(); if (whole_words) [[likely]] {
          run_low_latency_channels<true>(team, index, team.league_size(), workspace, plan, step,
                                         nullptr);
        } else {
          run_low_latency_channels<false>(team, index, team.league_size(), workspace, plan, step,
                                          nullptr);
        }))
  }
};

/// A step of any type. Only the function for the caller's kind of instance is set.
struct AnyStep {
  const void* step = nullptr;
  bool (*run_on_host)(const void* step, TeamChannel<SingleThread>& channel,
                      const Tile<CallPlan>& tile) = nullptr;
  void (*run_on_gpu)(const void* step, const void* exec, const std::string& label, int teams,
                     const Workspace& workspace, const CallPlan& plan) = nullptr;

  KOKKOS_FUNCTION bool operator()([[maybe_unused]] TeamChannel<SingleThread>& channel,
                                  [[maybe_unused]] const Tile<CallPlan>& tile) const {
    bool succeeded = false;
    KOKKOS_IF_ON_HOST((succeeded = run_on_host(step, channel, tile);))
    return succeeded;
  }
};

template <bool OnGpu, class Step>
AnyStep any_step(const Step& step) {
  AnyStep any{&step};
  if constexpr (OnGpu) {
    any.run_on_gpu = [](const void* erased, const void* exec, const std::string& label, int teams,
                        const Workspace& workspace, const CallPlan& plan) {
      const Step& typed = *static_cast<const Step*>(erased);
      if constexpr (requires { typed.combine_rows(Workers<true>{}, nullptr, 0, 0); }) {
        if (plan.schedule.packet_shift != 0)
          return launch_on_gpu(
              exec, label, teams,
              LowLatencyKernel<Step>{workspace, plan, typed, has_whole_words(plan)});
      }
      launch_on_gpu(exec, label, teams, CollectiveKernel<CallPlan, Step>{workspace, plan, typed});
    };
  } else {
    any.run_on_host = [](const void* erased, TeamChannel<SingleThread>& channel,
                         const Tile<CallPlan>& tile) {
      return (*static_cast<const Step*>(erased))(channel, tile);
    };
  }
  return any;
}

}  // namespace Irida::Impl
