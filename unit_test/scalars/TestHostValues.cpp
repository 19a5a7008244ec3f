#include <support/FakeGpu.hpp>
#include <support/Launches.hpp>

#include <optional>

using namespace Test;

namespace {

/// The map x -> scale x + shift. Composing such maps is associative, but does not commute.
struct Affine {
  std::uint64_t scale;
  std::uint64_t shift;
  bool operator==(const Affine&) const = default;
};

Affine compose(const Affine& first, const Affine& then) {
  return {first.scale * then.scale, first.shift * then.scale + then.shift};
}

Affine affine_of(int rank, int round) {
  return {noise(rank, 0, round) | 1, noise(rank, 1, round)};
}

}  // namespace

TEST_CASE("collectives on host values agree with MPI, and launch nothing") {
  const Context ctx = make_context();
  const ToolCounts counts = count_during([&] {
    for (int round = 0; round < sized(200, 10); ++round) {
      skew(round, 20);
      const double mine = sample(ctx.rank(), round);
      const int root = round % ctx.size();
      double sum = 0, smallest = 0, up_to_me = 0;
      MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, ctx.comm());
      MPI_Allreduce(&mine, &smallest, 1, MPI_DOUBLE, MPI_MIN, ctx.comm());
      MPI_Scan(&mine, &up_to_me, 1, MPI_DOUBLE, MPI_SUM, ctx.comm());
      REQUIRE(Irida::all_reduce(ctx, mine) == sum);
      REQUIRE(Irida::all_reduce(ctx, mine, Irida::Min{}) == smallest);
      REQUIRE(Irida::inclusive_scan(ctx, mine) == up_to_me);
      REQUIRE(Irida::exclusive_scan(ctx, mine, 0.5, Irida::Sum{}) == 0.5 + up_to_me - mine);
      REQUIRE(Irida::broadcast(ctx, mine, root) == sample(root, round));
    }
  });
  CHECK(counts.own_launches + counts.other_launches + counts.fences == 0);
}

TEST_CASE("host values are combined in rank order, after the initial value") {
  const Context ctx = make_context();
  const auto op = [](const Affine& a, const Affine& b) { return compose(a, b); };
  const Affine mine = affine_of(ctx.rank(), 0), init = affine_of(99, 0);
  std::vector<Affine> prefixes{{1, 0}};
  for (int r = 0; r < ctx.size(); ++r)
    prefixes.push_back(compose(prefixes.back(), affine_of(r, 0)));
  CHECK(Irida::all_reduce(ctx, mine, op) == prefixes.back());
  CHECK(Irida::inclusive_scan(ctx, mine, op) == prefixes[ctx.rank() + 1]);
  CHECK(Irida::exclusive_scan(ctx, mine, init, op) == compose(init, prefixes[ctx.rank()]));
}

