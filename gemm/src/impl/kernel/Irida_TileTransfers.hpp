#pragma once

// What a team does with one tile or piece, together with the same channel of every other rank. All
// of it keeps Irida_TeamChannel.hpp's rules for the staging buffers.

#include <impl/Irida_MatrixCopy.hpp>
#include <impl/dense/Irida_TileLoop.hpp>
#include <impl/dense/algorithms/Irida_Reduction.hpp>
#include <impl/kernel/Irida_GemmPlan.hpp>

namespace Irida::Impl {

enum class Targets { ThisRank, OtherRanks, AllRanks };

/// One copy of a matrix, to the same place on each of the targets.
struct MatrixCopy {
  Matrix to;
  Matrix from;
  Targets targets = Targets::ThisRank;
};

template <class Types, class Team>
KOKKOS_FORCEINLINE_FUNCTION void copy_to_targets(const TeamChannel<Team>& channel,
                                                 const GemmPlan& plan, const MatrixCopy& copy) {
  const bool is_local = copy.targets == Targets::ThisRank;
  const bool skips_own = copy.targets == Targets::OtherRanks;
  const int targets = is_local ? 1 : channel.size() - (skips_own ? 1 : 0);
  const auto distance = [&](int step) {
    // If this rank is left out, the last partner takes its place.
    const bool is_own = skips_own && channel.partner(step) == channel.rank();
    return is_local ? 0 : offset_to(plan.workspace.peers, channel.partner(is_own ? targets : step));
  };
  KOKKOS_IF_ON_HOST(
      (if (plan.non_temporal) return copy_non_temporal(copy.to, distance, targets, copy.from);))
  copy_matrix<typename Types::Input>(channel.workers(), copy.to, distance, targets, copy.from);
}

/// The first row of the summed product that this rank's C holds.
KOKKOS_FORCEINLINE_FUNCTION std::int64_t top_of_c(const GemmPlan& plan) {
  return plan.task == KernelTask::SumAndScatterTiles ? plan.workspace.rank * plan.c.extent[0] : 0;
}

/// The part of a summed tile that this rank's C holds. If there is none, `rows` is not positive.
KOKKOS_FORCEINLINE_FUNCTION Rectangle rows_of_this_rank(const GemmPlan& plan,
                                                        const Rectangle& tile) {
  const std::int64_t top = max(tile.top, top_of_c(plan));
  const std::int64_t end = min(tile.top + tile.rows, top_of_c(plan) + plan.c.extent[0]);
  return {top, tile.left, end - top, tile.columns};
}

/// The copy that puts that part in C, from the `buffer` that holds the whole tile.
KOKKOS_FORCEINLINE_FUNCTION MatrixCopy copy_of_sum(const GemmPlan& plan, const Rectangle& tile,
                                                   const Matrix& buffer) {
  const auto [top, left, rows, columns] = rows_of_this_rank(plan, tile);
  return {part_of(plan.c, {top - top_of_c(plan), left, rows, columns}),
          part_of(buffer, {top - tile.top, 0, rows, columns})};
}

/// Asks for all that this rank will add at once, so that the link's latency is paid only once.
template <class Team, class PlanType>
KOKKOS_FORCEINLINE_FUNCTION void prefetch_inputs(const TeamChannel<Team>& channel,
                                                 const Tile<PlanType>& tile) {
  if (!Arch::on_device || tile.flow != Flow::Pull || tile.receivers == 0) return;
  constexpr std::int64_t line_bytes = 128;
  IRIDA_IMPL_UNROLL(1)
  for (int rank = 0; rank < channel.size(); ++rank) {
    for_each(channel.workers(), tile.length * tile.plan.element_bytes / line_bytes,
             [&](std::int64_t line) {
               Arch::prefetch_line(channel.buffers()[rank].in + line * line_bytes);
             });
  }
}

/// Sums a packed tile over the ranks, in place. T is the type of the elements, or of their parts.
template <class T, class Team>
KOKKOS_FORCEINLINE_FUNCTION bool sum_tile(TeamChannel<Team>& channel, const GemmPlan& plan,
                                          const Rectangle& tile, const Matrix& buffer) {
  const std::int64_t block_rows = plan.c.extent[0];
  const bool scatters = plan.task == KernelTask::SumAndScatterTiles;
  const int owner = static_cast<int>(tile.top) / static_cast<int>(block_rows);
  const bool has_one_owner = scatters && tile.top + tile.rows <= (owner + 1) * block_rows;

  const auto flat =
      flat_array<1>(buffer.data, sizeof(T),
                    tile.rows * tile.columns * (buffer.element_bytes / std::int64_t{sizeof(T)}));
  Request<1> request{.collective = has_one_owner ? Collective::Reduce : Collective::AllReduce,
                     .out = flat,
                     .in = flat,
                     .root = owner,
                     .config = {plan.algorithm}};
  set_operation<T>(request, Sum{}, false);
  Plan<1> sum;
  make_plan(sum, request, plan.workspace);
  const bool summed = run_tiles(channel, sum, {0, sum.count}, [](auto& on, const auto& part) {
    prefetch_inputs(on, part);
    return traits_of(part.plan.schedule.algorithm).passes_partial_results
               ? PartialsStep<T, Sum>{}(on, part)
               : ReduceStep<T, Sum, true>{}(on, part);
  });
  channel.team().team_barrier();
  return summed;
}

/// An all-gather of matrices: rank r's `from` goes to `to` moved by r blocks, on every rank.
/// It is a list of copies, with a handshake among them unless the plan is zero-copy.
template <class Team>
class BlockGather {
 public:
  KOKKOS_FORCEINLINE_FUNCTION BlockGather(TeamChannel<Team>& channel, const GemmPlan& plan,
                                          const Matrix& to, const Matrix& from)
      : m_channel(channel),
        m_plan(plan),
        m_to(by_lines(to, plan.order)),
        m_from(by_lines(from, plan.order)) {}

