#pragma once

// What a team does in a host-level collective that does not go in packets.

#include <impl/dense/Irida_TileLoop.hpp>
#include <impl/dense/boxes/Irida_BoxLoop.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Runs the tile loop, or the box loop if any rank's first handshake asks for that. So ranks whose
/// views suit the tile loop pay nothing for the choice.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_channel(TeamChannel<Team>& channel, const PlanType& plan,
                                             Range range, const Step& step) {
  if constexpr (Step::box_form != BoxForm::None && PlanType::has_even_blocks) {
    if (!plan.wants_boxes) {
      if (run_tiles(channel, plan, range, step)) return true;
      if ((channel.flags() & HandshakeFlag::failed) != 0 || !plan.may_use_boxes) return false;
    }
    return run_boxes(channel, plan, range, step);
  } else {
    return run_tiles(channel, plan, range, step);
  }
}

/// Runs channels `team_index`, `team_index + teams` and so on.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION void run_channels(const Team& team, int team_index, int teams,
                                              const Workspace& workspace, const PlanType& plan,
                                              const Step& step) {
  const Schedule& schedule = plan.schedule;
  for (int index = team_index; index < schedule.channels; index += teams) {
    const std::int64_t first =
        part_of_team(index, schedule.channels, workspace.xcds) * schedule.per_channel;
    TeamChannel<Team> channel(team, workspace, index, plan.call);
    const Range range{first, min(first + schedule.per_channel, plan.count)};
    channel.trace_as(team_index);
    begin_span(workspace.status_page, team, team_index, SpanName::Transfer, TraceMark::no_peer,
               (range.last - first) * plan.element_bytes);
    const bool done = channel.ok() && run_channel(channel, plan, range, step);
    end_span(workspace.status_page, team, team_index, SpanName::Transfer);
    if (!done) return;
  }
}

}  // namespace Irida::Impl
