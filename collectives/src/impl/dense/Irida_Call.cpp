#include <impl/dense/Irida_Call.hpp>

#include <impl/dense/Irida_Validation.hpp>
#include <impl/runtime/Irida_Enumerators.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

const std::string& name_of(Collective collective, Algorithm algorithm) {
  return label_for<all_collectives, all_algorithms>(collective, algorithm);
}

}  // namespace

int teams_for(const ContextState& state, int channels, const CollectiveConfig& config) {
  // A GPU has no more channels than fit, and a host launch is clamped to its instance.
  const int fitting =
      state.platform().gpu ? channels : std::min(channels, state.peers().resident_teams);
  return config.teams > 0 ? std::min(config.teams, fitting) : fitting;
}

Call::Call(ContextState& state, const Instance& instance, const CallRequest& request,
           const CallNames& names)
    : Turn(state, instance, name_of(request.collective, Algorithm::Auto)),
      m_request(request),
      m_names(names) {
  validate();
  leave_note(m_plan.call.signature, [&](std::string& words) { describe(words); });
}

void Call::validate() {
  if (const char* problem = problem_with_instance()) refuse(problem);
  const Workspace& workspace = shared().workspace;
  const Verdict verdict =
      check_request(m_request, workspace.rank, workspace.peers.size, workspace.has_atomics);
  if (verdict.problem != Problem::None)
    refuse(explain(verdict, m_request, m_names, workspace.peers.size));

  make_plan(m_plan, m_request, workspace, shared().refusals, shared().calls);
  const bool may_be_in_place = m_plan.in_place && !m_plan.traits.uneven;
  if (m_plan.in.present && m_plan.out.present && !may_be_in_place &&
      spans_meet(m_request.in, m_request.out) && overlap(m_request.in, m_request.out)) {
    refuse(text("the views", describe_labels(m_names),
                " overlap, but not as in a call in place; pass views that are disjoint"));
  }
  if (m_plan.schedule.tile == 0) {
    refuse(text("elements of ", m_plan.element_bytes, " bytes do not fit in the ",
                format_bytes(workspace.staging_bytes),
                " that a team stages; make the element's parts a dimension of the view"));
  }
}

void Call::check() const {
  if (state().is_broken()) state().check(describe_labels(m_names));
}

const std::string& Call::label(const CallPlan& plan) const {
  return name_of(m_request.collective, plan.schedule.algorithm);
}

void Call::describe(std::string& words) const {
  Impl::describe(words, m_request, m_names, state().rank());
}

void Call::run(const Workspace& workspace, const CallPlan& plan, const AnyStep& step) {
  launch(
      plan,
      [&](const std::string& name, int teams) {
        step.run_on_gpu(step.step, instance().exec, name, teams, workspace, plan);
      },
      [&](int team, int teams) { run_on_calling_thread(workspace, plan, step, team, teams); });
}

}  // namespace Irida::Impl