TEST_CASE("an exclusive scan works in the wider of its value's and its initial value's types") {
  const Context ctx = make_context();
  CHECK(Irida::exclusive_scan(ctx, 0.25, 0) == 0.25 * ctx.rank());
  CHECK(Irida::exclusive_scan(ctx, 2'000'000'000, 0L, Irida::Sum{}) == 2'000'000'000L * ctx.rank());
}

TEST_CASE("a host value may be larger than a staging buffer") {
  const Context ctx(MPI_COMM_WORLD, {.heap_bytes = 0, .workspace_bytes = mebibyte});
  using Large = std::array<std::uint64_t, 70'001>;
  const auto mine = std::make_unique<Large>();
  for (std::size_t i = 0; i < mine->size(); ++i) (*mine)[i] = noise(ctx.rank(), i);
  *mine = Irida::broadcast(ctx, *mine, ctx.size() - 1);
  int wrong = 0;
  for (std::size_t i = 0; i < mine->size(); ++i)
    wrong += (*mine)[i] == noise(ctx.size() - 1, i) ? 0 : 1;
  CHECK(wrong == 0);
}

TEST_CASE("host values pass the calls that are still queued on an instance") {
  const Context ctx = make_context();
  const Kokkos::View<float*> u("u", 100);
  for (int round = 0; round < sized(50, 4); ++round) {
    skew(round);
    fill(u, ctx.rank(), round);
    Irida::all_reduce(Exec(), ctx, u, u);
    REQUIRE(Irida::all_reduce(ctx, sample(ctx.rank(), round)) == sample_sum(ctx.size(), round));
    REQUIRE(wrong_sums(u, 0, ctx.size(), round) == 0);
  }
}

TEST_CASE("ranks that disagree on a call on host values get an error", "[sets_max_peers]") {
  require_ranks(2);
  const Kokkos::View<double> view("view");
  for (const int max_peers : {0, 1}) {
    const auto check = [&](const auto& odd, std::initializer_list<std::string_view> expected_text) {
      const Context ctx(MPI_COMM_WORLD, {mebibyte, 600, max_peers});
      check_mentions(error_of<Irida::Disagreement>([&] {
                       if (ctx.rank() == 1) odd(ctx);
                       if (ctx.rank() != 1) static_cast<void>(Irida::all_reduce(ctx, 1.5));
                       ctx.fence();
                     }),
                     expected_text);
    };
    check([](const Context& ctx) { return Irida::all_reduce(ctx, 1.5, Irida::Max{}); },
          {"all_reduce of a host value of double", "Sum", "Max", "rank 1"});
    check([](const Context& ctx) { return Irida::all_reduce(ctx, 1.5F); }, {"float"});
    check([](const Context& ctx) { return Irida::inclusive_scan(ctx, 1.5); }, {"inclusive_scan"});
    check([](const Context& ctx) { return Irida::broadcast(ctx, 1.5, 1); }, {"root 1"});
    check([&](const Context& ctx) { Irida::all_reduce(Exec(), ctx, view, view); }, {"host value"});
  }
}

TEST_CASE("a host notices a rank that has launched a kernel instead", "[sets_max_peers]") {
  using namespace Irida::Impl;
  require_ranks(2);
  ContextState state(MPI_COMM_WORLD, {mebibyte, 600, 0, mebibyte},
                     {HeapKind::Device, std::make_shared<FakeGpu>(world_rank())});
  CHECK(combine_values(state, ValueFunction::AllReduce, sample(world_rank(), 0), Irida::Sum{},
                       world_size()) == sample_sum(world_size(), 0));
  if (world_rank() == 1) {
    const auto launch_nothing = [](const Instance&, const std::string&, int, const Workspace&,
                                   const CallPlan&) {};
    const StridedArray<max_view_rank> nothing = flat_array<max_view_rank>(nullptr, 1, 0);
    run_collective(state, {.is_gpu = true}, {Irida::Collective::Barrier, nothing, nothing}, {},
                   {.on_gpu = launch_nothing}, {});
  } else {
    check_mentions(error_of<Irida::Disagreement>([&] {
                     combine_values(state, ValueFunction::AllReduce, 1, Irida::Sum{}, world_size());
                   }),
                   {"rank 1 called barrier"});
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("a bad root, a throwing operation and a rank that has left are errors",
          "[sets_max_peers]") {
  for (const int max_peers : {0, 1}) {
    std::optional<Context> ctx(std::in_place, MPI_COMM_WORLD,
                               Irida::ContextOptions{mebibyte, 600, max_peers});
    check_mentions(error_of<Irida::InvalidArgument>([&] { return Irida::broadcast(*ctx, 1, -1); }),
                   {"Irida::broadcast on rank", "the root is -1"});
    if (world_size() == 1) continue;
    const auto throwing = [](int, int) -> int { throw std::range_error("from the operation"); };
    CHECK_THROWS_AS(Irida::all_reduce(*ctx, 1, throwing), std::range_error);
    CHECK(Irida::all_reduce(*ctx, sample(world_rank(), 0)) == sample_sum(world_size(), 0));
    if (world_rank() == 1) {
      ctx.reset();
    } else {
      check_mentions(error_of<Irida::Disagreement>([&] { return Irida::all_reduce(*ctx, 1); }),
                     {"rank 1"});
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

TEST_CASE("a context says who its peers are, and how many teams all ranks have",
          "[sets_max_peers]") {
  for (const int max_peers : {0, 1, 2}) {
    const Context ctx(MPI_COMM_WORLD, {mebibyte, 60, max_peers});
    std::vector<int> peers;
    for (int r = 0; r < ctx.size(); ++r) {
      if (ctx.is_peer(r)) peers.push_back(r);
    }
    CHECK(std::ranges::equal(ctx.peers(), peers));
    CHECK(ctx.all_are_peers() == (std::ssize(peers) == ctx.size()));
    CHECK(ctx.common_teams() == Irida::all_reduce(ctx, ctx.resident_teams(), Irida::Min{}));
  }
  using namespace Irida::Impl;
  const ContextState uneven(MPI_COMM_WORLD, {mebibyte, 60, 1, mebibyte},
                            {.host_threads = 2 + world_size() - world_rank()});
  CHECK(uneven.common_teams() == 3);
}

TEST_CASE("a context's communicator outlives its parent, and carries none of Irida's messages",
          "[sets_max_peers]") {
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank(), &reversed);
  const Context ctx(reversed, {mebibyte, 60, 1});
  MPI_Comm_free(&reversed);
  int rank = 0, received = -1;
  MPI_Comm_rank(ctx.comm(), &rank);
  CHECK(rank == world_size() - 1 - world_rank());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, ctx.comm(), &request);
  CHECK(Irida::all_reduce(ctx, rank + 1) == ctx.size() * (ctx.size() + 1) / 2);
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % ctx.size(), 0, ctx.comm());
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(received == (rank + ctx.size() - 1) % ctx.size());
}
