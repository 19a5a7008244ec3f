#include <support/Exercise.hpp>
#include <support/FakeGpu.hpp>

#include <impl/runtime/Irida_Arguments.hpp>

#include <set>

using namespace Test;
using Floats = Irida::SymmetricView<float*>;

/// A team of one thread on the host.
struct HostTeam : Irida::Impl::SingleThread {
  KOKKOS_FUNCTION int league_rank() const { return 0; }
  KOKKOS_FUNCTION int team_rank() const { return 0; }
  KOKKOS_FUNCTION int team_size() const { return 1; }
};

namespace {

/// Rank 1 makes the odd call and the others the usual one. Returns each rank's error.
template <class Usual, class Odd>
std::string disagreement(const Context& ctx, const Usual& usual, const Odd& odd) {
  return error_of<Irida::Disagreement>([&] {
    ctx.rank() == 1 ? odd() : usual();
    ctx.fence(Exec());
  });
}

// What the manual says of each collective and algorithm, written apart from the library's tables.

struct DocumentedCollective {
  std::string name;  ///< empty for a value that is no enumerator
  std::set<Algorithm> algorithms;
};

DocumentedCollective documented(Collective collective) {
  using enum Algorithm;
  // clang-format off
  switch (collective) {
    case Collective::Barrier:       return {"barrier", {Auto, OneShot}};
    case Collective::AllReduce:     return {"all_reduce", {Auto, OneShot, TwoShot, Ring, Atomic, Spinlock}};
    case Collective::Reduce:        return {"reduce", {Auto, OneShot, TwoShot}};
    case Collective::ReduceScatter: return {"reduce_scatter", {Auto, OneShot}};
    case Collective::AllGather:     return {"all_gather", {Auto, OneShot}};
    case Collective::AllToAll:      return {"all_to_all", {Auto, OneShot}};
    case Collective::AllToAllV:     return {"all_to_all_v", {Auto, OneShot}};
    case Collective::Broadcast:     return {"broadcast", {Auto, OneShot, TwoShot}};
    case Collective::Gather:        return {"gather", {Auto, OneShot}};
    case Collective::Scatter:       return {"scatter", {Auto, OneShot}};
    case Collective::InclusiveScan: return {"inclusive_scan", {Auto, OneShot}};
    case Collective::ExclusiveScan: return {"exclusive_scan", {Auto, OneShot}};
    case Collective::AllGatherV:    return {"all_gather_v", {Auto, OneShot}};
    case Collective::GatherV:       return {"gather_v", {Auto, OneShot}};
    case Collective::ScatterV:      return {"scatter_v", {Auto, OneShot}};
  }
  // clang-format on
  return {};
}

/// Empty for a value that is no enumerator.
std::string documented_name(Algorithm algorithm) {
  // clang-format off
  switch (algorithm) {
    case Algorithm::Auto:     return "auto";
    case Algorithm::OneShot:  return "one_shot";
    case Algorithm::TwoShot:  return "two_shot";
    case Algorithm::Ring:     return "ring";
    case Algorithm::Atomic:   return "atomic";
    case Algorithm::Spinlock: return "spinlock";
  }
  // clang-format on
  return {};
}

Algorithm unknown_algorithm() {
  int value = 0;
  while (!documented_name(static_cast<Algorithm>(value)).empty()) ++value;
  return static_cast<Algorithm>(value);
}

}  // namespace

TEST_CASE("the tables list every collective and algorithm once, under its documented name") {
  for (int value = 0; value < Irida::Impl::enumerator_limit; ++value) {
    CAPTURE(value);
    const auto collective = static_cast<Collective>(value);
    const std::string collective_name = documented(collective).name;
    CHECK(std::ranges::count(all_collectives, collective) == (collective_name.empty() ? 0 : 1));
    if (!collective_name.empty()) CHECK(Irida::to_string(collective) == collective_name);

    const auto algorithm = static_cast<Algorithm>(value);
    const std::string algorithm_name = documented_name(algorithm);
    CHECK(std::ranges::count(all_algorithms, algorithm) == (algorithm_name.empty() ? 0 : 1));
    if (!algorithm_name.empty()) CHECK(Irida::to_string(algorithm) == algorithm_name);
  }
}

TEST_CASE("each collective takes its documented algorithms, and refuses the others") {
  const Context ctx = make_context();
  const Exercise exercise(ctx, 8);
  for (const Collective collective : all_collectives) {
    const DocumentedCollective expected = documented(collective);
    for (const Algorithm algorithm : all_algorithms) {
      const std::string name = documented_name(algorithm);
      CAPTURE(expected.name, name);
      const bool is_taken = expected.algorithms.contains(algorithm);
      REQUIRE(Irida::Impl::supports(collective, algorithm) == is_taken);
      if (is_taken || !Irida::Impl::traits_of(collective).has_views) continue;
      check_mentions(error_of<Irida::InvalidArgument>(
                         [&] { exercise.run(Exec(), collective, {.config = {algorithm}}); }),
                     {expected.name, "no algorithm \"" + name + '"'});
    }
  }
  synchronize(ctx);
}

