#pragma once

// The steps of a move that find out which rows go where: Classify, Scan and Sort. Irida_MoveJob.hpp
// has the overview. Each function is the work of team `index` of `teams`.

#include <impl/neighbour/mailbox/Irida_MoveJob.hpp>

namespace Irida::Impl {

/// Memory that the threads of a team share: a word for each, and one for every 32.
inline constexpr std::size_t move_team_words = MoveJob::max_team_size + MoveJob::max_team_size / 32;

struct TeamSum {
  std::int64_t before;  ///< of the threads with a lower index
  std::int64_t all;
};

/// Sums a value of each of the team's threads. It starts with a team barrier.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION TeamSum sum_over(const Team& team, std::int64_t* shared,
                                             std::int64_t value) {
  constexpr int run = 32;
  const auto [index, count] = workers_of(team);
  team.team_barrier();
  if (count == 1) return {0, value};
  std::int64_t* run_sums = shared + count;
  shared[index] = value;
  team.team_barrier();
  TeamSum sum{0, 0};
  for (int other = index / run * run; other < index; ++other) sum.before += shared[other];
  if (index % run == run - 1 || index == count - 1) run_sums[index / run] = sum.before + value;
  team.team_barrier();
  for (int other = 0; other < divide_up(count, run); ++other) {
    sum.all += run_sums[other];
    if (other < index / run) sum.before += run_sums[other];
  }
  return sum;
}

/// Lists and counts the leavers of one segment, which has the `rows`.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void classify_segment(const Team& team, std::int64_t* shared,
                                                  const MoveJob& job, int segment, Range rows) {
  const auto workers = workers_of(team);
  for_each(workers, job.columns(),
           [&](std::int64_t c) { job.total(static_cast<int>(c), segment) = 0; });
  std::int64_t leavers = 0;
  IRIDA_IMPL_UNROLL(1)
  for (std::int64_t start = rows.first; start < rows.last;
       start += workers.count * RowGroup::rows) {
    const std::int64_t first = start + workers.index * RowGroup::rows;
    std::uint32_t mask = 0;
    if (first < rows.last) {
      // Past the end, the last row is read again, so that the loads need no branch.
      for (int i = 0; i < RowGroup::rows; ++i)
        mask |= (job.destination_of(min(first + i, rows.last - 1)) != job.mail.rank ? 1U : 0U) << i;
      mask &= (1U << min<std::int64_t>(rows.last - first, RowGroup::rows)) - 1;
    }
    const TeamSum sum = sum_over(team, shared, Kokkos::Experimental::popcount_builtin(mask));
    std::int64_t number = leavers + sum.before;
    leavers += sum.all;
    if (first >= rows.last) continue;
    job.groups[first / RowGroup::rows] = {static_cast<std::uint32_t>(number), mask};
    for (int lane = 0; first % MoveJob::tile_rows == 0 && lane < MoveJob::max_lanes; ++lane)
      job.progress[first / MoveJob::tile_rows * MoveJob::max_lanes + lane] = 0;
    IRIDA_IMPL_UNROLL(1)
    for (; mask != 0; mask &= mask - 1) {
      const std::int64_t row = first + Kokkos::Experimental::countr_zero_builtin(mask);
      const std::int64_t rank = job.destination_of(row);
      int column = rank >= 0 && rank < job.ranks ? job.column_of_rank[rank] : job.bad_column();
      if (rank == -1) column = Leaver::dropped;
      job.leavers[rows.first + number++] = {static_cast<std::int32_t>(row - rows.first), column};
      if (column == Leaver::dropped) continue;
      if (workers.count == 1) {
        ++job.total(column, segment);
      } else {
        Arch::fetch<AtomicOp::Add>(&job.total(column, segment), std::int64_t{1},
                                   MemoryOrder::Relaxed, MemoryScope::Device);
      }
    }
  }
  team.team_barrier();
  if (workers.index == 0) job.total(job.all_column(), segment) = leavers;
}

template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void classify_rows(const Team& team, std::int64_t* shared, int index,
                                               int teams, const MoveJob& job) {
  MoveState& state = *job.state;
  const bool leads = index == 0 && workers_of(team).index == 0;
  if (leads) state.is_skipped = state.is_unfinished;
  if (state.is_unfinished != 0) {
    if (leads) job.report->has_later_moves = 1;
    return;
  }
  const std::int64_t count = *job.count;
  if (leads) {
    state.rows = count;
    state.is_bad = job.is_valid_count(count) ? 0 : 1;
  }
  const std::int64_t rows = job.is_valid_count(count) ? count : 0;
  const std::int64_t each = job.segment_rows(rows);
  IRIDA_IMPL_UNROLL(1)
  for (int segment = index; segment < job.segments; segment += teams)
    classify_segment(team, shared, job, segment, {each * segment, min(each * (segment + 1), rows)});
}

