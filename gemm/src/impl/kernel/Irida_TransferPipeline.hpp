#pragma once

// The loop of a team that only communicates, and does so through the staging buffers. It takes the
// tiles, or the pieces of A, in batches. Between two handshakes it stages one batch and reads the
// other ranks' previous one, so both directions of a link are busy. That keeps
// Irida_TeamChannel.hpp's rules for the staging buffers.
//
// With Algorithm::TwoShot each slot of a batch has an owner, which alone sums the tile. It stages
// the sum in that slot, and the other ranks read it one handshake later.
//
// Each rank decides for each tile whether its matrices have the alignment for exchange_vectors().
// What they do not have it for is left to copy_matrix(). The staging buffers are the same for both.

#include <impl/kernel/Irida_TileFlags.hpp>
#include <impl/kernel/Irida_TileTransfers.hpp>
#include <impl/kernel/Irida_VectorExchange.hpp>

#include <cstring>

namespace Irida::Impl {

template <class Types, class Team>
class TransferPipeline {
 public:
  KOKKOS_FORCEINLINE_FUNCTION TransferPipeline(const Team& team, const GemmPlan& plan, int track,
                                               int channel_index)
      : m_channel(team, plan.workspace, channel_index, plan.call), m_plan(plan), m_track(track) {
    m_channel.trace_as(track);
  }

  KOKKOS_FORCEINLINE_FUNCTION void run() {
    const int first = m_channel.index() * m_plan.pipeline.batch;
    if (!m_channel.ok() || first >= count()) return;
    for (int next = first; advance(next); next += stride()) {
    }
  }

 private:
  /// Consecutive tiles or pieces. Each has a slot in a staging buffer.
  struct Batch {
    int first;
    int size;
  };

  /// What there is to do for one of them. Both matrices have the plan's lines as their rows.
  struct Work {
    VectorTile vectors;
    bool needs_copies = false;  ///< for what exchange_vectors() cannot do
    Matrix own{};
    Matrix place{};  ///< of rank 0's block, or of this rank's rows of the sum
  };

  KOKKOS_FORCEINLINE_FUNCTION bool gathers() const { return m_plan.task == KernelTask::GatherA; }
  KOKKOS_FORCEINLINE_FUNCTION int count() const {
    return gathers() ? m_plan.pieces.count() : m_plan.tiles.count();
  }
  KOKKOS_FORCEINLINE_FUNCTION int stride() const {
    return m_plan.communication_teams * m_plan.pipeline.batch;
  }
  /// -1 if slots have none.
  KOKKOS_FORCEINLINE_FUNCTION int owner_of(int slot) const {
    if (m_plan.algorithm != Algorithm::TwoShot) return -1;
    return (m_channel.index() * m_plan.pipeline.batch + slot) % m_channel.size();
  }
  KOKKOS_FORCEINLINE_FUNCTION Batch batch_at(int first) const {
    return {first, first < 0 ? 0 : max(0, min(m_plan.pipeline.batch, count() - first))};
  }

  /// Stages the batch that starts at `first`, and takes what the others staged before. False if
  /// nothing is left to take, or the handshake failed.
  KOKKOS_FORCEINLINE_FUNCTION bool advance(int first) {
    const Batch next = batch_at(first);
    const Batch last = batch_at(first - stride());
    const Team& team = m_channel.team();
    const StatusPageHandle& status_page = m_plan.workspace.status_page;
    if (!gathers()) await_tiles(next);
    begin_span(status_page, team, m_track, SpanName::Transfer, TraceMark::no_peer,
               next.size * m_plan.pipeline.tile_bytes);
    // The owners of a scattered sum's tiles take turns. Going through one batch backwards pairs a
    // tile that this rank only reads with one that it only writes.
    IRIDA_IMPL_UNROLL(1)
    for (int slot = 0; slot < m_plan.pipeline.batch; ++slot) {
      const bool takes_sum = owner_of(slot) >= 0 && owner_of(slot) != m_channel.rank();
      exchange(work_for(next, m_plan.pipeline.batch - 1 - slot, true),
               work_for(takes_sum ? batch_at(first - 2 * stride()) : last, slot, false));
    }

    const bool has_staged = next.size > 0 || (owner_of(0) >= 0 && last.size > 0);
    if (has_staged) {
      m_channel.post_staging();
    } else {
      barrier_before_release(team);
    }
    if (gathers() && last.size > 0)
      publish_progress(team, m_plan, m_channel.index(),
                       last.first / m_plan.communication_teams + 1);
    const bool met = has_staged && m_channel.wait_for_staging();
    end_span(status_page, team, m_track, SpanName::Transfer);
    return met;
  }

  KOKKOS_FORCEINLINE_FUNCTION void await_tiles(Batch batch) const {
    begin_span(m_plan.workspace.status_page, m_channel.team(), m_track, SpanName::Wait);
    for_each(m_channel.workers(), batch.size,
             [&](std::int64_t slot) { await_tile(m_plan, batch.first + static_cast<int>(slot)); });
    m_channel.team().team_barrier();
    end_span(m_plan.workspace.status_page, m_channel.team(), m_track, SpanName::Wait);
  }

