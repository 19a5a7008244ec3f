#pragma once

// The steps of a move that copy rows: Pack, Compact and Append. Irida_MoveJob.hpp has the overview.
// Each function is the work of team `index` of `teams`.

#include <impl/neighbour/Irida_FieldCopies.hpp>
#include <impl/neighbour/mailbox/Irida_SortRows.hpp>

namespace Irida::Impl {

/// Tells the user and later moves how this one has ended. One thread calls it.
KOKKOS_FORCEINLINE_FUNCTION void conclude_move(const MoveJob& job, std::int64_t arrivals,
                                               bool fits) {
  MoveState& state = *job.state;
  *job.count = state.kept + (fits ? arrivals : 0);
  Failure failure = state.problem;
  if (fits && state.is_bad == 0) return;
  if (!fits) {
    const bool count_fits = state.kept >= 0 && state.kept <= job.field_rows;
    const auto needed = static_cast<std::uint64_t>(count_fits ? state.kept + arrivals
                                                              : max<std::int64_t>(state.kept, 1));
    failure = {Activity::Migration,
               count_fits ? Fault::FieldsFull : Fault::RowCount,
               0,
               static_cast<std::uint64_t>(job.field_rows),
               count_fits ? needed : static_cast<std::uint64_t>(state.kept),
               0};
    if (!count_fits) state.is_bad = 0;  // that is all that was wrong
    state.is_unfinished = 1;
    job.report->fields_hash = job.fields_hash;
    store_release(job.report->rows_needed, needed);
  }
  // If another error hides this one, the user's next move is not meant to finish this.
  const StatusPageHandle& page = job.mail.workspace.status_page;
  if (!post(status_of(page, page.index).access, failure) && !fits) job.report->has_later_moves = 1;
}

/// Pack or Append, as the job says. They are one function so that copy_fields() is compiled once.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void copy_travellers(const Team& team, int index, int teams,
                                                 const MoveJob& job) {
  const MoveState& state = *job.state;
  const MailTables& tables = job.mail.tables;
  if (state.is_skipped != 0) return;
  if (job.awaits) await_round(team, index, job.mail);
  int links = job.appends ? tables.source_count : tables.link_count;
  if (job.appends) {
    // After a failed wait, the inboxes may hold the rows of an earlier move.
    if (Channel(job.mail.workspace, 0, job.mail.call).is_poisoned()) links = 0;
    std::int64_t arrivals = 0;
    for (int source = 0; source < links; ++source) arrivals += tables.arrived(source);
    const bool fits = state.kept >= 0 && arrivals <= job.field_rows - state.kept;
    if (job.concludes && index == 0 && workers_of(team).index == 0)
      conclude_move(job, arrivals, fits);
    if (!fits) return;
  }

  const std::uint64_t round = *tables.rounds + (job.appends ? 0 : 1);
  std::int64_t next_row = state.kept;
  int first_chunk = index;  // the teams take the chunks of all links in turn
  IRIDA_IMPL_UNROLL(1)
  for (int l = 0; l < links; ++l) {
    const auto count = static_cast<int>(job.appends ? tables.arrived(l) : rows_sent(job, l));
    const MailLink& link = (job.appends ? tables.sources : tables.links)[l];
    std::byte* message = link.room_in(round);
    const Cells rows{{0, 0, job.appends ? next_row : 0},
                     {1, 1, count},
                     job.appends ? Cells::box : l * job.capacity};
    const int each = max(job.chunk_rows, count / teams + 1);
    const int chunks = count / each + (count % each != 0 ? 1 : 0);
    if (first_chunk < chunks) {
      const int first = first_chunk * each;
      const int last = first + min(each, count - first);
      begin_span(job.mail.workspace.status_page, team, index, SpanName::Transfer, link.rank,
                 std::int64_t{last - first} * job.table.cell_bytes);
      copy_fields<false>(
          workers_of(team), job.table, job.order, {rows, job.appends ? nullptr : message},
          {rows, job.appends ? message : nullptr}, {{0, 0, first}, {1, 1, last - first}}, {},
          [](auto workers, const BoxCopy& box) { copy_cells(workers, box); });
      end_span(job.mail.workspace.status_page, team, index, SpanName::Transfer);
    }
    first_chunk = wrap(first_chunk - chunks + teams, teams);
    next_row += count;
  }
}

