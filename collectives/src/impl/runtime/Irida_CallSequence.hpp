#pragma once

#include <impl/Irida_ContextState.hpp>
#include <impl/runtime/Irida_Channel.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <cstdint>
#include <string>

namespace Irida::Impl {

/// Numbers a rank's host-level calls on a context, and keeps its peers informed about them through
/// the status page: what each call is, and whether this rank refused it.
class CallSequence {
 public:
  explicit CallSequence(RankStatus& status) : m_status(status) {
    m_description.reserve(2 * sizeof(CallDescription));
  }

  void begin_call() { ++m_calls; }

  /// Identifies the present call, given a hash of the arguments on which all ranks must agree. The
  /// count of refusals is part of it. So if one rank skipped a call that the others made, its next
  /// call cannot be mistaken for that one, even with the same arguments.
  CallId id(std::uint64_t arguments_hash) const {
    return {hash_combine(arguments_hash, m_refusals), m_calls};
  }

  /// Tells the peers that this rank will not take part in the present call, which ends their waits.
  void post_refusal() {
    ++m_refusals;
    store_release(m_status.refused_call, m_calls);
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

 private:
  RankStatus& m_status;
  std::uint64_t m_calls = 0;
  std::uint64_t m_refusals = 0;
  std::string m_description;  ///< kept so that describing a call allocates nothing
};

}  // namespace Irida::Impl
