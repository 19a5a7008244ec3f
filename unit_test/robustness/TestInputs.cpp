// Views as people really write them, and views without memory.

#include <support/Mishaps.hpp>

#include <Kokkos_DynRankView.hpp>

using namespace Test;
using Irida::InvalidArgument;

namespace {

/// All elements of a view without gaps.
template <class View>
auto flat(const View& view) {
  return Kokkos::View<typename View::value_type*, Memory>(view.data(), view.size());
}

}  // namespace

TEST_CASE("a view with one dimension fewer is a block of extent 1") {
  const Context ctx = make_context();
  const Kokkos::View<int, Memory> mine("mine");
  const Ints all("all", ctx.size());
  const auto wrong_in_all = [&](int round) {
    const auto found = on_host(all);
    int wrong = 0;
    for (int rank = 0; rank < ctx.size(); ++rank)
      wrong += found(rank) == sample(rank, 0, round) ? 0 : 1;
    return wrong;
  };
  fill(flat(mine), ctx.rank(), 1);
  Irida::all_gather(Exec(), ctx, all, mine);
  CHECK(wrong_in_all(1) == 0);
  fill(flat(mine), ctx.rank(), 2);
  Irida::gather(Exec(), ctx, ctx.rank() == 0 ? all : Ints(), mine, 0);
  if (ctx.rank() == 0) CHECK(wrong_in_all(2) == 0);
  fill(all, ctx.rank(), 3);
  Irida::scatter(Exec(), ctx, mine, all, 0);
  CHECK(on_host(mine)() == sample(0, ctx.rank(), 3));
  Irida::reduce_scatter(Exec(), ctx, mine, all);
  CHECK(on_host(mine)() == sample_sum(ctx.size(), ctx.rank(), 3));

  const Ints column("column", 7);
  const Kokkos::View<int**, Memory> matrix("matrix", 7, ctx.size());
  fill(column, ctx.rank());
  Irida::all_gather(Exec(), ctx, matrix, column, 1);
  CHECK(wrong_samples(Kokkos::subview(matrix, Kokkos::ALL, next_rank()), next_rank()) == 0);
}

using Dynamic = Kokkos::DynRankView<int, Memory>;

void gather_in_a_team(const Irida::TeamWorkspace& workspace, const Dynamic& out,
                      const Kokkos::View<int, Memory>& in) {
  Kokkos::parallel_for(
      Teams(1, Kokkos::AUTO),
      KOKKOS_LAMBDA(const Member& team) { Irida::Team::all_gather(team, workspace, out, in); });
}

template <class To, class From>
void get_from_next(const Context& ctx, const To& to, const From& from) {
  const auto dev = ctx.device();
  Kokkos::parallel_for(
      Teams(1, Kokkos::AUTO), KOKKOS_LAMBDA(const Member& team) {
        dev.get(team, to, from, (dev.rank() + 1) % dev.size());
      });
}

TEST_CASE("a DynRankView works in collectives, halos and products") {
  const Context ctx = make_context();
  const Dynamic u("u", 3, 4, 5);
  const Kokkos::View<int***, Memory> sums("sums", 3, 4, 5);
  fill(flat(u), ctx.rank());
  Irida::all_reduce(Exec(), ctx, sums, u);
  CHECK(wrong_sums(flat(sums), 0, ctx.size()) == 0);
  Irida::reduce(Exec(), ctx, ctx.rank() == 0 ? u : Dynamic(), u, Irida::Sum{}, 0);
  if (ctx.rank() == 0) CHECK(wrong_sums(flat(u), 0, ctx.size()) == 0);
  check_mentions(
      error_of<InvalidArgument>([&] { Irida::all_reduce(Exec(), ctx, u, Dynamic("row", 60)); }),
      {"more than one dimension"});

  const Dynamic cells("cells", 3);
  fill(flat(cells), ctx.rank());
  Irida::Halo<1>(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, cells).gather(Exec(), cells);
  CHECK(on_host(flat(cells))(2) == sample(next_rank(), 1));
  check_mentions(
      error_of<InvalidArgument>([&] { Irida::Halo<2>(ctx, {.ranks = {ctx.size(), 1}}, cells); }),
      {"each of the 2 axes"});

  const Kokkos::DynRankView<float, Memory> a("a", 1, 9), b("b", 9, 1), c("c", 1, 1),
      cube("cube", 1, 1, 2);
  fill(flat(a), ctx.rank());
  fill(flat(b), 0, 1);
  Irida::gemm_all_reduce(Exec(), ctx, c, a, b);
  double expected = 0;
  for (int k = 0; k < 9; ++k) expected += 1.0 * sample_sum(ctx.size(), k) * sample(0, k, 1);
  CHECK(std::abs(on_host(flat(c))(0) - expected) < 1e-6 * expected);
  check_mentions(
      error_of<InvalidArgument>([&] { Irida::gemm_all_reduce(Exec(), ctx, cube, a, b); }),
      {"3 dimensions"});
}

