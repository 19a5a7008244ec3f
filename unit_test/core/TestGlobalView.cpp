#include <support/Testing.hpp>

#include <functional>

using namespace Test;

namespace {

/// Even, shorter at the end, uneven, with empty ranks, and empty.
const std::vector<std::function<int(int)>> divisions{
    [](int) { return 7; }, [](int rank) { return rank == world_size() - 1 ? 3 : 7; },
    [](int rank) { return 1 + rank * 5 % 7; }, [](int rank) { return rank % 2 * 9; },
    [](int) { return 0; }};

template <class Layout>
void check_global_indices(const Context& ctx, const std::function<int(int)>& rows_of) {
  constexpr int columns = 3;
  const Irida::GlobalView<double**, Layout> g(ctx, "g", rows_of(ctx.rank()), columns);
  int rows = 0;
  for (int rank = 0; rank < ctx.size(); ++rank) {
    CHECK(g.first_row(rank) == rows);
    for (int row = 0; row < rows_of(rank); ++row) CHECK(g.owner(rows++) == rank);
  }
  CHECK(g.first_row(ctx.size()) == rows);
  CHECK(std::cmp_equal(g.extent(0), rows));
  CHECK(std::cmp_equal(g.size(), rows * columns));
  CHECK(g.local().extent_int(0) == rows_of(ctx.rank()));
  CHECK((g.owner(-1) == -1 && g.owner(rows) == -1));

  // The rows are written in turn, whoever owns them, and then all ranks add to all.
  const int me = ctx.rank(), size = ctx.size();
  const Range elements(0, std::int64_t{rows} * columns);
  Kokkos::parallel_for(
      elements, KOKKOS_LAMBDA(int n) {
        if (n / columns % size == me) g(n / columns, n % columns) = sample(0, n, 1);
      });
  Irida::barrier(Exec(), ctx);
  Kokkos::parallel_for(
      elements, KOKKOS_LAMBDA(int n) { g(n / columns, n % columns) += sample(me, n); });
  Irida::barrier(Exec(), ctx);

  const Tally wrong;
  const auto local = g.local();
  Kokkos::parallel_for(
      elements, KOKKOS_LAMBDA(int n) {
        const int i = n / columns, j = n % columns;
        const double expected = sample(0, n, 1) + sample_sum(size, n);
        wrong.count_if(g(i, j) != expected);
        if (g.owner(i) == me) wrong.count_if(local(i - g.first_row(me), j) != expected);
      });
  synchronize(ctx);
  CHECK(wrong.total() == 0);
}

}  // namespace

TEST_CASE("a GlobalView has one first index, however its rows are divided", "[direct]") {
  const Context ctx = make_reaching_context();
  for (const auto& rows_of : divisions) {
    check_global_indices<Kokkos::LayoutLeft>(ctx, rows_of);
    check_global_indices<Kokkos::LayoutRight>(ctx, rows_of);
  }
}

TEST_CASE("increments of a GlobalView's element hand out each number once", "[direct]") {
  const Context ctx = make_reaching_context();
  const int per_rank = sized(2000, 100), all = per_rank * ctx.size();
  const Irida::GlobalView<int*> next(ctx, "next", ctx.rank() == ctx.size() - 1 ? 1 : 0);
  const Irida::GlobalView<unsigned*> drawn(ctx, "drawn", per_rank);
  Kokkos::parallel_for(
      Range(0, per_rank), KOKKOS_LAMBDA(int) {
        const int number = next[0]++;
        drawn[number] ^= static_cast<unsigned>(sample(0, number));
      });
  synchronize(ctx);
  const Tally wrong;
  Kokkos::parallel_for(
      Range(0, per_rank), KOKKOS_LAMBDA(int i) {
        const std::int64_t row = drawn.first_row(next[0].rank()) + i;
        wrong.count_if(drawn[row] != static_cast<unsigned>(sample(0, row)) || next[0] != all);
      });
  synchronize(ctx);
  CHECK(wrong.total() == 0);
}

TEST_CASE("a row that a GlobalView lacks is named, and nothing is written", "[direct]") {
  const Context ctx = make_reaching_context();
  const Irida::GlobalView<int*> g(ctx, "g", 4);
  const int rows = 4 * ctx.size();
  for (const int row : {-1, rows}) {
    Kokkos::parallel_for(Range(0, 1), KOKKOS_LAMBDA(int) { g(row) = 5; });
    check_mentions(error_of<Irida::InvalidArgument>([&] { ctx.fence(); }),
                   {"GlobalView", "row " + std::to_string(row), "are " + std::to_string(rows)});
  }
  synchronize(ctx);
  CHECK(wrong_sums(g.local(), 0, 0) == 0);
  check_mentions(error_of<Irida::InvalidArgument>(
                     [&] { Irida::GlobalView<int*>(ctx, "bad", ctx.rank() == 0 ? -2 : 2); }),
                 {"\"bad\"", "-2"});
}
