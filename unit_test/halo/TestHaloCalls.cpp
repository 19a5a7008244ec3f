// When the calls of a plan run, and how they fail.

#include <support/Launches.hpp>
#include <support/Mishaps.hpp>
#include <support/Replay.hpp>

using namespace Test;

namespace {

/// A ring of ranks with one row of cells each. Kernels write the row and check the ghosts, from a
/// round number in device memory, so that nothing fences.
class Ring {
 public:
  using Rows = Kokkos::View<int**, Kokkos::LayoutRight, Memory>;

  Ring(const Context& ctx, int length)
      : u("u", 3, length),
        halo(ctx, {.ranks = {ctx.size(), 1}, .periodic = {true, false}, .width = {1, 0}}, u) {}

  void write(const Exec& exec, int slow_microseconds = 0) const {
    const Kokkos::View<int> round = m_round;
    Kokkos::parallel_for(
        Range(exec, 0, 1), KOKKOS_LAMBDA(int) {
          if (slow_microseconds > 0) linger(slow_microseconds);
          ++round();
        });
    write_row(exec, world_rank());
  }

  void write_row(const Exec& exec, int rank) const {
    const Kokkos::View<int> round = m_round;
    const Rows rows = u;
    Kokkos::parallel_for(
        Range(exec, 0, u.extent(1)),
        KOKKOS_LAMBDA(int i) { rows(1, i) = sample(rank, i, round()); });
  }

  void check(const Exec& exec) const {
    const Kokkos::View<int> round = m_round;
    const Rows rows = u;
    const Tally tally = wrong;
    const int before = next_rank(-1), after = next_rank();
    Kokkos::parallel_for(
        Range(exec, 0, u.extent(1)), KOKKOS_LAMBDA(int i) {
          tally.count_if(rows(0, i) != sample(before, i, round()) ||
                         rows(2, i) != sample(after, i, round()));
        });
  }

  void step(const Exec& exec, int slow_microseconds = 0) const {
    write(exec, slow_microseconds);
    halo.gather(exec, u);
    check(exec);
  }

  int rounds() const { return on_host(m_round)(); }

  Rows u;
  Irida::Halo<2> halo;
  Tally wrong;

