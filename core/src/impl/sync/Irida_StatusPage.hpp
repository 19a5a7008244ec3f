#pragma once

// The status page: host memory that all peers map, where they post what went wrong. Kernels reach
// it too, but only when they fail or have waited long, and the host reads it without a fence.

#include <impl/sync/Irida_Refusals.hpp>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace Irida::Impl {

/// What a kernel was doing.
enum class Activity : std::int32_t {
  Load,
  Store,
  Atomic,
  Put,
  Get,
  Copy,
  Signal,
  Wait,
  Collective,
  TeamCollective,
  Mailbox,
  Migration,
  GlobalView
};

/// What went wrong. The names in backquotes are members of Failure.
enum class Fault : std::int32_t {
  Unreachable,    ///< `rank` is out of range or not a peer
  NotSymmetric,   ///< an address outside the heap
  NotOnHost,      ///< host code used a heap in device memory
  NoAtomics,      ///< the link between the peers has no atomics
  CoarseGrained,  ///< a signal, wait or system-scope atomic on a coarse-grained heap
  Extents,        ///< an extent is `seen` where `expected` was needed
  Overlap,        ///< the source and the destination share some of their memory
  BadArgument,    ///< a dimension, configuration or element that a team collective cannot take
  NoSlot,         ///< slot `seen` of a TeamWorkspace with `expected` slots
  TimedOut,       ///< a flag stayed at `seen` and did not reach `expected`
  Disagreed,      ///< `rank` is in another call, whose signature is `seen`
  Unallocated,    ///< a view has elements but no memory
  Refused,        ///< `rank` turned its arguments down, or has left, and will not come
  Deserted,       ///< see StatusPageHeader::deserted
  CountSet,       ///< this rank set a count of `seen` for a link to `rank` with room for `expected`
  CountReceived,  ///< `rank` did that for a link to this one
  NoLink,         ///< link `seen` was used where there are `expected`
  RowCount,       ///< a count of `seen` rows, where the views have `expected`
  NoNeighbour,    ///< row `expected` has the destination `seen`
  LinkFull,       ///< `seen` rows go to `rank`, and there is room for `expected`
  FieldsFull,     ///< `seen` rows are needed, and the fields have `expected`
  OperationThrew,  ///< the user's reduction operation threw an exception
  GaveUp,          ///< the host left a call half done, for RankStatus::reason
  InBackground,    ///< the progress thread has failed, for RankStatus::reason
  ThreadStalled,   ///< a kernel has waited too long for the progress thread
  NoRow,           ///< row `seen` of a GlobalView with `expected` rows
  Abandoned        ///< gave up waiting because of another failure
};

struct Failure {
  Activity activity;
  Fault fault;
  /// The other rank. In a collective, this is its index if it is a peer, and otherwise `~rank`.
  std::int64_t rank;
  std::uint64_t expected;
  std::uint64_t seen;
  std::uint64_t signature;  ///< of the collective that failed
};

/// Holds the first failure that is posted.
struct FailureRecord {
  /// The values of `state`. A thread claims the record, writes `failure`, and then marks it filled.
  static constexpr std::uint64_t empty = 0, claimed = 1, filled = 2;
  std::uint64_t state;
  Failure failure;
};

/// A collective call as text, so that a rank can report what another one called instead.
struct CallDescription {
  std::uint64_t signature;
  std::array<char, 248> words;
};

/// One rank's part of the status page, which it alone writes.
struct alignas(128) RankStatus {
  FailureRecord access;  ///< a kernel was given bad input; emptied when that is reported
  FailureRecord fatal;  ///< a collective failed, so the peers' flags no longer match; never emptied
  std::uint64_t timeout_nanoseconds;
  std::uint64_t ticks;        ///< for the time-outs of a GPU; see Irida_TimeOut.hpp
  std::uint64_t has_refused;  ///< non-zero once it has refused a call
  std::uint64_t allocations;  ///< how many collective allocations it has begun
  std::uint64_t closed;       ///< non-zero once it no longer maps its peers' heaps
  /// With a GPU, the signature and the number of its latest collective that went to an instance.
  std::uint64_t launched_signature;
  std::uint64_t launched_number;
  /// For each sequence of calls, the latest run of them that it refused; see Irida_Refusals.hpp.
  std::array<std::uint64_t, refusal_slots> refusals;
  /// The encoded error behind Fault::GaveUp or InBackground, or the one after which it destroyed
  /// its context.
  std::array<char, 512> reason;
  /// Its recent calls, each at its signature modulo the size.
  std::array<CallDescription, 127> notes;
};

/// The start of the status page. One RankStatus for each peer follows.
struct alignas(128) StatusPageHeader {
  std::uint64_t broken;  ///< non-zero once some peer's `fatal` is filled
  /// Non-zero once all peers but one have destroyed their contexts, and an exception made one of
  /// them do so. The last then knows that it waits in vain for any signal.
  std::uint64_t deserted;
  std::uint64_t single_copy_was_refused;  ///< non-zero once Linux has refused that to a peer
  std::uint64_t departures;               ///< how many peers have destroyed their contexts
  std::uint64_t unwound;                  ///< non-zero if one did so because of an exception
};

/// Throws the error for `failure`, which happened on the peer at `index`. `statuses` and `ranks`
/// hold each peer's status and rank, and `size` is the number of all ranks. `detail` is added to
/// the name of the call.
[[noreturn]] void throw_failure(const Failure& failure, std::span<const RankStatus> statuses,
                                std::span<const int> ranks, int index, int size,
                                std::string_view detail);

/// Throws the error for direct access to a rank that is out of range or not a peer.
[[noreturn]] void throw_unreachable(std::string_view function, int rank, int size);

}  // namespace Irida::Impl
