#include <support/Arena.hpp>
#include <support/Launches.hpp>
#include <support/Mishaps.hpp>
#include <support/Replay.hpp>

namespace Messages {

using namespace Test;

template <class T>
void check_random_shifts(const Context& ctx, int cases, Random& random) {
  Arena<T> sent(ctx, 1 << 19), received(ctx, 1 << 19);
  Random own(noise(ctx.rank(), 5));
  for (int round = 0; round < cases; ++round) {
    // Each rank's message has extents of its own.
    std::vector<Extents> extents;
    for (int rank = 0; rank < ctx.size(); ++rank) {
      const int longest = pick(random, 3) == 0 ? sized(60, 25) : 5;
      extents.push_back(
          {pick(random, longest), 1 + pick(random, longest), 1 + pick(random, longest)});
    }
    const int step = pick(random, ctx.size());
    const int from = next_rank(-step), to = next_rank(step);
    CAPTURE(round, step, extents[ctx.rank()], extents[from]);
    const Geometry in = sent.place(extents[ctx.rank()], random_placement(own));
    const Geometry out = received.place(extents[from], random_placement(own));
    sent.expect(in, noisy_values<T>(size_of(in.extents), ctx.rank(), round).data());
    sent.upload();
    received.upload();
    skew(round);
    // Every ring has a rank that sends to a higher one. If those receive first, all can use two
    // calls.
    if (step == 0 || pick(own, 2) == 0) {
      Irida::send_receive(Exec(), ctx, received.view(out), from, sent.view(in), to);
    } else {
      if (ctx.rank() < to) Irida::receive(Exec(), ctx, received.view(out), from);
      Irida::send(Exec(), ctx, sent.view(in), to);
      if (ctx.rank() > to) Irida::receive(Exec(), ctx, received.view(out), from);
    }
    ctx.fence();
    received.expect(out, noisy_values<T>(size_of(out.extents), from, round).data());
    REQUIRE(received.wrong() + sent.wrong() == 0);
  }
}

TEST_CASE("messages of any extents arrive in any layout") {
  const Context ctx = make_context(32 * mebibyte);
  Random random(41);
  check_random_shifts<double>(ctx, sized(25, 6), random);
  check_random_shifts<std::array<char, 3>>(ctx, sized(10, 3), random);
}

TEST_CASE("what fits in the buffer is sent before any receive, and arrives in order") {
  for (const std::size_t workspace : {64 * mebibyte, mebibyte}) {
    const Context ctx(
        MPI_COMM_WORLD,
        {.heap_bytes = mebibyte, .timeout_seconds = 60, .workspace_bytes = workspace});
    const int promised =
        static_cast<int>(std::min<std::size_t>(64 << 10, workspace / 32 / ctx.size()));
    for (const int messages : {1, 3, sized(promised, 2048) / 256}) {
      const Ints u("u", (promised / messages - 256) / 4);
      for (int m = 0; m < messages; ++m) {
        fill(u, ctx.rank(), m);
        Irida::send(Exec(), ctx, u, next_rank());
      }
      ctx.fence();
      MPI_Barrier(MPI_COMM_WORLD);
      int wrong = 0;
      for (int m = 0; m < messages; ++m) {
        Irida::receive(Exec(), ctx, u, next_rank(-1));
        wrong += wrong_samples(u, next_rank(-1), m);
      }
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("send_receive goes on receiving while its send is held up, and others take no part") {
  require_ranks(3);
  const Context ctx = make_context();
  const Ints first("first", sized(3'000'000, 100'000)), second("second", first.size());
  fill(first, ctx.rank());
  if (ctx.rank() == 0) {
    Irida::send_receive(Exec(), ctx, second, 2, first, 1);
  } else if (ctx.rank() == 1) {
    Irida::receive(Exec(), ctx, second, 2);
    Irida::receive(Exec(), ctx, first, 0);
  } else if (ctx.rank() == 2) {
    for (const int to : {0, 1}) Irida::send(Exec(), ctx, first, to);
  }
  ctx.fence();
  if (ctx.rank() < 2) CHECK(wrong_samples(second, 2) + wrong_samples(first, 0) == 0);
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("among peers a message is one launch without a fence, and can be replayed",
          "[first_call]") {
  if (!can_replay) SKIP("graphs are captured from GPU streams");
  const Context ctx = make_peer_context();
  const Ints u("u", 30'001), v("v", u.size());
  fill(u, ctx.rank());
  const auto two_shifts = [&](const Exec& exec) {
    Irida::send_receive(exec, ctx, v, next_rank(-1), u, next_rank());
    Irida::send_receive(exec, ctx, u, next_rank(-1), v, next_rank());
  };
  const int replays = sized(30, 2);
  replay(replays, two_shifts);
  const ToolCounts counts = count_during([&] { two_shifts(Exec()); });
  ctx.fence();
  CHECK(std::pair(counts.own_launches, counts.fences) == std::pair(2, 0));
  CHECK(wrong_samples(u, next_rank(-2 * (replays + 1) % ctx.size())) == 0);
}

TEST_CASE("messages that all ranks get wrong are named, and later ones arrive") {
  const Context ctx = make_context();
  const Ints u("u", 100), v("v", 100);
  const auto error_in = [](const auto& action) { return error_of<Irida::InvalidArgument>(action); };
  check_mentions(error_in([&] { Irida::send(Exec(), ctx, u, ctx.size()); }),
                 {"Irida::send", "out of range"});
  check_mentions(
      error_in([&] { Irida::send_receive(Exec(), ctx, u, next_rank(-1), u, next_rank()); }),
      {"overlap"});
  const Kokkos::View<int, Memory> nothing;
  check_mentions(error_in([&] { Irida::send(Exec(), ctx, nothing, next_rank()); }), {"no memory"});
  check_mentions(error_in([&] { Irida::receive(Exec(), ctx, nothing, next_rank(-1)); }),
                 {"no memory"});

  // As at the ends of a row of ranks.
  fill(u, ctx.rank());
  fill(v, ctx.rank(), 1);
  const bool is_first = ctx.rank() == 0, is_last = ctx.rank() == ctx.size() - 1;
  Irida::send_receive(Exec(), ctx, v, is_first ? MPI_PROC_NULL : ctx.rank() - 1, u,
                      is_last ? MPI_PROC_NULL : ctx.rank() + 1);
  ctx.fence();
  CHECK((is_first ? wrong_samples(v, 0, 1) : wrong_samples(v, ctx.rank() - 1)) == 0);
  check_mentions(error_in([&] { Irida::send(Exec(), ctx, Ints("long", 1 << 20), ctx.rank()); }),
                 {"for ever"});
}

}  // namespace Messages
