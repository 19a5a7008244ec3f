#include <support/Exercise.hpp>
#include <support/FakeGpu.hpp>
#include <support/Replay.hpp>

#include <impl/dense/Irida_Call.hpp>

using namespace Test;

TEST_CASE("buffers are the user's again as soon as a call has completed") {
  const Context ctx = make_context(32 * mebibyte);
  const std::array counts{1, sized(65'537, 1025), 17, sized(262'144, 8192)};
  const Exercise exercise(ctx, counts.back() / static_cast<std::size_t>(ctx.size()) + 1);
  const auto calls = all_calls();
  Random shared(6), own(noise(ctx.rank(), 6));
  const int rounds = sized(ctx.size() == 4 && ctx.impl_state().all_are_peers() ? 2000 : 300, 40);
  for (int round = 0; round < rounds; ++round) {
    const auto [collective, algorithm] =
        calls[static_cast<std::size_t>(pick(shared, std::ssize(calls)))];
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
    const int total = counts[static_cast<std::size_t>(round % 4)];
    const bool mixed = pick(shared, 3) == 0;
    skew(round / 4);
    exercise.run(
        Exec(), collective,
        {.count = traits.split_in || traits.split_out ? std::max(1, total / ctx.size()) : total,
         .root = pick(shared, ctx.size()),
         .symmetric = !mixed || pick(own, 2) == 0,
         .config = {algorithm}});
  }
  CHECK(exercise.wrong() == 0);
  CHECK(exercise.rounds() == rounds);
}

