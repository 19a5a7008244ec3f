#include <soak/Mix.hpp>

#include <Irida_Gemm.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <numeric>
#include <thread>

namespace Soak {
namespace {

using Irida::Collective;
using Irida::Impl::Fusion;

constexpr int as_variant(auto kind) {
  return static_cast<int>(kind);
}

constexpr std::array all_operations{
    Operation{"barrier", 40, collective, as_variant(Collective::Barrier)},
    Operation{"all_reduce", 300, collective, as_variant(Collective::AllReduce)},
    Operation{"reduce", 80, collective, as_variant(Collective::Reduce)},
    Operation{"reduce_scatter", 80, collective, as_variant(Collective::ReduceScatter)},
    Operation{"all_gather", 80, collective, as_variant(Collective::AllGather)},
    Operation{"all_to_all", 80, collective, as_variant(Collective::AllToAll)},
    Operation{"all_to_all_v", 80, ragged_collective, 0},
    Operation{"broadcast", 80, collective, as_variant(Collective::Broadcast)},
    Operation{"gather", 80, collective, as_variant(Collective::Gather)},
    Operation{"scatter", 80, collective, as_variant(Collective::Scatter)},
    Operation{"team_all_reduce", 60, team_collective, as_variant(Collective::AllReduce)},
    Operation{"team_reduce_scatter", 30, team_collective, as_variant(Collective::ReduceScatter)},
    Operation{"team_all_gather", 30, team_collective, as_variant(Collective::AllGather)},
    Operation{"team_all_to_all", 30, team_collective, as_variant(Collective::AllToAll)},
    Operation{"put_signal", 60, access, Put},
    Operation{"get", 40, access, Get},
    Operation{"atomic_add", 40, access, Add},
    Operation{"halo_gather", 80, halo_call, 0},
    Operation{"halo_scatter", 40, halo_call, 1},
    Operation{"exchange_gather", 80, exchange_call, 0},
    Operation{"exchange_scatter", 40, exchange_call, 1},
    Operation{"gemm_all_scatter", 20, product, as_variant(Fusion::AllScatter)},
    Operation{"gemm_all_reduce", 20, product, as_variant(Fusion::AllReduce)},
    Operation{"gemm_reduce_scatter", 20, product, as_variant(Fusion::ReduceScatter)},
    Operation{"all_gather_gemm", 20, product, as_variant(Fusion::AllGather)},
    Operation{"allocate", 20, allocate, 0},
    Operation{"release", 20, release, 0},
    Operation{"context", 1, second_context, 0}};

std::int64_t largest_count(MPI_Comm comm, const MixOptions& options) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return std::max<std::int64_t>(
      {static_cast<std::int64_t>(options.largest_bytes / sizeof(float)), 16 * size, 1024});
}

int peer_at(const Context& ctx, int step) {
  int rank = ctx.rank();
  do {
    rank = (rank + step + ctx.size()) % ctx.size();
  } while (!ctx.is_peer(rank));
  return rank;
}

}  // namespace

std::span<const Operation> operations() {
  return all_operations;
}

// The heap holds the batch, and about as much again in allocations and plans.
Mix::Mix(MPI_Comm communicator, const MixOptions& mix_options)
    : comm(communicator),
      options(mix_options),
      ctx(comm, {.heap_bytes = 4 * Batch::heap_bytes_for(largest_count(comm, options)) + (1 << 20),
                 .timeout_seconds = options.timeout_seconds,
                 .uses_float_atomics = false}),
      batch(ctx, largest_count(comm, options)),
      next_peer(peer_at(ctx, 1)),
      previous_peer(peer_at(ctx, -1)),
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

std::int64_t Mix::pick_count(std::int64_t most) {
  const int all_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(most)));
  const int bits =
      pick(32) == 0 ? all_bits - pick(std::min(all_bits, 8)) : 1 + pick(std::min(all_bits, 10));
  return pick(std::min(most + 1, std::int64_t{1} << bits));
}

Place Mix::pick_place() {
  const int shared = pick(8);
  const int choice = m_places_differ ? pick_alone(8) : shared;
  return {choice < 5, choice % 5 == 0 ? 2 : 1};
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

void Mix::issue(const Operation& operation) {
  ++m_issued;
  m_name = operation.name;
  m_places_differ = pick(2) == 0;
  if (pick_alone(std::int64_t{32} * ctx.size()) == 0)
    std::this_thread::sleep_for(std::chrono::microseconds(pick_alone(300)));
  operation.issue(*this, operation.variant);
}

std::int64_t Mix::run_batch(std::int64_t most) {
  static const int total_weight =
      std::transform_reduce(all_operations.begin(), all_operations.end(), 0, std::plus{},
                            [](const Operation& operation) { return operation.weight; });
  batch.clear();
  ctx.fence();
  Irida::Impl::Communicator& together = ctx.impl_state().communicator();
  together.fail_together("soak", [] {});  // no rank writes to another before that has poisoned it

  std::int64_t count = 0;
  for (; count < most && !batch.is_full(); ++count) {
    const Operation* operation = all_operations.data();
    for (int left = pick(total_weight); left >= operation->weight; ++operation)
      left -= operation->weight;
    issue(*operation);
  }
  const std::string problem = batch.check();
  together.fail_together("a wrong result", [&] {
    if (!problem.empty()) throw Irida::Error(problem);
  });
  return count;
}

}  // namespace Soak
