#pragma once

// The protocol of Halo and Exchange.
//
// A rank packs its cells straight into each neighbour's inbox and releases a flag for each chunk,
// which is the number of the call. Calls alternate between two inboxes. Call k + 2 cannot overwrite
// what is being read for call k: its sender has first received call k + 1, which the reader sent
// after finishing call k. That is why a link carries flags both ways, even with no cells in one.
//
// It cannot deadlock, since sending never waits and every team sends all that it has before it
// waits. Through MPI, the host has a message complete before the kernel that reads it starts.

#include <impl/neighbour/Irida_CellCopies.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

namespace Irida::Impl {

/// Between them, the team's threads wait for chunks `first`, `first + step` and so on.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void await_chunks(const Team& team, int track, const NeighbourJob& job,
                                              int first, int step) {
  const auto workers = workers_of(team);
  const Channel site(job.workspace, 0, job.call);
  begin_span(job.workspace.status_page, team, track, SpanName::Wait);
  IRIDA_IMPL_UNROLL(1)
  for (int c = first + workers.index * step; c < job.remote_chunks; c += workers.count * step) {
    const Chunk& chunk = job.chunks[c];
    const std::uint64_t call = job.sent[c];
    const Signal& signal = chunk.signal_in(chunk.inbox, call);
    const bool arrived =
        chunk.other < 0 || site.await(chunk.other, call, [&] { return poll_flag(&signal.flag); });
    acquire_after_polling();
    if (!arrived || !site.agrees(chunk.other, signal.signature)) break;
  }
  team.team_barrier();
  end_span(job.workspace.status_page, team, track, SpanName::Wait);
}

template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void signal_chunks(const Team& team, const NeighbourJob& job, int first,
                                               int step) {
  const auto workers = workers_of(team);
  barrier_before_release(team);
  IRIDA_IMPL_UNROLL(1)
  for (int c = first + workers.index * step; c < job.remote_chunks; c += workers.count * step) {
    const Chunk& chunk = job.chunks[c];
    const std::uint64_t call = ++job.sent[c];
    Signal& signal = chunk.signal_in(chunk.outbox, call);
    signal.signature = job.call.signature;
    store_release(signal.flag, call);
  }
}

/// One team's part in all of a gather, and in the sending of a scatter. After a failure it still
/// copies, which stays within this rank's own views and messages.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void run_neighbours(const Team& team, int index, int teams,
                                                const NeighbourJob& job) {
  enum Phase { Send, Own, Receive };
  // The phases are a loop so that the kernel holds one copy of the copying.
  IRIDA_IMPL_UNROLL(1)
  for (int phase = job.sends ? Send : Receive; phase <= (job.receives ? Receive : Own); ++phase) {
    if (phase == Receive) await_chunks(team, index, job, index, teams);
    // A GPU's teams go on with the own chunks where the others ended. A core takes a run of them,
    // since neighbouring ones share cache lines.
    int first = index;
    int last = job.remote_chunks;
    int step = teams;
    if (phase == Own && Arch::on_device) {
      first = last + (index + teams - last % teams) % teams;
      last += job.own_chunks;
    } else if (phase == Own) {
      const Range run = run_of({index, teams}, job.own_chunks);
      first = last + static_cast<int>(run.first);
      last += static_cast<int>(run.last);
      step = 1;
    }
    IRIDA_IMPL_UNROLL(1)
    for (int c = first; c < last; c += step) {
      const Chunk& chunk = job.chunks[c];
      const std::uint64_t sent = phase == Own ? 0 : job.sent[c];
      const bool packs = phase == Send || job.scatters;
      const ChunkCells& source = phase == Receive || job.scatters ? chunk.imports : chunk.exports;
      begin_span(job.workspace.status_page, team, index, SpanName::Transfer, chunk.rank,
                 std::int64_t{source.last - source.first} * job.cell_bytes);
      copy_chunk(workers_of(team), job, chunk.imports.cells,
                 packs ? chunk.cells_in(chunk.outbox, sent + 1) : nullptr, source,
                 phase == Receive ? chunk.cells_in(chunk.inbox, sent) : nullptr);
      end_span(job.workspace.status_page, team, index, SpanName::Transfer);
    }
    if (phase == Send) signal_chunks(team, job, index, teams);
  }
}

}  // namespace Irida::Impl
