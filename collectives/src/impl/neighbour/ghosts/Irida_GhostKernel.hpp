#pragma once

// The protocol of Halo and Exchange.
//
// A rank packs its cells straight into each neighbour's inbox, and then stores each chunk's flag
// with a release. The flag counts the calls that used the link. The neighbour acquires it and
// unpacks.
//
// Calls alternate between two inboxes, so call k + 2 uses the same one as call k. It cannot
// overwrite what is still being read: its sender has first received call k + 1 from the reader, who
// sent that only after finishing call k. For this reason a link carries flags in both directions,
// even if one of them has no cells.
//
// It cannot deadlock, since sending never waits, and every team sends all its chunks before it
// waits for any. A message through MPI is complete before the kernel that reads it is launched.
//
// A small gather among GPUs replaces the flags with those of Irida_GhostPackets.hpp.

#include <impl/neighbour/ghosts/Irida_GhostPackets.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

namespace Irida::Impl {

/// The kernel is compiled for any job, and for two usual kinds, since its length decides the time
/// of a small one. Those have plain tables and whole shares; see FieldPasses.
enum class GhostPath { General, PlainWithFlags, PlainWithPackets };

template <GhostPath Path>
KOKKOS_FORCEINLINE_FUNCTION bool uses_packets(const GhostJob& job) {
  if constexpr (Path == GhostPath::General) return job.sent_without_packets != nullptr;
  return Path == GhostPath::PlainWithPackets;
}

/// A job's chunks, as one team sees them. A GPU's team keeps the one that it starts with, which is
/// often its only one, in shared memory. It would otherwise fetch that again after every acquire.
class TeamChunks {
 public:
  /// Keeps none.
  KOKKOS_FORCEINLINE_FUNCTION explicit TeamChunks(const GhostJob& job) : m_job(job) {}

  /// On a GPU this includes a team barrier.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION TeamChunks(const Team& team, const GhostJob& job, int index)
      : m_job(job) {
    if (!Arch::on_device || index >= job.remote_chunks + job.own_chunks) return;
    using Word = Raw<std::uint64_t>;
    auto* words = reinterpret_cast<Word*>(Arch::team_shared_memory<sizeof(Chunk)>(nullptr));
    if (index < job.remote_chunks) m_kept_call = call(index);
    for_each(workers_of(team), sizeof(Chunk) / sizeof(Word), [&](std::int64_t w) {
      words[w] = reinterpret_cast<const Word*>(job.chunks + index)[w];
    });
    team.team_barrier();
    m_kept = index;
    m_kept_chunk = reinterpret_cast<const Chunk*>(words);
  }

  KOKKOS_FORCEINLINE_FUNCTION const Chunk& operator[](int c) const {
    return c == m_kept ? *m_kept_chunk : m_job.chunks[c];
  }
  /// The number of this call on chunk `c`, which goes to another rank.
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t call(int c) const {
    return c == m_kept ? m_kept_call : m_job.sent[c] + (m_job.sends ? 1 : 0);
  }

 private:
  const GhostJob& m_job;
  int m_kept = -1;
  const Chunk* m_kept_chunk = nullptr;
  std::uint64_t m_kept_call = 0;
};

/// Calls visit(c) for chunks `first`, `first + step` and so on to other ranks, which the team's
/// threads share among them. It stops if that returns false.
template <class Team, class Visit>
KOKKOS_FORCEINLINE_FUNCTION void share_remote_chunks(const Team& team, const GhostJob& job,
                                                     int first, int step, const Visit& visit) {
  const auto workers = workers_of(team);
  IRIDA_IMPL_UNROLL(1)
  for (int c = first + workers.index * step; c < job.remote_chunks; c += workers.count * step) {
    if (!visit(c)) break;
  }
}

/// Acquires the flags of those chunks, and ends with a team barrier. `track` is the team's row in
/// the trace.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void await_chunks(const Team& team, int track, const GhostJob& job,
                                              const TeamChunks& chunks, int first, int step) {
  const Channel channel(job.workspace, 0, job.call);
  begin_span(job.workspace.status_page, team, track, SpanName::Wait);
  share_remote_chunks(team, job, first, step, [&](int c) {
    const Chunk& chunk = chunks[c];
    return chunk.signal_in(chunk.inbox, chunks.call(c)).await(channel, chunk.other, chunks.call(c));
  });
  team.team_barrier();
  end_span(job.workspace.status_page, team, track, SpanName::Wait);
}

/// The counterpart of that in a call with packets. It needs no barrier, and acquires nothing.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void await_signatures(const Team& team, const GhostJob& job,
                                                  const TeamChunks& chunks, int first, int step) {
  const Channel channel(job.workspace, 0, job.call);
  begin_span(job.workspace.status_page, team, first, SpanName::Wait);
  share_remote_chunks(team, job, first, step, [&](int c) {
    const Chunk& chunk = chunks[c];
    if (chunk.other < 0)
      return channel.agrees(chunk.other, chunk.signal_in(chunk.inbox, 0).signature);
    return ChunkPackets(chunk, chunk.inbox, chunks.call(c))
        .await_signature(channel, job.sent_without_packets[c]);
  });
  end_span(job.workspace.status_page, team, first, SpanName::Wait);
}

