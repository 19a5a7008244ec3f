#pragma once

#include <impl/neighbour/pipes/Irida_Pipe.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <algorithm>

namespace Irida::Impl {

template <class Job>
struct PipeKernel {
  Job job;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run_pipes(team, team.league_rank(), team.league_size(), job);))
  }
};

/// Runs a job that has work for `wanted_teams`, and moves `bytes`.
template <class Job>
void launch_pipes(const OperationScope& scope, const Job& job, std::int64_t wanted_teams,
                  std::int64_t bytes) {
  const Instance& instance = scope.instance();
  const auto teams =
      static_cast<int>(std::clamp<std::int64_t>(wanted_teams, 1, scope.resident_teams()));
  constexpr int team_size =
      ExecutionBackend<Kokkos::DefaultExecutionSpace>::team_size + pipe_helpers;
  if (instance.is_gpu)
    return launch_on_gpu<team_size>(instance, scope.function(), teams, PipeKernel<Job>{job});
  instance.run_on_host(scope.function(), teams, bytes,
                       [&](int team, int count) { run_pipes(SingleThread{}, team, count, job); });
  scope.state().throw_if_broken();
}

}  // namespace Irida::Impl
