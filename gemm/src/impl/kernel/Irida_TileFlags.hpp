#pragma once

// How the teams of one rank tell each other which tiles, or pieces of A, are ready. They all run on
// one device, and a release at system scope would wait for everything that is on its way to a link.

#include <impl/copy/Irida_Workers.hpp>
#include <impl/kernel/Irida_GemmPlan.hpp>

namespace Irida::Impl {

/// Waits until the team at `index` has finished `count` tiles or pieces.
KOKKOS_FORCEINLINE_FUNCTION void await_progress(const GemmPlan& plan, int index, int count) {
  const Channel channel(plan.workspace, 0, plan.call);
  const std::uint64_t* flag = plan.progress + std::int64_t{index} * GemmPlan::words_per_flag;
  const auto wanted = static_cast<std::uint64_t>(count);
  // The poison flag may lie beyond a slow link, so it is read only if there is a wait to avoid.
  const bool is_due = Arch::load(flag, MemoryOrder::Relaxed, MemoryScope::Device) >= wanted;
  if (is_due || !channel.is_poisoned()) channel.acquire_own_flag(flag, wanted);
}

/// Says that the team at `index` has finished `count`. It must follow a barrier_before_release().
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void publish_progress(const Team& team, const GemmPlan& plan, int index,
                                                  int count) {
  if (workers_of(team).index != 0) return;
  Arch::store(plan.progress + std::int64_t{index} * GemmPlan::words_per_flag,
              static_cast<std::uint64_t>(count), MemoryOrder::Release, MemoryScope::Device);
}

/// Waits until `tile` is in its buffer.
KOKKOS_FORCEINLINE_FUNCTION void await_tile(const GemmPlan& plan, int tile) {
  await_progress(plan, tile % plan.compute_teams, tile / plan.compute_teams + 1);
}

/// Waits for the pieces of A that `tile` needs. Each worker polls some of the gathering teams, so
/// the workers must synchronise afterwards.
template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION void await_operand(Workers<Interleaved> workers, const GemmPlan& plan,
                                               int tile) {
  const int pieces = plan.pieces_for(tile);
  for_each(workers, min(plan.communication_teams, pieces), [&](std::int64_t index) {
    const auto channel = static_cast<int>(index);
    await_progress(plan, channel, divide_up(pieces - channel, plan.communication_teams));
  });
}

}  // namespace Irida::Impl
