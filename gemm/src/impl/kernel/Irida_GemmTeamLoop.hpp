#pragma once

// One team's work in every fused GEMM and every overlap pattern, on every back end.
//
// It cannot deadlock. All ranks take tiles, and pieces of A, in the same order on the same
// channels, so the handshakes of a channel pair up. A team that computes tiles to be sent never
// waits. A team that gathers never waits for one that computes, and where teams do both, each
// gathers its pieces for a round before it waits for anyone's. After a failure, waits and transfers
// are left out but tiles are still computed, so the threads of a team stay in step.

#include <impl/kernel/Irida_TileTransfers.hpp>

namespace Irida::Impl {

/// Waits until the team at `index` has finished `count` tiles or pieces.
KOKKOS_FORCEINLINE_FUNCTION void await_progress(const GemmJob& job, int index, int count) {
  const Channel site(job.workspace, 0, job.call);
  const std::uint64_t* flag = job.progress + std::int64_t{index} * GemmJob::words_per_flag;
  const auto wanted = static_cast<std::uint64_t>(count);
  if (poll_flag(flag) < wanted && !site.is_poisoned())
    site.await(site.rank(), wanted, [&] { return poll_flag(flag); });
  acquire_after_polling();
}

/// Follows a barrier_before_release().
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void publish_progress(const Team& team, const GemmJob& job, int index,
                                                  int count) {
  if (workers_of(team).index != 0) return;
  store_release(job.progress[std::int64_t{index} * GemmJob::words_per_flag],
                static_cast<std::uint64_t>(count));
}

/// Between them, the workers wait for the pieces of A that `tile` needs.
template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION void await_operand(Workers<Interleaved> workers, const GemmJob& job,
                                               int tile) {
  const int pieces = job.pieces_for(tile);
  for_each(workers, min(job.communicators, pieces), [&](std::int64_t index) {
    const auto channel = static_cast<int>(index);
    await_progress(job, channel, divide_up(pieces - channel, job.communicators));
  });
}

/// In a direct job, the ranks meet before they touch each other's views, and when they are done.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION bool meet(const Team& team, const GemmJob& job, int team_index,
                                      int channel_index) {
  TeamChannel<Team> channel(team, job.workspace, channel_index, job.call);
  channel.trace_as(team_index);
  const bool met = channel.ok() && channel.handshake();
  team.team_barrier();
  return met;
}

/// `Loop::has_feeder` says that other threads load its operands, and do the waiting for them.
template <class T, class Team, class Loop>
KOKKOS_FORCEINLINE_FUNCTION void run_gemm_team(const Team& team, int team_index, const GemmJob& job,
                                               Loop& loop) {
  const Role role = job.role_of(team_index);
  const bool computes = role.position >= 0;
  const bool communicates = role.channel >= 0;
  const bool gathers = job.fusion == Fusion::AllGather;
  const bool sends = !gathers && job.fusion != Fusion::None;
  const int tiles = computes || sends ? job.tiles.count() : 0;
  const int stride = computes ? job.computers : job.communicators;
  const auto buffer_of = [&](int tile, const Rectangle& part) {
    return packed_matrix(job.buffers + (job.teams_do_both ? role.channel : tile) * job.buffer_bytes,
                         sizeof(T), part.rows, part.columns, job.order);
  };

  const bool may_transfer =
      communicates && (!job.direct || meet(team, job, team_index, role.channel));
  // Each pass computes, or transfers, or both, so that the kernel holds one copy of each.
  int tile = computes ? role.position : role.channel;
  int piece = role.channel;
  for (;;) {
    bool fetches = false;
    if (gathers && communicates) {
      // A round ahead, so that no team waits for a slower one's pieces.
      const int ahead = tile - role.position + 2 * stride;
      fetches = piece < (ahead < tiles && computes
                             ? job.pieces_for(ahead - 1)
                             : job.gathering.pieces_in(job.gathering.shard.extent[0]));
    }
    if (!fetches && tile >= tiles) break;

    if (!fetches && computes) {
      if (gathers && !Loop::has_feeder) {
        begin_span(job.workspace.status_page, team, team_index, SpanName::Wait);
        await_operand(workers_of(team), job, tile);
        team.team_barrier();
        end_span(job.workspace.status_page, team, team_index, SpanName::Wait);
      }
      const Rectangle part = job.tiles[tile];
      Matrix out = part_of(job.c, part);
      if (sends) out = buffer_of(tile, part);
      begin_span(job.workspace.status_page, team, team_index, SpanName::Compute);
      loop.multiply(team, job.product, job.swapped ? part.left : part.top,
                    job.swapped ? part.top : part.left,
                    by_lines(out, job.swapped ? Order::FirstFastest : Order::LastFastest));
      end_span(job.workspace.status_page, team, team_index, SpanName::Compute);
      if (sends && !may_transfer) barrier_before_release(team);
      if (sends && !communicates)
        publish_progress(team, job, role.position, tile / job.computers + 1);
    }

    if (may_transfer && (fetches || sends)) {
      if (!fetches && !computes && workers_of(team).index == 0) {
        begin_span(job.workspace.status_page, team, team_index, SpanName::Wait);
        await_progress(job, tile % job.computers, tile / job.computers + 1);
        end_span(job.workspace.status_page, team, team_index, SpanName::Wait);
      }
      const Rectangle part = fetches ? job.gathering[piece] : job.tiles[tile];
      const bool done =
          transfer<T>(team, job, team_index, role.channel, part, buffer_of(tile, part));
      if (fetches && done) publish_progress(team, job, role.channel, piece / job.communicators + 1);
    }
    if (fetches) {
      piece += job.communicators;
    } else {
      tile += stride;
    }
  }
  if (may_transfer && job.direct) meet(team, job, team_index, role.channel);
}

/// For a loop that runs in a TeamPolicy on a GPU.
template <class T, class Loop>
struct GemmTeams {
  GemmJob job;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((Loop loop{Arch::team_shared_memory<Loop::memory_bytes>(nullptr)};
                         run_gemm_team<T>(team, team.league_rank(), job, loop);))
  }

  static GemmKernel kernel() {
    const auto launch = [](const Instance& exec, const std::string& label, int teams,
                           const GemmJob& job) {
      launch_on_gpu<Loop::threads>(exec, label, teams, GemmTeams{job});
    };
    return {Loop::tile_rows, Loop::tile_columns, 16, launch, nullptr};
  }
};

}  // namespace Irida::Impl
