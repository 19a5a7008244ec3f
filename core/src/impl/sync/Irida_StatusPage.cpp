#include <impl/sync/Irida_StatusPage.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_EncodedError.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <string>

namespace Irida::Impl {
namespace {

const char* function_name(Activity activity) {
  switch (activity) {
    case Activity::Load:
      return "DeviceContext::load";
    case Activity::Store:
      return "DeviceContext::store";
    case Activity::Atomic:
      return "DeviceContext::atomic_*";
    case Activity::Put:
      return "DeviceContext::put";
    case Activity::Get:
      return "DeviceContext::get";
    case Activity::Copy:
      return "DeviceContext::copy";
    case Activity::Signal:
      return "DeviceContext::signal";
    case Activity::Wait:
      return "DeviceContext::wait_until";
    case Activity::TeamCollective:
      return "Team collective";
    case Activity::Mailbox:
      return "Mailbox";
    case Activity::Migration:
      return "Migration::move";
    case Activity::GlobalView:
      return "GlobalView";
    case Activity::Collective:
      break;
  }
  return "collective";
}

/// How the rank with this `status` described the call with this `signature`; `fallback` if it left
/// no description, or a later call has overwritten it.
std::string description_of(const RankStatus& status, std::uint64_t signature,
                           const char* fallback) {
  const CallDescription& note = status.notes[signature % status.notes.size()];
  if (signature == 0 || note.signature != signature) return fallback;
  return {note.words.begin(), std::ranges::find(note.words, '\0')};
}

/// Why a rank does not come to a call. `status` is null if it is no peer.
std::string why_absent(const RankStatus* status) {
  if (status == nullptr ||
      __atomic_load_n(status->refusals.data(), __ATOMIC_ACQUIRE) != RefusedCalls::all)
    return " threw an error instead of making this call";
  if (status->reason[0] != '\0')
    return text(" has destroyed its context after an earlier call had failed (", &status->reason[1],
                ')');
  if (status->has_refused == 0) return " has destroyed its context instead of making this call";
  return " threw an error instead of making this call or an earlier one, and has destroyed its "
         "context";
}

}  // namespace

void throw_unreachable(std::string_view function, int rank, int size) {
  if (rank < 0 || rank >= size)
    reject("Irida::", function, ": rank ", rank, " is out of range; the context has ", size,
           " ranks");
  reject("Irida::", function, ": rank ", rank,
         " is not a peer, so its memory is not mapped here. It is on another "
         "node or beyond max_peers (IRIDA_MAX_PEERS); test is_peer() first, "
         "use a collective, or use a DeviceContext with the progress thread "
         "(IRIDA_PROGRESS_THREAD)");
}

void throw_failure(const Failure& failure, std::span<const RankStatus> statuses,
                   std::span<const int> ranks, int index, int size, std::string_view detail) {
  const RankStatus& status = statuses[static_cast<std::size_t>(index)];
  const std::string function =
      text(description_of(status, failure.signature, function_name(failure.activity)), detail,
           " on rank ", ranks[static_cast<std::size_t>(index)]);
  const std::string prefix = "Irida::" + function + ": ";
  const bool fatal =
      failure.activity == Activity::Collective || failure.activity == Activity::TeamCollective;
  const char* suffix = fatal ? ". This context can no longer be used; create a new one" : "";
  // In a collective, failure.rank is the index of a peer, or the complement of any other rank.
  const auto peer = static_cast<std::size_t>(failure.rank);
  const bool is_peer = peer < ranks.size();
  std::int64_t other = failure.rank;
  if (fatal) other = is_peer ? ranks[peer] : ~failure.rank;
  const double timeout = 1e-9 * static_cast<double>(status.timeout_nanoseconds);

  const auto seen = static_cast<std::int64_t>(failure.seen);

  switch (failure.fault) {
    case Fault::Unreachable:
      throw_unreachable(function, static_cast<int>(failure.rank), size);
    case Fault::NotSymmetric:
      reject(prefix,
             "the address is not in this context's heap. Pass this rank's "
             "own copy of a SymmetricView, as in &u(i), with the rank to reach");
    case Fault::NotOnHost:
      reject(prefix, "the heap is in device memory; make this call in a GPU kernel", suffix);
    case Fault::NoAtomics:
      throw Error(prefix +
                  "the link between these GPUs, or to pinned memory, has no atomics. Use "
                  "signals, or a heap in the memory of directly linked GPUs. If the link is known "
                  "to have them, set IRIDA_PEER_ATOMICS=1");
    case Fault::CoarseGrained:
      reject(prefix,
             "the heap is coarse-grained (IRIDA_COARSE_GRAINED_HEAP), so other ranks see it "
             "only between kernels. Use Irida::barrier there, or a context without that option");
    case Fault::Extents:
      reject(prefix, "an extent is ", failure.seen, " where the other view calls for ",
             failure.expected, suffix);
    case Fault::Overlap:
      reject(prefix, "the source and the destination overlap partly", suffix);
    case Fault::BadArgument:
      reject(prefix,
             "the dimension, the configuration or the size of an element is "
             "not one that this call and its TeamWorkspace can take",
             suffix);
    case Fault::NoSlot:
      reject(prefix, "slot ", seen, " was used, but the TeamWorkspace has ", failure.expected,
             "; create it with a slot for every team", suffix);
    case Fault::TimedOut:
      if (failure.activity == Activity::Wait) {
        throw Timeout(text(prefix, "timed out after ", timeout, " s; compared with ",
                           failure.expected, ", the flag holds ", failure.seen,
                           ". Raise IRIDA_TIMEOUT if the signalling rank is only slow"));
      }
      throw Timeout(text(prefix, "timed out after ", timeout, " s waiting for rank ", other,
                         " (expected flag ", failure.expected, ", saw ", failure.seen,
                         "). Every rank must make the call; raise IRIDA_TIMEOUT if that rank is "
                         "only slow",
                         suffix));
    case Fault::Disagreed: {
      const char* unknown =
          "another function, or this one with other extents, type, operation, root or "
          "configuration";
      const std::string theirs =
          is_peer ? description_of(statuses[peer], failure.seen, unknown) : unknown;
      const bool looks_the_same = theirs == description_of(status, failure.signature, "");
      throw Disagreement(text(prefix, "rank ", other, " called ", theirs,
                              looks_the_same ? " too, but on another plan, or after one of the two "
                                               "had refused a call that the other made"
                                             : "",
                              ". All ranks must make the same calls in the same order", suffix));
    }
    case Fault::Unallocated:
      reject(prefix, "a view has no memory; it was default-constructed or moved from", suffix);
    case Fault::Refused:
      throw Disagreement(
          text(prefix, "rank ", other, why_absent(is_peer ? &statuses[peer] : nullptr), suffix));
    case Fault::Deserted:
      throw Disagreement(prefix +
                         "all other peers have destroyed their contexts, at least one of them "
                         "because of an exception, so no signal will come");
    case Fault::CountSet:
      reject(prefix, "a count of ", seen, " was set for a link to rank ", other,
             ", whose capacity is ", failure.expected,
             ". That link arrived empty, and the others whole");
    case Fault::CountReceived:
      reject(prefix, "rank ", other, " set a count of ", seen,
             " for a link to this rank, whose capacity is ", failure.expected,
             ". That link arrived empty, and the others whole");
    case Fault::NoLink:
      reject(prefix, "set_count was given link ", seen, ", but this rank has ", failure.expected);
    case Fault::RowCount:
      reject(prefix, "the count is ", seen, ", but the fields or the destinations have ",
             failure.expected, " rows. No row has left this rank");
    case Fault::NoNeighbour:
      reject(prefix, "row ", failure.expected, " has the destination ", seen,
             ", which is not a neighbour, this rank or -1. No row has left this rank");
    case Fault::LinkFull:
      throw OutOfMemory(text(prefix, seen, " rows go to rank ", other, ", but the capacity is ",
                             failure.expected,
                             ". No row has left this rank; move them with a larger Migration"));
    case Fault::FieldsFull:
      throw OutOfMemory(text(prefix, "the fields need ", seen, " rows, but have ", failure.expected,
                             ". The arrivals are kept: grow the fields, and call finish"));
    case Fault::OperationThrew:
      throw Error(text(prefix, "the reduction operation threw an exception", suffix));
    case Fault::GaveUp:
      throw_encoded(text(prefix, "it was left half done ("), status.reason.data(),
                    text(')', suffix));
    case Fault::InBackground:
      throw_encoded({}, status.reason.data(),
                    text(" (in the progress thread of rank ",
                         ranks[static_cast<std::size_t>(index)], ')', suffix));
    case Fault::ThreadStalled:
      throw Timeout(text("Irida::Context on rank ", other, ": a kernel waited ", 2 * timeout,
                         " s for the progress thread, which is stuck in MPI or gets no processor",
                         suffix));
    case Fault::NoRow:
      reject(prefix, "row ", seen, " was used, but there are ", failure.expected);
    case Fault::Abandoned:
      break;
  }
  throw Error(text(prefix, "gave up because another call had failed", suffix));
}

}  // namespace Irida::Impl
