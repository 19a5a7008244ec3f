#pragma once

#include <impl/runtime/Irida_CallSequence.hpp>
#include <impl/runtime/Irida_Guards.hpp>
#include <impl/runtime/Irida_StreamOrder.hpp>

#include <atomic>
#include <mutex>
#include <string>

namespace Irida::Impl {

/// What all host-level operations on a context share.
struct RuntimeState : ContextExtension {
  explicit RuntimeState(const ContextState& state);
  static RuntimeState& of(ContextState& state);

  /// The channels between this rank and its peers.
  Workspace among_peers;
  /// The same if all ranks are peers. Otherwise it has no memory, and only serves to make plans.
  Workspace workspace;
  CallSequence calls;
  StreamOrder stream_order;
  std::atomic<bool> busy = false;  ///< for ContextLock
};

/// The frame around one host-level operation. An operation makes one, calls validate(), posts its
/// description, and then launches its kernels between before_launches() and after_launches().
class OperationScope {
 public:
  /// Who else takes part in the operation.
  enum class Ranks { All, Neighbours };

  /// Takes the context's lock, opens the profiling region and counts the call. Throws if another
  /// thread holds the lock, or an earlier operation has failed. `function`, as in
  /// "Irida::all_reduce", must outlive the scope.
  OperationScope(ContextState& state, const Instance& instance, const std::string& function,
                 Ranks ranks = Ranks::All);

  /// Runs check(), which throws InvalidArgument with the reason if an argument is bad. This rank
  /// then refuses the call: it tells the other ranks, and throws the reason with the function and
  /// the rank in front. `announce`, if given, is called in place of announce_refusal().
  void validate(FunctionRef<void()> check, FunctionRef<void()> announce = {});

  /// Tells the other ranks that this one will not take part in the call. Does not throw the reason.
  void announce_refusal(const std::string& reason);

  void before_launches() const { m_runtime.stream_order.before_launches(m_instance); }
  void after_launches() const { m_runtime.stream_order.after_launches(m_instance); }

  /// Waits for the instance.
  void fence() const { m_instance.fence(m_function); }

  /// Runs `operations`, which make scopes of their own, as a part of this operation.
  void run_nested(FunctionRef<void()> operations) {
    m_holding.unlock();
    operations();
    m_holding.lock();
  }

  ContextState& state() const { return m_state; }
  RuntimeState& runtime() const { return m_runtime; }
  const Instance& instance() const { return m_instance; }
  const std::string& function() const { return m_function; }

 private:
  ContextState& m_state;
  RuntimeState& m_runtime;
  const Instance& m_instance;
  const std::string& m_function;
  Ranks m_ranks;
  ContextLock m_lock{m_runtime.busy, m_function};
  std::unique_lock<ContextLock> m_holding{m_lock};
  ProfiledRegion m_region{m_state, m_function};
};

}  // namespace Irida::Impl
