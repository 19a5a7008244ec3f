#pragma once

// The life of one host-level collective call, around its kernel.

#include <impl/Irida_Turn.hpp>

#include <cstdint>
#include <string>

namespace Irida::Impl {

class Call : public Turn {
 public:
  /// Throws if the context has failed or is in use, or if the arguments are wrong.
  Call(ContextState& state, const Instance& instance, const CallRequest& request,
       const CallNames& names);

  /// Runs the lanes on the instance, after every earlier collective of this context.
  /// on_gpu(label, teams) launches them on a GPU, and on_host(team, teams) is one team's work.
  template <class OnGpu, class OnHost>
  void launch(const OnGpu& on_gpu, const OnHost& on_host) {
    wait_for_earlier_calls();
    if (instance().is_gpu) {
      on_gpu(label(), teams());
      note_gpu_launch();
      return;
    }
    if (m_plan.schedule.lanes == 1 && m_plan.count * m_plan.element_bytes <= calling_thread_bytes) {
      if (!instance().is_synchronous) instance().fence(instance().exec);
      on_host(0, 1);
    } else {
      const auto run = [](const void* work, int team, int count) {
        (*static_cast<const OnHost*>(work))(team, count);
      };
      instance().launch_on_host(instance().exec, label(), teams(), {run, &on_host});
    }
    check();
  }

  /// Throws if a collective has failed.
  void check() const;

  const CallRequest& request() const { return m_request; }
  CallPlan& plan() { return m_plan; }
  std::string description() const;

 private:
  /// Below this, waking a team costs more than it gains.
  static constexpr std::int64_t calling_thread_bytes = 128 << 10;

  void validate();
  const std::string& label() const;
  int teams() const;

  const CallRequest& m_request;
  const CallNames& m_names;
  CallPlan m_plan;
};

/// The league for `lanes` lanes.
int teams_for(const ContextState& state, int lanes, const CollectiveConfig& config);

}  // namespace Irida::Impl