  KOKKOS_FORCEINLINE_FUNCTION Work work_for(Batch batch, int slot, bool is_outgoing) const {
    Work work;
    if (slot >= batch.size || (is_outgoing && owner_of(slot) == m_channel.rank())) return work;
    const int number = batch.first + slot;
    if (m_plan.sums()) {
      work = work_for_sum(number, is_outgoing);
    } else {
      const Rectangle part = gathers() ? m_plan.pieces[number] : m_plan.tiles[number];
      work.own =
          by_lines(gathers() ? part_of(m_plan.pieces.shard, part) : m_plan.buffer(number, part),
                   m_plan.order);
      work.place = by_lines(part_of(m_plan.first_block(), part), m_plan.order);
      work.needs_copies = !has_aligned_rows(work.own, 16) || !has_aligned_rows(work.place, 16) ||
                          m_plan.block_bytes() % 16 != 0;
      if (!work.needs_copies) work.vectors = as_vectors(work.own, work.place);
    }
    work.vectors.owner = owner_of(slot);
    work.vectors.slot = slot * m_plan.pipeline.tile_bytes * (m_plan.push ? m_channel.size() : 1);
    return work;
  }

  /// A sum that cannot go straight to C is made in the tile's buffer, taken as a single line.
  KOKKOS_FORCEINLINE_FUNCTION Work work_for_sum(int number, bool is_outgoing) const {
    Work work;
    const Rectangle tile = m_plan.tiles[number];
    const std::int64_t own_rows = rows_of_this_rank(m_plan, tile).rows;
    const bool owns_all = own_rows == tile.rows;
    if (is_outgoing ? owns_all && m_plan.task == KernelTask::SumAndScatterTiles : own_rows <= 0)
      return work;

    const Matrix buffer = m_plan.buffer(number, tile);
    const std::int64_t bytes = tile.rows * tile.columns * buffer.element_bytes;
    const auto vectors = static_cast<int>(divide_up<std::int64_t>(bytes, 16));
    work.vectors = {vectors, vectors, {buffer.data, 0}, {buffer.data, 0}};
    // A CPU may trap on whatever lies in the rest of the last vector.
    KOKKOS_IF_ON_HOST((std::memset(buffer.data + bytes, 0, static_cast<std::size_t>(-bytes & 15));))
    if (is_outgoing) return work;

    const MatrixCopy result = copy_of_sum(m_plan, tile, buffer);
    work.own = by_lines(result.from, m_plan.order);
    work.place = by_lines(result.to, m_plan.order);
    work.needs_copies = !owns_all || !has_aligned_rows(work.place, 16);
    if (!work.needs_copies) work.vectors = as_vectors(work.own, work.place);
    return work;
  }

  KOKKOS_FORCEINLINE_FUNCTION static VectorTile as_vectors(const Matrix& own, const Matrix& place) {
    const auto per_line = static_cast<int>(own.extent[1] * own.element_bytes / 16);
    return {static_cast<int>(own.extent[0]) * per_line,
            per_line,
            {own.data, own.stride[0]},
            {place.data, place.stride[0]}};
  }

  KOKKOS_FORCEINLINE_FUNCTION void exchange(const Work& out, const Work& in) const {
    if (m_plan.sums()) {
      with_real_type(typename Types::Outputs(), m_plan.product.output,
                     [&]<class T>(std::type_identity<T>) __attribute__((always_inline)) {
                       exchange_vectors<VectorSums<T>>(m_channel, m_plan, out.vectors, in.vectors);
                     });
      if (in.needs_copies) m_channel.team().team_barrier();
    } else {
      exchange_vectors<NoSums>(m_channel, m_plan, out.vectors, in.vectors);
    }
    // The copy is large and inlined, so one loop makes them all. Step -1 stages `out`, step 0 puts
    // it in this rank's block, and each later step completes `in`.
    const int last_step = m_plan.sums() ? 1 : m_channel.size() - 1;
    IRIDA_IMPL_UNROLL(1)
    for (int step = out.needs_copies ? -1 : 1; step <= (in.needs_copies ? last_step : 0); ++step)
      copy_to_targets<Types>(m_channel, m_plan, step <= 0 ? copy_at(step, out) : copy_at(step, in));
  }

  KOKKOS_FORCEINLINE_FUNCTION MatrixCopy copy_at(int step, const Work& work) const {
    MatrixCopy copy{work.place, work.own};
    if (m_plan.sums()) return copy;
    const int sender = wrap(m_channel.rank() + max(step, 0), m_channel.size());
    const auto in_slot = [&](std::byte* staging) {
      return packed_matrix(
          staging + work.vectors.slot + (m_plan.push ? sender * m_plan.pipeline.tile_bytes : 0),
          work.own.element_bytes, work.own.extent[0], work.own.extent[1], Order::LastFastest);
    };
    if (step < 0) {
      return {in_slot(m_channel.staging(1)), work.own,
              m_plan.push ? Targets::OtherRanks : Targets::ThisRank};
    }
    copy.to.data += sender * m_plan.block_bytes();
    if (step > 0)
      copy.from = in_slot(m_plan.push ? m_channel.staging(0) : m_channel.buffers()[sender].out);
    return copy;
  }

  TeamChannel<Team> m_channel;
  const GemmPlan& m_plan;
  int m_track;
};

}  // namespace Irida::Impl
