#pragma once

#include <impl/dense/Irida_Dispatch.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <cstdint>
#include <string>

namespace Irida::Impl {

/// How many teams to launch for `channels` channels.
int teams_for(int resident_teams, int channels, const CollectiveConfig& config);

/// The work of host team `team` of `teams`.
void run_host_team(const Workspace& workspace, const CallPlan& plan, const StepRef& step, int team,
                   int teams);

/// The MoveStep, which needs no element type and is therefore compiled into the library.
StepRef move_step(bool on_gpu);

/// One host-level call of a dense collective, from the check of its arguments to its launch.
class Call : public OperationScope {
 public:
  /// Makes the plan. Throws if the context has failed or is in use, or if an argument is bad.
  Call(ContextState& state, const Instance& instance, const CallRequest& request,
       const CallNames& names);

  /// Runs the channels of `plan` on the instance, after every earlier operation on the context.
  /// on_gpu(label, teams) launches them on a GPU, and on_host(team, teams) is one team's work.
  template <class OnGpu, class OnHost>
  void launch(const CallPlan& plan, const OnGpu& on_gpu, const OnHost& on_host) {
    const int teams = teams_for(resident_teams(), plan.schedule.channels, m_request.config);
    run_in_step(plan.call, [&] {
      before_launches();
      if (instance().is_gpu) {
        on_gpu(label(plan), teams);
        return after_launches();
      }
      // A plan with several channels always gets several teams, however little each has to do.
      const std::int64_t bytes =
          plan.schedule.channels == 1 ? plan.count * plan.element_bytes : calling_thread_bytes + 1;
      instance().run_on_host(label(plan), teams, bytes, on_host);
      throw_if_broken();
    });
  }

  /// launch() for a step. `plan` is this call's own, or that of a part of it among the peers.
  void run(const Workspace& workspace, const CallPlan& plan, const StepRef& step);

  void throw_if_broken() const;
  void fence_and_check() const {
    fence();
    throw_if_broken();
  }

  const CallRequest& request() const { return m_request; }
  const CallNames& names() const { return m_names; }
  CallPlan& plan() { return m_plan; }
  /// Appends the call in words, for another rank's error message.
  void describe(std::string& description) const;

 private:
  void check_and_plan();
  const std::string& label(const CallPlan& plan) const;

  const CallRequest& m_request;
  const CallNames& m_names;
  CallPlan m_plan;
};

}  // namespace Irida::Impl
