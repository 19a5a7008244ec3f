#pragma once

// The life of one host-level collective call, around its kernel.

#include <impl/runtime/Irida_OperationScope.hpp>

#include <cstdint>
#include <string>

namespace Irida::Impl {

/// The league for `channels` channels.
int teams_for(const ContextState& state, int channels, const CollectiveConfig& config);

class Call : public Turn {
 public:
  /// Throws if the context has failed or is in use, or if the arguments are wrong.
  Call(ContextState& state, const Instance& instance, const CallRequest& request,
       const CallNames& names);

  /// Runs the channels of `plan` on the instance, after every earlier collective of this context.
  /// on_gpu(label, teams) launches them on a GPU, and on_host(team, teams) is one team's work.
  template <class OnGpu, class OnHost>
  void launch(const CallPlan& plan, const OnGpu& on_gpu, const OnHost& on_host) {
    const int teams = teams_for(state(), plan.schedule.channels, m_request.config);
    wait_for_earlier_calls();
    if (instance().is_gpu) {
      on_gpu(label(plan), teams);
      note_gpu_launch();
      return;
    }
    // Several channels are there to be shared, however little each has.
    const std::int64_t bytes =
        plan.schedule.channels == 1 ? plan.count * plan.element_bytes : calling_thread_bytes + 1;
    run_on_host(label(plan), teams, bytes, on_host);
    check();
  }

  /// The same for a step, in this call's own plan or in one that is a part of it.
  void run(const Workspace& workspace, const CallPlan& plan, const AnyStep& step);

  /// Throws if a collective has failed.
  void check() const;
  void fence_and_check() const {
    fence();
    check();
  }

  const CallRequest& request() const { return m_request; }
  CallPlan& plan() { return m_plan; }
  void describe(std::string& words) const;

 private:
  void validate();
  const std::string& label(const CallPlan& plan) const;

  const CallRequest& m_request;
  const CallNames& m_names;
  CallPlan m_plan;
};

}  // namespace Irida::Impl
