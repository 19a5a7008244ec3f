#pragma once

// What a team does in a host-level collective that does not go in packets.

#include <impl/dense/Irida_TileLoop.hpp>
#include <impl/dense/boxes/Irida_BoxLoop.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Calls run(channel, range) for channels `first`, `first + teams` and so on, until it returns
/// false. Returns the channel at which it did, or else a number beyond the last. That channel's
/// span in the trace stays open, so that another loop can take it over with `resumes`.
template <class Team, class PlanType, class Run>
KOKKOS_FORCEINLINE_FUNCTION int for_each_channel(const Team& team, int team_index, int teams,
                                                 const Workspace& workspace, const PlanType& plan,
                                                 int first, bool resumes, const Run& run) {
  const Schedule& schedule = plan.schedule;
  int index = first;
  for (; index < schedule.channels; index += teams) {
    const std::int64_t start =
        part_of_team(index, schedule.channels, workspace.xcds) * schedule.per_channel;
    TeamChannel<Team> channel(team, workspace, index, plan.call);
    const Range range{start, min(start + schedule.per_channel, plan.count)};
    channel.trace_as(team_index);
    if (!resumes || index != first)
      begin_span(workspace.status_page, team, team_index, SpanName::Transfer, TraceMark::no_peer,
                 (range.last - start) * plan.element_bytes);
    if (!channel.ok() || !run(channel, range)) break;
    end_span(workspace.status_page, team, team_index, SpanName::Transfer);
  }
  return index;
}

/// Runs channels `team_index`, `team_index + teams` and so on in the tile loop, or in the box loop
/// if any rank's first handshake asks for that. So ranks whose views suit the tile loop pay nothing
/// for the choice. One loop around both would make a GPU keep the registers of both.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION void run_channels(const Team& team, int team_index, int teams,
                                              const Workspace& workspace, const PlanType& plan,
                                              const Step& step) {
  constexpr bool has_boxes = Step::box_form != BoxForm::None && PlanType::has_even_blocks;
  int next = team_index;
  if (!has_boxes || !plan.wants_boxes) {
    next = for_each_channel(team, team_index, teams, workspace, plan, next, false,
                            [&](TeamChannel<Team>& channel, Range range) {
                              return run_tiles(channel, plan, range, step);
                            });
  }
  if constexpr (has_boxes) {
    // After a failure the workspace is poisoned, so this stops at once.
    if (plan.may_use_boxes) {
      next = for_each_channel(team, team_index, teams, workspace, plan, next, !plan.wants_boxes,
                              [&](TeamChannel<Team>& channel, Range range) {
                                return run_boxes(channel, plan, range, step);
                              });
    }
  }
  const bool has_failed = next < plan.schedule.channels;
  if (has_failed) end_span(workspace.status_page, team, team_index, SpanName::Transfer);
}

}  // namespace Irida::Impl
