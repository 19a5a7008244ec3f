// One gather or scatter, on the host: checks, kernels and MPI messages.

#include <impl/neighbour/ghosts/Irida_GhostPlan.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

template <GhostPath Path>
struct GhostKernel {
  GhostJob job;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((exchange_ghosts<Path>(team, team.league_rank(), team.league_size(), job);))
  }
};

class GhostCall {
 public:
  GhostCall(GhostPlan& plan, const Instance& instance, const GhostRequest& request,
            const std::string& function)
      : m_scope(plan.state(), instance, function, &plan.calls()),
        m_plan(plan),
        m_request(request),
        m_part(request.kind.part) {
    GhostJob& job = m_job;
    job.scatters = !request.operation.empty();
    job.workspace = m_scope.runtime().among_peers;
    // An end has nothing to refuse: its begin has sent all that the neighbours need, and the user
    // can call it again.
    m_scope.validate([&] { check_arguments(); }, m_part != Part::End);
    if (plan.pending && m_part == Part::End) {
      plan.state().check();
      job.call = plan.pending->call;
    } else {
      begin();
    }
  }

  void run() {
    const GhostJob& job = m_job;
    m_plan.pending.reset();
    if (m_part == Part::Begin) {
      m_plan.pending = {job.call, m_scope.instance().is_gpu};
      m_plan.pending_links = m_links;
      m_plan.pending_hash = m_local_hash;
    }
    if (job.remote_chunks + job.own_chunks == 0) return;
    m_scope.run_in_step(job.call, [&] { exchange(); });
    // Once all has arrived, an exception from the user's operation concerns only this rank.
    if (job.scatters && m_part != Part::Begin && !m_scope.instance().is_gpu) reduce();
  }

 private:
  void check_arguments() {
    const bool ends = m_part == Part::End;
    if (ends && !m_plan.pending) reject("no call on this plan has begun");
    if (!ends && m_plan.pending)
      reject(
          "the last call on this plan has not ended; calls that overlap each need a plan of their "
          "own");
    const std::span<FieldView> fields = m_request.fields;
    const FieldShape& shape = m_plan.shape();
    m_links = &m_plan.links_along(m_request.kind.axis);
    put_axes_first(fields, shape.dimensions);
    m_cell_bytes = check_fields(shape, fields);
    if (m_job.scatters) require_disjoint(fields);

    const std::uint64_t fields_hash = hash_of(fields, shape.dimensions);
    m_types_hash =
        hash_combine(fields_hash, m_request.operation_hash, m_request.kind.axis.value_or(-1));
    // A begin and its end may each have a lambda of their own, so this leaves out lambda_hash.
    if (m_part != Part::Whole)
      m_local_hash = hash_combine(m_types_hash, hash_of_places(fields), m_request.state_hash,
                                  m_request.target_hash);
    if (ends && m_plan.pending_hash != m_local_hash)
      reject("its fields, its axis or its operation are not those of the call that began");
    if (bytes() > calling_thread_bytes) m_scope.instance().require_outside_kernel();
    m_plan.set_tables(m_job, *m_links, fields_hash, m_scope.instance().is_gpu);
  }

  void begin() {
    GhostJob& job = m_job;
    std::uint64_t operation = m_request.state_hash;
    if (m_plan.state().runs_one_program())
      operation = hash_combine(operation, m_request.target_hash, m_request.lambda_hash);
    job.call = m_scope.begin(hash_combine(m_types_hash + operation, m_plan.number()), [&] {
      std::uint64_t hash = 0;
      for (const FieldView& field : m_request.fields)
        hash = hash_combine(hash, m_scope.hash_contents(field.array));
      return hash;
    });
    m_scope.calls().post_description(job.call, [&](std::string& description) {
      description += std::string_view(m_plan.function(job.scatters, Part::Whole))
                         .substr(std::size("Irida::") - 1);
      if (m_request.kind.axis) append(description, " along axis ", *m_request.kind.axis);
      describe(description, m_request.fields, m_plan.shape().dimensions);
      if (job.scatters) describe_operation(description, m_request.operation, operation);
    });
  }

