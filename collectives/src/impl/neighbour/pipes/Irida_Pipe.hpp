#pragma once

// The protocol of send, receive and Redistribution.
//
// A *pipe* is a ring buffer in the receiver's heap, which one team of the sender fills and one of
// the receiver empties. A message is cut into tiles, which are dealt to one or more pipes in turn.
// A pipe's tiles are a *stream*, and each travels as a *record*: a header, and then its data. Only
// the header of a stream's first record is used.
//
// Two flags count the bytes that have ever passed. The sender releases `written` after it has
// filled a record, and the receiver releases `freed` after it has read one. Each acquires the
// other's flag before it touches a record, so no record is read early or overwritten.
//
// With *offers*, the receiver first tells the sender of each stream whether, and where, it may
// write the data itself. The stream then has one record, a header at its end. An offer cannot
// overwrite one that is still in use, since the receiver has had all records of that stream before
// it makes the next.
//
// It cannot deadlock, however few teams there are. A team makes its offers before it waits, and
// then waits only until it can either send or receive. All teams of all ranks take their streams in
// one common order, so both ends are at work on the first stream that is unfinished.

#include <impl/copy/Irida_StridedArray.hpp>
#include <impl/neighbour/Irida_Signal.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

struct Offer {
  static constexpr std::int64_t none = -1;

  Signal signal;
  std::int64_t offset;  ///< of the receiver's array from its workspace, or `none`
  std::int64_t stride[max_view_rank + 1];
};

/// The part of a pipe that lies in the sender's heap.
struct SenderEnd {
  alignas(128) std::uint64_t freed;
  alignas(128) std::uint64_t position;  ///< this and the next two are private to the sender
  std::uint64_t last_freed;
  std::uint64_t offers;
  alignas(128) Offer offer;
};

/// The part that lies in the receiver's heap. The ring follows it. A record that starts near the
/// ring's end runs on past it, so there is room for one more.
struct ReceiverEnd {
  alignas(128) std::uint64_t written;
  alignas(128) std::uint64_t position;  ///< this and the next are private to the receiver
  std::uint64_t offers;
};

struct alignas(64) RecordHeader {
  std::uint64_t signature;
  Order order;  ///< in which the sender numbers the elements, if the two have not agreed on one
};

/// Tiles first_tile, first_tile + tile_step and so on, below `tiles`. There is at least one.
struct Stream {
  SenderEnd* sender = nullptr;
  ReceiverEnd* receiver = nullptr;
  std::int64_t ring_bytes = 0;
  std::int64_t record_bytes = 0;
  std::int64_t first_tile = 0;
  std::int64_t tile_step = 1;
  std::int64_t tiles = 0;
  std::int32_t rank = 0;   ///< the other end
  std::int32_t other = 0;  ///< its index among the peers, or ~rank if it is no peer
};

/// What a team does with a tile. A local stream has no pipe, and all teams share its tiles.
enum class Role { Receive, Send, Local, None };

/// How far a team has come in one role.
template <class JobStream>
struct Cursor {
  JobStream stream;
  std::int64_t tile;
  std::uint64_t position;  ///< in the pipe
  RecordHeader* record;    ///< that lies there
  int number;              ///< of the stream among the job's
  bool is_active;
  bool awaits_offer;
  bool is_direct;      ///< the sender writes to the receiver's array
  std::uint64_t seen;  ///< the other end's flag, when this end last looked
  Order order;         ///< from the stream's first record
};

/// The next tile that a team moves.
template <class Tile>
struct PipeTask {
  Role role;       ///< None if there is no tile yet, or no more
  bool ends_team;  ///< there is no more, or a wait has failed
  int rank;
  std::uint64_t* flag;  ///< to release afterwards, if any
  std::uint64_t position;
  Tile tile;
};

/// The decisions of team `index`, which one of its threads makes. A Job has these members:
///
///   workspace, uses_offers   the workspace among the peers; a constant
///   call(role)               the CallId of its sends or of its receives
///   streams(role)            how many it has
///   stream(role, n)          one of those, in the common order, as a Job::Stream
///   order()                  for the headers of its records
///   describe_target(offer)   fills in an Offer, if it uses them
///   tile(role, cursor)       says what is to be moved, as a Job::Tile with bytes()
///   copy(workers, tile)      moves it
template <class Job>
class PipeScheduler {
 public:
  using Task = PipeTask<typename Job::Tile>;
  using Cursor = Impl::Cursor<typename Job::Stream>;

  /// `cursors` has room for one of each role.
  KOKKOS_FORCEINLINE_FUNCTION PipeScheduler(Cursor* cursors, const Job& job, int index, int teams)
      : m_cursors(cursors), m_job(job), m_index(index), m_teams(teams) {}

  KOKKOS_FORCEINLINE_FUNCTION void start() const {
    IRIDA_IMPL_UNROLL(1)
    for (int r = 0; r < static_cast<int>(Role::None); ++r) {
      const Role role{r};
      open(role, role == Role::Local ? 0 : m_index);
    }
  }

