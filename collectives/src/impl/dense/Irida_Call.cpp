#include <impl/dense/Irida_Call.hpp>

#include <impl/dense/Irida_Validation.hpp>
#include <impl/dense/algorithms/Irida_MoveStep.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

namespace Irida::Impl {
namespace {

/// Lets the tile loop, which is also compiled for GPUs, call a step that exists only on the host.
struct HostStep {
  static constexpr BoxForm box_form = BoxForm::Combines;
  const StepRef& step;

  KOKKOS_FUNCTION bool operator()([[maybe_unused]] TeamChannel<SingleThread>& channel,
                                  [[maybe_unused]] const Tile<CallPlan>& tile) const {
    bool succeeded = false;
    KOKKOS_IF_ON_HOST((succeeded = step.on_host(channel, tile);))
    return succeeded;
  }
};

/// The last good request of each collective, with its plan. A solver repeats its calls, and
/// planning one takes a CPU about as long as a short message does.
struct RecentPlans : ContextExtension {
  struct Entry {
    CallRequest request;
    CallPlan plan;
  };
  std::array<std::optional<Entry>, enumerator_limit> of_collective;
};

bool is_same(const StridedArray<max_view_rank>& a, const StridedArray<max_view_rank>& b) {
  bool same = a.data == b.data && a.element_bytes == b.element_bytes && a.used == b.used;
  for (int d = 0; same && d < a.used; ++d)
    same = a.extent[d] == b.extent[d] && a.stride[d] == b.stride[d];
  return same;
}

/// The members that are left out follow from `types`.
bool is_same(const CallRequest& a, const CallRequest& b) {
  const auto settings = [](const CallRequest& r) {
    return std::tie(r.types, r.dim, r.root, r.config.algorithm, r.config.teams, r.config.tile_bytes,
                    r.config.ownership, r.config.rings);
  };
  return settings(a) == settings(b) && is_same(a.in, b.in) && is_same(a.out, b.out);
}

constexpr auto& label_of_call = label_for<all_collectives, all_algorithms, Collective, Algorithm>;

const std::string& function_of(const CallRequest& request, const CallNames& names) {
  static const std::string begin = "Irida::all_reduce_begin";
  if (names.outer_function != nullptr) return *names.outer_function;
  return names.only_begins ? begin : label_of_call(request.collective, Algorithm::Auto);
}

}  // namespace

int teams_for(int resident_teams, int channels, const CollectiveConfig& config) {
  const int fitting = std::min(channels, resident_teams);
  return config.teams > 0 ? std::min(config.teams, fitting) : fitting;
}

void run_host_team(const Workspace& workspace, const CallPlan& plan, const StepRef& step, int team,
                   int teams) {
  run_channels(SingleThread{}, team, teams, workspace, plan, HostStep{step});
}

StepRef move_step(bool on_gpu) {
  static constexpr MoveStep step;
  return on_gpu ? step_ref<true>(step) : step_ref<false>(step);
}

Call::Call(ContextState& state, const Instance& instance, const CallRequest& request,
           const CallNames& names)
    : OperationScope(state, instance, function_of(request, names)),
      m_request(request),
      m_names(names) {
  validate([&] {
    auto& recent =
        state.extension<RecentPlans>().of_collective[static_cast<std::size_t>(request.collective)];
    if (recent && is_same(recent->request, request)) {
      m_plan = recent->plan;
    } else {
      check_and_plan();
      recent = {request, m_plan};
    }
    const std::int64_t elements = std::max(request.in.size(), request.out.size());
    if (!instance.is_gpu && elements * m_plan.element_bytes > calling_thread_bytes)
      instance.require_outside_kernel();
  });
  m_plan.call = begin(m_plan.call.signature,
                      [&] { return m_plan.in.present ? hash_contents(request.in) : 0; });
  calls().post_description(m_plan.call, [&](std::string& to) { describe(to); });
}

void Call::check_and_plan() {
  const Workspace& workspace = runtime().workspace;
  const int ranks = workspace.peers.size;
  const Verdict verdict = check_request(m_request, workspace.rank, ranks, workspace.has_atomics);
  if (verdict.problem != Problem::None) reject(explain(verdict, m_request, m_names, ranks));

  make_plan(m_plan, m_request, workspace);
  const bool must_be_disjoint =
      m_plan.in.present && m_plan.out.present && (!m_plan.in_place || m_plan.traits.uneven);
  if (must_be_disjoint && spans_meet(m_request.in, m_request.out) &&
      overlap(m_request.in, m_request.out))
    reject("the views", describe_labels(m_names),
           " overlap, but not as in a call in place; pass views that are disjoint");
  if (m_plan.schedule.tile == 0)
    reject("elements of ", m_plan.element_bytes, " bytes do not fit in the ",
           format_bytes(workspace.staging_bytes),
           " that a team stages; make the element's parts a dimension of the view");
}

void Call::throw_if_broken() const {
  if (state().is_broken()) state().check(describe_labels(m_names));
}

const std::string& Call::label(const CallPlan& plan) const {
  return label_of_call(m_request.collective, plan.schedule.algorithm);
}

void Call::describe(std::string& description) const {
  if (m_names.describe_outer) return m_names.describe_outer(description);
  Impl::describe(description, m_request, m_names, state().rank());
}

void Call::run(const Workspace& workspace, const CallPlan& plan, const StepRef& step) {
  launch(
      plan,
      [&](const std::string& name, int teams) {
        step.on_gpu(instance(), name, teams, workspace, plan);
      },
      [&](int team, int teams) { run_host_team(workspace, plan, step, team, teams); });
}

}  // namespace Irida::Impl
