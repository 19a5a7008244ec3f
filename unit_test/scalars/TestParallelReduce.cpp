#include <support/Launches.hpp>
#include <support/Replay.hpp>

#include <limits>

using namespace Test;

namespace Reducing {

/// Each rank has another number of iterations, and rank 1 has none.
int count_on(int rank, int count) {
  return rank == 1 ? 0 : count + 3 * rank;
}

/// The sum of the samples of all ranks' iterations.
double expected_sum(int count, int round = 0) {
  double sum = 0;
  for (int r = 0; r < world_size(); ++r) {
    for (int i = 0; i < count_on(r, count); ++i) sum += sample(r, i, round);
  }
  return sum;
}

struct AddSamples {
  int rank = world_rank();
  int round = 0;
  KOKKOS_FUNCTION void operator()(std::int64_t i, double& sum) const {
    sum += sample(rank, i, round);
  }
};

Range own_range(int count, const Exec& exec = Exec()) {
  return {exec, 0, static_cast<std::size_t>(count_on(world_rank(), count))};
}

/// Adds each cell's number within the box, weighted so that a wrong index shows.
struct AddCells {
  int rank;
  KOKKOS_FUNCTION void operator()(int i, int j, int k, double& sum) const {
    sum += sample(rank, (i * 1000 + j) * 1000 + k);
  }
};

using Location = Kokkos::MinLoc<double, int>::value_type;

struct ManyResults {
  int rank = world_rank();
  KOKKOS_FUNCTION void operator()(int i, std::int8_t& count, Location& lowest, double& sum,
                                  float& highest, Irida::ReproducibleSum& exact) const {
    ++count;
    const double value = value_at(rank, i);
    if (value < lowest.val) lowest = {value, 100'000 * rank + i};
    sum += sample(rank, i);
    highest = Kokkos::max(highest, static_cast<float>(value));
    exact += sample(rank, i) * 0x1p-70;
  }
  KOKKOS_FUNCTION static double value_at(int rank, int i) {
    return static_cast<double>(noise(rank, i) >> 12);
  }
};

/// A value that is too large for a thread's place in shared memory, with members of its own that
/// take a tag.
struct Histogram {
  struct Tag {};
  struct Bins {
    int at[50];
    int finals;
  };
  using value_type = Bins;