TEST_CASE("counts that differ are an error on every rank, in every collective") {
  require_ranks(2);
  int round = 0;
  for (const auto& [collective, algorithm] : all_calls()) {
    if (Irida::Impl::traits_of(collective).uneven) continue;
    const Context ctx = make_context();
    const Exercise exercise(ctx, 70'000);
    const int usual = sized(4096, 96);
    // The long message has more channels than the short one.
    const int other = ++round % 2 == 0 ? usual - 2 : sized(70'000, 9000);
    const auto call = [&, kind = collective, how = algorithm](int count) {
      return [=, &exercise] {
        exercise.run(Exec(), kind, {.count = count, .config = {how}});
        exercise.run(Exec(), kind, {.count = usual, .config = {how}});
      };
    };
    check_mentions(disagreement(ctx, call(usual), call(other)),
                   {Irida::to_string(collective), "rank 1"});
    check_mentions(
        error_of([&] { Irida::barrier(Exec(), ctx); }),
        {ctx.impl_state().survives_disagreement() ? "nothing was thrown" : "create a new one"});
  }
}

TEST_CASE("another count, type, operation, root, algorithm or collective is named",
          "[sets_max_peers]") {
  require_ranks(2);
  const Exec exec;
  const Kokkos::View<float*> x("x", 4096), shorter("shorter", 4094);
  const Kokkos::View<unsigned*> n("n", 4096);
  for (const int max_peers : {0, 1}) {
    const auto check = [&](const auto& usual, const auto& odd,
                           std::initializer_list<std::string_view> expected_text) {
      const Context ctx(MPI_COMM_WORLD, {mebibyte, 60, max_peers});
      check_mentions(disagreement(ctx, [&] { usual(ctx); }, [&] { odd(ctx); }), expected_text);
    };
    const auto sum = [&](const Context& ctx) { Irida::all_reduce(exec, ctx, x, x); };
    check(sum, [&](const Context& ctx) { Irida::all_reduce(exec, ctx, shorter, shorter); },
          {"(4096)", "(4094)", "rank 1"});
    check(sum, [&](const Context& ctx) { Irida::all_reduce(exec, ctx, x, x, Irida::Min{}); },
          {"Sum", "Min"});
    check(sum,
          [&](const Context& ctx) {
            Irida::all_reduce(exec, ctx, x, x, Irida::Sum{}, {Algorithm::Ring});
          },
          {"ring"});
    check(sum, [&](const Context& ctx) { Irida::barrier(exec, ctx); }, {"all_reduce", "barrier"});
    const auto from_zero = [&](const Context& ctx) { Irida::broadcast(exec, ctx, x, 0); };
    check(from_zero, [&](const Context& ctx) { Irida::broadcast(exec, ctx, n, 0); },
          {"float", "unsigned"});
    check(from_zero, [&](const Context& ctx) { Irida::broadcast(exec, ctx, x, 1); },
          {"root 0", "root 1"});
  }
}

TEST_CASE("an absent rank is a time-out that names it") {
  require_ranks(2);
  const Context ctx = make_peer_context(8 * mebibyte, 1.5);
  const Floats u(ctx, "u", 300'000);
  if (ctx.rank() != 1) {
    check_mentions(error_of<Irida::Timeout>([&] {
                     Irida::all_reduce(Exec(), ctx, u, u);
                     ctx.fence(Exec());
                   }),
                   {"all_reduce", "1.5 s", "waiting for rank 1", "expected flag 1, saw 0"});
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_THROWS_AS(Irida::all_reduce(Exec(), ctx, u, u), Irida::Timeout);
}

TEST_CASE("arguments that one rank refuses fail the others at once", "[sets_max_peers]") {
  require_ranks(2);
  for (const int max_peers : {0, 1}) {
    const Context ctx(MPI_COMM_WORLD, {mebibyte, 600, max_peers});
    const Kokkos::View<float*> in("in", 8), out("out", ctx.rank() == 1 ? 9 : 8);
    const auto call = [&] {
      Irida::all_reduce(Exec(), ctx, out, in);
      ctx.fence(Exec());
    };
    check_mentions(ctx.rank() == 1 ? error_of<Irida::InvalidArgument>(call)
                                   : error_of<Irida::Disagreement>(call),
                   {"all_reduce", "rank 1"});
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

TEST_CASE("a rank that skips a refused call cannot pair its next call with it") {
  require_ranks(2);
  const Context ctx = make_peer_context();
  const Kokkos::View<float*> u("u", 8);
  if (ctx.rank() == 1)
    CHECK_THROWS_AS(Irida::broadcast(Exec(), ctx, u, -1), Irida::InvalidArgument);
  const auto call = [&] { Irida::broadcast(Exec(), ctx, u, 0); };
  check_mentions(disagreement(ctx, call, call), {"broadcast", "rank 1"});
}

TEST_CASE("bad arguments on all ranks are explained, and the context goes on") {
  const Context ctx = make_context();
  const Exec exec;
  const Floats u(ctx, "u", 100), v(ctx, "v", 101);
  const auto refused = [](const auto& call, std::initializer_list<std::string_view> expected_text) {
    check_mentions(error_of<Irida::InvalidArgument>(call), expected_text);
  };
  refused([&] { Irida::all_reduce(exec, ctx, u, v); },
          {"Irida::all_reduce on rank", "\"u\" (100)", "\"v\" (101)"});
  refused([&] { Irida::all_gather(exec, ctx, v, u); },
          {"must be " + std::to_string(100 * ctx.size())});
  refused([&] { Irida::all_gather(exec, ctx, v, u, 1); }, {"dim is 1"});
  refused([&] { Irida::reduce(exec, ctx, u, u, Irida::Sum{}, ctx.size()); }, {"the root is"});
  refused([&] { Irida::all_to_all(exec, ctx, u, u, 0, {Algorithm::Ring}); },
          {"no algorithm \"ring\""});
  refused([&] { Irida::all_reduce(exec, ctx, u, u, Irida::Sum{}, {unknown_algorithm()}); },
          {"unknown"});
  refused([&] { Irida::all_reduce(exec, ctx, u, u, Irida::Sum{}, {.teams = -1}); }, {"teams -1"});
  refused([&] { Irida::all_reduce(exec, ctx, u, u, Irida::Sum{}, {.rings = 0}); }, {"rings 0"});
  refused(
      [&] {
        Irida::all_reduce(exec, ctx, Irida::subview(v, Kokkos::pair(0, 100)),
                          Irida::subview(v, Kokkos::pair(1, 101)));
      },
      {"overlap"});
  if (ctx.size() > 1) refused([&] { Irida::all_to_all(exec, ctx, v, v); }, {"split evenly"});

  fill(u, ctx.rank());
  Irida::all_reduce(exec, ctx, u, u);
  CHECK(wrong_sums(u, 0, ctx.size()) == 0);
}

// Only on an MI300A does Kokkos let such a call compile, so these go in below that check.
TEST_CASE("a host instance is refused a heap in device memory, by every kind of call",
          "[sets_max_peers]") {
  using namespace Irida::Impl;
  ContextState state(MPI_COMM_WORLD, {mebibyte, 60, 0, mebibyte},
                     {HeapKind::Device, std::make_shared<FakeGpu>(world_rank())});
  const Kokkos::DefaultHostExecutionSpace exec;
  const auto refused = [](const auto& call, std::string_view expected_text) {
    check_mentions(error_of<Irida::InvalidArgument>(call), {expected_text});
  };
  refused([&] { run_barrier(state, instance_of(exec), {}); }, "cannot access the context's heap");
  GemmRequest product{};
  refused([&] { run_gemm(state, instance_of(exec), product); }, "cannot access the context's heap");

  Workspace workspace{};
  const BlockReference slots(allocate_team_workspace(state, 1, 1024, workspace));
  CHECK(!run_in_team(HostTeam{}, {workspace, 0}, Request<1>{}, MoveStep{}));
  MPI_Barrier(MPI_COMM_WORLD);
  refused([&] { state.check(); }, "the heap is in device memory");
}

TEST_CASE("views that interleave without touching are accepted") {
  const Context ctx = make_context();
  const Irida::SymmetricView<float**, Kokkos::LayoutRight> u(ctx, "u", 500, 2);
  const auto first = Irida::subview(u, Kokkos::ALL, 0), second = Irida::subview(u, Kokkos::ALL, 1);
  fill(first, ctx.rank());
  Irida::all_reduce(Exec(), ctx, second, first);
  CHECK(wrong_sums(second, 0, ctx.size()) == 0);
  CHECK(wrong_samples(first, ctx.rank()) == 0);
}

TEST_CASE("the test for overlap agrees with listing every byte") {
  Random random(7);
  std::array<std::byte, 2048> memory{};
  for (int round = 0; round < 3000; ++round) {
    std::array<Irida::Impl::StridedArray<8>, 2> views{};
    std::array<std::set<const std::byte*>, 2> bytes;
    for (std::size_t v = 0; v < 2; ++v) {
      views[v] = {memory.data() + pick(random, 60),
                  4,
                  2,
                  {pick(random, 5), 1 + pick(random, 5)},
                  {4L * pick(random, 12), 4L * pick(random, 40)}};
      for (std::int64_t i = 0; i < 4 * views[v].size(); ++i) {
        bytes[v].insert(views[v].data +
                        views[v].row_at(i / 4, Irida::Impl::Order::LastFastest).offset + i % 4);
      }
    }
    const bool shared =
        std::ranges::any_of(bytes[0], [&](const std::byte* at) { return bytes[1].contains(at); });
    REQUIRE(Irida::Impl::overlap(views[0], views[1]) == shared);
  }
}
