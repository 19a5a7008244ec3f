#pragma once

#include <impl/Irida_ContextState.hpp>
#include <impl/runtime/Irida_Channel.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

namespace Irida::Impl {

/// Calls that a set of ranks makes in the same order: a context's collectives, or the calls on one
/// plan. It numbers them, and tells the other ranks what each call is and whether this rank refused
/// it. A begin and its end are one call.
class CallSequence {
 public:
  /// Tells the ranks that are not peers that this one refuses a call.
  using RefuseByMpi = std::function<void(const std::string& function, const std::string& reason)>;

  /// The collectives. If they go through MPI, they begin by comparing the ranks' calls there. A
  /// refusal then leaves the ranks in step, so the status page is not told.
  CallSequence(RankStatus& status, RefuseByMpi refuse_by_mpi)
      : m_status(status),
        m_refuse_by_mpi(std::move(refuse_by_mpi)),
        m_posts_refusals(!m_refuse_by_mpi) {
    m_description.reserve(2 * sizeof(CallDescription));
  }

  /// The calls on a context's plan number `plan`. Plans share slots, so their numbers start far
  /// apart.
  CallSequence(RankStatus& status, std::uint64_t plan, RefuseByMpi refuse_by_mpi)
      : CallSequence(status, std::move(refuse_by_mpi)) {
    m_number = hash_combine(1, plan, plan) / refusal_slots * refusal_slots + 1 +
               plan % (refusal_slots - 1);
    m_posts_refusals = true;
  }

  bool uses_mpi() const { return static_cast<bool>(m_refuse_by_mpi); }
  /// How many refusals have gone to the status page.
  std::uint64_t refusals() const { return m_refusals; }

  /// Counts a call, given a hash of the arguments on which all ranks must agree. The count of
  /// refusals is part of its signature. So if one rank skipped a call that the others made, its
  /// next call cannot be mistaken for that one, even with the same arguments.
  CallId next(std::uint64_t arguments_hash) {
    m_number += refusal_slots;
    m_signature = hash_combine(arguments_hash, m_refusals);
    return {m_signature, m_number};
  }

  /// Tells the peers' hosts that this one will make no more handshakes with them in its last call.
  void post_launch() {
    store_release(m_status.launched_signature, m_signature);
    store_release(m_status.launched_number, m_number);
  }

  /// Counts a call in which this rank will not take part, and ends the others' waits for it.
  void refuse(const std::string& function, const std::string& reason) {
    m_number += refusal_slots;
    if (m_posts_refusals) {
      ++m_refusals;
      m_status.has_refused = 1;
      std::uint64_t& refused = m_status.refusals[m_number % refusal_slots];
      store_release(refused, RefusedCalls::with(refused, m_number));
    }
    if (m_refuse_by_mpi) m_refuse_by_mpi(function, reason);
  }

  /// Posts the call in words, which describe(string) appends to its argument. A peer that finds
  /// itself in a different call quotes them in its error. A repeated call is described only once.
  template <class Describe>
  void post_description(CallId call, const Describe& describe) {
    CallDescription& posted = m_status.notes[call.signature % m_status.notes.size()];
    if (posted.signature == call.signature) return;
    m_description.clear();
    describe(m_description);
    posted.words[m_description.copy(posted.words.data(), posted.words.size() - 1)] = '\0';
    posted.signature = call.signature;
  }

  /// Appends what has been posted for the last call.
  void quote(CallId call, std::string& description) const {
    description += m_status.notes[call.signature % m_status.notes.size()].words.data();
  }

 private:
  RankStatus& m_status;
  RefuseByMpi m_refuse_by_mpi;
  bool m_posts_refusals;
  std::uint64_t m_number = 0;  ///< of the last call; see Irida_Refusals.hpp
  std::uint64_t m_signature = 0;
  std::uint64_t m_refusals = 0;
  std::string m_description;  ///< kept so that describing a call allocates nothing
};

}  // namespace Irida::Impl
