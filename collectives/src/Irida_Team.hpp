#pragma once

// Collectives on one tile, for use inside a kernel.
//
// A call is made by one team on each rank: those that use the same slot of a TeamWorkspace. All
// threads of the team make it. It begins and ends with a team barrier, and blocks the team until
// its part is complete, so the teams that wait for each other must be resident at the same time.
//
// A call cannot throw. It returns false after a bad argument, a disagreement between the ranks or a
// time-out. The context is then broken, and the next Context::fence throws the cause.

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Operations.hpp>
#include <Irida_TeamWorkspace.hpp>
#include <impl/dense/Irida_TileLoop.hpp>
#include <impl/dense/algorithms/Irida_MoveStep.hpp>
#include <impl/dense/algorithms/Irida_Reduction.hpp>

namespace Irida {
namespace Impl {

struct SlotRef {
  const Workspace& workspace;
  int index;
};

template <class Member>
KOKKOS_FORCEINLINE_FUNCTION SlotRef slot_for(const Member& team, const TeamWorkspace& workspace) {
  return {workspace.impl_workspace(), team.league_rank()};
}

template <class Member>
KOKKOS_FORCEINLINE_FUNCTION SlotRef slot_for(const Member&, const TeamWorkspace::Slot& slot) {
  return {slot.impl_workspace, slot.impl_index};
}

/// The request of a team's call, in the smallest type that holds its views.
template <class Out, class In>
KOKKOS_FORCEINLINE_FUNCTION auto team_request(Collective collective, const Out& out, const In& in,
                                              int dim, const CollectiveConfig& config) {
  return make_request<max(rank_bound<Out>, rank_bound<In>)>(collective, out, in, dim, 0, config);
}

template <class Member, int MaxRank, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_in_team(const Member& team, SlotRef slot,
                                             const Request<MaxRank>& request, const Step& step) {
  const Workspace& workspace = slot.workspace;
  require_status_page(workspace.status_page);
  Failure failure{Activity::TeamCollective, Fault::BadArgument, workspace.rank, 0, 0, 0};
  const Verdict verdict =
      check_request(request, workspace.rank, workspace.peers.size, workspace.has_atomics);
  if (!Arch::on_device && workspace.in_device_memory) {
    failure.fault = Fault::NotOnHost;
  } else if (slot.index < 0 || slot.index >= workspace.channels) {
    failure.fault = Fault::NoSlot;
    failure.expected = static_cast<std::uint64_t>(workspace.channels);
    failure.seen = static_cast<std::uint64_t>(slot.index);
  } else if (verdict.problem == Problem::Extents || verdict.problem == Problem::Indivisible) {
    failure.fault = Fault::Extents;
    failure.expected = static_cast<std::uint64_t>(verdict.expected);
    failure.seen = static_cast<std::uint64_t>(verdict.seen);
  } else if (verdict.problem == Problem::Unallocated) {
    failure.fault = Fault::Unallocated;
  } else if (verdict.problem == Problem::None) {
    Plan<MaxRank> plan;
    make_plan(plan, request, workspace);
    if (!plan.in_place && plainly_overlap(request.in, request.out)) {
      failure.fault = Fault::Overlap;
    } else if (plan.schedule.tile > 0) {
      plan.schedule.per_channel = plan.count;
      if constexpr (Arch::on_device && LowLatencyStep<Step>) {
        if (plan.schedule.in_packets) {
          barrier_before_release(team);
          return run_low_latency(team, team.league_rank(),
                                 Channel(workspace, slot.index, plan.call), plan, 0, step);
        }
      }
      TeamChannel<Member> channel(team, workspace, slot.index, plan.call);
      channel.trace_as(team.league_rank());
      const bool succeeded = channel.ok() && run_tiles(channel, plan, {0, plan.count}, step);
      team.team_barrier();
      return succeeded;
    }
  }
  // Fatal, since the other ranks' teams may be waiting for this one.
  post_fatal_failure(workspace.status_page, failure);
  return false;
}

}  // namespace Impl

namespace Team {

/// Irida::all_reduce() on one tile. It blocks and fails as described at the top of this file.
/// \param team the calling team
/// \param workspace a TeamWorkspace, or one of its slots
/// \param out, in, op, config as for Irida::all_reduce()
/// \return false if the call has failed
template <Impl::TeamHandle Member, class Slot, class Out, class In, class Op = Sum>
KOKKOS_FORCEINLINE_FUNCTION bool all_reduce(const Member& team, const Slot& workspace,
                                            const Out& out, const In& in, const Op& op = {},
                                            const CollectiveConfig& config = {}) {
  using T = typename In::non_const_value_type;
  const Impl::SlotRef slot = Impl::slot_for(team, workspace);
  auto request = Impl::team_request(Collective::AllReduce, out, in, 0, config);
  Impl::set_operation<T>(request, op, slot.workspace.runs_one_program);
  return Impl::traits_of(config.algorithm).passes_partial_results
             ? Impl::run_in_team(team, slot, request, Impl::PartialsStep<T, Op>{op})
             : Impl::run_in_team(team, slot, request, Impl::ReduceStep<T, Op>{op});
}

/// Irida::reduce_scatter() on one tile. It blocks and fails as described at the top of this file.
/// \param team the calling team
/// \param workspace a TeamWorkspace, or one of its slots
/// \param out, in, op, dim, config as for Irida::reduce_scatter()
/// \return false if the call has failed
template <Impl::TeamHandle Member, class Slot, class Out, class In, class Op = Sum>
KOKKOS_FORCEINLINE_FUNCTION bool reduce_scatter(const Member& team, const Slot& workspace,
                                                const Out& out, const In& in, const Op& op = {},
                                                int dim = 0, const CollectiveConfig& config = {}) {
  using T = typename In::non_const_value_type;
  const Impl::SlotRef slot = Impl::slot_for(team, workspace);
  auto request = Impl::team_request(Collective::ReduceScatter, out, in, dim, config);
  Impl::set_operation<T>(request, op, slot.workspace.runs_one_program);
  return Impl::run_in_team(team, slot, request, Impl::ReduceStep<T, Op>{op});
}

/// Irida::all_gather() on one tile. It blocks and fails as described at the top of this file.
/// \param team the calling team
/// \param workspace a TeamWorkspace, or one of its slots
/// \param out, in, dim, config as for Irida::all_gather()
/// \return false if the call has failed
template <Impl::TeamHandle Member, class Slot, class Out, class In>
KOKKOS_FORCEINLINE_FUNCTION bool all_gather(const Member& team, const Slot& workspace,
                                            const Out& out, const In& in, int dim = 0,
                                            const CollectiveConfig& config = {}) {
  return Impl::run_in_team(team, Impl::slot_for(team, workspace),
                           Impl::team_request(Collective::AllGather, out, in, dim, config),
                           Impl::MoveStep{});
}

/// Irida::all_to_all() on one tile. It blocks and fails as described at the top of this file.
/// \param team the calling team
/// \param workspace a TeamWorkspace, or one of its slots
/// \param out, in, dim, config as for Irida::all_to_all()
/// \return false if the call has failed
template <Impl::TeamHandle Member, class Slot, class Out, class In>
KOKKOS_FORCEINLINE_FUNCTION bool all_to_all(const Member& team, const Slot& workspace,
                                            const Out& out, const In& in, int dim = 0,
                                            const CollectiveConfig& config = {}) {
  return Impl::run_in_team(team, Impl::slot_for(team, workspace),
                           Impl::team_request(Collective::AllToAll, out, in, dim, config),
                           Impl::MoveStep{});
}

}  // namespace Team
}  // namespace Irida