TEST_CASE("a DynRankView works inside kernels") {
  const Context ctx = make_peer_context();
  const Kokkos::View<int, Memory> mine("mine");
  const Dynamic all("all", ctx.size());
  fill(flat(mine), ctx.rank());
  gather_in_a_team(Irida::TeamWorkspace(ctx, 1), all, mine);
  CHECK(on_host(flat(all))(next_rank()) == sample(next_rank(), 0));

  const Irida::SymmetricView<int**> theirs(ctx, "theirs", 3, 4);
  const Dynamic copy("copy", 3, 4);
  fill(flat(theirs), ctx.rank());
  Irida::barrier(Exec(), ctx);
  get_from_next(ctx, copy, theirs);
  CHECK(wrong_samples(flat(copy), next_rank()) == 0);
  check_mentions(
      error_by_fence<InvalidArgument>(ctx, [&] { get_from_next(ctx, Dynamic("flat", 3), theirs); }),
      {"an extent is"});
  synchronize(ctx);
}

TEST_CASE("a view that has elements but no memory is refused by every kind of call") {
  const Context ctx = make_context();
  const auto refused = [&](const auto& call) {
    check_mentions(error_by_fence<InvalidArgument>(ctx, call), {"no memory"});
  };
  const Kokkos::View<int, Memory> scalar;
  refused([&] { Irida::all_reduce(Exec(), ctx, scalar, scalar); });
  refused([&] { Irida::broadcast(Exec(), ctx, Kokkos::View<int[3], Memory>(nullptr), 0); });
  const Row row(ctx);
  refused([&] { row.halo.gather(Exec(), Row::Field(static_cast<int*>(nullptr), 3, 5)); });
  using Matrix = Kokkos::View<float**, Memory>;
  const Matrix a("a", 2, 2);
  refused([&] {
    Irida::gemm_all_reduce(Exec(), ctx, Matrix(static_cast<float*>(nullptr), 2, 2), a, a);
  });
  const Irida::SymmetricView<int> theirs(ctx, "theirs");
  refused([&] { get_from_next(ctx, scalar, theirs); });
  check_works(ctx);
}

TEST_CASE("long strided views that interleave without touching are accepted") {
  const Context ctx = make_context();
  constexpr int count = 200'000;
  const Ints memory("memory", 12 * count);
  using Strided = Kokkos::View<int**, Kokkos::LayoutStride, Memory>;
  // Rows of one or two elements, which start 2 and 4, or 8 and 12, elements apart.
  for (const int width : {1, 2}) {
    const Strided in(memory.data(), Kokkos::LayoutStride(count, width == 1 ? 2 : 8, width, 1));
    const Strided out(memory.data() + width,
                      Kokkos::LayoutStride(count, width == 1 ? 4 : 12, width, 1));
    fill(Kokkos::subview(in, Kokkos::ALL, width - 1), ctx.rank(), width);
    Irida::all_reduce(Exec(), ctx, out, in);
    CHECK(wrong_sums(Kokkos::subview(out, Kokkos::ALL, width - 1), 0, ctx.size(), width) == 0);
  }
}

TEST_CASE("fields of both layouts with four dimensions of components travel together") {
  for (const int max_peers : peer_limits()) {
    const Context ctx = context_with(max_peers);
    const Kokkos::View<int*****, Kokkos::LayoutLeft, Memory> left("left", 3, 2, 3, 4, 5);
    const Kokkos::View<int*****, Kokkos::LayoutRight, Memory> right("right", 3, 2, 3, 4, 5);
    constexpr int components = 120;
    const auto at = [](const auto& view, int i) -> int& {
      return view(i / components, i / 60 % 2, i / 20 % 3, i / 5 % 4, i % 5);
    };
    const auto write = [&](const auto& field) {
      const auto mirror = Kokkos::create_mirror(field);
      for (int i = 0; i < 3 * components; ++i) at(mirror, i) = sample(ctx.rank(), i);
      Kokkos::deep_copy(field, mirror);
    };
    const auto check = [&](const auto& field) {
      const auto found = on_host(field);
      int wrong = 0;
      for (int i = 0; i < components; ++i) {
        const int sum = sample(ctx.rank(), components + i) + sample(next_rank(), i) +
                        sample(next_rank(-1), 2 * components + i);
        wrong += at(found, components + i) == sum ? 0 : 1;
      }
      CHECK(wrong == 0);
    };
    write(left);
    write(right);
    // The ranks differ in the order too, so each field meets one of the other layout.
    const auto scatter = [&](const auto&... fields) {
      Irida::Halo<1>(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, fields...)
          .scatter(Exec(), Irida::Sum{}, fields...);
    };
    ctx.rank() % 2 == 0 ? scatter(left, right) : scatter(right, left);
    ctx.fence();
    check(left);
    check(right);
  }
}
