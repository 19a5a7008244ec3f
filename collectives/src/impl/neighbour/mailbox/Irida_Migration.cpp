// A Migration on the host: its plan, and the launches of a move.

#include <Irida_Migration.hpp>

#include <impl/neighbour/mailbox/Irida_MigrationPlan.hpp>
#include <impl/neighbour/mailbox/Irida_MoveRows.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

namespace Irida::Impl {

MigrationPlan::MigrationPlan(PlanSetup& setup, const MailRequest& request, std::int64_t capacity)
    : MailPlan(setup, request),
      m_capacity(capacity),
      m_link_count(static_cast<int>(request.links.size())),
      m_report(Buffer::pinned(state().platform().gpu, sizeof(MoveReport))) {
  report() = {};
  std::vector<std::int32_t>& columns = m_column_of_rank.on_host;
  columns.assign(static_cast<std::size_t>(state().size()), m_link_count);
  for (int l = 0; l < m_link_count; ++l) columns[request.links[l].rank] = l;
  m_column_of_rank.upload(state().platform().gpu, columns);
}

void MigrationPlan::set_tables(MoveJob& job, bool for_gpu) {
  job.state = reinterpret_cast<MoveState*>(private_memory());
  job.report = reinterpret_cast<MoveReport*>(m_report.data(for_gpu));
  job.ranks = state().size();
  job.column_of_rank = m_column_of_rank.data(for_gpu);
  job.capacity = m_capacity;

  // The parts of the scratch memory, all of whose entries have 8 bytes.
  static_assert(sizeof(Leaver) == 8 && sizeof(RowGroup) == 8);
  const std::int64_t rows = align_up(job.field_rows, MoveJob::tile_rows);
  const std::int64_t totals = std::int64_t{m_link_count + 2} * (job.segments + 1);
  const std::int64_t groups = rows / RowGroup::rows;
  const std::int64_t lanes = rows / MoveJob::tile_rows * MoveJob::max_lanes;
  const auto bytes =
      static_cast<std::size_t>(8 * (totals + rows + groups + lanes + m_link_count * m_capacity));
  std::vector<Buffer>& buffers = m_scratch[for_gpu ? 1 : 0];
  if (buffers.empty() || buffers.back().bytes < bytes) {
    const std::size_t room = buffers.empty() ? bytes : std::max(bytes, 2 * buffers.back().bytes);
    if (!for_gpu) buffers.clear();
    buffers.push_back(for_gpu ? Buffer::on_gpu(state().platform().gpu, room)
                              : Buffer::on_host(room));
  }
  job.totals = reinterpret_cast<std::int64_t*>(buffers.back().data(for_gpu));
  job.leavers = reinterpret_cast<Leaver*>(job.totals + totals);
  job.groups = reinterpret_cast<RowGroup*>(job.leavers + rows);
  job.progress = reinterpret_cast<std::uint64_t*>(job.groups + groups);
  job.order = reinterpret_cast<std::int64_t*>(job.progress + lanes);
}

namespace {

/// See Irida_MoveJob.hpp. Copy is Pack or Append, and Resume prepares the Append of finish().
enum class MigrationStep { Classify, Scan, Sort, Copy, Post, Compact, Resume };

template <MigrationStep Step>
struct MoveKernel {
  MoveJob job;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION static void run(const Team& team, int index, int teams,
                                              const MoveJob& job) {
    std::int64_t word_of_cpu = 0;
    [[maybe_unused]] const auto shared = [&] {
      return reinterpret_cast<std::int64_t*>(Arch::team_shared_memory<8 * move_team_words>(
          reinterpret_cast<std::byte*>(&word_of_cpu)));
    };
    if constexpr (Step == MigrationStep::Classify) {
      classify_rows(team, shared(), index, teams, job);
    } else if constexpr (Step == MigrationStep::Scan) {
      scan_totals(team, shared(), index, teams, job);
    } else if constexpr (Step == MigrationStep::Sort) {
      sort_rows(team, shared(), index, teams, job);
    } else if constexpr (Step == MigrationStep::Copy) {
      copy_travellers(team, index, teams, job);
    } else if constexpr (Step == MigrationStep::Post) {
      if (job.state->is_skipped == 0) post_round(team, job.mail);
    } else if constexpr (Step == MigrationStep::Compact && std::is_same_v<Team, SingleThread>) {
      KOKKOS_IF_ON_HOST((compact_rows(index, teams, job);))
    } else if constexpr (Step == MigrationStep::Compact) {
      if (job.posts && index == teams - 1 && job.state->is_skipped == 0) post_round(team, job.mail);
      compact_tiles(team, index, teams, job);
    } else if (workers_of(team).index == 0) {
      job.state->is_unfinished = job.state->is_skipped = 0;
      job.state->kept = *job.count;
    }
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run(team, team.league_rank(), team.league_size(), job);))
  }
};

