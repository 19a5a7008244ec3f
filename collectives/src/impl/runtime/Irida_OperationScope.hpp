#pragma once

// What every host-level operation on a context does around its kernels: it keeps other threads out,
// reports earlier failures, tells the other ranks what it is doing, and follows the last operation.

#include <impl/dense/Irida_Dispatch.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace Irida::Impl {

class Network;

/// What the host-level operations of a context keep between calls.
struct CollectiveState : ContextExtension {
  explicit CollectiveState(const ContextState& state);
  static CollectiveState& of(ContextState& state);

  Workspace among_peers;
  /// The same if all ranks are peers. Otherwise it has no memory, and only serves to make plans.
  Workspace workspace;
  /// For what the hosts tell each other when `space` belongs to the GPU's stream.
  Workspace host_workspace{};
  std::vector<std::ptrdiff_t> host_offsets;
  std::shared_ptr<Network> network;
  std::vector<std::int64_t> ragged_scratch;
  std::string note;  ///< room to write one in

  std::atomic<bool> busy = false;
  std::uint64_t calls = 0;
  std::uint64_t plans = 0;  ///< Halos and Exchanges made so far
  /// Part of every signature, so that a rank that skipped a call cannot pair its next with it.
  std::uint64_t refusals = 0;

  bool gpu_is_running = false;  ///< the last call went to `last_stream`
  void* last_stream = nullptr;
};

class Turn {
 public:
  /// Who else takes part in the operation.
  enum class Reach { All, Neighbours };

  /// Throws if the context has failed or is in use. `function`, as in "Irida::all_reduce", must
  /// outlive the turn.
  Turn(ContextState& state, const Instance& instance, const std::string& function,
       Reach reach = Reach::All);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() = default;

  /// Why the instance must not use the context's heap, or null. Kokkos lets an MI300A's host access
  /// device memory, but that need not hold for a peer's, and the heap's protocols are a GPU's.
  const char* problem_with_instance() const;

  /// Throws InvalidArgument, and lets the other ranks know that this one will not come.
  [[noreturn]] void refuse(const std::string& reason);
  /// The second half of that, for a caller that throws something else.
  void withdraw(const std::string& reason);

  /// Leaves what describe(words) appends where a peer that is in another call can quote it.
  template <class Describe>
  void leave_note(std::uint64_t signature, const Describe& describe) const {
    auto& notes = m_state.status().notes;
    CallDescription& note = notes[signature % notes.size()];
    if (note.signature == signature) return;
    m_shared.note.clear();
    describe(m_shared.note);
    note.words[m_shared.note.copy(note.words.data(), note.words.size() - 1)] = '\0';
    note.signature = signature;
  }

  /// An all-to-all between the hosts, which does not wait for the instance. Among peers it throws
  /// unless all are in `call`.
  void exchange_words(CallId call, std::span<std::int64_t> receive,
                      std::span<std::int64_t> send) const;

  /// Kernels that use the context's workspace go between these two.
  void wait_for_earlier_calls();
  void note_gpu_launch();
  /// After the first of them: whether the instance is being captured into a graph.
  bool is_captured() const { return m_captured; }

  void fence() const {
    if (!m_instance.is_synchronous) m_instance.fence(m_instance.exec, m_function);
  }

  /// Runs work(team, teams) on a host instance, and waits for it. `bytes` is how much it moves.
  template <class Work>
  void run_on_host(const std::string& label, int teams, std::int64_t bytes,
                   const Work& work) const {
    if (bytes <= calling_thread_bytes) {
      fence();
      work(0, 1);
      return;
    }
    const auto run = [](const void* erased, int team, int count) {
      (*static_cast<const Work*>(erased))(team, count);
    };
    m_instance.launch_on_host(m_instance.exec, label, teams, {run, &work});
  }

  /// Lets `collective` make host-level calls as a part of this one.
  template <class Nested>
  void lend(const Nested& collective) {
    m_scope.lent = true;
    m_shared.busy.store(false, std::memory_order_release);
    collective();
    m_scope.enter(m_function);
  }

  ContextState& state() const { return m_state; }
  CollectiveState& shared() const { return m_shared; }
  const Instance& instance() const { return m_instance; }
  const std::string& function() const { return m_function; }

 private:
  /// Keeps other threads out of the context, and opens the profiling region and the trace's span.
  struct Scope {
    Scope(const ContextState& context, CollectiveState& state, const std::string& function);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();
    void enter(const std::string& function);

    CollectiveState& shared;
    bool profiled;
    SpanName span{};
    bool lent = false;
  };

  ContextState& m_state;
  CollectiveState& m_shared;
  const Instance& m_instance;
  const std::string& m_function;
  Scope m_scope;
  Reach m_reach;
  bool m_captured = false;
};

/// The work of one host team.
void run_on_calling_thread(const Workspace& workspace, const CallPlan& plan, const AnyStep& step,
                           int team, int teams);

AnyStep move_step(bool on_gpu);

}  // namespace Irida::Impl
