// The soak's own kernels: direct access, team collectives, and the use of fresh allocations.

#include <soak/Mix.hpp>

#include <Irida_Movements.hpp>
#include <Irida_Team.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Soak {
namespace {

using Irida::Impl::text;
using Teams = Kokkos::TeamPolicy<Exec>;
using Team = Teams::member_type;
using Range = Kokkos::RangePolicy<Exec>;

/// Sends the values that this rank wrote to `piece` to rank `to`, and returns those of rank `from`.
Values passed_on(const Mix& mix, const Piece& piece, int to, int from) {
  Values values = mix.batch.values(piece);
  const auto count = static_cast<int>(values.size());
  if (count > 0)
    MPI_Sendrecv_replace(values.data(), count, MPI_FLOAT, to, 0, from, 0, mix.comm,
                         MPI_STATUS_IGNORE);
  return values;
}

Values sum_of(Values one, const Values& other) {
  std::ranges::transform(one, other, one.begin(), std::plus{});
  return one;
}

void put(Mix& mix, const Strided<float*>& to, const Strided<float*>& from) {
  const auto dev = mix.ctx.device();
  const auto flag = mix.flag;
  const std::uint64_t number = ++mix.signals;
  const int next = mix.next_target;
  Kokkos::parallel_for(
      "soak::put", Teams(1, Kokkos::AUTO), KOKKOS_LAMBDA(const Team& team) {
        dev.put_signal(team, to, from, &flag(), number, next);
        dev.wait_until(team, &flag(), Irida::Compare::GreaterEqual, number);
      });
}

void get(const Mix& mix, const Strided<float*>& to, const Strided<float*>& from) {
  const auto dev = mix.ctx.device();
  const int previous = mix.previous_target;
  Kokkos::parallel_for(
      "soak::get", Teams(1, Kokkos::AUTO),
      KOKKOS_LAMBDA(const Team& team) { dev.get(team, to, from, previous); });
}

/// Adds to this rank's `to` and to the next target's, so that two ranks update each element.
void add(const Mix& mix, const Strided<float*>& to, const Strided<float*>& from) {
  const auto dev = mix.ctx.device();
  const int next = mix.next_target;
  Kokkos::parallel_for(
      "soak::add", Range(0, to.size()), KOKKOS_LAMBDA(int i) {
        dev.atomic_fetch_add(&to(i), from(i), next);
        dev.atomic_fetch_add(&to(i), from(i), dev.rank());
      });
}

template <class To, class From>
void accumulate(const To& to, const From& from) {
  Kokkos::parallel_for(
      "soak::accumulate", Range(0, to.size()), KOKKOS_LAMBDA(int i) { to(i) += from(i); });
}

}  // namespace

void run_in_team(const Mix& mix, Irida::Collective kind, const Piece& out_piece,
                 const Piece& in_piece, const Irida::CollectiveConfig& config) {
  const Irida::TeamWorkspace workspace = mix.workspace;
  const Strided<float*> out = out_piece.view, in = in_piece.view;
  Kokkos::parallel_for(
      "soak::team_collective", Teams(1, Kokkos::AUTO), KOKKOS_LAMBDA(const Team& team) {
        switch (kind) {
          case Irida::Collective::AllReduce:
            Irida::Team::all_reduce(team, workspace, out, in, Irida::Sum{}, config);
            break;
          case Irida::Collective::ReduceScatter:
            Irida::Team::reduce_scatter(team, workspace, out, in, Irida::Sum{}, 0, config);
            break;
          case Irida::Collective::AllGather:
            Irida::Team::all_gather(team, workspace, out, in, 0, config);
            break;
          case Irida::Collective::AllToAll:
            Irida::Team::all_to_all(team, workspace, out, in, 0, config);
            break;
          case Irida::Collective::Barrier:
          case Irida::Collective::Reduce:
          case Irida::Collective::AllToAllV:
          case Irida::Collective::Broadcast:
          case Irida::Collective::Gather:
          case Irida::Collective::Scatter:
          case Irida::Collective::InclusiveScan:
          case Irida::Collective::ExclusiveScan:
          case Irida::Collective::AllGatherV:
          case Irida::Collective::GatherV:
          case Irida::Collective::ScatterV:
            Kokkos::abort("the soak has no team version of this collective");
        }
      });
}

void access(Mix& mix, Access kind) {
  // A coarse-grained heap allows no signals or atomics, and only a get needs neither.
  if (mix.ctx.impl_state().views_are_coarse_grained()) kind = Access::Get;
  const std::int64_t count = mix.pick_count(mix.largest() / 4);
  mix.describe(text(count, " floats"));
  const Piece shared = mix.batch.take(count, {.symmetric = true, .stride = 1 + mix.pick(2)});
  const Piece own = mix.batch.take(count, mix.pick_place());
  const Piece& from = kind == Access::Get ? shared : own;
  const Piece& to = kind == Access::Get ? own : shared;
  const bool adds = kind == Access::Add && mix.ctx.impl_state().peers().has_atomics;
  mix.batch.fill(from);
  if (kind == Access::Add) mix.batch.fill(to);
  if (kind != Access::Put) Irida::barrier(Exec(), mix.ctx);
  if (kind == Access::Get) {
    get(mix, to.view, from.view);
  } else if (adds) {
    add(mix, to.view, from.view);
  } else {
    put(mix, to.view, from.view);
  }
  if (kind != Access::Put) Irida::barrier(Exec(), mix.ctx);
  mix.batch.spoil(from);
  mix.batch.expect(to, [&mix, from, to, adds] {
    const Values arrived = passed_on(mix, from, mix.next_target, mix.previous_target);
    return adds ? sum_of(sum_of(arrived, mix.batch.values(from)), mix.batch.values(to)) : arrived;
  });
}

void allocate(Mix& mix) {
  constexpr std::size_t max_kept = 8;
  const std::int64_t count = mix.pick_count(mix.largest());
  mix.describe(text(count, " floats"));
  if (mix.allocations.size() == max_kept) mix.allocations.pop_front();
  const auto& fresh = mix.allocations.emplace_back(mix.ctx, "fresh", count);

  // Adding to the next peer's copy shows whether that was zeroed before any rank could reach it.
  const Piece piece = mix.batch.take(count, mix.pick_place());
  mix.batch.fill(piece);
  accumulate(fresh.remote(mix.next_peer), piece.view);
  Irida::barrier(Exec(), mix.ctx);
  accumulate(piece.view, fresh.local());
  mix.batch.expect(piece, [&mix, piece] {
    return sum_of(passed_on(mix, piece, mix.next_peer, mix.previous_peer), mix.batch.values(piece));
  });
}

// The ranks release a view at different times.
void release(Mix& mix) {
  mix.describe({});
  for (int count = mix.pick_alone(3); count > 0 && !mix.allocations.empty(); --count)
    mix.allocations.pop_front();
}

}  // namespace Soak
