#pragma once

#include <impl/copy/Irida_StridedArray.hpp>
#include <impl/mpi/Irida_Environment.hpp>
#include <impl/runtime/Irida_CallSequence.hpp>
#include <impl/runtime/Irida_Guards.hpp>
#include <impl/runtime/Irida_StreamOrder.hpp>
#include <impl/util/Irida_EncodedError.hpp>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace Irida::Impl {

/// A call that threw the failure of an earlier DeviceContext call, and so was not made. The other
/// ranks go on waiting in it. If this rank's next call has the same arguments and the same data, it
/// takes that one's place. Otherwise it belongs to a later step, and the first counts as refused.
struct InterruptedCall {
  std::array<std::weak_ptr<CallSequence>, 2> sequences;
  std::string function;
  std::uint64_t fingerprint;
};

/// What all host-level operations on a context share.
struct RuntimeState : ContextExtension {
  explicit RuntimeState(const ContextState& state);

  static RuntimeState& of(ContextState& state);

  /// The channels between this rank and its peers.
  Workspace among_peers;
  /// The same if all ranks are peers. Otherwise it has no memory, and only serves to make plans.
  Workspace workspace;
  std::shared_ptr<CallSequence> collectives;
  std::optional<InterruptedCall> interrupted;
  StreamOrder stream_order;
  std::atomic<bool> busy = false;  ///< for ContextLock
  bool is_nested = false;          ///< see OperationScope::run_nested()
};

/// Collectives through MPI begin by comparing the ranks' signatures. A rank that refuses one joins
/// that with a signature that no call has, so the others throw Disagreement.
void refuse_agreement(Communicator& comm, const std::string& function, const std::string& reason);

/// The frame around one host-level operation. An operation makes one, calls validate() and begin(),
/// and then launches its kernels between before_launches() and after_launches().
class OperationScope {
 public:
  /// Takes the context's lock and opens the profiling region. Throws if another thread holds the
  /// lock, or the context is broken. `function`, as in "Irida::all_reduce", must outlive the scope.
  /// `calls` are those of a plan, or null for a collective.
  OperationScope(ContextState& state, const Instance& instance, const std::string& function,
                 const std::shared_ptr<CallSequence>* calls = nullptr);

  /// For a call that also belongs to a second sequence, which is refused along with the first. The
  /// operation counts the call there itself.
  void join(std::shared_ptr<CallSequence> second) { m_second_calls = std::move(second); }

  /// Runs check(), which throws InvalidArgument or OutOfMemory if the call cannot be made. This
  /// throws that again, with the function and the rank in front. If `refuses`, it first tells the
  /// other ranks that this one will not take part.
  void validate(FunctionRef<void()> check, bool refuses = true);

  /// Counts the call, given a hash of the arguments on which the ranks must agree. If a
  /// DeviceContext call has failed, it throws that instead; see InterruptedCall. Only for that does
  /// it need hash_inputs(), which combines hash_contents() of the views that the call reads.
  CallId begin(std::uint64_t arguments_hash, FunctionRef<std::uint64_t()> hash_inputs) {
    if (m_runtime.interrupted || m_state.has_failed()) [[unlikely]]
      resume_or_interrupt(arguments_hash, hash_inputs);
    return calls().next(arguments_hash);
  }

  /// A hash of an array's elements, once the instance has finished with them.
  std::uint64_t hash_contents(const StridedArray<max_view_rank>& array) const;

  /// Runs the part of `call` in which the ranks depend on each other. An exception from there
  /// leaves them out of step, so it breaks the context and tells them.
  template <class Part>
  void run_in_step(CallId call, const Part& part) const {
    try {
      part();
    } catch (...) {
      if (defers()) throw_failure_of_progress_thread();
      m_state.break_for_exception(call.signature);
      if (calls().uses_mpi()) m_state.communicator().abandon(encode_error());
      throw;
    }
  }

  /// The most teams that wait for other ranks which this operation may launch.
  int resident_teams() const {
    const int teams = m_state.peers().resident_teams;
    return m_instance.is_gpu
               ? max(1, teams / m_runtime.stream_order.concurrent_contexts(m_instance))
               : teams;
  }

  /// Tells the peers that this rank goes on to its kernels. After this, the operation must make no
  /// handshake between the hosts: a peer that waited in one would take this for another call.
  void post_launch() const {
    if (m_state.platform().gpu && m_calls == m_runtime.collectives) calls().post_launch();
  }
  void order_after_earlier_operations() const {
    m_runtime.stream_order.before_launches(m_instance);
  }

  void before_launches() const {
    post_launch();
    order_after_earlier_operations();
  }
  void after_launches() const { m_runtime.stream_order.after_launches(m_instance); }

  /// Whether the operation leaves its messages to the progress thread, and so never fences.
  bool defers() const { return m_instance.is_gpu && m_state.defers_messages(); }

  /// Waits for the instance.
  void fence() const {
    if (!m_instance.is_gpu || !m_state.wait_for_stream(m_instance.stream))
      m_instance.fence(m_function);
  }

  /// Runs `operations`, which make scopes of their own, as a part of this operation.
  void run_nested(FunctionRef<void()> operations);

  ContextState& state() const { return m_state; }
  RuntimeState& runtime() const { return m_runtime; }
  CallSequence& calls() const { return *m_calls; }
  const Instance& instance() const { return m_instance; }
  const std::string& function() const { return m_function; }

 private:
  void resume_or_interrupt(std::uint64_t arguments_hash, FunctionRef<std::uint64_t()> hash_inputs);
  void refuse_interrupted_call();
  /// Its failure can make a call throw while that is being queued, and then says more.
  void throw_failure_of_progress_thread() const;

  ContextState& m_state;
  RuntimeState& m_runtime;
  const Instance& m_instance;
  const std::string& m_function;
  const std::shared_ptr<CallSequence>& m_calls;
  std::shared_ptr<CallSequence> m_second_calls;
  ContextLock m_lock{m_runtime.busy, m_function};
  std::unique_lock<ContextLock> m_holding{m_lock};
  std::optional<MpiUse> m_mpi_use;
  ProfiledRegion m_region{m_state, m_function};
};

}  // namespace Irida::Impl