/// Moves the rows that stay, in an array whose rows have `bytes` and lie `stride` apart.
KOKKOS_INLINE_FUNCTION void close_gaps(const MoveJob& job, std::byte* data, std::int64_t stride,
                                       std::int64_t bytes) {
  std::int64_t gap = 0;  // rows that have left
  std::int64_t next = 0;
  const auto move_up_to = [&](std::int64_t end) {
    std::byte* from = data + next * stride;
    if (gap > 0 && stride == bytes) {
      __builtin_memmove(from - gap * stride, from, static_cast<std::size_t>((end - next) * bytes));
    } else if (gap > 0) {
      const StridedRow row{0, end - next, stride};
      copy_rows<8, 4, 1>(
          {0, row.length}, from - gap * stride, from,
          address_of(data) | static_cast<std::uintptr_t>(stride | bytes),
          [&](std::int64_t) { return RowPair{row, row}; }, bytes);
    }
    next = end + 1;
    ++gap;
  };
  const std::int64_t segment_rows = job.segment_rows(job.state->rows);
  for (int segment = 0; segment < job.segments; ++segment) {
    const std::int64_t first = segment_rows * segment;
    for (std::int64_t n = 0; n < job.leavers_in(segment); ++n)
      move_up_to(first + job.leavers[first + n].row);
  }
  move_up_to(job.state->rows);
}

/// Compact on a CPU, whose threads share the fields and their components.
KOKKOS_INLINE_FUNCTION void compact_rows(int index, int teams, const MoveJob& job) {
  if (job.state->is_skipped != 0 || job.state->is_bad != 0) return;
  int pass = 0;
  for (int f = 0; f < job.table.count; ++f) {
    const Field& field = job.table.fields[f];
    const int together = field.is_adjacent ? field.components : 1;
    for (int component = 0; component < field.components; component += together) {
      if (pass++ % teams != index) continue;
      close_gaps(job, job.table.component(field, component), field.stride[2],
                 std::int64_t{together} * field.element_bytes);
    }
  }
}

/// Up to 8 bytes of each row of a field.
struct RowUnit {
  std::byte* data;  ///< in the first row; null after the last unit
  std::int64_t stride;
  int bytes;
};

/// Goes through the units of a table's fields. With one loop over all of them, and not one for each
/// field, the compiler does not try to keep every row's addresses in registers.
class RowUnits {
 public:
  KOKKOS_FORCEINLINE_FUNCTION explicit RowUnits(const FieldTable& table) : m_table(table) {}

  /// Takes `count` units, and returns the last of them.
  KOKKOS_FORCEINLINE_FUNCTION RowUnit take(int count) {
    RowUnit unit{};
    IRIDA_IMPL_UNROLL(1)
    while (count > 0) {
      if (m_f == m_table.count) return {};
      const Field& field = m_table.fields[m_f];
      if (m_component == field.components) {
        m_component = 0;
        ++m_f;
        continue;
      }
      std::byte* data = m_table.component(field, m_component);
      unit = {
          data + m_offset, field.stride[2],
          with_widest_unit<8, 4, 1>(
              address_of(data) | static_cast<std::uintptr_t>(field.stride[2] | field.element_bytes),
              [](auto widest) { return static_cast<int>(sizeof(widest)); })};
      --count;
      m_offset += unit.bytes;
      if (m_offset < field.element_bytes) continue;
      m_offset = 0;
      ++m_component;
    }
    return unit;
  }

 private:
  const FieldTable& m_table;
  int m_f = 0;
  int m_component = 0;
  int m_offset = 0;
};

/// Compact on a GPU, for one tile. It moves the rows in place, a unit of up to 8 bytes of each at a
/// time. A thread loads its units, and stores them only once the teams of the tiles that they go to
/// have loaded theirs. Those tiles come before this one. Teams take tiles in ascending order, and
/// report a load before they wait, so that cannot deadlock.
template <class Team>
class TileCompaction {
 public:
  KOKKOS_FORCEINLINE_FUNCTION TileCompaction(const Team& team, const MoveJob& job,
                                             std::int64_t tile, int lane)
      : m_team(team),
        m_job(job),
        m_tile(tile),
        m_progress(job.progress + lane),
        m_steps(static_cast<std::uint64_t>(job.table.first) << 32) {
    const std::int64_t rows = job.state->rows;
    const std::int64_t first = tile * MoveJob::tile_rows;
    const RowGroup* groups = job.groups + first / RowGroup::rows;
    const auto segment = static_cast<int>(first / job.segment_rows(rows));
    m_target = first - job.total(job.all_column(), segment) - groups->leavers_before;
    for (int n = 0; n < RowGroup::rows; ++n) {
      const int row = row_in_tile(n);
      const RowGroup group = first + row < rows ? groups[row / RowGroup::rows] : RowGroup{0, ~0U};
      const std::uint32_t bit = 1U << row % RowGroup::rows;
      const auto gap = static_cast<int>(group.leavers_before - groups->leavers_before) +
                       Kokkos::Experimental::popcount_builtin(group.mask & (bit - 1));
      const bool moves = (group.mask & bit) == 0 && (gap > 0 || m_target < first);
      m_places[n] = moves ? row - gap : -1;
    }
  }

