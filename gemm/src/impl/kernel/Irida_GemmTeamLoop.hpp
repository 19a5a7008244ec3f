#pragma once

// One team's work in every fused GEMM and every overlap pattern, on every back end.
//
// It cannot deadlock. All ranks take tiles, and pieces of A, in the same order on the same
// channels, so the handshakes of a channel pair up. A team that computes tiles to be sent never
// waits. A team that gathers never waits for one that computes, and where teams do both, each
// gathers its pieces for a round before it waits for anyone's. After a failure, waits and transfers
// are left out but tiles are still computed, so the threads of a team stay in step.

#include <impl/kernel/Irida_TileFlags.hpp>
#include <impl/kernel/Irida_TileTransfers.hpp>
#include <impl/kernel/Irida_TransferPipeline.hpp>

namespace Irida::Impl {

/// In a zero-copy plan, the ranks shake hands before they touch each other's views, and again when
/// they are done. Returns false if that failed.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION bool handshake_with_ranks(const Team& team, const GemmPlan& plan,
                                                      int track, int channel_index) {
  TeamChannel<Team> channel(team, plan.workspace, channel_index, plan.call);
  channel.trace_as(track);
  const bool met = channel.ok() && channel.handshake();
  team.team_barrier();
  return met;
}

/// How many pieces of A a gathering team wants to have arrived before it computes `tile`. It stays
/// a round ahead, so that no team waits for a slower one's pieces. A team that has no tiles left
/// beyond that, or none at all, wants all pieces.
KOKKOS_FORCEINLINE_FUNCTION int pieces_wanted(const GemmPlan& plan, TeamRole role, int tile) {
  const int end_of_next_round = tile - role.position + 2 * plan.compute_teams;
  if (role.position >= 0 && end_of_next_round < plan.items())
    return plan.pieces_for(end_of_next_round - 1);
  return plan.pieces.count();
}

/// Multiplies one item. The result goes to its slice's partial product if K is split, and else to
/// the buffer of this number if the tile is to be sent, or to C.
template <class Team, class Loop>
KOKKOS_FORCEINLINE_FUNCTION void multiply_item(const Team& team, const GemmPlan& plan, Loop& loop,
                                               int number, int buffer) {
  const WorkItem item = plan.item(number);
  Product product = plan.product;
  product.a = part_of(product.a, {0, item.first_k, product.a.extent[0], item.k});
  product.b = part_of(product.b, {0, item.first_k, product.b.extent[0], item.k});
  Matrix out = part_of(plan.c, item.tile);
  if (plan.sends_tiles()) out = plan.buffer(buffer, item.tile);
  if (plan.split.slices > 1) {
    out = part_of(plan.split.partials, item.tile);
    out.data += item.slice * plan.split.partial_bytes;
    product.alpha = 1;
    product.output = plan.split.accumulator;
  }
  loop.multiply(team, product, item.top, item.left,
                by_lines(out, plan.swapped ? Order::FirstFastest : Order::LastFastest));
}

template <class Types, class Team, class Loop>
KOKKOS_FORCEINLINE_FUNCTION void run_gemm_team(const Team& team, int team_index,
                                               const GemmPlan& plan, Loop& loop) {
  static_assert(MainLoop<Loop, Team>);
  const TeamRole role = plan.role_of(team_index);
  // The team's row in the trace. Two launches that run side by side must not share rows.
  const int track = plan.first_team + team_index;
  const bool computes = role.position >= 0;
  const bool communicates = role.channel >= 0;
  if (communicates && plan.pipeline.batch > 0)
    return TransferPipeline<Types, Team>(team, plan, track, role.channel).run();

  const bool gathers = plan.task == KernelTask::GatherA;
  const bool sends = plan.sends_tiles();
  const int tiles = computes || sends ? plan.items() : 0;
  const int stride = computes ? plan.compute_teams : plan.communication_teams;
  const auto buffer_of = [&](int tile) { return plan.has_buffer_per_team() ? role.channel : tile; };

  const bool may_transfer =
      communicates && (!plan.zero_copy || handshake_with_ranks(team, plan, track, role.channel));
  // A pass either fetches a piece of A, or computes a tile, sends it, or does both. The main loop
  // and transfer() are large and inlined, so each is called from one place only.
  int tile = computes ? role.position : role.channel;
  int piece = role.channel;
  for (;;) {
    const bool fetches = gathers && communicates && piece < pieces_wanted(plan, role, tile);
    if (!fetches && tile >= tiles) break;

    if (!fetches && computes) {
      if (gathers && !Loop::has_feeder) {
        begin_span(plan.workspace.status_page, team, track, SpanName::Wait);
        await_operand(workers_of(team), plan, tile);
        team.team_barrier();
        end_span(plan.workspace.status_page, team, track, SpanName::Wait);
      }
      begin_span(plan.workspace.status_page, team, track, SpanName::Compute);
      if (plan.multiplies()) multiply_item(team, plan, loop, tile, buffer_of(tile));
      end_span(plan.workspace.status_page, team, track, SpanName::Compute);
      // Otherwise transfer() begins with the barrier that completes the tile.
      if (sends && !may_transfer) barrier_before_release(team);
      if (sends && !communicates)
        publish_progress(team, plan, role.position, tile / plan.compute_teams + 1);
    }

    if (may_transfer && (fetches || sends)) {
      if (!fetches && !computes && workers_of(team).index == 0) {
        begin_span(plan.workspace.status_page, team, track, SpanName::Wait);
        await_tile(plan, tile);
        end_span(plan.workspace.status_page, team, track, SpanName::Wait);
      }
      const Rectangle part = fetches ? plan.pieces[piece] : plan.tiles[tile];
      const bool done = transfer<Types>(team, plan, track, role.channel, part,
                                        plan.buffer(buffer_of(tile), part));
      if (fetches && done)
        publish_progress(team, plan, role.channel, piece / plan.communication_teams + 1);
    }
    if (fetches) {
      piece += plan.communication_teams;
    } else {
      tile += stride;
    }
  }
  if (may_transfer && plan.zero_copy) handshake_with_ranks(team, plan, track, role.channel);
}

/// The kernel for a GPU's main loop that can run in a TeamPolicy.
template <class Types, class Loop>
struct GemmTeams {
  static_assert(LaunchableLoop<Loop>);

  GemmPlan plan;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((Loop loop{Arch::team_shared_memory<Loop::memory_bytes>(nullptr)};
                         run_gemm_team<Types>(team, team.league_rank(), plan, loop);))
  }

  static void launch(const Instance& instance, const std::string& label, int teams,
                     const GemmPlan& to_run) {
    launch_on_gpu<Loop::threads>(instance, label, teams, GemmTeams{to_run});
  }

  static GemmKernel kernel(const GpuGemmTuning& tuning) {
    return {.tile_rows = Loop::tile_rows,
            .tile_columns = Loop::tile_columns,
            .thin_rows = Loop::thin_rows,
            .alignment = sizeof(Vec128),
            .needs_k_major = Loop::needs_k_major,
            .launch = launch,
            .gpu_tuning = &tuning};
  }
};

}  // namespace Irida::Impl
