#include <support/Testing.hpp>

using namespace Test;
using Irida::Compare;
using Flags = Irida::SymmetricView<std::uint64_t*>;

TEST_CASE("data that is put before a signal is there after the wait", "[direct]") {
  const Context ctx = make_reaching_context();
  // Each round needs every rank to run, which is slow where ranks outnumber cores.
  const int rounds =
      sized(ctx.all_are_peers() && (ctx.size() <= 2 || on_gpu) ? 100'000 : 5'000, 100);
  const Irida::SymmetricView<std::uint64_t*> inbox(ctx, "inbox", 64);
  const Kokkos::View<std::uint64_t*> outbox("outbox", 64);
  const Flags flags(ctx, "flags", 2);
  const auto dev = ctx.device();
  const int next = next_rank(), previous = next_rank(-1);
  const Tally wrong;
  Kokkos::parallel_for(
      Teams(1, on_gpu ? 64 : 1), KOKKOS_LAMBDA(const Member& team) {
        for (int round = 1; round <= rounds; ++round) {
          const auto elements = Kokkos::TeamThreadRange(team, 64);
          Kokkos::parallel_for(elements, [&](int i) { outbox(i) = noise(dev.rank(), i, round); });
          dev.put_signal(team, inbox, outbox, &flags(0), round, next);
          if (!dev.wait_until(team, &flags(0), Compare::Equal, round)) return;
          Kokkos::parallel_for(
              elements, [&](int i) { wrong.count_if(inbox(i) != noise(previous, i, round)); });
          dev.signal(team, &flags(1), round, previous);
          if (!dev.wait_until(team, &flags(1), Compare::GreaterEqual, round)) return;
        }
      });
  ctx.fence(Exec());
  CHECK(wrong.total() == 0);
  CHECK(on_host(flags.local())(1) == static_cast<std::uint64_t>(rounds));
}

TEST_CASE("no chunk is read early when the first is held back", "[direct]") {
  const Context ctx = make_reaching_context();
  constexpr int chunks = 8;
  const int length = sized(5000, 300);
  const Irida::SymmetricView<int*> inbox(ctx, "inbox", chunks * length);
  const Kokkos::View<int*> outbox("outbox", chunks * length);
  const Flags flags(ctx, "flags", chunks);
  fill(outbox, ctx.rank());
  const auto dev = ctx.device();
  const int next = next_rank(), previous = next_rank(-1);
  Kokkos::parallel_for(
      Teams(chunks, Kokkos::AUTO), KOKKOS_LAMBDA(const Member& team) {
        const int chunk = team.league_rank();
        const Kokkos::pair part(chunk * length, (chunk + 1) * length);
        if (chunk == 0 && dev.rank() % 2 == 0) linger(20'000);
        dev.put_signal(team, Irida::subview(inbox, part), Kokkos::subview(outbox, part),
                       &flags(chunk), 1, next);
      });
  const Tally wrong;
  Kokkos::parallel_for(
      Range(0, chunks), KOKKOS_LAMBDA(int chunk) {
        wrong.count_if(!dev.wait_until(&flags(chunk), Compare::NotEqual, 0));
        for (int i = chunk * length; i < (chunk + 1) * length; ++i)
          wrong.count_if(inbox(i) != sample(previous, i));
      });
  ctx.fence(Exec());
  CHECK(wrong.total() == 0);
}

TEST_CASE("a wait ends when its comparison holds, and otherwise times out with the values") {
  const Context ctx(MPI_COMM_SELF, {.heap_bytes = mebibyte, .timeout_seconds = 0.02});
  const Flags flag(ctx, "flag", 1);
  const Kokkos::View<int> result("result");
  const auto dev = ctx.device();
  const std::vector<std::pair<Compare, std::string_view>> holds_for_4_5_6{
      {Compare::Equal, "-y-"},        {Compare::NotEqual, "y-y"}, {Compare::Greater, "y--"},
      {Compare::GreaterEqual, "yy-"}, {Compare::Less, "--y"},     {Compare::LessEqual, "-yy"}};
  for (const auto& row : holds_for_4_5_6) {
    const Compare compare = row.first;
    for (std::uint64_t value = 4; value <= 6; ++value) {
      Kokkos::parallel_for(
          Range(0, 1), KOKKOS_LAMBDA(int) {
            dev.signal(&flag(0), 5, 0);
            result() = dev.wait_until(&flag(0), compare, value) ? 1 : 0;
          });
      const bool holds = row.second[value - 4] == 'y';
      CHECK(on_host(result)() == (holds ? 1 : 0));
      if (holds) continue;
      check_mentions(error_of<Irida::Timeout>([&] { ctx.fence(); }),
                     {"wait_until", "0.02 s", "compared with " + std::to_string(value), "holds 5"});
    }
  }
}

TEST_CASE("after one time-out, a kernel's other waits give up too") {
  // On an emulator, even a wait that gives up can take more than a second.
  const double timeout_seconds = sized(1.5, 8.0);
  const int waits = sized(500, 10);
  const double began = MPI_Wtime();
  const Context ctx(MPI_COMM_SELF, {.heap_bytes = mebibyte, .timeout_seconds = timeout_seconds});
  const Flags flag(ctx, "flag", 1);
  const auto dev = ctx.device();
  const std::uint64_t clock_khz = ctx.impl_state().peers().gpu.clock_khz;
  const auto timeout_nanoseconds = static_cast<std::uint64_t>(timeout_seconds * 1e9);
  const Tally failed, timed_out;
  Kokkos::parallel_for(
      Range(0, 1), KOKKOS_LAMBDA(int) {
        // A wait returns false whether it gives up or times out, so only the clock tells which.
        for (int i = 0; i < waits; ++i) {
          const std::uint64_t start = Irida::Impl::Arch::nanoseconds(clock_khz);
          failed.count_if(!dev.wait_until(&flag(0), Compare::Equal, 1));
          const bool took_full_time =
              Irida::Impl::Arch::nanoseconds(clock_khz) - start >= timeout_nanoseconds;
          timed_out.count_if(took_full_time);
          if (took_full_time && i > 0) return;  // the test has failed; the rest would take minutes
        }
      });
  CHECK_THROWS_AS(ctx.fence(), Irida::Timeout);
  CHECK(timed_out.total() == 1);
  CHECK(failed.total() == waits);
  CHECK(MPI_Wtime() - began < timeout_seconds * waits);
}

TEST_CASE("after an access has failed, a wait gives up before its time-out") {
  constexpr double timeout_seconds = 20;
  const Context ctx(MPI_COMM_SELF, {.heap_bytes = mebibyte, .timeout_seconds = timeout_seconds});
  const Flags flag(ctx, "flag", 1);
  const auto dev = ctx.device();
  const Tally failed;
  const double began = MPI_Wtime();
  Kokkos::parallel_for(
      Range(0, 1), KOKKOS_LAMBDA(int) {
        dev.signal(&flag(0), 1, dev.size());
        failed.count_if(!dev.wait_until(&flag(0), Compare::Equal, 1));
      });
  check_mentions(error_of<Irida::InvalidArgument>([&] { ctx.fence(); }), {"out of range"});
  CHECK(failed.total() == 1);
  CHECK(MPI_Wtime() - began < timeout_seconds);
}
