// Ranks that come late or leave early, and objects that outlive their context.

#include <support/Mishaps.hpp>
#include <support/Replay.hpp>

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <stdexcept>

using namespace Test;
using Irida::Disagreement;

TEST_CASE("a rank that reaches the constructor too late throws too, and all can try again") {
  require_ranks(2);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm comm = MPI_COMM_NULL;  // never freed, since calls are left pending on it for a while
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const bool is_late = world_rank() == 1;
  if (is_late) MPI_Barrier(MPI_COMM_WORLD);
  check_mentions(
      error_of<Irida::Timeout>([&] { const Context ctx(comm, {mebibyte, is_late ? 600 : 0.1}); }),
      {is_late ? "gave up waiting" : "waited 0.1 s", "IRIDA_TIMEOUT"});
  if (!is_late) MPI_Barrier(MPI_COMM_WORLD);
  check_works(Context(comm, {mebibyte, 60}));
}

TEST_CASE("the ranks that wait for one that has left are told, in every kind of call") {
  require_ranks(2);
  const Kokkos::View<float**, Memory> c("c", 4, 4), a("a", 4, 4);
  const Ints u("u", 100'000);
  for (const int max_peers : peer_limits()) {
    for (const std::string_view call :
         {"all_reduce", "SymmetricView", "Halo", "gemm_all_reduce", "gather"}) {
      CAPTURE(max_peers, call);
      {
        const Context ctx = context_with(max_peers);
        const Row row(ctx);
        const auto make_call = [&] {
          if (call == "all_reduce") Irida::all_reduce(Exec(), ctx, u, u);
          if (call == "SymmetricView") Irida::SymmetricView<int*>(ctx, "late", 1);
          if (call == "Halo") Row{ctx};
          if (call == "gemm_all_reduce") Irida::gemm_all_reduce(Exec(), ctx, c, a, a);
          if (call == "gather") row.halo.gather(Exec(), row.u);
        };
        if (ctx.rank() != 1) {
          const std::string message = error_by_fence<Disagreement>(ctx, make_call);
          if (call != "gather" || borders(1))
            check_mentions(message, {call, "rank 1 has destroyed its context"});
          settle(ctx);  // the others keep their contexts meanwhile
        }
      }
      if (world_rank() == 1) MPI_Barrier(MPI_COMM_WORLD);
    }
  }
}

TEST_CASE("peers that wait for a rank that left after a time-out learn of the time-out") {
  require_ranks(2);
  if (world_rank() == 1) {
    const Context ctx = context_with(0);
    ctx.impl_state().set_timeout(0.1);
    CHECK_THROWS_AS(Irida::SymmetricView<int*>(ctx, "alone", 1), Irida::Timeout);
  } else {
    const Context ctx = context_with(0);
    check_mentions(error_by_fence<Disagreement>(ctx, [&] { Irida::barrier(Exec(), ctx); }),
                   {"rank 1 has destroyed its context", "waited 0.1 s"});
  }
}

TEST_CASE("a rank may leave right after its last call, however slow the others are") {
  for (const int max_peers : peer_limits()) {
    for (int round = 0; round < sized(6, 2); ++round) {
      const Context ctx = context_with(max_peers);
      const Row row(ctx, 20'000);
      row.write(round);
      skew(round, 5000);
      row.halo.gather_begin(Exec(), row.u);
      skew(round + 1, 20'000);
      row.halo.gather_end(Exec(), row.u);
      ctx.fence();
      CHECK(row.wrong_ghosts(round) == 0);
    }
  }
}

void wait_for_a_signal(const Context& ctx, const Irida::SymmetricView<std::uint64_t>& flag) {
  const auto dev = ctx.device();
  Kokkos::parallel_for(
      Range(0, 1), KOKKOS_LAMBDA(int) { dev.wait_until(&flag(), Irida::Compare::Equal, 1); });
}

TEST_CASE("a wait for a signal ends once exceptions have taken all other peers away") {
  require_ranks(2);
  try {
    const Context ctx = make_peer_context();
    const Irida::SymmetricView<std::uint64_t> flag(ctx, "flag");
    if (ctx.rank() != 0) throw std::domain_error("bad input");
    check_mentions(error_by_fence<Disagreement>(ctx, [&] { wait_for_a_signal(ctx, flag); }),
                   {"no signal will come"});
  } catch (const std::domain_error&) {
    CHECK(world_rank() != 0);
  }
}

void sum_in_a_team(const Irida::TeamWorkspace::Slot& slot, const Irida::TraceLabel& label,
                   const Ints& u) {
  Kokkos::parallel_for(
      Teams(1, Kokkos::AUTO), KOKKOS_LAMBDA(const Member& team) {
        const Irida::TraceSpan span(label, team);
        Irida::Team::all_reduce(team, slot, u, u);
      });
}

TEST_CASE("a slot taken on the host, and a label, outlive their traced contexts") {
  static_cast<void>(make_peer_context());
  const std::string file = "lifetimes." + std::to_string(getpid()) + ".json";
  const Irida::ContextOptions options{.heap_bytes = mebibyte, .trace_file = file};
  {
    const Irida::TraceLabel label(Context(MPI_COMM_WORLD, options), "gone");
    const auto slot =
        std::make_unique<Irida::TeamWorkspace>(Context(MPI_COMM_WORLD, options), 2)->slot(1);
    const Ints u("u", 3000);
    fill(u, world_rank());
    sum_in_a_team(slot, label, u);
    CHECK(wrong_sums(u, 0, world_size()) == 0);
  }
  CHECK(std::filesystem::remove(file));
}

TEST_CASE("a context that was moved from says so") {
  std::optional ctx = make_context();
  const Context other = std::move(*ctx);
  const Context& empty = *ctx;
  check_mentions(error_of<Irida::InvalidArgument>([&] { Irida::barrier(Exec(), empty); }),
                 {"moved from"});
  CHECK_THROWS_AS(empty.rank(), Irida::InvalidArgument);
  CHECK_THROWS_AS(empty.fence(), Irida::InvalidArgument);
  CHECK_THROWS_AS(Irida::SymmetricView<int*>(empty, "u", 1), Irida::InvalidArgument);
  check_works(other);
}

TEST_CASE("replaying a product that was captured on the default instance spares later views") {
  if (!can_replay) SKIP("graphs are captured from GPU streams");
  const Context ctx = make_peer_context();
  const int n = sized(256, 32);
  const Kokkos::View<float**, Memory> a("a", n * ctx.size(), n), b("b", n, n), c("c", n, n);
  for (const auto& matrix : {a, b})
    fill(Kokkos::View<float*, Memory>(matrix.data(), matrix.span()), ctx.rank());
  Irida::SymmetricView<int*> later;
  replay_on(
      Exec(), 3, [&](const Exec& exec) { Irida::gemm_reduce_scatter(exec, ctx, c, a, b); },
      [&] {
        later = Irida::SymmetricView<int*>(ctx, "later", ctx.heap_bytes() / sizeof(int));
        fill(later, ctx.rank());
      });
  ctx.fence();
  CHECK(wrong_samples(later, ctx.rank()) == 0);
  CHECK(on_host(c)(n - 1, n - 1) >= static_cast<float>(n * ctx.size()));
}