const std::string& name_of(const MoveRequest& request) {
  static const std::string move = "Irida::Migration::move", finish = "Irida::Migration::finish";
  return request.destination ? move : finish;
}

class Move {
 public:
  Move(MigrationPlan& plan, const Instance& instance, const MoveRequest& request)
      : m_scope(plan.state(), instance, name_of(request), &plan.calls()),
        m_plan(plan),
        m_request(request) {}

  void run() {
    // If this thread sends through MPI, it must know whether the last move is unfinished.
    if ((m_plan.uses_mpi() && !m_scope.defers()) || !m_request.destination) m_scope.fence();
    if (rows_needed(&m_plan) > 0 || !m_request.destination) {
      finish();
    } else {
      move();
    }
    if (!m_scope.instance().is_gpu) m_plan.state().check();
  }

 private:
  void check_arguments() {
    const std::span<FieldView> fields = m_request.fields;
    const StridedArray<max_view_rank>& count = m_request.count;
    if (count.size() != 1 || count.is_unallocated())
      reject("the count must be a View of one element, with memory");
    put_axes_first(fields, 1);
    if (fields.empty()) reject("it needs at least one field");
    m_cell_bytes = check_fields(m_plan.shape(), fields);
    require_disjoint(fields);
    m_job.count = reinterpret_cast<std::int64_t*>(count.data);
    m_job.fields_hash = hash_of(fields, 1);
    m_job.field_rows = fields[0].array.extent[0];
    for (const FieldView& field : fields)
      m_job.field_rows = std::min(m_job.field_rows, field.array.extent[0]);

    if (const auto& destination = m_request.destination) {
      if (destination->rank() != 1 || destination->is_unallocated())
        reject("the destinations must be a View of one dimension, with memory");
      m_job.destination = destination->data;
      m_job.destination_stride = destination->stride[0];
      m_job.destination_rows = destination->extent[0];
      m_job.destination_bytes = static_cast<int>(destination->element_bytes);
    }
    if (bytes() > calling_thread_bytes) m_scope.instance().require_outside_kernel();

    // Rows are numbered in 32 bits within a segment.
    constexpr std::int64_t max_segment_rows = 1 << 30;
    const std::int64_t tiles = divide_up<std::int64_t>(m_job.field_rows, MoveJob::tile_rows);
    m_job.segments =
        static_cast<int>(std::max(std::min<std::int64_t>(tiles, teams_that_never_wait()),
                                  m_job.field_rows / max_segment_rows + 1));
    m_job.chunk_rows = static_cast<int>(m_plan.state().platform().tuning().min_chunk_cells);
    m_plan.set_tables(m_job, m_scope.instance().is_gpu);
  }

  void move() {
    m_scope.validate([&] { check_arguments(); });
    const CallId call = m_scope.begin(hash_combine(m_job.fields_hash, m_plan.number()), [&] {
      std::uint64_t hash = m_scope.hash_contents(m_request.count);
      for (const FieldView& field : m_request.fields)
        hash = hash_combine(hash, m_scope.hash_contents(field.array));
      return hash;
    });
    m_scope.calls().post_description(call, [&](std::string& description) {
      describe(description += "Migration::move", m_request.fields, 1);
    });
    m_job.mail = m_plan.job(m_scope, call);

    m_scope.run_in_step(call, [&] {
      m_scope.before_launches();
      launch<MigrationStep::Classify>(m_job.segments, bytes());
      launch<MigrationStep::Scan>(std::min(m_job.columns(), teams_that_never_wait()), 0);
      launch<MigrationStep::Sort>(m_job.segments, 0);
      for_each_table([&](bool) { launch<MigrationStep::Copy>(m_scope.resident_teams(), bytes()); });
      m_job.posts = m_scope.instance().is_gpu && !m_plan.uses_mpi();
      if (!m_job.posts) launch<MigrationStep::Post>(1, 0);
      m_plan.send_through_mpi(m_scope, call, m_cell_bytes, std::ssize(m_request.fields),
                              m_plan.shared_rows_needed());
      for_each_table([&](bool) {
        launch<MigrationStep::Compact>(m_scope.resident_teams(), bytes());
        m_job.posts = false;
      });
      m_plan.receive_through_mpi(m_scope);
      m_job.awaits = m_scope.instance().is_gpu;
      if (!m_job.awaits) await_round(SingleThread{}, 0, m_job.mail);
      append();
      if (!m_scope.instance().is_gpu) m_plan.state().throw_if_broken();
    });
  }

