#include <support/Cases.hpp>

using namespace Test;
using Floats = Irida::SymmetricView<float*>;

namespace {

using View = Arena<float>::View;

Teams team_policy(int league) {
  return on_gpu ? Teams(league, 32, 4) : Teams(league, Exec().concurrency());
}

/// One kernel for each collective keeps each small.
template <Collective Kind>
struct TeamCall {
  Irida::TeamWorkspace workspace;
  View out;
  View in;
  int dim;
  Irida::CollectiveConfig config;

  KOKKOS_FUNCTION void operator()(const Member& team) const {
    if constexpr (Kind == Collective::AllReduce) {
      Irida::Team::all_reduce(team, workspace, out, in, Irida::Sum{}, config);
    } else if constexpr (Kind == Collective::ReduceScatter) {
      Irida::Team::reduce_scatter(team, workspace, out, in, Irida::Sum{}, dim, config);
    } else if constexpr (Kind == Collective::AllGather) {
      Irida::Team::all_gather(team, workspace, out, in, dim, config);
    } else {
      static_assert(Kind == Collective::AllToAll);
      Irida::Team::all_to_all(team, workspace, out, in, dim, config);
    }
  }
};

template <Collective Kind>
void check_random_calls(const Context& ctx, const Irida::TeamWorkspace& workspace) {
  Checker<float> checker(ctx, case_capacity());
  CaseMaker cases(Irida::Impl::hash_of(Irida::to_string(Kind)));
  const auto call = [&](const Case& c, const View& out, const View& in) {
    Kokkos::parallel_for(team_policy(1), TeamCall<Kind>{workspace, out, in, c.dim, c.config});
  };
  for (const Algorithm algorithm : algorithms_of(Kind)) {
    for (int repeat = 0; repeat < sized(10, 2); ++repeat)
      checker.check(cases.next(Kind, algorithm), call, samples<float>, MPI_FLOAT, MPI_SUM);
  }
}

/// The number of teams whose call failed.
int reduce_in_teams(const Irida::TeamWorkspace& workspace, int league, const Floats& u,
                    Kokkos::pair<int, int> out, Kokkos::pair<int, int> in) {
  const Tally failed;
  Kokkos::parallel_for(
      team_policy(league), KOKKOS_LAMBDA(const Member& team) {
        const bool succeeded =
            Irida::Team::all_reduce(team, workspace, Irida::subview(u, out), Irida::subview(u, in));
        Kokkos::single(Kokkos::PerTeam(team), [&] { failed.count_if(!succeeded); });
      });
  return failed.total();
}

}  // namespace

TEST_CASE("team collectives agree with MPI, with one small TeamWorkspace that is never reset") {
  const Context ctx = make_peer_context();
  const Irida::TeamWorkspace workspace(ctx, 1, 8192);
  for (const Collective collective : all_collectives) {
    switch (collective) {
      case Collective::AllReduce:
        check_random_calls<Collective::AllReduce>(ctx, workspace);
        break;
      case Collective::ReduceScatter:
        check_random_calls<Collective::ReduceScatter>(ctx, workspace);
        break;
      case Collective::AllGather:
        check_random_calls<Collective::AllGather>(ctx, workspace);
        break;
      case Collective::AllToAll:
        check_random_calls<Collective::AllToAll>(ctx, workspace);
        break;
      case Collective::Barrier:
      case Collective::Reduce:
      case Collective::AllToAllV:
      case Collective::Broadcast:
      case Collective::Gather:
      case Collective::Scatter:
      case Collective::InclusiveScan:
      case Collective::ExclusiveScan:
      case Collective::AllGatherV:
      case Collective::GatherV:
      case Collective::ScatterV:
        break;  // these have no team version
    }
  }
}

TEST_CASE("many teams reduce tile after tile from scratch memory, in slots that they choose") {
  const Context ctx = make_peer_context();
  constexpr int length = 300;
  const int tiles = sized(40, 11);
  const int league = std::min(ctx.resident_teams() + 1, 5);
  const Irida::TeamWorkspace workspace(ctx, league);
  const Kokkos::View<float*> result("result", length * tiles);
  using Scratch =
      Kokkos::View<float*, Exec::scratch_memory_space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  const int rank = ctx.rank();
  for (int round = 0; round < 3; ++round) {
    skew(round, 1000);
    Kokkos::parallel_for(
        team_policy(league).set_scratch_size(0, Kokkos::PerTeam(Scratch::shmem_size(length))),
        KOKKOS_LAMBDA(const Member& team) {
          const Scratch tile(team.team_scratch(0), length);
          for (int first = team.league_rank() * length; first < tiles * length;
               first += league * length) {
            Kokkos::parallel_for(Kokkos::TeamVectorRange(team, length), [&](int i) {
              tile(i) = static_cast<float>(sample(rank, first + i, round));
            });
            Irida::Team::all_reduce(team, workspace.slot(league - 1 - team.league_rank()),
                                    Kokkos::subview(result, Kokkos::pair(first, first + length)),
                                    tile);
          }
        });
    CHECK(wrong_sums(result, 0, ctx.size(), round) == 0);
  }
  ctx.fence(Exec());
}

TEST_CASE("a TeamWorkspace with too few slots, and views that do not fit, are errors") {
  const auto failure = [](int league, Kokkos::pair<int, int> out, Kokkos::pair<int, int> in) {
    const Context ctx = make_peer_context();
    const Irida::TeamWorkspace workspace(ctx, 1);
    CHECK(reduce_in_teams(workspace, league, Floats(ctx, "u", 100), out, in) >= 1);
    return error_of<Irida::InvalidArgument>([&] { ctx.fence(Exec()); });
  };
  check_mentions(failure(2, {0, 8}, {0, 8}), {"slot 1", "has 1"});
  check_mentions(failure(1, {0, 8}, {10, 19}), {"an extent is 8", "9"});
  check_mentions(failure(1, {0, 8}, {4, 12}), {"overlap"});
  check_mentions(
      error_of<Irida::InvalidArgument>([] { Irida::TeamWorkspace(make_peer_context(), 0); }),
      {"at least one slot"});
}

TEST_CASE("teams that disagree or are absent get an error") {
  require_ranks(2);
  {
    const Context ctx = make_peer_context();
    const Irida::TeamWorkspace workspace(ctx, 1);
    const Kokkos::pair part(0, ctx.rank() == 1 ? 94 : 96);
    CHECK(reduce_in_teams(workspace, 1, Floats(ctx, "u", 100), part, part) == 1);
    check_mentions(error_of<Irida::Disagreement>([&] { ctx.fence(Exec()); }),
                   {"Team collective", "other extents"});
  }
  {
    const Context ctx = make_peer_context(mebibyte, 1.5);
    const Irida::TeamWorkspace workspace(ctx, 1);
    const Floats u(ctx, "u", 100);
    if (ctx.rank() != 1) {
      CHECK(reduce_in_teams(workspace, 1, u, {0, 9}, {0, 9}) == 1);
      check_mentions(error_of<Irida::Timeout>([&] { ctx.fence(Exec()); }), {"waiting for rank 1"});
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  const Context apart(MPI_COMM_WORLD, {.heap_bytes = mebibyte, .max_peers = 1});
  check_mentions(error_of<Irida::InvalidArgument>([&] { Irida::TeamWorkspace(apart, 1); }),
                 {"peers"});
}