  /// Finds a tile that can be moved, and waits for one if it `may_wait`.
  KOKKOS_FORCEINLINE_FUNCTION void schedule(Task& task, bool may_wait) const {
    task.ends_team =
        !of(Role::Receive).is_active && !of(Role::Send).is_active && !of(Role::Local).is_active;
    task.role = Role::None;
    task.flag = nullptr;
    if (task.ends_team) return;
    const Role role = choose(may_wait);
    task.ends_team = role == Role::None ? may_wait : role != Role::Local && !open_record(role);
    if (role == Role::None || task.ends_team) return;

    Cursor& cursor = of(role);
    const Stream& stream = cursor.stream;
    task.role = role;
    task.rank = stream.rank;
    task.tile = m_job.tile(role, cursor);
    cursor.tile += stream.tile_step;
    const bool ends_stream = cursor.tile >= stream.tiles;
    if (role != Role::Local && (ends_stream || !cursor.is_direct)) {
      seek(cursor, cursor.position + stream.record_bytes);
      task.flag = role == Role::Send ? &stream.receiver->written : &stream.sender->freed;
      task.position = cursor.position;
    }
    if (!ends_stream) return;
    if (role == Role::Send) {
      stream.sender->position = cursor.position;
      stream.sender->last_freed = cursor.seen;
    }
    if (role == Role::Receive) stream.receiver->position = cursor.position;
    open(role, cursor.number + (role == Role::Local ? 1 : m_teams));
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION Cursor& of(Role role) const {
    return m_cursors[static_cast<int>(role)];
  }

  KOKKOS_FORCEINLINE_FUNCTION Channel channel(Role role) const {
    return {m_job.workspace, 0, m_job.call(role)};
  }

  /// The role of a tile that can be moved. None if there is none yet, or after a failed wait.
  KOKKOS_FORCEINLINE_FUNCTION Role choose(bool may_wait) const {
    const Cursor& receives = of(Role::Receive);
    const Cursor& sends = of(Role::Send);
    const StatusPageHandle& status_page = m_job.workspace.status_page;
    Role role = Role::None;
    bool is_waiting = false;
    const Outcome outcome = poll(
        status_page,
        [&] {
          // Sends come first, since their receivers may have nothing else to do.
          if (sends.is_active && can_send()) {
            role = Role::Send;
          } else if (receives.is_active && can_receive()) {
            role = Role::Receive;
          } else if (of(Role::Local).is_active) {
            role = Role::Local;
          }
          if (role != Role::None || !may_wait) return true;
          if (!is_waiting) begin_span(status_page, SingleThread{}, m_index, SpanName::Wait);
          is_waiting = true;
          return false;
        },
        [&] { return is_refused(Role::Receive) || is_refused(Role::Send); });
    if (is_waiting) end_span(status_page, SingleThread{}, m_index, SpanName::Wait);
    if (outcome == Outcome::Arrived) return role;

    role = receives.is_active && !is_refused(Role::Send) ? Role::Receive : Role::Send;
    const Cursor& cursor = of(role);
    channel(role).give_up(outcome, cursor.stream.other,
                          cursor.position + cursor.stream.record_bytes, cursor.position);
    return Role::None;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool is_refused(Role role) const {
    return of(role).is_active && channel(role).was_refused_by(of(role).stream.other);
  }

  /// Sets the role's cursor to the start of stream `number`, or of the next with a tile for this
  /// team.
  KOKKOS_FORCEINLINE_FUNCTION void open(Role role, int number) const {
    Cursor& cursor = of(role);
    auto& stream = cursor.stream;
    cursor.is_active = false;
    IRIDA_IMPL_UNROLL(1)
    for (; number < m_job.streams(role) && !cursor.is_active; ++number) {
      stream = m_job.stream(role, number);
      if (role == Role::Local) {
        // Short streams start at different teams.
        stream.first_tile = (m_index + number) % m_teams;
        stream.tile_step = m_teams;
      }
      cursor.number = number;
      cursor.tile = stream.first_tile;
      cursor.is_active = cursor.tile < stream.tiles;
    }
    cursor.awaits_offer = Job::uses_offers;
    cursor.is_direct = false;
    if (!cursor.is_active || role == Role::Local) return;
    cursor.seen = role == Role::Send ? stream.sender->last_freed : 0;
    seek(cursor, role == Role::Send ? stream.sender->position : stream.receiver->position);
  }

  KOKKOS_FORCEINLINE_FUNCTION static void seek(Cursor& cursor, std::uint64_t position) {
    const auto ring_bytes = static_cast<std::uint64_t>(cursor.stream.ring_bytes);
    cursor.position = position;
    cursor.record = reinterpret_cast<RecordHeader*>(
        reinterpret_cast<std::byte*>(cursor.stream.receiver + 1) + position % ring_bytes);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool can_receive() const {
    Cursor& cursor = of(Role::Receive);
    if (cursor.seen > cursor.position) return true;
    // On a CPU, a short record can be on its way together with the flag.
    if (cursor.stream.record_bytes <= max_prefetch_bytes)
      Arch::prefetch(reinterpret_cast<const std::byte*>(cursor.record), cursor.stream.record_bytes);
    cursor.seen = poll_flag(&cursor.stream.receiver->written);
    return cursor.seen > cursor.position;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool can_send() const {
    Cursor& cursor = of(Role::Send);
    const Stream& stream = cursor.stream;
    SenderEnd& end = *stream.sender;
    if (cursor.awaits_offer) {
      if (poll_flag(&end.offer.signal.flag) <= end.offers) return false;
      acquire_after_polling();
      // After a disagreement the wait goes on, until it sees that the context is broken.
      if (!channel(Role::Send).agrees(stream.other, end.offer.signal.signature)) return false;
      ++end.offers;
      cursor.awaits_offer = false;
      cursor.is_direct = end.offer.offset != Offer::none;
    }
    const auto has_room = [&] {
      return cursor.position + stream.record_bytes - cursor.seen <=
             static_cast<std::uint64_t>(stream.ring_bytes);
    };
    if (has_room()) return true;
    cursor.seen = poll_flag(&end.freed);
    return has_room();
  }

  /// Acquires the role's next record, and writes or checks its header.
  KOKKOS_FORCEINLINE_FUNCTION bool open_record(Role role) const {
    acquire_after_polling();
    Cursor& cursor = of(role);
    if (cursor.tile != cursor.stream.first_tile) return true;
    RecordHeader& header = *cursor.record;
    if (role == Role::Send) {
      header.signature = m_job.call(role).signature;
      header.order = m_job.order();
    }
    cursor.order = role == Role::Send ? m_job.order() : header.order;
    return role == Role::Send || channel(role).agrees(cursor.stream.other, header.signature);
  }

  Cursor* m_cursors;
  const Job& m_job;
  int m_index;
  int m_teams;
};

/// A GPU's team has this many threads more than those that copy: a whole wavefront. One of them
/// schedules the next tile during each copy, and one releases the last.
inline constexpr int pipe_helpers = 64;

/// The work of team `index`.
template <class Team, class Job>
KOKKOS_FORCEINLINE_FUNCTION void run_pipes(const Team& team, int index, int teams, const Job& job) {
  auto copiers = workers_of(team);
  const bool is_alone = copiers.count == 1;
  if (!is_alone) copiers.count -= pipe_helpers;
  const bool schedules = is_alone || copiers.index == copiers.count;
  const bool releases = is_alone || copiers.index == copiers.count + pipe_helpers / 2;
  if constexpr (Job::uses_offers) {
    IRIDA_IMPL_UNROLL(1)
    for (int n = index; releases && n < job.streams(Role::Receive); n += teams) {
      const Stream stream = job.stream(Role::Receive, n);
      job.describe_target(stream.sender->offer);
      stream.sender->offer.signal.post(++stream.receiver->offers,
                                       job.call(Role::Receive).signature);
    }
  }

  struct Shared {
    typename PipeScheduler<Job>::Cursor cursors[3];
    typename PipeScheduler<Job>::Task tasks[2];
  };
  alignas(Shared) std::byte memory_of_cpu[sizeof(Shared)];
  Shared& shared =
      *reinterpret_cast<Shared*>(Arch::team_shared_memory<sizeof(Shared)>(&memory_of_cpu[0]));
  const PipeScheduler<Job> scheduler(&shared.cursors[0], job, index, teams);
  if (schedules) scheduler.start();
  const StatusPageHandle& status_page = job.workspace.status_page;
  Role role = Role::None;
  IRIDA_IMPL_UNROLL(1)
  for (int turn = 0;; turn ^= 1) {
    // A CPU's thread schedules a tile and then moves it. A GPU's team moves the one from the turn
    // before, and must not wait until it has released that.
    if (schedules) scheduler.schedule(shared.tasks[turn ^ 1], is_alone || role == Role::None);
    const auto& task = shared.tasks[is_alone ? turn ^ 1 : turn];
    if (is_alone) role = task.role;
    std::uint64_t* flag = role != Role::None ? task.flag : nullptr;
    const std::uint64_t position = flag != nullptr ? task.position : 0;
    if (role != Role::None && copiers.index < copiers.count && task.tile.bytes() > 0) {
      begin_span(status_page, team, index, SpanName::Transfer, task.rank, task.tile.bytes());
      job.copy(copiers, task.tile);
      end_span(status_page, team, index, SpanName::Transfer);
    }
    barrier_before_release(team);
    if (releases && flag != nullptr) store_release(*flag, position);
    if (shared.tasks[turn ^ 1].ends_team) return;
    role = shared.tasks[turn ^ 1].role;
  }
}

}  // namespace Irida::Impl
