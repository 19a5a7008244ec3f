#pragma once

// What a team does with one tile or piece, together with the same channel of every other rank. All
// of it keeps Irida_TeamChannel.hpp's rules for the staging buffers.

#include <Host/Irida_NonTemporalCopy.hpp>
#include <impl/Irida_MatrixCopy.hpp>
#include <impl/dense/Irida_TileLoop.hpp>
#include <impl/dense/algorithms/Irida_Reduction.hpp>
#include <impl/kernel/Irida_GemmPlan.hpp>

namespace Irida::Impl {

/// One copy of a matrix, to this rank's memory or to the same place on every rank.
struct MatrixCopy {
  Matrix to;
  Matrix from;
  bool to_all;
};

/// For a CPU's copy of contiguous rows to a matrix that is too large for its cache.
template <class Targets>
void stream_matrix(const Matrix& to, const Targets& distance, int targets, const Matrix& from) {
  for (int t = 0; t < targets; ++t) {
    Matrix target = to;
    target.data += distance(t);
    copy_to_cold(target, from, best_cold_stores());
  }
}

/// Sums a packed tile over the ranks, in place. `result` is the copy that puts this rank's part of
/// it in C.
template <class T, class Team>
KOKKOS_FORCEINLINE_FUNCTION bool sum_tile(TeamChannel<Team>& channel, const GemmJob& job,
                                          const Rectangle& tile, const Matrix& buffer,
                                          MatrixCopy& result) {
  const std::int64_t block_rows = job.c.extent[0];
  const bool scatters = job.fusion == Fusion::ReduceScatter;
  const int owner = static_cast<int>(tile.top) / static_cast<int>(block_rows);
  const bool has_one_owner = scatters && tile.top + tile.rows <= (owner + 1) * block_rows;

  const auto flat = flat_array<1>(buffer.data, sizeof(T), tile.rows * tile.columns);
  Request<1> request{.collective = has_one_owner ? Collective::Reduce : Collective::AllReduce,
                     .out = flat,
                     .in = flat,
                     .root = owner,
                     .config = {job.algorithm}};
  set_operation<T, Sum>(request);
  Plan<1> plan;
  make_plan(plan, request, job.workspace);
  const bool summed = run_tiles(channel, plan, {0, plan.count}, [](auto& on, const auto& part) {
    return traits_of(part.plan.schedule.algorithm).passes_partial_results
               ? PartialsStep<T, Sum>{}(on, part)
               : ReduceStep<T, Sum>{}(on, part);
  });
  channel.team().team_barrier();

  const std::int64_t block_top = scatters ? channel.rank() * block_rows : 0;
  const std::int64_t top = max(tile.top, block_top);
  const std::int64_t rows = min(tile.top + tile.rows, block_top + block_rows) - top;
  result = {part_of(job.c, {top - block_top, tile.left, rows, tile.columns}),
            part_of(buffer, {top - tile.top, 0, rows, tile.columns}), false};
  return summed;
}

/// An all-gather of matrices: rank r's `from` goes to `to` moved by r * block_bytes, on every rank.
/// It is a list of copies, with a handshake among them unless the job is direct.
template <class Team>
class BlockGather {
 public:
  KOKKOS_FORCEINLINE_FUNCTION BlockGather(TeamChannel<Team>& channel, const GemmJob& job,
                                          const Matrix& to, std::int64_t block_bytes,
                                          const Matrix& from)
      : m_channel(channel),
        m_job(job),
        m_to(by_lines(to, job.order)),
        m_from(by_lines(from, job.order)),
        m_block_bytes(block_bytes) {}

