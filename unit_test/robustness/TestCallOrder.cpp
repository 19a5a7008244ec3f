// Calls that are refused, skipped, or made in two parts, and the calls that follow them.

#include <support/Mishaps.hpp>

using namespace Test;
using Irida::Disagreement;
using Irida::InvalidArgument;

TEST_CASE("an end with other fields than its begin is refused, and the right end follows") {
  for (const int max_peers : peer_limits()) {
    const Context ctx = context_with(max_peers);
    const Row first(ctx), second(ctx);
    const Irida::Halo<1> halo(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, first.u, second.u);
    first.write(1);
    second.write(2);
    halo.gather_begin(Exec(), first.u, second.u);
    check_mentions(error_of<InvalidArgument>([&] { halo.gather_end(Exec(), second.u, first.u); }),
                   {"not those of the call that began"});
    halo.gather_end(Exec(), first.u, second.u);
    CHECK(first.wrong_ghosts(1) + second.wrong_ghosts(2) == 0);

    halo.scatter_begin(Exec(), Irida::Max{}, first.u);
    CHECK_THROWS_AS(halo.scatter_end(Exec(), Irida::Max{}, second.u), InvalidArgument);
    halo.scatter_end(Exec(), Irida::Max{}, first.u);
    check_works(ctx);
  }
}

TEST_CASE("a begin that is refused because the last has not ended fails the neighbours") {
  require_ranks(2);
  for (const int max_peers : peer_limits()) {
    // The longer messages are too long for MPI to send before they are received.
    for (const int components : {5, 20'000}) {
      CAPTURE(max_peers, components);
      const Context ctx = context_with(max_peers);
      const Row row(ctx, components);
      row.write(1);
      row.halo.gather_begin(Exec(), row.u);
      if (ctx.rank() != 0) row.halo.gather_end(Exec(), row.u);
      ctx.fence();
      MPI_Barrier(MPI_COMM_WORLD);

      row.write(2);
      const auto gather = [&] { row.halo.gather(Exec(), row.u); };
      if (ctx.rank() == 0) {
        check_mentions(error_of<InvalidArgument>(gather), {"has not ended"});
      } else if (borders(0)) {
        check_mentions(error_by_fence<Disagreement>(ctx, gather),
                       {"rank 0 threw an error instead"});
      } else {
        error_by_fence<Disagreement>(ctx, gather);
      }
      settle(ctx);
    }
  }
}

TEST_CASE("ranks may mix the two forms of a call, and later refusals are still understood") {
  require_ranks(2);
  const Context ctx = make_peer_context();
  const Row row(ctx);
  for (int step = 0; step < 5; ++step) {
    if (ctx.rank() == 0) {
      row.halo.gather_begin(Exec(), row.u);
      row.halo.gather_end(Exec(), row.u);
    } else {
      row.halo.gather(Exec(), row.u);
    }
  }
  const Ints u("u", 3);
  CHECK_THROWS_AS(Irida::broadcast(Exec(), ctx, u, 99), InvalidArgument);
  for (int step = 0; step < 8; ++step) {
    if (ctx.rank() == 0) delay(20'000);  // long enough for the others to look for a refusal
    check_works(ctx);
  }
  MPI_Barrier(MPI_COMM_WORLD);

  // The others are told even if the rank has refused many more calls by the time they look.
  if (ctx.rank() == 0) {
    for (int step = 0; step < 200; ++step) error_of([&] { Irida::broadcast(Exec(), ctx, u, 99); });
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (ctx.rank() != 0) {
    check_mentions(error_by_fence<Disagreement>(ctx, [&] { Irida::broadcast(Exec(), ctx, u, 0); }),
                   {"rank 0 threw an error instead"});
  }
  settle(ctx);
}

TEST_CASE("a rank without neighbours may skip a plan's calls, and its refusals too") {
  require_ranks(3);
  const Context ctx = make_peer_context();
  const Ints x("x", 2);
  std::vector<Irida::Import> imports;
  if (ctx.rank() < 2) imports.push_back({1 - ctx.rank(), 0, 1});
  const Irida::Exchange pair(ctx, imports, x);
  if (ctx.rank() < 2) {
    CHECK_THROWS_AS(pair.gather(Exec(), Ints("too short", 1)), InvalidArgument);
    pair.gather(Exec(), x);
  }
  for (int step = 0; step < 3; ++step) {
    skew(step, 20'000);
    check_works(ctx);
  }
}

TEST_CASE("a call that reports an invalid access can be made again, and the context works") {
  for (const int max_peers : peer_limits()) {
    const Context ctx = context_with(max_peers);
    const auto twice_on_rank_zero = [&](const auto& call) {
      if (ctx.rank() == 0) {
        make_invalid_access(ctx);
        check_mentions(error_of<InvalidArgument>(call), {"DeviceContext::signal", "rank 99"});
        delay(20'000);
      }
      call();
    };
    const Row row(ctx);
    row.write(1);
    twice_on_rank_zero([&] { row.halo.gather_begin(Exec(), row.u); });
    twice_on_rank_zero([&] { row.halo.gather_end(Exec(), row.u); });
    CHECK(row.wrong_ghosts(1) == 0);

    const Ints u("u", 1000);
    fill(u, ctx.rank());
    twice_on_rank_zero([&] { Irida::all_reduce(Exec(), ctx, u, u); });
    CHECK(wrong_sums(u, 0, ctx.size()) == 0);
    twice_on_rank_zero([&] { Irida::barrier(Exec(), ctx); });
    check_works(ctx);
  }
}

TEST_CASE("a call that reported an invalid access is not paired with the next step's") {
  require_ranks(2);
  for (const int max_peers : {0, 1}) {
    for (const bool is_halo : {false, true}) {
      CAPTURE(max_peers, is_halo);
      const Context ctx = context_with(max_peers);
      const Row row(ctx);
      const auto step = [&](int number) {
        row.write(number);
        is_halo ? row.halo.gather(Exec(), row.u) : Irida::all_reduce(Exec(), ctx, row.u, row.u);
      };
      const auto first_step = [&] { step(1); };
      if (ctx.rank() == 0) {
        make_invalid_access(ctx);
        CHECK_THROWS_AS(step(1), InvalidArgument);
        error_by_fence<Disagreement>(ctx, [&] { step(2); });
      } else {
        const std::string message = error_by_fence<Disagreement>(ctx, first_step);
        if (!is_halo || borders(0)) check_mentions(message, {"rank 0"});
        if (!is_halo && ctx.impl_state().survives_disagreement()) step(2);
      }
      settle(ctx);
    }
  }
}

TEST_CASE("too small an output of all_to_all_v has a type of its own") {
  static_assert(std::is_base_of_v<InvalidArgument, Irida::OutputTooSmall>);
  const Context ctx = make_context();
  const Ints in("in", 2 * ctx.size()), out("out", 2 * ctx.size() - (ctx.rank() == 0 ? 1 : 0));
  std::vector<std::size_t> sent(ctx.size(), 2), received(ctx.size());
  CHECK_THROWS_AS(Irida::all_to_all_v(Exec(), ctx, out, received, in, sent), Irida::OutputTooSmall);
  CHECK(received == sent);
  check_works(ctx);
}