 private:
  Kokkos::View<int> m_round{"round"};
};

template <class ErrorType = Irida::Error, class... Fields>
std::string error_of_gather(const Context& ctx, const Irida::Halo<2>& halo,
                            const Fields&... fields) {
  return error_of<ErrorType>([&] {
    halo.gather(Exec(), fields...);
    ctx.fence();
  });
}

/// What holds a rank back: its host thread, or the kernel that writes its cells.
enum class Slow { Host, Kernel };

void check_exchanges_in_a_row(Slow slow) {
  for (const int max_peers : peer_limits()) {
    const Context ctx = context_with(max_peers);
    const Ring small(ctx, 7), large(ctx, sized(40'001, 3001));
    for (int round = 0; round < sized(100, 10); ++round) {
      skew(round);
      const int microseconds = round == 5 + ctx.rank() ? 20'000 : 0;
      if (slow == Slow::Host) delay(microseconds);
      small.step(Exec(), slow == Slow::Kernel ? microseconds : 0);
      for (const Ring* ring : {&small, &large}) {
        ring->write(Exec());
        ring->halo.gather_begin(Exec(), ring->u);
        ring->write_row(Exec(), -1);
      }
      if (round % 10 == 0) Irida::barrier(Exec(), ctx);
      for (const Ring* ring : {&large, &small}) {
        ring->halo.gather_end(Exec(), ring->u);
        ring->check(Exec());
      }
    }
    ctx.fence();
    CHECK(small.wrong.total() + large.wrong.total() == 0);
  }
}

}  // namespace

TEST_CASE("exchanges in a row wait for a late rank, and plans overlap", "[sets_max_peers]") {
  check_exchanges_in_a_row(Slow::Host);
}

TEST_CASE("exchanges in a row are ordered on the instance", "[sets_max_peers]") {
  require_asynchronous_launches();
  check_exchanges_in_a_row(Slow::Kernel);
}

TEST_CASE("a rank waits for its neighbours only", "[sets_max_peers]") {
  require_ranks(4);
  for (const int max_peers : peer_limits()) {
    const Context ctx = context_with(max_peers);
    const Ring ring(ctx, 100);
    if (ctx.rank() == 2) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    ring.step(Exec());
    ctx.fence();
    if (ctx.rank() == 0) MPI_Send(nullptr, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    CHECK(ring.wrong.total() == 0);
  }
}

TEST_CASE("among peers, a gather is one labelled launch, and a scatter is two") {
  const Context ctx = make_peer_context();
  const Ring ring(ctx, sized(100'000, on_gpu ? 1000 : 100'000));
  ring.write(Exec());
  ring.halo.scatter(Exec(), Irida::Max{}, ring.u);
  const ToolCounts gather = count_during([&] { ring.halo.gather(Exec(), ring.u); });
  const ToolCounts scatter = count_during([&] { ring.halo.scatter(Exec(), Irida::Max{}, ring.u); });
  CHECK(gather.own_launches == 1);
  CHECK(scatter.own_launches == 2);
  CHECK(gather.other_launches + scatter.other_launches == 0);
  // On a host this catches only a fence that goes straight to Kokkos, such as a global one.
  CHECK(gather.fences + scatter.fences == 0);
  CHECK(count_during([&] { ctx.fence(); }).fences > 0);
}

TEST_CASE("an exchange fences its GPU only if the calling thread sends through MPI",
          "[sets_max_peers]") {
  if (!on_gpu)
    SKIP("Irida leaves out the fences of a host instance, which has nothing to wait for");
  for (const int max_peers : {0, 1}) {
    const Context ctx = context_with(max_peers);
    const Ring ring(ctx, 1000);
    ring.step(Exec());
    const int fences = count_during([&] {
                         ring.halo.gather(Exec(), ring.u);
                         ring.halo.scatter(Exec(), Irida::Max{}, ring.u);
                       }).fences;
    const bool neighbours_are_peers = ctx.is_peer(next_rank()) && ctx.is_peer(next_rank(-1));
    CAPTURE(max_peers, fences);
    CHECK((fences == 0) == (neighbours_are_peers || defers(ctx)));
    ctx.fence();
  }
}

TEST_CASE("a captured exchange gives fresh ghosts on every replay", "[first_call]") {
  if (!can_replay) SKIP("graphs are captured from GPU streams");
  const Context ctx = make_peer_context();
  const Ring ring(ctx, 5000);
  const int replays = sized(100, 5);
  replay(replays, [&](const Exec& exec) { ring.step(exec); });
  ctx.fence();
  CHECK(std::pair(ring.rounds(), ring.wrong.total()) == std::pair(replays, 0));
}

TEST_CASE("a plan takes SymmetricViews, outlives its context, and is dropped at any time") {
  Irida::Halo<1> halo;
  const Kokkos::View<int*, Memory> plain("plain", 5);
  check_mentions(error_of([&] { halo.gather(Exec(), plain); }), {"without a plan"});
  Irida::SymmetricView<int*> u;
  {
    const Context ctx = make_context();
    u = Irida::SymmetricView<int*>(ctx, "u", 5);
    halo = Irida::Halo<1>(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, u, plain);
  }
  fill(u, world_rank());
  halo.gather(Exec(), u);
  CHECK(on_host(u.local())(4) == sample(next_rank(), 1));
  if (world_rank() == 0) halo = {};
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("grids and fields that do not fit are the same error on all ranks") {
  const Context ctx = make_context();
  const int n = ctx.size();
  const bool odd = ctx.rank() == n - 1;
  const auto check = [&](const Irida::HaloConfig<2>& config, int rows, int columns,
                         std::string_view expected_text) {
    const Ring::Rows u("u", odd ? rows : 8, odd ? columns : 8),
        v("v", u.extent(0), columns == 0 && odd ? 1 : u.extent(1));
    const std::string message = error_of([&] { Irida::Halo<2>(ctx, config, u, v); });
    check_mentions(message, {"Irida::Halo", expected_text});
    check_same_on_all_ranks(message);
  };
  check({}, 8, 8, "ranks is (0, 0)");
  check({.ranks = {n, 2}}, 8, 8, "multiply to");
  check({.ranks = {n, 1}, .width = {1, odd ? -1 : 1}}, 8, 8, "width is (1, -1)");
  check({.ranks = {n, 1}, .width = {2, 2}}, 5, 8,
        "thinner than the halo: along axis 0 the fields have 5");
  check({.ranks = {n, 1}}, 8, 0, "\"v\" of extents (8, 1) does not fit");
  if (n == 1) return;
  check({.ranks = {n, 1}}, 8, 9, "faces of two neighbours differ");
  check({.ranks = {n, 1}, .corners = odd}, 8, 8, "with corners");
}

TEST_CASE("calls that all ranks get wrong are explained, and the plan goes on",
          "[sets_max_peers]") {
  for (const int max_peers : peer_limits()) {
    const Context ctx = context_with(max_peers);
    const Ring ring(ctx, 6);
    check_mentions(error_of_gather(ctx, ring.halo, Ring::Rows("w", 3, 7)),
                   {"\"w\" of extents (3, 7)", "(3, 6)"});
    check_mentions(error_of_gather(ctx, ring.halo, ring.u, ring.u), {"more than the 4 bytes"});
    check_mentions(error_of([&] { ring.halo.gather_end(Exec(), ring.u); }),
                   {"gather_end", "no call"});
    ring.write(Exec());
    ring.halo.gather_begin(Exec(), ring.u);
    check_mentions(error_of_gather(ctx, ring.halo, ring.u), {"has not ended"});
    check_mentions(error_of([&] { ring.halo.scatter_end(Exec(), Irida::Max{}, ring.u); }),
                   {"not those of the call"});
    ring.halo.gather_end(Exec(), ring.u);
    ring.check(Exec());
    ring.step(Exec());
    ctx.fence();
    CHECK(ring.wrong.total() == 0);
  }
}

TEST_CASE("a rank whose peers have failed does not leave its other neighbours waiting",
          "[sets_max_peers]") {
  if (world_size() != 3) SKIP("needs 3 ranks");
  const Context ctx = context_with(2, 600);
  const Ring ring(ctx, 6);
  ring.write(Exec());
  if (ctx.rank() == 0) {
    using namespace Irida::Impl;
    post_fatal_failure(ctx.impl_state().status_page(),
                       {Activity::Collective, Fault::TimedOut, 1, 1, 0, 0});
  }
  MPI_Barrier(MPI_COMM_WORLD);
  check_mentions(error_of_gather(ctx, ring.halo, ring.u),
                 {ctx.rank() == 2 ? "threw an error instead" : "timed out"});
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("a neighbour that differs, refuses or is absent is named", "[sets_max_peers]") {
  require_ranks(2);
  const bool borders = Test::borders(0);
  for (const int max_peers : peer_limits()) {
    for (const std::string_view fault : {"called", "threw an error instead", "rank 0"}) {
      CAPTURE(max_peers, fault);
      const Context ctx = context_with(max_peers, fault == "rank 0" ? 1 : 4);
      const Ring ring(ctx, 6);
      ring.write(Exec());
      // This rank finds its group broken and gives up, which must not hide the cause from the next.
      if (ctx.rank() == 2 && !borders && max_peers == 2) delay(50'000);
      const bool sees_cause = !on_gpu || max_peers != 2;
      if (ctx.rank() != 0) {
        const std::string message = error_of_gather(ctx, ring.halo, ring.u);
        if (borders) check_mentions(message, {"Irida::Halo::gather"});
        if (borders && sees_cause) check_mentions(message, {"rank 0", fault});
      } else if (fault == "called") {
        check_mentions(error_of_gather<Irida::Disagreement>(
                           ctx, ring.halo, Kokkos::View<float**, Memory>("w", 3, 6)),
                       {sees_cause ? "of float" : "Irida::Halo::gather"});
      } else if (fault != "rank 0") {
        check_mentions(
            error_of_gather<Irida::InvalidArgument>(ctx, ring.halo, Ring::Rows("w", 3, 7)),
            {"does not fit"});
      }
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
}