  int rank = world_rank();
  KOKKOS_FUNCTION void operator()(Tag, int i, Bins& bins) const { ++bins.at[sample(rank, i) % 50]; }
  KOKKOS_FUNCTION void init(Tag, Bins& bins) const { bins = {}; }
  KOKKOS_FUNCTION void join(Tag, Bins& to, const Bins& from) const {
    for (int b = 0; b < 50; ++b) to.at[b] += from.at[b];
    to.finals += from.finals;
  }
  KOKKOS_FUNCTION void final(Tag, Bins& bins) const { ++bins.finals; }
};

/// The largest sample in each of three classes, negated by final().
struct ColumnMaxima {
  using value_type = int[];
  unsigned value_count = 3;
  int rank = world_rank();
  KOKKOS_FUNCTION void operator()(int i, int* maxima) const {
    maxima[i % 3] = Kokkos::max(maxima[i % 3], sample(rank, i));
  }
  KOKKOS_FUNCTION void init(int* maxima) const {
    for (int c = 0; c < 3; ++c) maxima[c] = 0;
  }
  KOKKOS_FUNCTION void join(int* to, const int* from) const {
    for (int c = 0; c < 3; ++c) to[c] = Kokkos::max(to[c], from[c]);
  }
  KOKKOS_FUNCTION void final(int* maxima) const {
    for (int c = 0; c < 3; ++c) maxima[c] = -maxima[c];
  }
};

struct AddTeams {
  int rank = world_rank();
  KOKKOS_FUNCTION void operator()(const Member& team, double& sum) const {
    Kokkos::single(Kokkos::PerTeam(team), [&] { sum += sample(rank, team.league_rank()); });
  }
};

/// A step whose data comes from the step before, through a View, and which checks that.
void chained_step(const Exec& exec, const Context& ctx, const Kokkos::View<double>& result,
                  const Kokkos::View<int>& round, const Tally& wrong, int slow_microseconds = 0) {
  const int rank = ctx.rank(), size = ctx.size();
  Kokkos::parallel_for(
      Range(exec, 0, 1), KOKKOS_LAMBDA(int) {
        linger(slow_microseconds);
        ++round();
      });
  Irida::parallel_reduce(
      "step", ctx, Range(exec, 0, 1000),
      KOKKOS_LAMBDA(int i, double& sum) { sum += sample(rank, i % 2, round()); }, result);
  Kokkos::parallel_for(
      Range(exec, 0, 1), KOKKOS_LAMBDA(int) {
        wrong.count_if(result() !=
                       500.0 * (sample_sum(size, 0, round()) + sample_sum(size, 1, round())));
        result() = -1;
      });
}

TEST_CASE("parallel_reduce sums ranges of any length over all ranks") {
  const Context ctx = make_context();
  const Kokkos::View<double> on_device("on device");
  const Kokkos::View<double, Kokkos::HostSpace> in_host_view("in a host View");
  int round = 0;
  for (const int count :
       sized<std::vector<int>>({0, 1, 255, 257, 4099, 70'001, 1'200'003}, {0, 1, 257, 4099})) {
    const AddSamples add{.round = ++round};
    const double expected = expected_sum(count, round);
    double scalar = -1;
    skew(round);
    Irida::parallel_reduce("sum", ctx, own_range(count), add, scalar);
    CHECK(scalar == expected);
    // The ranks need not agree on where their results go.
    if (ctx.rank() % 2 == 0) Irida::parallel_reduce("sum", ctx, own_range(count), add, on_device);
    if (ctx.rank() % 2 == 1)
      Irida::parallel_reduce(ctx, count_on(ctx.rank(), count), add, in_host_view);
    ctx.fence(Exec());
    CHECK((ctx.rank() % 2 == 0 ? on_host(on_device)() : in_host_view()) == expected);
  }
}

TEST_CASE("parallel_reduce takes MDRange and team policies") {
  const Context ctx = make_context();
  const auto check = [&]<Kokkos::Iterate Direction>(std::array<int, 3> low,
                                                    std::array<int, 3> high) {
    double expected = 0, found = -1;
    for (int r = 0; r < ctx.size(); ++r) {
      for (int i = low[0]; i < high[0] + r; ++i) {
        for (int j = low[1]; j < high[1]; ++j) {
          for (int k = low[2]; k < high[2]; ++k) AddCells{r}(i, j, k, expected);
        }
      }
    }
    const Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3, Direction, Direction>, Kokkos::IndexType<int>>
        cells({low[0], low[1], low[2]}, {high[0] + ctx.rank(), high[1], high[2]});
    Irida::parallel_reduce("cells", ctx, cells, AddCells{ctx.rank()}, found);
    CHECK(found == expected);
  };
  const int edge = sized(61, 13);
  check.template operator()<Kokkos::Iterate::Left>({-2, 1, 3}, {edge, edge + 6, edge - 4});
  check.template operator()<Kokkos::Iterate::Right>({1, -3, 0}, {edge, 2, 5 * edge});
  check.template operator()<Kokkos::Iterate::Right>({4, 0, 0}, {4, 2, 2});

  double found = -1;
  Irida::parallel_reduce("teams", ctx, Teams(count_on(ctx.rank(), 20), Kokkos::AUTO), AddTeams{},
                         found);
  CHECK(found == expected_sum(20));
}

TEST_CASE("parallel_reduce takes scalars, Views and reducers together") {
  const Context ctx = make_context();
  const int count = sized(20'000, 700);
  std::int8_t iterations = 0;
  Location lowest{};
  Irida::ReproducibleSum exact;
  const Kokkos::View<double> sum("sum");
  const Kokkos::View<float, Memory> highest("highest");
  Irida::parallel_reduce("many", ctx, own_range(count), ManyResults{}, iterations,
                         Kokkos::MinLoc<double, int>(lowest), sum,
                         Kokkos::Max<float, Memory>(highest), exact);

  int expected_iterations = 0;
  Location expected_lowest{std::numeric_limits<double>::max(), 0};
  double expected_highest = 0;
  for (int r = 0; r < ctx.size(); ++r) {
    for (int i = 0; i < count_on(r, count); ++i, ++expected_iterations) {
      const double value = ManyResults::value_at(r, i);
      if (value < expected_lowest.val) expected_lowest = {value, 100'000 * r + i};
      expected_highest = std::max(expected_highest, value);
    }
  }
  CHECK(iterations == static_cast<std::int8_t>(expected_iterations));
  CHECK((lowest.val == expected_lowest.val && lowest.loc == expected_lowest.loc));
  CHECK(on_host(sum)() == expected_sum(count));
  CHECK(on_host(highest)() == static_cast<float>(expected_highest));
  CHECK(exact.value() == expected_sum(count) * 0x1p-70);
}

TEST_CASE("parallel_reduce uses a functor's own init, join and final") {
  const Context ctx = make_context();
  const int count = sized(5000, 600);
  Histogram::Bins expected{}, found{};
  std::array<int, 3> expected_maxima{}, maxima{};
  for (int r = 0; r < ctx.size(); ++r) {
    for (int i = 0; i < count_on(r, count); ++i) Histogram{r}({}, i, expected);
    for (int i = 0; i < count_on(r, 5); ++i) ColumnMaxima{3, r}(i, expected_maxima.data());
  }
  Irida::parallel_reduce("histogram", ctx,
                         Kokkos::RangePolicy<Exec, Histogram::Tag>(0, count_on(ctx.rank(), count)),
                         Histogram{}, found);
  CHECK(std::ranges::equal(found.at, expected.at));
  CHECK(found.finals == 1);

  ColumnMaxima{}.final(expected_maxima.data());
  const Kokkos::View<int*> in_view("maxima", 3);
  Irida::parallel_reduce("maxima", ctx, own_range(5), ColumnMaxima{}, maxima.data());
  Irida::parallel_reduce("maxima", ctx, own_range(5), ColumnMaxima{}, in_view);
  CHECK(maxima == expected_maxima);
  CHECK(on_host(in_view)(2) == expected_maxima[2]);
  check_mentions(error_of<Irida::InvalidArgument>([&] {
                   Irida::parallel_reduce(ctx, own_range(5), ColumnMaxima{},
                                          Kokkos::View<int*>("short", 2));
                 }),
                 {"value_count"});
}

TEST_CASE("parallel_reduce of a range is one kernel, without a fence") {
  if (!on_gpu) SKIP("a CPU runs Kokkos's own reduction");
  const Context ctx = make_peer_context();
  const Kokkos::View<double> view("view");
  double scalar = 0;
  const ToolCounts counts = count_during([&] {
    Irida::parallel_reduce("sum", ctx, own_range(5000), AddSamples{}, scalar);
    Irida::parallel_reduce("sum", ctx, own_range(5000), AddSamples{}, view);
  });
  CHECK(counts.own_launches + counts.other_launches == 2);
  CHECK(counts.fences == 0);
}

TEST_CASE("parallel_reduce into a View is ordered on its instance") {
  const Context ctx = make_context();
  std::vector<Exec> instances{Exec(), Exec()};
  if (on_gpu) instances = Kokkos::Experimental::partition_space(Exec(), std::vector{1, 1});
  const std::array results{Kokkos::View<double>("a"), Kokkos::View<double>("b")};
  const std::array rounds{Kokkos::View<int>("a"), Kokkos::View<int>("b")};
  const Tally wrong;
  Kokkos::fence();
  for (int step = 0; step < sized(200, 8); ++step) {
    const int which = step % 3 % 2;
    chained_step(instances[which], ctx, results[which], rounds[which], wrong,
                 step % 7 == ctx.rank() ? 300 : 0);
  }
  ctx.fence();
  CHECK(wrong.total() == 0);
}

TEST_CASE("a graph replays parallel_reduce into a View, and refuses a host result",
          "[first_call]") {
  if (!can_replay) SKIP("graphs are captured from GPU streams");
  const Context ctx = make_peer_context();
  const Kokkos::View<double> result("result");
  const Kokkos::View<int> round("round");
  const Tally wrong;
  replay(sized(100, 3), [&](const Exec& exec) {
    double scalar = 0;
    check_mentions(error_of<Irida::InvalidArgument>([&] {
                     Irida::parallel_reduce(ctx, own_range(5, exec), AddSamples{}, scalar);
                   }),
                   {"graph"});
    chained_step(exec, ctx, result, round, wrong);
  });
  ctx.fence();
  CHECK(wrong.total() == 0);
  CHECK(on_host(round)() == sized(100, 3));
}

TEST_CASE("ranks that disagree on a parallel_reduce, or refuse it, get an error",
          "[sets_max_peers]") {
  require_ranks(2);
  double scalar = 0;
  const Kokkos::View<double> view("view");
  for (const int max_peers : {0, 1}) {
    const auto error_beside = [&](const auto& odd) {
      const Context ctx(MPI_COMM_WORLD, {mebibyte, 600, max_peers});
      std::string message = error_of([&] {
        if (ctx.rank() == 1) odd(ctx);
        if (ctx.rank() != 1) Irida::parallel_reduce(ctx, own_range(5), AddSamples{}, scalar);
        ctx.fence();
      });
      MPI_Barrier(MPI_COMM_WORLD);
      return message;
    };
    check_mentions(error_beside([&](const Context& ctx) {
                     Irida::parallel_reduce(ctx, own_range(5), AddSamples{},
                                            Kokkos::Max<double>(scalar));
                   }),
                   {"parallel_reduce of double", "Max", "rank 1"});
    check_mentions(
        error_beside([&](const Context& ctx) { Irida::all_reduce(Exec(), ctx, view, view); }),
        {"parallel_reduce", "all_reduce"});
    check_mentions(error_beside([&](const Context& ctx) {
                     Irida::parallel_reduce(ctx, own_range(5), AddSamples{},
                                            Kokkos::View<double>());
                   }),
                   {"parallel_reduce", "rank 1"});
  }
}

}  // namespace Reducing