  /// Moves `unit` in all rows. `next` will follow.
  KOKKOS_FORCEINLINE_FUNCTION void move(const RowUnit& unit, const RowUnit& next) {
    std::byte* data = unit.data;
    const std::int64_t stride = unit.stride;
    std::uint64_t loaded[RowGroup::rows] = {};
    with_widest_unit<8, 4, 1>(unit.bytes, [&]<class Unit>(Unit) {
      const std::byte* from = data + (m_tile * MoveJob::tile_rows + row_in_tile(0)) * stride;
      for (int n = 0; n < RowGroup::rows; ++n, from += MoveJob::max_team_size * stride) {
        if (m_places[n] >= 0) loaded[n] = reinterpret_cast<const Unit*>(from)->bits;
      }
    });
    // This keeps the memory busy during the wait.
    const std::int64_t row = m_tile * MoveJob::tile_rows + row_in_tile(0) * RowGroup::rows;
    if (next.data != nullptr && row < m_job.state->rows)
      Arch::prefetch_line(next.data + row * next.stride);
    wait_for_readers();
    with_widest_unit<8, 4, 1>(unit.bytes, [&]<class Unit>(Unit) {
      std::byte* to = data + m_target * stride;
      for (int n = 0; n < RowGroup::rows; ++n) {
        if (m_places[n] >= 0)
          reinterpret_cast<Unit*>(to + m_places[n] * stride)->bits =
              static_cast<decltype(Unit::bits)>(loaded[n]);
      }
    });
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION int row_in_tile(int n) const {
    return n * MoveJob::max_team_size + workers_of(m_team).index;
  }

  /// The rows go to at most two tiles. Threads of different wavefronts report and wait.
  KOKKOS_FORCEINLINE_FUNCTION void wait_for_readers() {
    ++m_steps;
    barrier_before_release(m_team);
    const int thread = workers_of(m_team).index;
    if (thread == MoveJob::max_team_size - 1)
      Arch::store(m_progress + m_tile * MoveJob::max_lanes, m_steps, MemoryOrder::Release,
                  MemoryScope::Device);
    if (const std::int64_t other = m_target / MoveJob::tile_rows + thread;
        thread < 2 && other < m_tile) {
      Channel(m_job.mail.workspace, 0, m_job.mail.call)
          .acquire_own_flag(m_progress + other * MoveJob::max_lanes, m_steps);
    }
    m_team.team_barrier();
  }

  const Team& m_team;
  const MoveJob& m_job;
  std::int64_t m_tile;
  std::uint64_t* m_progress;  ///< of this lane in the first tile
  std::int64_t m_target;      ///< the row to which the first that stays goes
  std::uint64_t m_steps;      ///< it goes on growing from table to table
  /// For each of this thread's rows: how far behind m_target it goes, or -1 if it is not moved.
  int m_places[RowGroup::rows];
};

/// Compact on a GPU, whose teams must have MoveJob::max_team_size threads.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void compact_tiles(const Team& team, int index, int teams,
                                               const MoveJob& job) {
  const MoveState& state = *job.state;
  if (state.is_skipped != 0 || state.kept == state.rows) return;
  // Where there are fewer tiles than teams, several teams share a tile's units, as its *lanes*.
  const std::int64_t tiles = divide_up<std::int64_t>(state.rows, MoveJob::tile_rows);
  const int lanes =
      tiles >= teams ? 1 : min<int>(teams / static_cast<int>(tiles), MoveJob::max_lanes);
  const int lane = index % lanes;
  IRIDA_IMPL_UNROLL(1)
  for (std::int64_t tile = index / lanes; tile < tiles; tile += teams) {
    TileCompaction<Team> compaction(team, job, tile, lane);
    RowUnits units(job.table);
    IRIDA_IMPL_UNROLL(1)
    for (RowUnit unit = units.take(lane + 1); unit.data != nullptr;) {
      const RowUnit next = units.take(lanes);
      compaction.move(unit, next);
      unit = next;
    }
  }
}

}  // namespace Irida::Impl
