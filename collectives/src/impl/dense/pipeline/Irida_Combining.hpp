#pragma once

// How the hosts apply a reduction's operation to what has come through MPI.

#include <impl/dense/Irida_Call.hpp>
#include <impl/internode/Irida_Network.hpp>
#include <impl/internode/Irida_Transport.hpp>

#include <exception>
#include <mutex>

namespace Irida::Impl {

/// The groups whose members combine, or share, their data among themselves.
const Groups& choose_groups(Call& call);

/// Whether the operation may work only on the GPU, so that the data stays there if MPI allows.
inline bool avoids_host(const Call& call, const CombinerRef& combiner) {
  return combiner.may_hold_addresses && call.state().platform().gpu &&
         !call.state().defers_messages();
}

/// Combines `rows`, which has one for each rank, to the same bits as if each of the `groups` had
/// first combined its own. `scratch` has room for as many rows.
void combine_in_groups(const Groups& groups, const GroupRows& rows, std::byte* scratch,
                       FunctionRef<void(const GroupRows&)> combine);

/// A collective's Transport, whose work is to combine rows.
class CombiningTransport final : public Transport {
 public:
  CombiningTransport(ContextState& state, int tag, std::size_t steps,
                     std::shared_ptr<const void> buffers)
      : Transport(state, Traffic::Collective, tag, steps, std::move(buffers)) {}

  GroupRows rows{};
  HostCombiner combine;

 private:
  void work() override { combine(rows); }
};

/// Holds back what the user's operation throws. The call must go on, since MPI cannot take back
/// the messages that are under way.
class HeldException {
 public:
  /// Whether the ranks do so in this call. If not, an exception breaks the context.
  static bool is_needed(const Call& call) {
    return call.request().may_throw && !call.state().defers_messages();
  }

  template <class Action>
  void run(const Action& action) {
    try {
      action();
    } catch (...) {
      const std::scoped_lock lock(m_mutex);
      if (!m_error) m_error = std::current_exception();
    }
  }

  /// Collective. Throws the exception on the ranks that have one, and Error on the others.
  void throw_on_all_ranks(const Call& call) const;

 private:
  std::mutex m_mutex;
  std::exception_ptr m_error;
};

}  // namespace Irida::Impl
