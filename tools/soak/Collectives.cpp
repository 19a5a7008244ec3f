// The soak's dense collectives.

#include <soak/Mix.hpp>

#include <cli/Names.hpp>

#include <Irida_Movements.hpp>
#include <Irida_Reductions.hpp>
#include <impl/dense/Irida_Traits.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <numeric>

namespace Soak {
namespace {

using Irida::Algorithm;
using Irida::Collective;
using Irida::Impl::text;

constexpr float scan_init = 3;

struct Call {
  Collective kind;
  int count;  ///< elements in one block
  int root;
  Irida::CollectiveConfig config;
};

Algorithm pick_algorithm(Mix& mix, Collective kind) {
  std::vector<Algorithm> supported;
  for (const Algorithm algorithm : Irida::Impl::all_algorithms) {
    if (Irida::Impl::supports(kind, algorithm)) supported.push_back(algorithm);
  }
  const Algorithm algorithm = supported[mix.pick(std::ssize(supported))];
  const Irida::Impl::ContextState& state = mix.ctx.impl_state();
  const bool lacks_atomics = state.all_are_peers() && !state.peers().has_atomics;
  if (lacks_atomics && Irida::Impl::traits_of(algorithm).needs_atomics) return Algorithm::Ring;
  return algorithm;
}

/// Half of the calls have the default configuration.
Call pick_call(Mix& mix, Collective kind, std::int64_t max_count) {
  const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(kind);
  const int blocks = traits.is_split() ? mix.ctx.size() : 1;
  Call call{.kind = kind,
            .count = static_cast<int>(mix.pick_count(max_count / blocks)),
            .root = mix.pick(mix.ctx.size()),
            .config = {}};
  if (mix.pick(2) == 0) return call;
  call.config.algorithm = pick_algorithm(mix, kind);
  call.config.teams = mix.pick_alone(4);
  if (mix.pick(4) == 0) call.config.tile_bytes = std::size_t{256} << mix.pick(8);
  if (call.config.algorithm == Algorithm::TwoShot)
    call.config.ownership = Cli::all_ownerships[mix.pick(std::ssize(Cli::all_ownerships))];
  if (call.config.algorithm == Algorithm::Ring) call.config.rings = 1 + mix.pick(3);
  return call;
}

void run(const Context& ctx, const Call& call, const Strided<float*>& out,
         const Strided<float*>& in) {
  const Exec exec;
  switch (call.kind) {
    case Collective::AllReduce:
      return Irida::all_reduce(exec, ctx, out, in, Irida::Sum{}, call.config);
    case Collective::Reduce:
      return Irida::reduce(exec, ctx, out, in, Irida::Max{}, call.root, call.config);
    case Collective::ReduceScatter:
      return Irida::reduce_scatter(exec, ctx, out, in, Irida::Sum{}, 0, call.config);
    case Collective::AllGather:
      return Irida::all_gather(exec, ctx, out, in, 0, call.config);
    case Collective::AllToAll:
      return Irida::all_to_all(exec, ctx, out, in, 0, call.config);
    case Collective::Broadcast:
      return Irida::broadcast(exec, ctx, out, call.root, call.config);
    case Collective::Gather:
      return Irida::gather(exec, ctx, out, in, call.root, call.config);
    case Collective::Scatter:
      return Irida::scatter(exec, ctx, out, in, call.root, call.config);
    case Collective::Barrier:
      return Irida::barrier(exec, ctx, call.config);
    case Collective::InclusiveScan:
      return Irida::inclusive_scan(exec, ctx, out, in, Irida::Max{}, call.config);
    case Collective::ExclusiveScan:
      return Irida::exclusive_scan(exec, ctx, out, in, scan_init, Irida::Sum{}, call.config);
    case Collective::AllToAllV:
    case Collective::AllGatherV:
    case Collective::GatherV:
    case Collective::ScatterV:
      throw Irida::Error("uneven blocks need a count for each rank");
  }
}

/// The output that MPI gives this rank for the same call.
Values through_mpi(const Mix& mix, const Call& call, Values in, std::size_t out_count) {
  const int n = call.count;
  const bool gets_nothing =
      Irida::Impl::traits_of(call.kind).to_root && mix.ctx.rank() != call.root;
  Values out(out_count);
  if (n == 0) return out;
  switch (call.kind) {
    case Collective::AllReduce:
      MPI_Allreduce(in.data(), out.data(), n, MPI_FLOAT, MPI_SUM, mix.comm);
      break;
    case Collective::Reduce:
      MPI_Reduce(in.data(), out.data(), n, MPI_FLOAT, MPI_MAX, call.root, mix.comm);
      break;
    case Collective::ReduceScatter:
      MPI_Reduce_scatter_block(in.data(), out.data(), n, MPI_FLOAT, MPI_SUM, mix.comm);
      break;
    case Collective::AllGather:
      MPI_Allgather(in.data(), n, MPI_FLOAT, out.data(), n, MPI_FLOAT, mix.comm);
      break;
    case Collective::AllToAll:
      MPI_Alltoall(in.data(), n, MPI_FLOAT, out.data(), n, MPI_FLOAT, mix.comm);
      break;
    case Collective::Broadcast:
      MPI_Bcast(in.data(), n, MPI_FLOAT, call.root, mix.comm);
      return in;
    case Collective::Gather:
      MPI_Gather(in.data(), n, MPI_FLOAT, out.data(), n, MPI_FLOAT, call.root, mix.comm);
      break;
    case Collective::Scatter:
      MPI_Scatter(in.data(), n, MPI_FLOAT, out.data(), n, MPI_FLOAT, call.root, mix.comm);
      break;
    case Collective::InclusiveScan:
      MPI_Scan(in.data(), out.data(), n, MPI_FLOAT, MPI_MAX, mix.comm);
      break;
    case Collective::ExclusiveScan:
      MPI_Exscan(in.data(), out.data(), n, MPI_FLOAT, MPI_SUM, mix.comm);
      for (float& value : out) value = scan_init + (mix.ctx.rank() == 0 ? 0 : value);
      break;
    case Collective::Barrier:    // has no output
    case Collective::AllToAllV:  // these have a reference of their own
    case Collective::AllGatherV:
    case Collective::GatherV:
    case Collective::ScatterV:
      break;
  }
  return gets_nothing ? Values{} : out;
}

/// Has action(out, in) make the call. The input is poisoned right after it, which shows whether
/// another rank still reads it.
template <class Action>
void issue(Mix& mix, const Call& call, const Action& action) {
  mix.describe(
      text(call.count, " floats by ", to_string(call.config.algorithm), " with root ", call.root));
  const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(call.kind);
  const std::int64_t all = std::int64_t{call.count} * mix.ctx.size();
  const Piece in = mix.batch.take(traits.split_in ? all : call.count, mix.pick_place());
  const Piece other = mix.batch.take(traits.split_out ? all : call.count, mix.pick_place());
  const bool may_be_in_place = traits.overwrites_input;
  const bool in_place = traits.one_view || (may_be_in_place && mix.pick_alone(3) == 0);
  const Piece& out = in_place ? in : other;
  mix.batch.fill(in);
  action(out, in);
  if (!in_place) mix.batch.spoil(in);
  mix.batch.expect(out, [&mix, call, in, count = out.view.size()] {
    return through_mpi(mix, call, mix.batch.values(in), count);
  });
}

/// MPI_Alltoallv can do what each of the collectives with uneven blocks does.
void issue_uneven(Mix& mix, Collective kind) {
  const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(kind);
  const int size = mix.ctx.size();
  const std::int64_t max_count = mix.pick_count(mix.largest() / size);
  const int root = mix.pick(size);
  mix.describe(text("up to ", max_count, " floats for each rank with root ", root));
  const auto pick_count = [&] {
    return mix.pick_alone(3) == 0 ? 0 : mix.pick_alone(max_count + 1);
  };
  const int own_count = pick_count();
  std::vector<std::size_t> sent(size), received(size);
  for (int r = 0; r < size; ++r) {
    if (traits.sends(mix.ctx.rank(), r, root)) sent[r] = traits.split_in ? pick_count() : own_count;
  }
  const Piece in = mix.batch.take(max_count * size, mix.pick_place());
  const Piece out = mix.batch.take(max_count * size, mix.pick_place());
  const Strided<float*> block = Kokkos::subview(in.view, Kokkos::pair(0, own_count));
  mix.batch.fill(in);
  mix.make_call([&] {
    if (kind == Collective::AllToAllV) {
      Irida::all_to_all_v(Exec(), mix.ctx, out.view, received, in.view, sent);
    } else if (kind == Collective::AllGatherV) {
      Irida::all_gather_v(Exec(), mix.ctx, out.view, received, block);
    } else if (kind == Collective::GatherV) {
      Irida::gather_v(Exec(), mix.ctx, out.view,
                      std::span(received).first(mix.ctx.rank() == root ? size : 0), block, root);
    } else {
      received[root] = Irida::scatter_v(Exec(), mix.ctx, out.view, in.view, sent, root);
    }
  });
  mix.batch.spoil(in);

  mix.batch.expect(out, [&mix, in, sent, received, is_split = traits.split_in] {
    const std::vector<int> out_counts(sent.begin(), sent.end());
    std::vector<int> in_counts(sent.size()), out_starts(sent.size()), in_starts(sent.size());
    MPI_Alltoall(out_counts.data(), 1, MPI_INT, in_counts.data(), 1, MPI_INT, mix.comm);
    if (is_split) std::exclusive_scan(out_counts.begin(), out_counts.end(), out_starts.begin(), 0);
    std::exclusive_scan(in_counts.begin(), in_counts.end(), in_starts.begin(), 0);
    Values values = mix.batch.values(in);
    Values expected(in_starts.back() + in_counts.back() + 1);  // MPI may refuse a null buffer
    values.push_back(0);
    MPI_Alltoallv(values.data(), out_counts.data(), out_starts.data(), MPI_FLOAT, expected.data(),
                  in_counts.data(), in_starts.data(), MPI_FLOAT, mix.comm);
    expected.pop_back();
    const bool counts_agree = std::ranges::equal(
        received, in_counts,
        [](std::size_t ours, int from_mpi) { return std::cmp_equal(ours, from_mpi); });
    // No element is ever -1, so wrong counts show as a wrong result.
    return counts_agree ? expected : Values{-1};
  });
}

}  // namespace

void collective(Mix& mix, Collective kind) {
  if (Irida::Impl::traits_of(kind).uneven) return issue_uneven(mix, kind);
  Call call = pick_call(mix, kind, mix.largest());
  if (!Irida::Impl::traits_of(kind).has_views) call.count = 0;
  issue(mix, call, [&](const Piece& out, const Piece& in) {
    mix.make_call([&] { run(mix.ctx, call, out.view, in.view); });
  });
}

void team_collective(Mix& mix, Collective kind) {
  if (mix.workspace.slots() == 0) return collective(mix, kind);
  const Call call = pick_call(mix, kind, mix.largest() / 4);
  issue(mix, call, [&](const Piece& out, const Piece& in) {
    run_in_team(mix, call.kind, out, in, call.config);
  });
}

void second_context(Mix& mix) {
  const Call call{.kind = Collective::AllReduce,
                  .count = static_cast<int>(mix.pick_count(mix.largest())),
                  .root = 0,
                  .config = {}};
  issue(mix, call, [&](const Piece& out, const Piece& in) {
    const Context ctx(mix.comm, {.heap_bytes = 0, .timeout_seconds = mix.options.timeout_seconds});
    run(ctx, call, out.view, in.view);
    ctx.fence();
  });
}

}  // namespace Soak