  void exchange() {
    const GhostJob& job = m_job;
    const bool uses_mpi = !m_links->routes.empty();
    m_scope.before_launches();

    // Among peers, a whole gather is one kernel. Anything else is one to send and one to receive.
    bool has_received = false;
    if (m_part != Part::End) {
      const bool may_receive = m_part == Part::Whole && !job.scatters && !uses_mpi;
      for_each_table([&](bool is_last) {
        has_received = may_receive && is_last && job.table.first == 0;
        copy(true, is_last, has_received);
      });
      if (uses_mpi) send_through_mpi();
    }
    if (m_part != Part::Begin && !has_received) {
      m_job.sends = false;
      if (uses_mpi) m_plan.messages().finish(m_scope);
      if (job.scatters && m_scope.instance().is_gpu) {
        reduce();
      } else if (job.scatters) {
        await_chunks(SingleThread{}, 0, job, TeamChunks(job), 0, 1);
      } else if (job.remote_chunks > 0) {
        for_each_table([&](bool) { copy(false, false, true); });
      }
    }
    m_scope.after_launches();
    if (!m_scope.instance().is_gpu) m_plan.state().throw_if_broken();
  }

  void send_through_mpi() {
    const auto used_bytes = [&](std::size_t message) {
      // A gather sends the exports, and a scatter the imports.
      const auto& [start, cells] = m_links->last_links[message];
      return start + packed_bytes((m_job.scatters ? cells.imports : cells.exports).count(),
                                  m_cell_bytes, std::ssize(m_request.fields));
    };
    m_plan.messages().start(m_scope, m_job.call, m_links->routes, used_bytes,
                            m_part == Part::Whole);
  }

  template <class Use>
  void for_each_table(const Use& use) {
    Impl::for_each_table(m_job.table, m_plan.shape(), m_request.fields, use);
  }

  int teams_for(std::int64_t pieces) const {
    return static_cast<int>(std::clamp<std::int64_t>(pieces, 1, m_scope.resident_teams()));
  }

  std::int64_t bytes() const { return m_links->cells * m_cell_bytes; }

  void copy(bool sends, bool signals, bool receives) {
    GhostJob& job = m_job;
    job.sends = sends;
    job.signals = signals;
    job.receives = receives;
    if (!job.table.is_plain || m_plan.shape().weight() > 1) return launch<GhostPath::General>();
    if (uses_packets<GhostPath::General>(job)) return launch<GhostPath::PlainWithPackets>();
    launch<GhostPath::PlainWithFlags>();
  }

  template <GhostPath Path>
  void launch() const {
    const Instance& instance = m_scope.instance();
    const int teams = teams_for(m_job.remote_chunks + (m_job.sends ? m_job.own_chunks : 0));
    if (instance.is_gpu)
      return launch_on_gpu(instance, m_scope.function(), teams, GhostKernel<Path>{m_job});
    // Only a heap in device memory has packets.
    if constexpr (Path != GhostPath::PlainWithPackets)
      instance.run_on_host(m_scope.function(), teams, bytes(), [&](int team, int count) {
        exchange_ghosts<Path>(SingleThread{}, team, count, m_job);
      });
  }

  void reduce() {
    const GhostJob& job = m_job;
    const Instance& instance = m_scope.instance();
    const int teams = teams_for(
        divide_up<std::int64_t>(job.target_count * m_plan.shape().weight(),
                                m_plan.state().platform().tuning().reduced_cells_per_team));
    for_each_table([&](bool) {
      if (instance.is_gpu)
        return m_request.unpack_reduce.on_gpu(instance, m_scope.function(), teams, job);
      instance.run_on_host(m_scope.function(), teams, bytes(), [&](int team, int count) {
        m_request.unpack_reduce.on_host({team, count}, job);
      });
    });
  }

  OperationScope m_scope;
  GhostPlan& m_plan;
  const GhostRequest& m_request;
  Part m_part;
  LinkSet* m_links = nullptr;
  std::int64_t m_cell_bytes = 0;
  std::uint64_t m_types_hash = 0;  ///< of what the neighbours must have in common
  std::uint64_t m_local_hash = 0;  ///< of what a begin and its end must have in common
  GhostJob m_job;
};

GhostPlan& existing(GhostPlan* plan) {
  if (plan == nullptr) reject("Irida: a Halo or an Exchange without a plan was used");
  return *plan;
}

}  // namespace

void run_ghost_call(const Instance& instance, const GhostRequest& request) {
  GhostPlan& plan = existing(request.kind.plan);
  GhostCall(plan, instance, request, plan.function(!request.operation.empty(), request.kind.part))
      .run();
}

bool ghosts_are_ready(GhostPlan* plan) {
  return existing(plan).is_ready(plan->ready_function(), [&](const Channel& channel) {
    const LinkSet& links = *plan->pending_links;
    for (int c = 0; c < links.remote_chunks; ++c) {
      const Chunk& chunk = links.chunks.on_host[static_cast<std::size_t>(c)];
      const std::uint64_t call = links.sent[c];
      if (!chunk.signal_in(chunk.inbox, call).is_ready(channel, chunk.other, call)) return false;
    }
    return true;
  });
}

}  // namespace Irida::Impl