  /// Calls copy(MatrixCopy) from one place only, which keeps the kernels short.
  template <class Copy>
  KOKKOS_FORCEINLINE_FUNCTION bool run(const Copy& copy) {
    const int size = m_channel.size();
    const auto lines = static_cast<int>(m_from.extent[0]);
    const auto length = static_cast<int>(m_from.extent[1]);
    const auto room = static_cast<int>(bytes_per_sender() / m_from.element_bytes);
    // A staged matrix travels in parts that fit in the staging buffer.
    const int width = m_plan.zero_copy ? length : min(length, room);
    const int height = m_plan.zero_copy ? lines : room / width;
    // Step -1 sends, and step s receives from partner s. A zero-copy push only sends, and a
    // zero-copy pull only receives.
    const int first_step = m_plan.zero_copy && !m_plan.push ? 0 : -1;
    const int steps = m_plan.zero_copy && m_plan.push ? 0 : size;

    for (int top = 0; top < lines; top += height) {
      for (int left = 0; left < length; left += width) {
        const Rectangle part{top, left, min(height, lines - top), min(width, length - left)};
        IRIDA_IMPL_UNROLL(1)
        for (int step = first_step; step < steps; ++step) {
          if (step == 0 && !m_plan.zero_copy && !m_channel.handshake()) return false;
          copy(step < 0 ? sending(part) : receiving(part, m_channel.partner(step)));
        }
      }
    }
    return true;
  }

 private:
  /// With a push, all senders share the receiver's staging buffer. A multiple of 16.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t bytes_per_sender() const {
    const auto bytes = static_cast<int>(m_plan.workspace.staging_bytes);
    return (m_plan.push ? bytes / m_channel.size() : bytes) & -16;
  }

  /// `ahead` is 1 before the handshake, and 0 after it.
  KOKKOS_FORCEINLINE_FUNCTION Matrix in_staging(int ahead, int sender,
                                                const Rectangle& part) const {
    return packed_matrix(m_channel.staging(ahead) + (m_plan.push ? sender * bytes_per_sender() : 0),
                         m_from.element_bytes, part.rows, part.columns, Order::LastFastest);
  }

  KOKKOS_FORCEINLINE_FUNCTION Matrix block_of(int sender, const Rectangle& part) const {
    Matrix block = part_of(m_to, part);
    block.data += sender * m_plan.block_bytes();
    return block;
  }

  KOKKOS_FORCEINLINE_FUNCTION MatrixCopy sending(const Rectangle& part) const {
    MatrixCopy copy{block_of(m_channel.rank(), part), part_of(m_from, part), Targets::AllRanks};
    if (m_plan.zero_copy) return copy;
    copy.to = in_staging(1, m_channel.rank(), part);
    copy.targets = m_plan.push ? Targets::OtherRanks : Targets::ThisRank;
    return copy;
  }

  KOKKOS_FORCEINLINE_FUNCTION MatrixCopy receiving(const Rectangle& part, int sender) const {
    MatrixCopy copy{block_of(sender, part), part_of(m_from, part)};
    if (sender == m_channel.rank()) return copy;
    if (!m_plan.zero_copy) copy.from = in_staging(0, sender, part);
    if (!m_plan.push) copy.from.data = m_channel.on(sender, copy.from.data);
    return copy;
  }

  TeamChannel<Team>& m_channel;
  const GemmPlan& m_plan;
  Matrix m_to;
  Matrix m_from;
};

/// Sends a tile of the product from `buffer`, or for KernelTask::GatherA gathers a piece of A. It
/// begins and ends with a team barrier, and returns false if a handshake failed.
template <class Types, class Team>
KOKKOS_FORCEINLINE_FUNCTION bool transfer(const Team& team, const GemmPlan& plan, int track,
                                          int channel_index, const Rectangle& part,
                                          const Matrix& buffer) {
  const Matrix& moved = plan.task == KernelTask::GatherA ? plan.pieces.shard : plan.c;
  TeamChannel<Team> channel(team, plan.workspace, channel_index, plan.call, !plan.zero_copy);
  channel.trace_as(track);
  begin_span(plan.workspace.status_page, team, track, SpanName::Transfer, TraceMark::no_peer,
             part.rows * part.columns * moved.element_bytes);
  const auto copy = [&](const MatrixCopy& next) { copy_to_targets<Types>(channel, plan, next); };

  bool done = channel.ok();
  if (done && plan.sums()) {
    with_real_type(typename Types::Outputs(), plan.product.output,
                   [&]<class T>(std::type_identity<T>) __attribute__((always_inline)) {
                     done = sum_tile<T>(channel, plan, part, buffer);
                   });
    if (done) copy(copy_of_sum(plan, part, buffer));
  } else if (done) {
    const Matrix own = plan.task == KernelTask::GatherA ? part_of(moved, part) : buffer;
    done = BlockGather<Team>(channel, plan, part_of(plan.first_block(), part), own).run(copy);
  }
  barrier_before_release(team);
  end_span(plan.workspace.status_page, team, track, SpanName::Transfer);
  return done;
}

}  // namespace Irida::Impl
