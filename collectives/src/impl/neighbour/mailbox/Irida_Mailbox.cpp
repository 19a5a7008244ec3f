// The four calls of a Mailbox's round, on the host.

#include <impl/neighbour/mailbox/Irida_MailPlan.hpp>
#include <impl/util/Irida_Text.hpp>

#include <array>

namespace Irida::Impl {

class MailboxPlan : public MailPlan {
 public:
  using MailPlan::MailPlan;

  MailStep next_step = MailStep::SendBegin;
  CallId round{};  ///< a round counts as one call
};

namespace {

struct MailKernel {
  MailJob job;
  bool posts;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void run(const Team& team) const {
    if (posts) return post_round(team, job);
    await_round(team, 0, job);
    check_sources(team, job);
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run(team);))
  }
};

const std::string& name_of(MailStep step) {
  static const std::array<std::string, 4> names{
      "Irida::Mailbox::send_begin", "Irida::Mailbox::send_end", "Irida::Mailbox::receive_begin",
      "Irida::Mailbox::receive_end"};
  return names[static_cast<std::size_t>(step)];
}

void require_plan(const MailboxPlan* plan) {
  if (plan == nullptr) reject("Irida: a Mailbox without a plan was used");
}

void launch(const OperationScope& scope, const MailKernel& kernel) {
  constexpr int team_size = 128;
  const Instance& instance = scope.instance();
  if (instance.is_gpu) return launch_on_gpu<team_size>(instance, scope.function(), 1, kernel);
  instance.run_on_host(scope.function(), 1, 0, [&](int, int) { kernel.run(SingleThread{}); });
}

}  // namespace

std::shared_ptr<MailboxPlan> plan_mailbox(ContextState& state, std::span<const Link> links,
                                          std::string_view type, std::size_t element_bytes) {
  return NeighbourPlan::create<MailboxPlan>(state, "Irida::Mailbox", [&](PlanSetup& setup) {
    const FieldShape shape{.cell_bytes = static_cast<std::int64_t>(element_bytes), .max_fields = 0};
    return std::make_shared<MailboxPlan>(
        setup,
        MailRequest{links, text("a Mailbox of ", type, " (", element_bytes, " bytes)"), shape});
  });
}

MailAccess take_mail_step(MailboxPlan* plan, const Instance& instance, MailStep step) {
  require_plan(plan);
  ContextState& state = plan->state();
  OperationScope scope(state, instance, name_of(step), &plan->calls());
  // Only a round's first call is refused. After a mistake in a later one, the round can go on.
  scope.validate(
      [&] {
        if (step == plan->next_step) return;
        reject("it is out of order: the next call must be ", name_of(plan->next_step),
               ". A round is send_begin, send_end, receive_begin and receive_end, on every rank");
      },
      step == MailStep::SendBegin);
  if (step == MailStep::SendBegin) {
    plan->round = scope.begin(hash_combine(1, plan->number()), [] { return std::uint64_t{0}; });
    scope.calls().post_description(plan->round, [](std::string& call) { call += "Mailbox"; });
  }
  plan->next_step =
      step == MailStep::ReceiveEnd ? MailStep::SendBegin : MailStep{static_cast<int>(step) + 1};
  plan->pending.reset();

  // The calls that launch nothing still order the user's kernels among the context's.
  scope.run_in_step(plan->round, [&] {
    scope.before_launches();
    if (step == MailStep::SendEnd) {
      launch(scope, {plan->job(scope, plan->round), true});
      plan->send_through_mpi(scope, plan->round, plan->shape().cell_bytes, 0);
      plan->pending = {plan->round, instance.is_gpu};
    } else if (step == MailStep::ReceiveBegin) {
      plan->receive_through_mpi(scope);
      launch(scope, {plan->job(scope, plan->round), false});
      if (!instance.is_gpu) state.throw_if_broken();
    } else if (step == MailStep::ReceiveEnd && !instance.is_gpu) {
      scope.fence();  // the next round may be on another instance
    }
    scope.after_launches();
  });
  if (step == MailStep::ReceiveEnd) state.check();
  return {plan->tables(instance.is_gpu), state.status_page()};
}

bool mail_is_ready(MailboxPlan* plan) {
  require_plan(plan);
  static const std::string function = "Irida::Mailbox::ready";
  if (plan->next_step != MailStep::ReceiveBegin)
    reject(function, ": it is out of order: it belongs between send_end and receive_begin");
  return plan->is_ready(function,
                        [&](const Channel& channel) { return plan->peers_are_ready(channel); });
}

const std::vector<Link>& mail_sources(const MailboxPlan* plan) {
  require_plan(plan);
  return plan->sources();
}

}  // namespace Irida::Impl
