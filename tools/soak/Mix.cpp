#include <soak/Mix.hpp>

#include <impl/dense/Irida_Traits.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <bit>
#include <chrono>
#include <numeric>
#include <thread>

namespace Soak {
namespace {

using Irida::Collective;
using Irida::Impl::Fusion;

int weight_of(Collective kind) {
  if (kind == Collective::Barrier) return 40;
  if (kind == Collective::AllReduce) return 300;
  return 80;
}

/// Binds the argument that selects one of a family of operations.
template <class Kind>
std::function<void(Mix&)> with(void (*issue)(Mix&, Kind), Kind kind) {
  return [=](Mix& mix) { issue(mix, kind); };
}

/// The order and the weights decide which operations a seed draws.
std::vector<Operation> list_operations() {
  std::vector<Operation> list;
  list.reserve(Irida::Impl::all_collectives.size());
  for (const Collective kind : Irida::Impl::all_collectives)
    list.push_back({to_string(kind), weight_of(kind), with(collective, kind)});
  const std::vector<Operation> others{
      {"team_all_reduce", 60, with(team_collective, Collective::AllReduce)},
      {"team_reduce_scatter", 30, with(team_collective, Collective::ReduceScatter)},
      {"team_all_gather", 30, with(team_collective, Collective::AllGather)},
      {"team_all_to_all", 30, with(team_collective, Collective::AllToAll)},
      {"host_value", 80, host_value},
      {"parallel_reduce", 120, reduction_kernel},
      {"put_signal", 60, with(access, Access::Put)},
      {"get", 40, with(access, Access::Get)},
      {"atomic_add", 40, with(access, Access::Add)},
      {"halo_gather", 80, with(halo_call, Direction::Gather)},
      {"halo_scatter", 40, with(halo_call, Direction::Scatter)},
      {"exchange_gather", 80, with(exchange_call, Direction::Gather)},
      {"exchange_scatter", 40, with(exchange_call, Direction::Scatter)},
      {"mailbox", 60, mailbox_round},
      {"migration", 40, migration_move},
      {"redistribution", 40, transpose},
      {"send_receive", 60, shift},
      {"gemm_all_scatter", 20, with(product, Fusion::AllScatter)},
      {"gemm_all_reduce", 20, with(product, Fusion::AllReduce)},
      {"gemm_reduce_scatter", 20, with(product, Fusion::ReduceScatter)},
      {"all_gather_gemm", 20, with(product, Fusion::AllGather)},
      {"allocate", 20, allocate},
      {"release", 20, release},
      {"context", 1, second_context}};
  list.insert(list.end(), others.begin(), others.end());
  return list;
}

std::int64_t largest_count(MPI_Comm comm, const MixOptions& options) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return std::max<std::int64_t>(
      {static_cast<std::int64_t>(options.largest_bytes / sizeof(float)), 16 * size, 1024});
}

/// The nearest peer in the direction of `step`, which is 1 or -1, or with `is_any` the nearest
/// rank. It may be this rank.
int nearest(const Context& ctx, int step, bool is_any) {
  int rank = ctx.rank();
  do {
    rank = (rank + step + ctx.size()) % ctx.size();
  } while (!is_any && !ctx.is_peer(rank));
  return rank;
}

}  // namespace

std::span<const Operation> operations() {
  static const std::vector<Operation> list = list_operations();
  return list;
}

