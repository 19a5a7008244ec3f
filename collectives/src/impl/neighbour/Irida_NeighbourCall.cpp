// One gather or scatter, on the host: checks, kernels and MPI messages.

#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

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
      : m_scope(plan.state(), instance, function, OperationScope::Ranks::Neighbours),
        m_plan(plan),
        m_request(request) {
    NeighbourJob& job = m_kernel.job;
    const FieldShape& shape = plan.shape();
    job.scatters = !request.operation.empty();
    const std::uint64_t call_hash =
        hash_combine(hash_of(request.fields, shape.dimensions), request.operation_hash);
    const auto check_arguments = [&] {
      set_fields(job, shape, request.fields);
      if (request.part == Part::End && m_plan.pending_hash != call_hash)
        reject("its fields or its operation are not those of the call that began");
    };
    m_scope.validate(check_arguments, [&] { refuse(); });
    try {
      plan.set_tables(job, instance.is_gpu);
    } catch (const std::exception& error) {
      refuse();
      throw OutOfMemory(text(function, " on rank ", plan.state().rank(),
                             ": no room for its tables (", error.what(), ')'));
    }
    job.workspace = m_scope.runtime().among_peers;
    job.call =
        plan.pending.value_or(m_scope.runtime().calls.id(hash_combine(call_hash, plan.number())));
    plan.pending_hash = call_hash;
    m_scope.runtime().calls.post_description(job.call, [&](std::string& description) {
      description += std::string_view(plan.function(job.scatters, Part::Whole))
                         .substr(std::size("Irida::") - 1);
      describe(description, request.fields, shape.dimensions);
      if (job.scatters) append(description, " with ", request.operation);
    });
  }

  void run() {
    const NeighbourJob& job = m_kernel.job;
    const Part part = m_request.part;
    NeighbourMessages& messages = m_plan.messages();
    m_plan.pending = part == Part::Begin ? std::optional(job.call) : std::nullopt;
    if (job.remote_chunks + job.own_chunks == 0) return;

    m_scope.before_launches();
    // Among peers, a whole gather is one kernel. Anything else is one to send and one to receive.
    const bool in_one_kernel = part == Part::Whole && !job.scatters && messages.empty();
    if (part != Part::End) {
      copy(true, in_one_kernel);
      if (!messages.empty()) {
        m_scope.fence();
        messages.start(&job, m_scope.function());
      }
    }
    if (part != Part::Begin && !in_one_kernel) {
      if (!messages.empty()) messages.finish(job, !m_scope.instance().is_gpu, m_scope.function());
      if (job.scatters) {
        unpack_and_reduce();
      } else if (job.remote_chunks > 0) {
        copy(false, true);
      }
    }
    m_scope.after_launches();
    if (!m_scope.instance().is_gpu) m_plan.state().throw_if_broken();
  }

 private:
  /// Tells the neighbours that this rank will not take part. An end has nothing to tell: its begin
  /// has sent all that they need, and the user can call it again.
  void refuse() {
    if (m_request.part == Part::End) return;
    m_scope.announce_refusal({});
    if (m_plan.messages().empty()) return;
    m_scope.before_launches();
    m_scope.fence();
    try {
      m_plan.messages().refuse(m_scope.function());
    } catch (const Timeout&) {
      return;  // the reason for refusing says more
    }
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
    if (m_scope.instance().is_gpu)
      return launch_on_gpu(m_scope.instance(), m_scope.function(), teams, m_kernel);
    m_scope.instance().run_on_host(m_scope.function(), teams, bytes(), [&](int team, int count) {
      run_neighbours(SingleThread{}, team, count, job);
    });
  }

  void unpack_and_reduce() const {
    const NeighbourJob& job = m_kernel.job;
    const auto& kernel = m_request.unpack_reduce;
    const int teams = teams_for(divide_up<std::int64_t>(
        job.target_count, m_plan.state().platform().tuning().reduced_cells_per_team));
    if (m_scope.instance().is_gpu)
      return kernel.on_gpu(m_scope.instance(), m_scope.function(), teams, job);
    await_chunks(SingleThread{}, 0, job, 0, 1);
    m_plan.state().throw_if_broken();
    m_scope.instance().run_on_host(m_scope.function(), teams, bytes(), [&](int team, int count) {
      kernel.on_host({team, count}, job);
    });
  }

  OperationScope m_scope;
  NeighbourPlan& m_plan;
  const NeighbourRequest& m_request;
  NeighbourKernel m_kernel;
};

}  // namespace

void run_neighbour_call(NeighbourPlan* plan_or_null, const Instance& instance,
                        const NeighbourRequest& request) {
  if (plan_or_null == nullptr) reject("Irida: a Halo or an Exchange without a plan was used");
  NeighbourPlan& plan = *plan_or_null;
  const std::string& function = plan.function(!request.operation.empty(), request.part);
  if (plan.pending.has_value() != (request.part == Part::End))
    reject(function, " on rank ", plan.state().rank(), ": ",
           plan.pending ? "the last call on this plan has not ended; calls that "
                          "overlap each need a plan of their own"
                        : "no call on this plan has begun");
  if (request.part != Part::End && plan.state().is_broken()) {
    // Only peers see the status page. The other neighbours would wait for the whole time-out.
    plan.messages().give_up(function);
  }
  NeighbourCall(plan, instance, request, function).run();
}

}  // namespace Irida::Impl