TEST_CASE("a call waits for the input of a rank that comes late") {
  const Context ctx = make_context();
  const Exercise exercise(ctx, 20'000);
  int round = 0;
  for (const auto& [collective, algorithm] : all_calls()) {
    skew(++round, 20'000);
    exercise.run(Exec(), collective, {.count = sized(20'000, 500), .config = {algorithm}});
  }
  CHECK(exercise.wrong() == 0);
}

TEST_CASE("a call on the host first finishes the work that is queued on its instance",
          "[sets_max_peers]") {
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD,
                                              {.heap_bytes = mebibyte, .max_peers = 0});
  const Irida::SymmetricView<int, Kokkos::HostSpace> u(ctx, "u");
  // An instance that runs its one queued kernel only when it is fenced.
  const Kokkos::DefaultHostExecutionSpace exec;
  const auto run_queued_kernel = [&](const std::string&) { u() = sample(ctx.rank(), 0); };
  Irida::Impl::Instance instance = Irida::Impl::instance_of(exec);
  instance.wait = run_queued_kernel;

  Irida::Impl::run_barrier(ctx.impl_state(), instance, {});
  for (int rank = 0; rank < ctx.size(); ++rank) {
    if (ctx.is_peer(rank)) CHECK(u.remote(rank)() == sample(rank, 0));
  }
}

TEST_CASE("a call waits for a slow kernel before it on the instance") {
  require_asynchronous_launches();
  const Context ctx = make_context();
  const Exercise exercise(ctx, 20'000);
  int round = 0;
  for (const auto& [collective, algorithm] : all_calls()) {
    const bool slow = ++round % ctx.size() == ctx.rank();
    exercise.run(Exec(), collective,
                 {.count = sized(20'000, 500),
                  .slow_microseconds = slow ? 20'000 : 0,
                  .config = {algorithm}});
  }
  CHECK(exercise.wrong() == 0);
}

TEST_CASE("a barrier lets no rank through early") {
  const Context ctx = make_peer_context();
  const Irida::SymmetricView<int*> u(ctx, "u", 500);
  for (int round = 0; round < sized(100, 12); ++round) {
    skew(round);
    fill(u.remote(next_rank()), ctx.rank(), round);
    Irida::barrier(Exec(), ctx);
    REQUIRE(wrong_samples(u, next_rank(-1), round) == 0);
    Irida::barrier(Exec(), ctx);
  }
}

TEST_CASE("a captured graph gives fresh results on every replay", "[first_call]") {
  if (!can_replay) SKIP("graphs are captured from GPU streams");
  const Context ctx = make_peer_context();
  const Exercise exercise(ctx, 100'000 / static_cast<std::size_t>(ctx.size()));
  auto calls = all_calls();
  // The counts of uneven blocks come from the host.
  std::erase_if(calls, [](const auto& call) { return Irida::Impl::traits_of(call.first).uneven; });
  const int replays = sized(100, 3);
  replay(replays, [&](const Exec& exec) {
    for (const auto& [collective, algorithm] : calls) {
      exercise.run(exec, collective, {.count = 7, .config = {algorithm}});
      exercise.run(exec, collective,
                   {.count = sized(100'000, 2000) / ctx.size(), .config = {algorithm}});
    }
  });
  CHECK(exercise.wrong() == 0);
  CHECK(exercise.rounds() == std::ssize(calls) * 2 * replays);
}

TEST_CASE("one team, and ten times more than fit, both finish") {
  const Context ctx = make_context(32 * mebibyte);
  const Exercise exercise(ctx, 300'000);
  for (const auto& [collective, algorithm] : all_calls()) {
    for (const int teams : {1, 20 * ctx.resident_teams(), ctx.rank() % 2 == 0 ? 1 : 0}) {
      exercise.run(
          Exec(), collective,
          {.count = sized(300'000, 9000) / ctx.size(), .config = {algorithm, teams, 8192}});
    }
  }
  CHECK(exercise.wrong() == 0);
}

TEST_CASE("calls from two instances keep their order") {
  require_asynchronous_launches();
  const Context ctx = make_context();
  std::vector<Exec> instances{Exec(), Exec()};
  if (on_gpu) instances = Kokkos::Experimental::partition_space(Exec(), std::vector{1, 1});
  instances.emplace_back();
  const std::array exercises{Exercise(ctx, 30'000), Exercise(ctx, 30'000), Exercise(ctx, 30'000)};
  Kokkos::fence();
  for (int round = 0; round < sized(60, 12); ++round) {
    // Each rank is slow on another instance, so without order they would pair different calls.
    const auto which = static_cast<std::size_t>(round % 3);
    exercises[which].run(
        instances[which], Collective::AllReduce,
        {.count = sized(30'000, 1000), .slow_microseconds = round % 3 == ctx.rank() % 3 ? 300 : 0});
  }
  for (const Exercise& exercise : exercises) CHECK(exercise.wrong() == 0);
}

TEST_CASE("a GPU stream waits for the last call's stream, and never the host") {
  using namespace Irida::Impl;
  std::string usual = "default", other = "other", capturing = "capturing";
  const auto gpu = std::make_shared<FakeGpu>(0);
  ContextState state(MPI_COMM_SELF, {mebibyte, 60, 0, mebibyte}, {HeapKind::Device, gpu, &usual});
  CallRequest request{};
  request.in.element_bytes = request.out.element_bytes = 1;
  const CallNames names;
  const auto fence = [&](const std::string&) { gpu->stream_calls.push_back("fence"); };
  for (std::string* stream : {&usual, &usual, &other, &capturing, &usual, &usual}) {
    const Instance instance{.is_gpu = true, .stream = stream, .wait = fence};
    Call call(state, instance, request, names);
    call.launch(
        call.plan(), [&](const std::string&, int) { gpu->stream_calls.push_back("launch"); },
        [](int, int) {});
  }
  const std::vector<std::string> expected{
      "launch",       "launch", "record default", "wait other", "launch",
      "record other", "launch", "wait default",   "launch",     "launch"};
  CHECK(gpu->stream_calls == expected);
}

TEST_CASE("a second thread in the same context is refused", "[sets_max_peers]") {
  require_ranks(2);
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {mebibyte, 60, 0});
  const Kokkos::DefaultHostExecutionSpace exec;
  if (ctx.rank() == 0) {
    // The other ranks are held back, so the first thread stays in its call.
    std::thread first([&] { Irida::barrier(exec, ctx); });
    while (!Irida::Impl::RuntimeState::of(ctx.impl_state()).busy) std::this_thread::yield();
    check_mentions(error_of([&] { Irida::barrier(exec, ctx); }), {"another thread"});
    MPI_Barrier(MPI_COMM_WORLD);
    first.join();
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
    Irida::barrier(exec, ctx);
  }
  CHECK_NOTHROW(Irida::barrier(exec, ctx));
}

TEST_CASE("two halves of the ranks reduce at the same time", "[sets_max_peers]") {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, world_rank(), &part);
  const Context ctx(part, {.heap_bytes = 8 * mebibyte, .max_peers = 0});
  const Irida::SymmetricView<float*> u(ctx, "u", sized(mebibyte, mebibyte / 64));
  int expected = 0;  // 6 and 9 on six ranks
  for (int rank = world_rank() % 2; rank < world_size(); rank += 2) expected += rank;
  for (int round = 1; round <= 5; ++round) {
    Kokkos::deep_copy(u.local(), static_cast<float>(round * world_rank()));
    MPI_Barrier(MPI_COMM_WORLD);
    Irida::all_reduce(Exec(), ctx, u, u);
    CHECK(on_host(u.local())(u.size() - 1) == static_cast<float>(round * expected));
  }
  ctx.fence();
  MPI_Comm_free(&part);
}

TEST_CASE("a rank that waits keeps its MPI messages moving", "[sets_max_peers]") {
  require_ranks(2);
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {mebibyte, 60, 0});
  // A send with gaps needs its sender to pack each piece.
  constexpr int count = 200'000;
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  std::vector<int> data = samples<int>(std::int64_t{2} * count, ctx.rank(), 0);
  MPI_Request request = MPI_REQUEST_NULL;
  if (ctx.rank() == 0) MPI_Isend(data.data(), 1, every_other, 1, 0, MPI_COMM_WORLD, &request);
  if (ctx.rank() == 1)
    MPI_Recv(data.data(), count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  Irida::barrier(Kokkos::DefaultHostExecutionSpace(), ctx);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (ctx.rank() == 1) CHECK(data[count - 1] == sample(0, std::int64_t{2} * (count - 1)));
  MPI_Type_free(&every_other);
}
