#include <support/Fields.hpp>

#include <algorithm>

using namespace Test;

namespace {

/// Where on its rank each entry lies, owned ones first: a shuffle that every rank can repeat.
std::vector<std::int64_t> places_on(int rank, std::int64_t count, int seed) {
  std::vector<std::int64_t> places(static_cast<std::size_t>(count));
  std::iota(places.begin(), places.end(), 0);
  std::ranges::shuffle(places, Random(noise(rank, seed)));
  return places;
}

void check_random_lists(const Context& ctx, int seed) {
  CAPTURE(seed);
  Random shared(static_cast<std::uint64_t>(seed));
  Random own(noise(ctx.rank(), seed, 1));
  const std::int64_t owned = 1 + pick(shared, seed % 3 == 0 ? sized(9000, 1500) : 40);
  const std::int64_t count = 2 * owned + 3;
  std::vector<std::vector<std::int64_t>> places;
  places.reserve(static_cast<std::size_t>(ctx.size()));
  for (int rank = 0; rank < ctx.size(); ++rank) places.push_back(places_on(rank, count, seed));
  const std::vector<std::int64_t>& mine = places[ctx.rank()];

  std::vector<Mesh<1>::Cell> cells(mine.size());
  for (std::int64_t i = 0; i < owned; ++i) cells[mine[i]] = {ctx.rank() * owned + i, true};
  // Some ranks import nothing, and some from one rank only. An entry may be imported many times.
  std::vector<Irida::Import> imports(pick(own, 4) == 0 ? 0 : pick(own, owned + 3));
  const int first_rank = pick(own, ctx.size()), ranks = 1 + pick(own, ctx.size());
  for (std::int64_t i = 0; i < std::ssize(imports); ++i) {
    const int rank = (first_rank + pick(own, ranks)) % ctx.size(), entry = pick(own, owned);
    imports[i] = {rank, places[rank][entry], mine[owned + i]};
    cells[mine[owned + i]].entry = rank * owned + entry;
  }

  const std::array<std::int64_t, 2> components{1 + pick(shared, 3), 1 + pick(shared, 2)};
  Mesh<1> mesh({count}, components, random_layouts(shared), cells, owned * ctx.size());
  const auto exchange = mesh.with_views(
      [&](const auto&... views) { return Irida::Exchange(ctx, imports, views...); });
  for (int round = 0; round < 3; ++round) {
    mesh.check_gather(ctx, exchange, round, pick(shared, 2) == 0);
    if (round > 0) mesh.check_scatter(ctx, exchange, round, pick(shared, 2) == 0);
  }
}

}  // namespace

TEST_CASE("every ghost holds its entry, and a scatter is the transpose, for random lists",
          "[sets_max_peers]") {
  for (const int max_peers : {0, 1, 2, 3}) {
    if (max_peers >= world_size()) continue;
    CAPTURE(max_peers);
    const Context ctx(MPI_COMM_WORLD, {16 * mebibyte, 60, max_peers});
    for (int seed = 0; seed < (max_peers == 0 ? sized(12, 3) : sized(3, 1)); ++seed)
      check_random_lists(ctx, 20 * max_peers + seed);
  }
}

TEST_CASE("a scatter combines the owner's value and then its ghosts', by rank") {
  const Context ctx = make_context();
  const Kokkos::View<double*, Memory> x("x", 2);
  const std::array imports{Irida::Import{.rank = 0, .from = 0, .to = 1}};
  const Irida::Exchange exchange(ctx, imports, x);
  const auto value = [](int rank, int entry) {
    return (entry - 0.4) * std::pow(10.0, sample(rank, entry) % 9);
  };
  const auto check = [&](const auto& op) {
    const auto host = Kokkos::create_mirror_view(x);
    for (const int entry : {0, 1}) host(entry) = value(ctx.rank(), entry);
    Kokkos::deep_copy(x, host);
    exchange.scatter(Exec(), op, x);
    ctx.fence();
    double expected = value(ctx.rank(), 0);
    for (int rank = 0; ctx.rank() == 0 && rank < ctx.size(); ++rank)
      expected = op(expected, value(rank, 1));
    CHECK(on_host(x)(0) == expected);
    CHECK(on_host(x)(1) == value(ctx.rank(), 1));
  };
  check(Irida::Sum{});
  check(Irida::Min{});
  check(Irida::Max{});
  check(Irida::Replace{});
}

TEST_CASE("imports that one rank gets wrong are an error on all") {
  const Context ctx = make_context();
  const Kokkos::View<double*, Memory> x("x", 10);
  const auto check = [&](std::vector<Irida::Import> wrong, std::string_view expected_text) {
    if (ctx.rank() != ctx.size() - 1) wrong.clear();
    wrong.push_back({0, 2, 9});
    const std::string message =
        error_of<Irida::InvalidArgument>([&] { Irida::Exchange(ctx, wrong, x); });
    check_mentions(message, {"Irida::Exchange", expected_text});
    check_same_on_all_ranks(message);
  };
  check({{ctx.size(), 0, 1}}, "but the context has");
  check({{0, 0, 10}}, "goes to entry 10, but the fields have 10");
  check({{0, 0, 9}}, "two imports go to entry 9");
  check({{0, -1, 5}}, "imports entry -1");
  check({{0, 9, 5}}, "entry 9 is a ghost");
}
