#include <support/Mishaps.hpp>

#include <impl/mpi/Irida_Tags.hpp>

#include <cstring>

using namespace Test;

namespace {

using Fractions = Kokkos::View<float**, Memory>;

/// Their sum depends on the order of the operands.
template <class View>
void fill_with_fractions(const View& view, int round) {
  const int rank = world_rank(), columns = view.extent_int(1);
  Kokkos::parallel_for(
      Range(0, view.size()), KOKKOS_LAMBDA(int n) {
        view(n / columns, n % columns) =
            static_cast<float>(sample(rank, n, round)) / static_cast<float>(sample(rank, n, -1));
      });
}

template <class A, class B>
int count_differences(const A& a, const B& b) {
  const int columns = a.extent_int(1);
  const Tally different;
  Kokkos::parallel_for(
      Range(0, a.size()), KOKKOS_LAMBDA(int n) {
        const int i = n / columns, j = n % columns;
        different.count_if(a(i, j) != b(i, j) || a(i, j) == 0);
      });
  return different.total();
}

/// It does not commute.
struct AppendDigit {
  int base;
  KOKKOS_FUNCTION int operator()(int digits, int digit) const {
    return (digits * base + digit) % 100'003;
  }
};

struct AddSample {
  int rank, round;
  KOKKOS_FUNCTION void operator()(int i, int& sum) const { sum += sample(rank, i, round); }
};

bool is_one_kernel(const Context& ctx) {
  return Irida::Impl::begins_with_kernel(ctx.impl_state());
}

/// Rank 0 comes only once all others have made `calls`, so those must not have waited for it.
template <class Calls>
void make_before_rank_0(const Calls& calls) {
  if (world_rank() == 0) MPI_Barrier(MPI_COMM_WORLD);
  calls();
  if (world_rank() != 0) MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

TEST_CASE("all_reduce_begin gives the bits of all_reduce, and reads its input at once") {
  const Context ctx = make_context();
  int round = 0;
  for (const int rows : {0, 1, 37, 700, sized(40'001, 3001)}) {
    const Fractions in("in", rows, 3), expected("expected", rows, 3);
    const Kokkos::View<float**, Kokkos::LayoutLeft, Memory> wide("wide", rows + 2, 3);
    const auto out = Kokkos::subview(wide, Kokkos::pair(1, rows + 1), Kokkos::ALL);
    fill_with_fractions(in, ++round);
    Irida::all_reduce(Exec(), ctx, expected, in);
    auto pending = Irida::all_reduce_begin(Exec(), ctx, out, in);
    fill_with_fractions(in, 0);
    pending.end(Exec());
    CHECK(count_differences(out, expected) == 0);

    fill_with_fractions(in, round);
    pending = Irida::all_reduce_begin(Exec(), ctx, in, in, Irida::Sum{});
    while (!pending.ready()) {
    }
    pending.end(Exec());
    ctx.fence();
    CHECK(count_differences(in, expected) == 0);
  }
}

TEST_CASE("reductions that are under way together end in any order, around other calls") {
  const Context ctx = make_context();
  constexpr int count = 12;
  std::vector<Ints> views;
  std::vector<Irida::PendingReduction> pending;
  for (int n = 0; n < count; ++n) {
    views.emplace_back("u", n % 3 == 0 ? sized(30'000, 5000) : 1 + n);
    fill(views.back(), ctx.rank(), n);
    skew(n);
    pending.push_back(Irida::all_reduce_begin(Exec(), ctx, views.back(), views.back()));
    if (n % 5 == 4) check_works(ctx);
  }
  for (int step = 0; step < count; ++step) {
    const int n = (5 * step + ctx.rank()) % count;
    pending[n].end(Exec());
    CHECK(wrong_sums(views[n], 0, ctx.size(), n) == 0);
  }
  ctx.fence();
}

TEST_CASE("a pending reduction owns its operation") {
  const Context ctx = make_context();
  for (const int length : {5, 9000}) {
    const Ints in("in", length), out("out", length), expected("expected", length);
    fill(in, ctx.rank());
    Irida::all_reduce(Exec(), ctx, expected, in, AppendDigit{1009});
    auto op = std::make_unique<AppendDigit>(AppendDigit{1009});
    auto pending = Irida::all_reduce_begin(Exec(), ctx, out, in, *op);
    op->base = 0;
    pending.end(Exec());
    ctx.fence();
    CHECK(std::memcmp(on_host(out).data(), on_host(expected).data(), length * sizeof(int)) == 0);
  }
}

TEST_CASE("a begin waits for no other rank") {
  require_ranks(2);
  const Context ctx = make_context();
  const Ints few("few", 3), many("many", 20'000);
  Row row(ctx);
  // The first round allocates, which on a GPU can wait for kernels.
  for (const int round : {0, 1}) {
    fill(few, ctx.rank(), round);
    fill(many, ctx.rank(), round);
    row.write(round);
    std::array<Irida::PendingReduction, 2> pending;
    const auto begin_all = [&] {
      row.halo.gather_begin(Exec(), row.u);
      pending = {Irida::all_reduce_begin(Exec(), ctx, few, few),
                 Irida::all_reduce_begin(Exec(), ctx, many, many)};
      if (round == 1 && ctx.rank() != 0 && !on_gpu) CHECK(!pending[0].ready());
    };
    round == 0 ? begin_all() : make_before_rank_0(begin_all);
    for (Irida::PendingReduction& each : pending) each.end(Exec());
    row.halo.gather_end(Exec(), row.u);
    ctx.fence();
    CHECK(wrong_sums(few, 0, ctx.size(), round) + wrong_sums(many, 0, ctx.size(), round) == 0);
    CHECK(row.wrong_ghosts(round) == 0);
  }
}

TEST_CASE("with the progress thread, no call on a GPU waits for another rank") {
  require_ranks(2);
  const Context ctx = make_context();
  if (!ctx.impl_state().defers_messages()) SKIP("needs a GPU and the progress thread");
  const int length = sized(300'000, 20'000);
  const Ints few("few", 3), many("many", length), sent("sent", length), got("got", length);
  const Kokkos::View<int, Memory> total("total");
  Row row(ctx);
  const int rank = ctx.rank();
  for (const int round : {0, 1}) {
    const auto calls = [&] {
      for (const Ints& view : {few, many, sent}) fill(view, rank, round);
      row.write(round);
      Irida::all_reduce(Exec(), ctx, few, few);
      Irida::all_reduce(Exec(), ctx, many, many);
      row.halo.gather(Exec(), row.u);
      Irida::send_receive(Exec(), ctx, got, next_rank(-1), sent, next_rank());
      Irida::parallel_reduce("total", ctx, Range(0, 1), AddSample{rank, round}, total);
      Irida::all_reduce_begin(Exec(), ctx, sent, sent).end(Exec());
      Irida::barrier(Exec(), ctx);
    };
    round == 0 ? calls() : make_before_rank_0(calls);
    ctx.fence();
    for (const Ints& view : {few, many, sent}) CHECK(wrong_sums(view, 0, ctx.size(), round) == 0);
    CHECK(wrong_samples(got, next_rank(-1), round) + row.wrong_ghosts(round) == 0);
    CHECK(on_host(total)() == sample_sum(ctx.size(), 0, round));
  }
}

TEST_CASE("a rank that drops its pending reduction still does its part") {
  const Context ctx = make_context();
  const Ints u("u", 20'000), out("out", 20'000);
  // There are more calls than tags, so that the first's is used again.
  const int later_calls = sized(Irida::Impl::Tags::collectives.count + 10, 10);
  fill(u, ctx.rank());
  auto pending = Irida::all_reduce_begin(Exec(), ctx, out, u);
  if (ctx.rank() == 1) pending = {};
  for (int n = 0; n < later_calls; ++n)
    REQUIRE(Irida::all_reduce(ctx, sample(ctx.rank(), n), Irida::Sum{}) ==
            sample_sum(ctx.size(), n));
  if (ctx.rank() != 1) {
    pending.end(Exec());
    CHECK(wrong_sums(out, 0, ctx.size()) == 0);
  }
  synchronize(ctx);
}

TEST_CASE("mistakes with a pending reduction are named") {
  const Context ctx = make_context();
  const Ints u("u", 8), shorter("shorter", 7);
  Irida::PendingReduction pending;
  check_mentions(error_of<Irida::InvalidArgument>([&] { pending.ready(); }), {"never begun"});
  check_mentions(error_of<Irida::InvalidArgument>(
                     [&] { pending = Irida::all_reduce_begin(Exec(), ctx, shorter, u); }),
                 {"Irida::all_reduce_begin", "\"shorter\"", "does not fit"});
  pending = Irida::all_reduce_begin(Exec(), ctx, u, u);
  pending.end(Exec());
  check_mentions(error_of<Irida::InvalidArgument>([&] { pending.end(Exec()); }), {"has ended"});
  check_works(ctx);
  if (ctx.size() == 1) return;

  MPI_Barrier(MPI_COMM_WORLD);  // so that the next mistake does not fail a slow peer's fence
  const Ints& mine = ctx.rank() == 0 ? shorter : u;
  check_mentions(error_by_fence<Irida::Disagreement>(
                     ctx, [&] { Irida::all_reduce_begin(Exec(), ctx, mine, mine).end(Exec()); }),
                 {"all_reduce_begin of (7)", "all_reduce_begin of (8)"});
  if (!is_one_kernel(ctx) && !ctx.impl_state().defers_messages()) check_works(ctx);
  settle(ctx);
}

TEST_CASE("a pending reduction that a rank refuses or never begins ends in an error") {
  require_ranks(2);
  for (const bool refuses : {true, false}) {
    const Context ctx = make_context(mebibyte, refuses ? 60 : sized(0.3, 2.0));
    const Ints u("u", 8), shorter("shorter", 7);
    const auto reduce = [&](const Ints& out) {
      auto pending = Irida::all_reduce_begin(Exec(), ctx, out, u);
      while (!pending.ready()) {
      }
      pending.end(Exec());
    };
    if (ctx.rank() != 1) {
      check_mentions(refuses ? error_by_fence<Irida::Disagreement>(ctx, [&] { reduce(u); })
                             : error_by_fence<Irida::Timeout>(ctx, [&] { reduce(u); }),
                     {"all_reduce_begin"});
    } else if (refuses) {
      CHECK_THROWS_AS(reduce(shorter), Irida::InvalidArgument);
    }
    settle(ctx);
  }
}
