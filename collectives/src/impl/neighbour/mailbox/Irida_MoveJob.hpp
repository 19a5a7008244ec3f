#pragma once

// The plain data from which kernels run a Migration.
//
// A *leaver* is a row that goes to another rank or is dropped. The rows are divided into
// *segments*, each of which one team reads. A move takes these steps, with a kernel for each:
//
//   Classify  lists each segment's leavers, and counts them by destination
//   Scan      sums those counts over the segments, and checks them against the capacity
//   Sort      lists the rows for each link, in their order
//   Pack      copies them into the neighbours' memory
//   Post      posts a round of the mailbox's protocol
//   Compact   closes the gaps, while the messages are on their way
//   Append    awaits the round, and puts the arrivals behind the rows that stayed
//
// The host never learns a count. If the input is bad, all rows stay, and the arrivals still come.
// If those do not fit, they stay in the inboxes, and the move is *unfinished*. Later moves then do
// nothing, not even post, so the neighbours cannot get far enough ahead to overwrite them.

#include <impl/copy/Irida_CopyEngine.hpp>
#include <impl/neighbour/Irida_FieldTable.hpp>
#include <impl/neighbour/mailbox/Irida_MailRound.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// What the steps tell each other. It lies in the heap.
struct MoveState {
  std::uint64_t is_unfinished;
  std::uint64_t is_skipped;  ///< the present move came after an unfinished one
  std::uint64_t is_bad;      ///< its input is; `problem` says why
  std::int64_t rows;         ///< how many there were before it
  std::int64_t kept;         ///< how many of those stay
  Failure problem;
};

/// What kernels tell the host about an unfinished move. It lies in host memory.
struct MoveReport {
  std::uint64_t rows_needed;  ///< 0 if there is no such move
  std::uint64_t fields_hash;
  std::uint64_t has_later_moves;
};

/// Which of `rows` consecutive rows leave.
struct RowGroup {
  static constexpr int rows = 16;

  std::uint32_t leavers_before;  ///< in its segment
  std::uint32_t mask;
};

struct Leaver {
  static constexpr std::int32_t dropped = -1;

  std::int32_t row;     ///< in its segment
  std::int32_t column;  ///< see MoveJob::total(), or `dropped`
};

struct MoveJob {
  /// Segments start at multiples of this: a group for each thread of a GPU's team.
  static constexpr int max_team_size = 512;
  static constexpr int tile_rows = RowGroup::rows * max_team_size;
  /// The most teams that share a tile in Compact.
  static constexpr int max_lanes = 8;

  MailJob mail;
  MoveState* state;
  MoveReport* report;
  std::uint64_t fields_hash;
  std::int64_t* count;
  const std::byte* destination;
  std::int64_t destination_stride;
  std::int64_t destination_rows;
  int destination_bytes;  ///< of one
  int ranks;
  const std::int32_t* column_of_rank;
  std::int64_t field_rows;
  std::int64_t capacity;  ///< of each link
  int segments;
  int chunk_rows;  ///< the fewest that a team copies at a time

  // Scratch memory.
  std::int64_t* totals;
  Leaver* leavers;  ///< a segment's start at the index of its first row
  RowGroup* groups;
  std::uint64_t* progress;  ///< for each lane of each tile, how far Compact has read it
  std::int64_t* order;      ///< `capacity` rows for each link

  bool appends;    ///< tells Append from Pack
  bool posts;      ///< Compact does Post too
  bool awaits;     ///< the round has not been awaited yet
  bool concludes;  ///< the table has the call's last fields
  FieldTable table;

  /// There is a column for each link, one for destinations that are no neighbours, and one for all
  /// leavers.
  KOKKOS_FORCEINLINE_FUNCTION int bad_column() const { return mail.tables.link_count; }
  KOKKOS_FORCEINLINE_FUNCTION int all_column() const { return mail.tables.link_count + 1; }
  KOKKOS_FORCEINLINE_FUNCTION int columns() const { return mail.tables.link_count + 2; }

  /// How many of a column's leavers a segment has, and after Scan how many all before it have.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t& total(int column, int segment) const {
    return totals[std::int64_t{column} * (segments + 1) + segment];
  }
  /// After Scan, how many leavers a segment has.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t leavers_in(int segment) const {
    return total(all_column(), segment + 1) - total(all_column(), segment);
  }
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t segment_rows(std::int64_t rows) const {
    return align_up(divide_up<std::int64_t>(rows, segments), tile_rows);
  }
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t destination_of(std::int64_t row) const {
    const std::byte* at = destination + row * destination_stride;
    if (destination_bytes == 4) return reinterpret_cast<const Raw<std::int32_t>*>(at)->bits;
    return reinterpret_cast<const Raw<std::int64_t>*>(at)->bits;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool is_valid_count(std::int64_t rows) const {
    return rows >= 0 && rows <= min(field_rows, destination_rows);
  }
};

}  // namespace Irida::Impl