  /// Calls copy(MatrixCopy) from one place only, which keeps the kernels short.
  template <class Copy>
  KOKKOS_FORCEINLINE_FUNCTION bool run(const Copy& copy) {
    const int size = m_channel.size();
    const auto lines = static_cast<int>(m_from.extent[0]);
    const auto length = static_cast<int>(m_from.extent[1]);
    const auto room = static_cast<int>(room_for_each() / m_from.element_bytes);
    const int width = m_job.direct ? length : min(length, room);
    const int height = m_job.direct ? lines : room / width;
    const int steps = m_job.direct && m_job.push ? 0 : size;

    for (int top = 0; top < lines; top += height) {
      for (int left = 0; left < length; left += width) {
        const Rectangle part{top, left, min(height, lines - top), min(width, length - left)};
        IRIDA_IMPL_UNROLL(1)
        for (int step = m_job.direct && !m_job.push ? 0 : -1; step < steps; ++step) {
          if (step == 0 && !m_job.direct && !m_channel.handshake()) return false;
          copy(step < 0 ? sending(part) : receiving(part, m_channel.partner(step)));
        }
      }
    }
    return true;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t room_for_each() const {
    const auto slot = static_cast<int>(m_job.workspace.staging_bytes);
    return (m_job.push ? slot / m_channel.size() : slot) & -16;
  }

  KOKKOS_FORCEINLINE_FUNCTION Matrix in_staging(int ahead, int sender,
                                                const Rectangle& part) const {
    return packed_matrix(m_channel.staging(ahead) + (m_job.push ? sender * room_for_each() : 0),
                         m_from.element_bytes, part.rows, part.columns, Order::LastFastest);
  }

  KOKKOS_FORCEINLINE_FUNCTION Matrix block_of(int sender, const Rectangle& part) const {
    Matrix block = part_of(m_to, part);
    block.data += sender * m_block_bytes;
    return block;
  }

  KOKKOS_FORCEINLINE_FUNCTION MatrixCopy sending(const Rectangle& part) const {
    MatrixCopy copy{block_of(m_channel.rank(), part), part_of(m_from, part), m_job.push};
    if (!m_job.direct) copy.to = in_staging(1, m_channel.rank(), part);
    return copy;
  }

  KOKKOS_FORCEINLINE_FUNCTION MatrixCopy receiving(const Rectangle& part, int sender) const {
    MatrixCopy copy{block_of(sender, part), part_of(m_from, part), false};
    if (!m_job.direct) copy.from = in_staging(0, sender, part);
    if (!m_job.push) copy.from.data = m_channel.on(sender, copy.from.data);
    return copy;
  }

  TeamChannel<Team>& m_channel;
  const GemmJob& m_job;
  Matrix m_to;
  Matrix m_from;
  std::int64_t m_block_bytes;
};

/// Sends a tile of the product from `buffer`, or for Fusion::AllGather gathers a piece of A. It
/// begins and ends with a team barrier, and returns false if a handshake failed.
template <class T, class Team>
KOKKOS_FORCEINLINE_FUNCTION bool transfer(const Team& team, const GemmJob& job, int team_index,
                                          int channel_index, const Rectangle& part,
                                          const Matrix& buffer) {
  TeamChannel<Team> channel(team, job.workspace, channel_index, job.call, !job.direct);
  channel.trace_as(team_index);
  begin_span(job.workspace.status_page, team, team_index, SpanName::Transfer, TraceMark::no_peer,
             part.rows * part.columns * std::int64_t{sizeof(T)});
  const auto copy = [&](const MatrixCopy& what) {
    const auto distance = [&](int step) {
      return what.to_all ? offset_to(job.workspace.peers, channel.partner(step)) : 0;
    };
    KOKKOS_IF_ON_HOST(
        (if (job.streams) return stream_matrix(what.to, distance, channel.size(), what.from);))
    copy_matrix<T>(channel.workers(), what.to, distance, what.to_all ? channel.size() : 1,
                   what.from);
  };

  bool done = channel.ok();
  if (done && (job.fusion == Fusion::AllReduce || job.fusion == Fusion::ReduceScatter)) {
    MatrixCopy result;
    done = sum_tile<T>(channel, job, part, buffer, result);
    if (done) copy(result);
  } else if (done) {
    MatrixCopy first{part_of(job.c, part), buffer, false};
    std::int64_t block_bytes = job.tiles.rows * job.c.stride[0];
    if (job.fusion == Fusion::AllGather) {
      first = {part_of(job.gathering.first_block, part), part_of(job.gathering.shard, part), false};
      block_bytes = job.gathering.block_bytes;
    }
    done = BlockGather<Team>(channel, job, first.to, block_bytes, first.from).run(copy);
  }
  barrier_before_release(team);
  end_span(job.workspace.status_page, team, team_index, SpanName::Transfer);
  return done;
}

}  // namespace Irida::Impl