/// Tells the neighbours of those chunks that they have been sent, or with packets that they will
/// be.
template <GhostPath Path, class Team>
KOKKOS_FORCEINLINE_FUNCTION void signal_chunks(const Team& team, const GhostJob& job,
                                               const TeamChunks& chunks, int first, int step) {
  if (!uses_packets<Path>(job)) barrier_before_release(team);
  share_remote_chunks(team, job, first, step, [&](int c) {
    const Chunk& chunk = chunks[c];
    if (uses_packets<Path>(job) && chunk.other >= 0) {
      ChunkPackets(chunk, chunk.outbox, chunks.call(c)).post_signature(job.call.signature);
    } else {
      chunk.signal_in(chunk.outbox, chunks.call(c)).post(chunks.call(c), job.call.signature);
    }
    return true;
  });
}

/// Copies a chunk to its outbox if it `packs`, from its inbox if it `unpacks`, and otherwise from
/// its exports to its imports.
template <GhostPath Path, class Team>
KOKKOS_FORCEINLINE_FUNCTION void copy_chunk(const Team& team, int track, const GhostJob& job,
                                            const Chunk& chunk, std::uint64_t call, bool packs,
                                            bool unpacks) {
  const ChunkCells& source = unpacks || job.scatters ? chunk.imports : chunk.exports;
  const bool in_packets = uses_packets<Path>(job) && chunk.parity_bytes != 0;
  const std::uint64_t parity = in_packets ? 0 : call;
  begin_span(job.workspace.status_page, team, track, SpanName::Transfer, chunk.rank,
             std::int64_t{source.part.count()} * (job.table.cell_bytes / chunk.share.parts));
  copy_fields<Path != GhostPath::General>(
      workers_of(team), job.table, job.indices,
      {chunk.imports.cells, packs ? chunk.cells_in(chunk.outbox, parity) : nullptr},
      {source.cells, unpacks ? chunk.cells_in(chunk.inbox, parity) : nullptr}, source.part,
      chunk.share, [&](auto workers, const BoxCopy& box) {
        if (!in_packets) return copy_cells(workers, box);
        ChunkPackets(chunk, unpacks ? chunk.inbox : chunk.outbox, call)
            .copy(workers, box, Channel(job.workspace, 0, job.call), unpacks);
      });
  end_span(job.workspace.status_page, team, track, SpanName::Transfer);
}

/// The work of team `index` in a gather, or in the sending half of a scatter. After a failed wait
/// it still copies, which is safe: it touches only this rank's own fields and inboxes.
template <GhostPath Path, class Team>
KOKKOS_FORCEINLINE_FUNCTION void exchange_ghosts(const Team& team, int index, int teams,
                                                 const GhostJob& job) {
  const TeamChunks chunks(team, job, index);
  // `own` is the chunks that this rank sends to itself, which it copies while the others are on
  // their way. The phases are a loop so that the code of copy_chunk() is in the kernel only once.
  constexpr int send = 0, own = 1, receive = 2;
  IRIDA_IMPL_UNROLL(1)
  for (int phase = job.sends ? send : receive; phase <= (job.receives ? receive : own); ++phase) {
    // Signatures in packets go before the cells, and flags after them.
    if (job.signals && phase == (uses_packets<Path>(job) ? send : own))
      signal_chunks<Path>(team, job, chunks, index, teams);
    if (phase == receive && uses_packets<Path>(job))
      await_signatures(team, job, chunks, index, teams);
    if (phase == receive && !uses_packets<Path>(job))
      await_chunks(team, index, job, chunks, index, teams);
    // A GPU deals the own chunks to its teams in turn, starting after the team that had the last
    // remote one. A CPU thread takes a run of them, since neighbouring chunks share cache lines.
    int first = index;
    int last = job.remote_chunks;
    int step = teams;
    if (phase == own && Arch::on_device) {
      first = index >= last ? index : last + (index + teams - last % teams) % teams;
      last += job.own_chunks;
    } else if (phase == own) {
      const Range run = run_of({index, teams}, job.own_chunks);
      first = last + static_cast<int>(run.first);
      last += static_cast<int>(run.last);
      step = 1;
    }
    IRIDA_IMPL_UNROLL(1)
    for (int c = first; c < last; c += step)
      copy_chunk<Path>(team, index, job, chunks[c], phase == own ? 0 : chunks.call(c),
                       phase == send || job.scatters, phase == receive);
  }
  if (!job.signals) return;
  team.team_barrier();
  share_remote_chunks(team, job, index, teams, [&](int c) {
    job.sent[c] = chunks.call(c);
    return true;
  });
}

}  // namespace Irida::Impl