template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void scan_totals(const Team& team, std::int64_t* shared, int index,
                                             int teams, const MoveJob& job) {
  if (job.state->is_skipped != 0) return;
  const auto workers = workers_of(team);
  IRIDA_IMPL_UNROLL(1)
  for (int column = index; column < job.columns(); column += teams) {
    std::int64_t total = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int start = 0; start < job.segments; start += workers.count) {
      const int segment = start + workers.index;
      const bool exists = segment < job.segments;
      const TeamSum sum = sum_over(team, shared, exists ? job.total(column, segment) : 0);
      if (exists) job.total(column, segment) = total + sum.before;
      total += sum.all;
    }
    if (workers.index != 0) continue;
    job.total(column, job.segments) = total;
    if (column != job.all_column() && total > (column == job.bad_column() ? 0 : job.capacity))
      Arch::store(&job.state->is_bad, std::uint64_t{1}, MemoryOrder::Relaxed, MemoryScope::Device);
  }
}

/// What is wrong with the input of a move that is bad.
KOKKOS_FORCEINLINE_FUNCTION Failure find_problem(const MoveJob& job) {
  const auto failure = [](Fault fault, int rank, std::int64_t expected, std::int64_t seen) {
    return Failure{Activity::Migration,
                   fault,
                   rank,
                   static_cast<std::uint64_t>(expected),
                   static_cast<std::uint64_t>(seen),
                   0};
  };
  const std::int64_t rows = job.state->rows;
  if (!job.is_valid_count(rows))
    return failure(Fault::RowCount, 0, min(job.field_rows, job.destination_rows), rows);
  IRIDA_IMPL_UNROLL(1)
  for (int segment = 0; segment < job.segments; ++segment) {
    if (job.total(job.bad_column(), segment + 1) == 0) continue;
    const std::int64_t first = job.segment_rows(rows) * segment;
    const Leaver* leaver = job.leavers + first;
    while (leaver->column != job.bad_column()) ++leaver;
    return failure(Fault::NoNeighbour, 0, first + leaver->row,
                   job.destination_of(first + leaver->row));
  }
  int fullest = 0;
  IRIDA_IMPL_UNROLL(1)
  for (int link = 1; link < job.mail.tables.link_count; ++link) {
    if (job.total(link, job.segments) > job.total(fullest, job.segments)) fullest = link;
  }
  return failure(Fault::LinkFull, job.mail.tables.links[fullest].rank, job.capacity,
                 job.total(fullest, job.segments));
}

/// How many rows go along `link`, once Scan has run.
KOKKOS_FORCEINLINE_FUNCTION std::int64_t rows_sent(const MoveJob& job, int link) {
  return job.state->is_bad != 0 ? 0 : job.total(link, job.segments);
}

/// Puts a segment's leavers in the links' lists. Each thread takes one at a time, and counts those
/// of the threads before it that go the same way. It uses up the segment's totals.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void sort_segment(const Team& team, std::int64_t* shared,
                                              const MoveJob& job, int segment) {
  const auto workers = workers_of(team);
  const std::int64_t first = job.segment_rows(job.state->rows) * segment;
  const std::int64_t leavers = job.leavers_in(segment);
  IRIDA_IMPL_UNROLL(1)
  for (std::int64_t start = 0; start < leavers; start += workers.count) {
    const int busy = static_cast<int>(min<std::int64_t>(leavers - start, workers.count));
    Leaver leaver{0, Leaver::dropped};
    if (workers.index < busy) leaver = job.leavers[first + start + workers.index];
    shared[workers.index] = leaver.column;
    team.team_barrier();
    std::int64_t place = 0;
    bool is_last = leaver.column != Leaver::dropped;
    if (leaver.column != Leaver::dropped) {
      place = job.total(leaver.column, segment);
      for (int other = 0; other < busy; ++other) {
        const bool same = shared[other] == leaver.column;
        place += same && other < workers.index ? 1 : 0;
        is_last = is_last && !(same && other > workers.index);
      }
      job.order[leaver.column * job.capacity + place] = first + leaver.row;
    }
    team.team_barrier();
    if (is_last) job.total(leaver.column, segment) = place + 1;
  }
}

template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void sort_rows(const Team& team, std::int64_t* shared, int index,
                                           int teams, const MoveJob& job) {
  MoveState& state = *job.state;
  if (state.is_skipped != 0) return;
  if (index == 0) {
    const auto workers = workers_of(team);
    for_each(workers, job.mail.tables.link_count, [&](std::int64_t link) {
      job.mail.tables.set_count(static_cast<int>(link), rows_sent(job, static_cast<int>(link)));
    });
    if (workers.index == 0) {
      state.kept = state.rows - (state.is_bad != 0 ? 0 : job.total(job.all_column(), job.segments));
      if (state.is_bad != 0) state.problem = find_problem(job);
    }
  }
  if (state.is_bad != 0) return;
  IRIDA_IMPL_UNROLL(1)
  for (int segment = index; segment < job.segments; segment += teams)
    sort_segment(team, shared, job, segment);
}

}  // namespace Irida::Impl