  /// It concerns this rank alone, so it is neither counted nor refused.
  void finish() {
    MoveReport& report = m_plan.report();
    m_scope.fence();
    if (m_request.destination && m_plan.state().has_failed()) report.has_later_moves = 1;
    m_plan.state().check();
    m_scope.validate(
        [&] {
          if (report.rows_needed == 0) reject("no move is unfinished");
          if (m_request.destination && report.has_later_moves != 0)
            throw OutOfMemory(
                text("an earlier move is unfinished, so no later one has been made. "
                     "Give the fields ",
                     report.rows_needed, " rows, and call finish"));
          check_arguments();
          if (m_job.fields_hash != report.fields_hash)
            reject("the types of its fields are not those of the unfinished move");
        },
        false);
    report = {};
    m_job.mail = m_plan.job(m_scope, {});
    m_scope.before_launches();
    launch<MigrationStep::Resume>(1, 0);
    append();
  }

  void append() {
    m_job.appends = true;
    for_each_table([&](bool is_last) {
      m_job.concludes = is_last;
      launch<MigrationStep::Copy>(m_scope.resident_teams(), bytes());
    });
    m_scope.after_launches();
  }

  std::int64_t bytes() const { return m_job.field_rows * m_cell_bytes; }

  /// Several of a GPU's teams fit on a compute unit, unless all must be sure of a place.
  int teams_that_never_wait() const {
    return m_scope.resident_teams() * (m_scope.instance().is_gpu ? 4 : 1);
  }

  template <class Use>
  void for_each_table(const Use& use) {
    Impl::for_each_table(m_job.table, m_plan.shape(), m_request.fields, use);
  }

  /// `work_bytes` decides whether a CPU wakes its other threads.
  template <MigrationStep Step>
  void launch(int teams, std::int64_t work_bytes) const {
    const Instance& instance = m_scope.instance();
    if (instance.is_gpu)
      return launch_on_gpu<MoveJob::max_team_size>(instance, m_scope.function(), teams,
                                                   MoveKernel<Step>{m_job});
    instance.run_on_host(m_scope.function(), teams, work_bytes, [&](int team, int count) {
      MoveKernel<Step>::run(SingleThread{}, team, count, m_job);
    });
  }

  OperationScope m_scope;
  MigrationPlan& m_plan;
  const MoveRequest& m_request;
  std::int64_t m_cell_bytes = 0;
  MoveJob m_job{};
};

void require_plan(const MigrationPlan* plan) {
  if (plan == nullptr) reject("Irida: a Migration without a plan was used");
}

}  // namespace

std::shared_ptr<MigrationPlan> plan_migration(ContextState& state, std::span<const int> neighbours,
                                              std::int64_t capacity, std::span<FieldView> fields) {
  return NeighbourPlan::create<MigrationPlan>(state, "Irida::Migration", [&](PlanSetup& setup) {
    if (capacity < 0 || !std::in_range<std::int32_t>(capacity))
      reject("the capacity is ", capacity, ", but must be from 0 to 2^31 - 1");
    std::vector<Link> links;
    for (const int rank : std::set(neighbours.begin(), neighbours.end())) {
      if (rank == MPI_PROC_NULL || rank == state.rank()) continue;
      if (rank < 0 || rank >= state.size())
        reject("a neighbour is rank ", rank, ", but the context has ", state.size(), " ranks");
      links.push_back({rank, capacity});
    }
    put_axes_first(fields, 1);
    require_unstaggered(fields);
    FieldShape shape = shape_of(fields, 1);
    shape.extent[0] = 0;
    shape.may_be_longer = true;
    return std::make_shared<MigrationPlan>(
        setup, MailRequest{links, "a Migration", shape, fields, sizeof(MoveState)}, capacity);
  });
}

void run_move(MigrationPlan* plan, const Instance& instance, const MoveRequest& request) {
  require_plan(plan);
  Move(*plan, instance, request).run();
}

std::int64_t rows_needed(const MigrationPlan* plan) {
  require_plan(plan);
  return static_cast<std::int64_t>(
      std::atomic_ref(plan->report().rows_needed).load(std::memory_order_acquire));
}

}  // namespace Irida::Impl
