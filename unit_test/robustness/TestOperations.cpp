// Users' reduction operations that differ between ranks, throw, or take very large elements.

#include <support/Mishaps.hpp>

#include <pthread.h>

#include <cstring>
#include <functional>
#include <stdexcept>

using namespace Test;
using Irida::Algorithm;

struct SumOrMax {
  bool sums;
  double weight;  ///< behind padding
  KOKKOS_FUNCTION int operator()(int a, int b) const {
    return sums ? a + static_cast<int>(weight * b) : Kokkos::max(a, b);
  }
};

/// Its address differs between ranks, which is no disagreement.
struct CountingSum {
  int* calls;
  KOKKOS_FUNCTION int operator()(int a, int b) const {
    Kokkos::atomic_add(calls, 1);
    return a + b;
  }
};

namespace {

/// Rank 1 uses `odd`, and the others `usual`.
template <class Usual, class Odd>
void check_noticed(const Usual& usual, const Odd& odd) {
  const Ints u("u", 3);
  for (const int max_peers : {0, 1}) {
    for (const bool scatters : {false, true}) {
      const Context ctx(MPI_COMM_WORLD, {mebibyte, 60, max_peers});
      const Irida::Halo<1> halo(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, u);
      const auto call = [&](const auto& op) {
        scatters ? halo.scatter(Exec(), op, u) : Irida::all_reduce(Exec(), ctx, u, u, op);
        ctx.fence();
      };
      const std::string message =
          error_of<Irida::Disagreement>([&] { ctx.rank() == 1 ? call(odd) : call(usual); });
      if (!scatters || ctx.rank() == 1)
        check_mentions(message, {scatters ? "scatter" : "all_reduce"});
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
}

}  // namespace

void check_two_lambdas() {
  check_noticed(
      KOKKOS_LAMBDA(int a, int b) { return a + b; },
      KOKKOS_LAMBDA(int a, int b) { return a > b ? a : b; });
}

TEST_CASE("different lambdas or functor states on different ranks are an error") {
  require_ranks(2);
  check_two_lambdas();
  check_noticed(SumOrMax{true, 1}, SumOrMax{false, 1});
  check_noticed(SumOrMax{true, 1}, SumOrMax{true, 2});
}

TEST_CASE("padding and addresses in an operation may differ between ranks") {
  const Context ctx = make_context();
  const Ints u("u", 50);
  SumOrMax op;
  std::memset(static_cast<void*>(&op), ctx.rank(), sizeof op);
  op.sums = true;
  op.weight = 1;
  fill(u, ctx.rank());
  Irida::all_reduce(Exec(), ctx, u, u, op);
  CHECK(wrong_sums(u, 0, ctx.size()) == 0);

  const Kokkos::View<int*, Kokkos::SharedHostPinnedSpace> calls("calls", ctx.size());
  fill(u, ctx.rank());
  Irida::all_reduce(Exec(), ctx, u, u, CountingSum{calls.data() + ctx.rank()});
  CHECK(wrong_sums(u, 0, ctx.size()) == 0);
  ctx.fence();
}

// A GPU's compiler does not take functions, or operations on such elements, that only the host has.
#if !defined(KOKKOS_ENABLE_CUDA) && !defined(KOKKOS_ENABLE_HIP)

namespace {

struct CheckedSum {
  int operator()(int a, int b) const {
    if (a < 0 || b < 0) throw std::overflow_error("a negative count");
    return a + b;
  }
};

struct Histogram {
  int bins[448 * 256];
  Histogram operator+(const Histogram& other) const {
    Histogram sum;
    for (std::size_t i = 0; i < std::size(bins); ++i) sum.bins[i] = bins[i] + other.bins[i];
    return sum;
  }
};

int add(int a, int b) {
  return a + b;
}
int larger(int a, int b) {
  return a > b ? a : b;
}

}  // namespace

TEST_CASE("different functions on different ranks are an error, and the same function is not") {
  require_ranks(2);
  check_noticed(&add, &larger);
  using Function = std::function<int(int, int)>;
  check_noticed(Function(add), Function(larger));

  const Context ctx = make_context();
  const Ints u("u", 50);
  fill(u, ctx.rank());
  Irida::all_reduce(Exec(), ctx, u, u, &add);
  CHECK(wrong_sums(u, 0, ctx.size()) == 0);
}

TEST_CASE("an operation that throws on one rank is an error on all") {
  require_ranks(2);
  for (const int max_peers : peer_limits()) {
    for (const Algorithm algorithm : {Algorithm::TwoShot, Algorithm::Ring, Algorithm::Spinlock}) {
      for (const int count : {1000, 100'000}) {
        CAPTURE(max_peers, algorithm, count);
        const Context ctx = context_with(max_peers);
        const Irida::SymmetricView<int*> in(ctx, "in", count), out(ctx, "out", count);
        fill(in, ctx.rank());
        in(count - 1) = ctx.rank() == 0 ? -5000 : 1;
        int threw = 0;
        try {
          check_mentions(
              error_of([&] { Irida::all_reduce(Exec(), ctx, out, in, CheckedSum{}, {algorithm}); }),
              {"operation threw an exception"});
        } catch (const std::overflow_error&) {
          threw = 1;
        }
        MPI_Allreduce(MPI_IN_PLACE, &threw, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        CHECK(threw == 1);
        if (ctx.impl_state().all_are_peers()) {
          CHECK_THROWS_AS(Irida::barrier(Exec(), ctx), Irida::Error);
        } else {
          check_works(ctx);
        }
      }
    }
  }
}

TEST_CASE("an operation that throws in a team's call fails the other ranks' teams") {
  require_ranks(2);
  const Context ctx = make_peer_context();
  const Irida::TeamWorkspace workspace(ctx, 1);
  const Ints u("u", 1000);
  fill(u, ctx.rank());
  u(0) = -1;
  const Tally succeeded;
  Kokkos::parallel_for(Teams(1, 1), [&](const Member& team) {
    try {
      succeeded.count_if(
          Irida::Team::all_reduce(team, workspace, u, u, CheckedSum{}, {Algorithm::TwoShot}));
    } catch (const std::overflow_error&) {
      return;
    }
  });
  CHECK(succeeded.total() == 0);
  check_mentions(error_of([&] { ctx.fence(); }), {"rank 0", "operation threw"});
}

TEST_CASE("an operation that throws in a scatter concerns only its own rank") {
  const Context ctx = make_context();
  const Row row(ctx, 50'000);
  row.write(1);
  if (ctx.rank() == 0) {
    row.u(1, 49'999) = -1;
    CHECK_THROWS_AS(row.halo.scatter(Exec(), CheckedSum{}, row.u), std::overflow_error);
  } else {
    row.halo.scatter(Exec(), CheckedSum{}, row.u);
  }
  row.write(2);
  row.halo.gather(Exec(), row.u);
  CHECK(row.wrong_ghosts(2) == 0);
}

TEST_CASE("elements of 448 KiB are reduced on a thread with a small stack") {
  const Context ctx = make_peer_context();
  const Kokkos::View<Histogram*> h("h", 8);
  for (int i = 0; i < 8; ++i)
    fill(Kokkos::View<int*>(&h(i).bins[0], std::size(h(i).bins)), ctx.rank(), i);

  std::function<void()> reduce = [&] { Irida::all_reduce(Exec(), ctx, h, h); };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, mebibyte);
  pthread_t thread{};
  const auto run = [](void* action) -> void* {
    (*static_cast<std::function<void()>*>(action))();
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, run, &reduce) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  for (int i = 0; i < 8; ++i)
    CHECK(wrong_sums(Kokkos::View<int*>(&h(i).bins[0], std::size(h(i).bins)), 0, ctx.size(), i) ==
          0);
}

#endif
