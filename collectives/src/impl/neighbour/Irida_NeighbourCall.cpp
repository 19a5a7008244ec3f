// The life of one gather or scatter.

#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <new>

namespace Irida::Impl {
namespace {

struct NeighbourKernel {
  NeighbourJob job;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run_neighbours(team, team.league_rank(), team.league_size(), job);))
  }
};

class NeighbourCall {
 public:
  NeighbourCall(NeighbourPlan& plan, const Instance& instance, const NeighbourRequest& request,
                const std::string& function)
      : m_turn(plan.state(), instance, function, Turn::Reach::Neighbours),
        m_plan(plan),
        m_request(request) {
    NeighbourJob& job = m_kernel.job;
    const FieldShape& shape = plan.shape();
    job.scatters = !request.operation.empty();
    if (const char* problem = m_turn.problem_with_instance()) refuse(problem);
    if (const std::string problem = set_fields(job, shape, request.fields); !problem.empty())
      refuse(problem);

    const std::uint64_t what =
        hash_combine(hash_of(request.fields, shape.dimensions), request.operation_hash);
    if (request.part == Part::End && m_plan.pending_hash != what)
      refuse("its fields or its operation are not those of the call that began");
    try {
      plan.set_tables(job, instance.is_gpu);
    } catch (const std::exception& error) {
      withdraw();
      throw OutOfMemory(text(function, " on rank ", plan.state().rank(),
                             ": no room for its tables (", error.what(), ')'));
    }
    job.workspace = m_turn.shared().among_peers;
    job.call = plan.pending.value_or(
        CallId{hash_combine(hash_combine(what, plan.number()), m_turn.shared().refusals),
               m_turn.shared().calls});
    plan.pending_hash = what;
    m_turn.leave_note(job.call.signature, [&](std::string& words) {
      words += std::string_view(plan.function(job.scatters, Part::Whole)).substr(sizeof "Irida:");
      describe(words, request.fields, shape.dimensions);
      if (job.scatters) append(words, " with ", request.operation);
    });
  }

  void run() {
    const NeighbourJob& job = m_kernel.job;
    const Part part = m_request.part;
    NeighbourMessages& messages = m_plan.messages();
    m_plan.pending = part == Part::Begin ? std::optional(job.call) : std::nullopt;
    if (job.remote_chunks + job.own_chunks == 0) return;

    m_turn.wait_for_earlier_calls();
    const bool at_once = part == Part::Whole && !job.scatters && messages.empty();
    if (part != Part::End) {
      copy(true, at_once);
      if (!messages.empty()) {
        m_turn.fence();
        messages.start(job, m_turn.function());
      }
    }
    if (part != Part::Begin && !at_once) {
      if (!messages.empty()) messages.finish(job, !m_turn.instance().is_gpu, m_turn.function());
      if (job.scatters) {
        fold();
      } else if (job.remote_chunks > 0) {
        copy(false, true);
      }
    }
    if (m_turn.instance().is_gpu) {
      m_turn.note_gpu_launch();
    } else {
      check();
    }
  }

 private:
  /// An end that is refused can be made again, and the neighbours have all that they need.
  void withdraw() {
    if (m_request.part == Part::End) return;
    m_turn.withdraw({});
    if (m_plan.messages().empty()) return;
    m_turn.wait_for_earlier_calls();
    m_turn.fence();
    try {
      m_plan.messages().decline(m_turn.function());
    } catch (const Timeout&) {
      return;  // the reason for refusing says more
    }
  }

  [[noreturn]] void refuse(const std::string& reason) {
    withdraw();
    throw InvalidArgument(
        text(m_turn.function(), " on rank ", m_plan.state().rank(), ": ", reason));
  }

  void check() const {
    if (m_plan.state().is_broken()) m_plan.state().check();
  }

  int teams_for(std::int64_t pieces) const {
    return static_cast<int>(
        std::clamp<std::int64_t>(pieces, 1, m_plan.state().peers().resident_teams));
  }

  std::int64_t bytes() const { return m_plan.cells() * m_kernel.job.cell_bytes; }

  void copy(bool sends, bool receives) {
    NeighbourJob& job = m_kernel.job;
    job.sends = sends;
    job.receives = receives;
    const int teams = teams_for(job.remote_chunks + (sends ? job.own_chunks : 0));
    if (m_turn.instance().is_gpu)
      return launch_on_gpu(m_turn.instance().exec, m_turn.function(), teams, m_kernel);
    m_turn.run_on_host(m_turn.function(), teams, bytes(), [&](int team, int count) {
      run_neighbours(SingleThread{}, team, count, job);
    });
  }

  void fold() const {
    const NeighbourJob& job = m_kernel.job;
    const AnyFold& any = m_request.fold;
    const int teams = teams_for(divide_up<std::int64_t>(
        job.target_count, m_plan.state().platform().tuning().reduced_cells_per_team));
    if (m_turn.instance().is_gpu)
      return any.run_on_gpu(any.op, m_turn.instance().exec, m_turn.function(), teams, job);
    await_chunks(SingleThread{}, 0, job, 0, 1);
    check();
    m_turn.run_on_host(m_turn.function(), teams, bytes(),
                       [&](int team, int count) { any.run_on_host(any.op, {team, count}, job); });
  }

  Turn m_turn;
  NeighbourPlan& m_plan;
  const NeighbourRequest& m_request;
  NeighbourKernel m_kernel;
};

}  // namespace

void run_neighbour_call(NeighbourPlan& plan, const Instance& instance,
                        const NeighbourRequest& request) {
  const std::string& function = plan.function(!request.operation.empty(), request.part);
  if (plan.pending.has_value() != (request.part == Part::End)) {
    throw InvalidArgument(text(function, " on rank ", plan.state().rank(), ": ",
                               plan.pending
                                   ? "the last call on this plan has not ended; calls that "
                                     "overlap each need a plan of their own"
                                   : "no call on this plan has begun"));
  }
  if (request.part != Part::End && plan.state().is_broken()) {
    // Only peers see the status page. The other neighbours would wait for the whole time-out.
    plan.messages().give_up(function);
  }
  NeighbourCall(plan, instance, request, function).run();
}

}  // namespace Irida::Impl
