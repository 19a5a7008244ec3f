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
      : m_scope(plan.state(), instance, function, &plan.calls()), m_plan(plan), m_request(request) {
    NeighbourJob& job = m_kernel.job;
    job.scatters = !request.operation.empty();
    job.workspace = m_scope.runtime().among_peers;
    const std::uint64_t types_hash =
        hash_combine(hash_of(request.fields, plan.shape().dimensions), request.operation_hash);
    // A begin and its end may each have a lambda of their own, so this leaves out lambda_hash.
    const std::uint64_t local_hash = request.part == Part::Whole
                                         ? 0
                                         : hash_combine(types_hash, hash_of_places(request.fields),
                                                        request.state_hash, request.target_hash);

    // An end has nothing to refuse: its begin has sent all that the neighbours need, and the user
    // can call it again.
    m_scope.validate([&] { check_arguments(local_hash); }, request.part != Part::End);
    if (plan.pending && request.part == Part::End) {
      plan.state().check();
      job.call = *plan.pending;
    } else {
      begin(types_hash);
      plan.pending_hash = local_hash;
    }
  }

  void run() {
    const NeighbourJob& job = m_kernel.job;
    m_plan.pending = m_request.part == Part::Begin ? std::optional(job.call) : std::nullopt;
    if (job.remote_chunks + job.own_chunks == 0) return;
    m_scope.run_in_step(job.call, [&] { exchange(); });
    // Once all has arrived, an exception from the user's operation concerns only this rank.
    if (job.scatters && m_request.part != Part::Begin && !m_scope.instance().is_gpu)
      reduce_on_host();
  }

 private:
  void check_arguments(std::uint64_t local_hash) {
    const bool ends = m_request.part == Part::End;
    if (ends && !m_plan.pending) reject("no call on this plan has begun");
    if (!ends && m_plan.pending)
      reject(
          "the last call on this plan has not ended; calls that overlap each need a plan of their "
          "own");
    set_fields(m_kernel.job, m_plan.shape(), m_request.fields);
    if (ends && m_plan.pending_hash != local_hash)
      reject("its fields or its operation are not those of the call that began");
    if (bytes() > calling_thread_bytes) m_scope.instance().require_outside_kernel();
    m_plan.set_tables(m_kernel.job, m_scope.instance().is_gpu);
  }

  void begin(std::uint64_t types_hash) {
    NeighbourJob& job = m_kernel.job;
    std::uint64_t operation = m_request.state_hash;
    if (m_plan.state().runs_one_program())
      operation = hash_combine(operation, m_request.target_hash, m_request.lambda_hash);
    job.call = m_scope.begin(hash_combine(types_hash + operation, m_plan.number()), [&] {
      std::uint64_t hash = 0;
      for (const FieldView& field : m_request.fields)
        hash = hash_combine(hash, m_scope.hash_contents(field.array));
      return hash;
    });
    m_scope.calls().post_description(job.call, [&](std::string& description) {
      description += std::string_view(m_plan.function(job.scatters, Part::Whole))
                         .substr(std::size("Irida::") - 1);
      describe(description, m_request.fields, m_plan.shape().dimensions);
      if (job.scatters) describe_operation(description, m_request.operation, operation);
    });
  }

  void exchange() {
    const NeighbourJob& job = m_kernel.job;
    const Part part = m_request.part;
    NeighbourMessages& messages = m_plan.messages();
    m_scope.before_launches();

    // Among peers, a whole gather is one kernel. Anything else is one to send and one to receive.
    const bool in_one_kernel = part == Part::Whole && !job.scatters && messages.empty();
    if (part != Part::End) {
      copy(true, in_one_kernel);
      if (!messages.empty()) {
        m_scope.fence();
        messages.start(job, m_scope.function());
      }
    }
    if (part != Part::Begin && !in_one_kernel) {
      if (!messages.empty()) messages.finish(job, m_scope.function());
      if (job.scatters && m_scope.instance().is_gpu) {
        m_request.unpack_reduce.on_gpu(m_scope.instance(), m_scope.function(), reducing_teams(),
                                       job);
      } else if (job.scatters) {
        await_chunks(SingleThread{}, 0, job, 0, 1);
      } else if (job.remote_chunks > 0) {
        copy(false, true);
      }
    }
    m_scope.after_launches();
    if (!m_scope.instance().is_gpu) m_plan.state().throw_if_broken();
  }

  int teams_for(std::int64_t pieces) const {
    return static_cast<int>(std::clamp<std::int64_t>(pieces, 1, m_scope.resident_teams()));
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

  int reducing_teams() const {
    return teams_for(
        divide_up<std::int64_t>(m_kernel.job.target_count * m_plan.shape().weight(),
                                m_plan.state().platform().tuning().reduced_cells_per_team));
  }

  void reduce_on_host() const {
    m_scope.instance().run_on_host(
        m_scope.function(), reducing_teams(), bytes(),
        [&](int team, int count) { m_request.unpack_reduce.on_host({team, count}, m_kernel.job); });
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

  NeighbourCall(plan, instance, request, function).run();
}

}  // namespace Irida::Impl
