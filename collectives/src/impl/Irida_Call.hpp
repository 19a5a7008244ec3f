#pragma once

// The life of one host-level collective call, around its kernel.

#include <impl/Irida_Dispatch.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace Irida::Impl {

class MpiBuffers;

/// What the collectives of a context keep between calls.
struct CollectiveState {
  explicit CollectiveState(const ContextState& state);
  static CollectiveState& of(ContextState& state);

  Workspace space;
  /// For counts that the host needs when `space` belongs to the GPU's stream.
  Workspace board_space{};
  std::vector<std::ptrdiff_t> board_offsets;
  std::shared_ptr<MpiBuffers> mpi_buffers;
  std::vector<std::int64_t> ragged_scratch;

  std::atomic<bool> busy = false;
  std::uint64_t calls = 0;
  /// Part of every signature, so that a rank that skipped a call cannot pair its next with it.
  std::uint64_t refusals = 0;

  bool gpu_is_running = false;  ///< the last call went to `last_stream`
  void* last_stream = nullptr;
};

class Call {
 public:
  /// Throws if the context has failed or is in use, or if the arguments are wrong.
  Call(ContextState& state, const Instance& instance, const CallRequest& request,
       const CallNames& names);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() = default;

  /// Throws InvalidArgument, and lets the other ranks know that this one will not come.
  [[noreturn]] void refuse(const std::string& reason);

  /// Runs the lanes on the instance, after every earlier collective of this context.
  /// on_gpu(label, teams) launches them on a GPU, and on_host(team, teams) is one team's work.
  template <class OnGpu, class OnHost>
  void launch(const OnGpu& on_gpu, const OnHost& on_host) {
    wait_for_earlier_calls();
    if (m_instance.is_gpu) {
      on_gpu(label(), teams());
      note_gpu_launch();
      return;
    }
    if (m_plan.schedule.lanes == 1 && m_plan.count * m_plan.element_bytes <= calling_thread_bytes) {
      if (!m_instance.is_synchronous) m_instance.fence(m_instance.exec);
      on_host(0, 1);
    } else {
      const auto run = [](const void* work, int team, int count) {
        (*static_cast<const OnHost*>(work))(team, count);
      };
      m_instance.launch_on_host(m_instance.exec, label(), teams(), {run, &on_host});
    }
    check();
  }

  /// Throws if a collective has failed.
  void check() const;

  ContextState& state() const { return m_state; }
  CollectiveState& shared() const { return m_shared; }
  const Instance& instance() const { return m_instance; }
  const CallRequest& request() const { return m_request; }
  CallPlan& plan() { return m_plan; }
  /// As in "Irida::all_reduce".
  const std::string& function() const;
  std::string description() const;

 private:
  /// Below this, waking a team costs more than it gains.
  static constexpr std::int64_t calling_thread_bytes = 128 << 10;

  /// Keeps other threads out of the context, and opens the profiling region.
  class Scope {
   public:
    Scope(CollectiveState& shared, const std::string& function);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    CollectiveState& m_shared;
    bool m_profiled;
  };

  void validate();
  void withdraw(const std::string& reason);
  void leave_note() const;
  void wait_for_earlier_calls();
  void note_gpu_launch();
  const std::string& label() const;
  int teams() const;

  ContextState& m_state;
  CollectiveState& m_shared;
  const Instance& m_instance;
  const CallRequest& m_request;
  const CallNames& m_names;
  Scope m_scope;
  bool m_captured = false;
  CallPlan m_plan;
};

/// The work of one host team.
void run_on_calling_thread(const Workspace& space, const CallPlan& plan, const AnyStep& step,
                           int team, int teams);

AnyStep move_step(bool on_gpu);

/// The league for `lanes` lanes.
int teams_for(const ContextState& state, int lanes, const CollectiveConfig& config);

}  // namespace Irida::Impl