// The heap holds the batch, and about as much again in allocations and plans.
Mix::Mix(MPI_Comm communicator, const MixOptions& mix_options)
    : comm(communicator),
      options(mix_options),
      ctx(comm, {.heap_bytes = 4 * Batch::heap_bytes_for(largest_count(comm, options)) + (1 << 20),
                 .timeout_seconds = options.timeout_seconds,
                 .uses_float_atomics = false}),
      batch(ctx, largest_count(comm, options)),
      next_peer(nearest(ctx, 1, false)),
      previous_peer(nearest(ctx, -1, false)),
      next_target(nearest(ctx, 1, ctx.impl_state().settings().progress_thread)),
      previous_target(nearest(ctx, -1, ctx.impl_state().settings().progress_thread)),
      flag(ctx, "flag"),
      m_largest(largest_count(comm, options)),
      m_shared(options.seed),
      m_own(Irida::Impl::hash_combine(options.seed + 1, static_cast<std::uint64_t>(ctx.rank()))) {
  if (ctx.impl_state().all_are_peers()) workspace = Irida::TeamWorkspace(ctx, 1);
}

int Mix::pick(std::int64_t bound) {
  return static_cast<int>(m_shared() % static_cast<std::uint64_t>(bound));
}

int Mix::pick_alone(std::int64_t bound) {
  return static_cast<int>(m_own() % static_cast<std::uint64_t>(bound));
}

std::int64_t Mix::pick_count(std::int64_t max) {
  // The number of bits is drawn first, so that all orders of magnitude occur.
  const int max_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(max)));
  const bool is_large = pick(32) == 0;
  const int bits =
      is_large ? max_bits - pick(std::min(max_bits, 8)) : 1 + pick(std::min(max_bits, 10));
  return pick(std::min(max + 1, std::int64_t{1} << bits));
}

Place Mix::pick_place() {
  const int shared = pick(8);
  const int choice = m_places_differ ? pick_alone(8) : shared;
  return {.symmetric = choice < 5, .stride = choice % 5 == 0 ? 2 : 1};
}

void Mix::describe(const std::string& arguments) {
  batch.begin_operation(Irida::Impl::text("operation ", m_issued, ", ", m_name,
                                          arguments.empty() ? "" : " of ", arguments));
}

Values Mix::all_gathered(const Values& mine) const {
  const auto count = static_cast<int>(mine.size());
  Values all(mine.size() * ctx.size());
  MPI_Allgather(mine.data(), count, MPI_FLOAT, all.data(), count, MPI_FLOAT, comm);
  return all;
}

void Mix::make_call(Irida::Impl::FunctionRef<void()> call) {
  if (options.misbehaves && pick_alone(std::int64_t{16} * ctx.size()) == 0) {
    make_invalid_access(ctx);
    expect_error<Irida::InvalidArgument>("an invalid DeviceContext call", call);
  }
  call();
}

void Mix::issue(const Operation& operation) {
  ++m_issued;
  m_name = operation.name;
  m_places_differ = pick(2) == 0;
  // Now and then a rank is late.
  if (pick_alone(std::int64_t{32} * ctx.size()) == 0)
    std::this_thread::sleep_for(std::chrono::microseconds(pick_alone(300)));
  operation.issue(*this);
}

std::int64_t Mix::run_batch(std::int64_t max_operations) {
  static const int total_weight =
      std::transform_reduce(operations().begin(), operations().end(), 0, std::plus{},
                            [](const Operation& operation) { return operation.weight; });
  batch.clear();
  ctx.fence();
  Irida::Impl::Communicator& communicator = ctx.impl_state().communicator();
  // A barrier: no rank may write to another before that one has poisoned its pools.
  communicator.fail_together("soak", [] {});

  std::int64_t count = 0;
  for (; count < max_operations && !batch.is_full(); ++count) {
    if (options.misbehaves && pick(16) == 0) {
      issue({"a mistake", 0, harmless_mistake});
      continue;
    }
    const Operation* operation = operations().data();
    for (int left = pick(total_weight); left >= operation->weight; ++operation)
      left -= operation->weight;
    issue(*operation);
  }
  const std::string problem = batch.check();
  communicator.fail_together("a wrong result", [&] {
    if (!problem.empty()) throw Irida::Error(problem);
  });
  if (options.misbehaves && ctx.size() > 1 && pick(16) == 0)
    m_is_spent = !mistake_of_one_rank(*this);
  return count;
}

}  // namespace Soak
