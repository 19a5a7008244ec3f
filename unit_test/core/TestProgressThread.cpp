// What only the progress thread does. The tests tagged [direct] are also run with it.

#include <support/FakeGpu.hpp>
#include <support/Mishaps.hpp>

#include <ctime>

using namespace Test;

namespace {

bool mpi_allows_threads() {
  int level = 0;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

Irida::ContextOptions options_with_thread(double timeout_seconds = 60) {
  require_ranks(2);
  if (!mpi_allows_threads()) SKIP("needs MPI_THREAD_MULTIPLE; set IRIDA_PROGRESS_THREAD");
  MPI_Barrier(MPI_COMM_WORLD);
  return {.heap_bytes = 8 * mebibyte,
          .timeout_seconds = timeout_seconds,
          .max_peers = 1,
          .progress_thread = true};
}

/// The requests that a GPU's kernel makes, to ranks whose heaps are on a FakeGpu.
void check_inbox(bool gpu_is_full) {
  using namespace Irida::Impl;
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  gpu->is_full = gpu_is_full;
  const auto state = std::make_shared<ContextState>(MPI_COMM_WORLD, options_with_thread(),
                                                    Platform{HeapKind::Device, gpu});
  const AccessPort* port = state->access_port().device;
  auto* words = reinterpret_cast<std::uint64_t*>(state->view_region().data);
  constexpr int rounds = 40;
  std::fill_n(words, rounds + 1, 0);
  MPI_Barrier(MPI_COMM_WORLD);

  // Only a kernel that waits can carry out accesses on a full GPU.
  std::atomic<bool> all_are_done = false;
  std::thread waiting_kernel([&] {
    while (gpu_is_full && !all_are_done) {
      port->inbox.run_overdue_job();
      std::this_thread::yield();
    }
  });
  const auto fetch = [&](int word, AtomicOp op, std::uint64_t value) {
    return request_atomic(port, word * sizeof(std::uint64_t), next_rank(), Access::Kind::Fetch, op,
                          value, std::uint64_t{0});
  };
  std::uint64_t sum = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::uint64_t value = noise(world_rank(), round);
    CHECK(fetch(rounds, AtomicOp::Add, value) == std::exchange(sum, sum + value));
    fetch(round, AtomicOp::Exchange, value);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  all_are_done = true;
  waiting_kernel.join();
  state->check();
  for (int round = 0; round < rounds; ++round) CHECK(words[round] == noise(next_rank(-1), round));
}

}  // namespace

TEST_CASE("a progress thread without MPI_THREAD_MULTIPLE is a named error") {
  if (mpi_allows_threads()) SKIP("this MPI allows threads");
  check_mentions(error_of([] { Context(MPI_COMM_WORLD, {.progress_thread = true}); }),
                 {"Irida::Context", "IRIDA_PROGRESS_THREAD", "MPI_THREAD_MULTIPLE"});
}

TEST_CASE("ranks must agree on having a progress thread", "[direct]") {
  Irida::ContextOptions options = options_with_thread();
  options.progress_thread = world_rank() == 0;
  check_mentions(error_of<Irida::Disagreement>([&] { Context(MPI_COMM_WORLD, options); }),
                 {"with a progress thread"});
}

TEST_CASE("an idle progress thread leaves the processor alone, but still answers", "[direct]") {
  const Context ctx(MPI_COMM_WORLD, options_with_thread());
  const Irida::SymmetricView<int*> u(ctx, "u", 1);
  fill(u, ctx.rank());
  synchronize(ctx);

  constexpr int microseconds = 300'000;
  const std::clock_t before = std::clock();
  delay(microseconds);
  if (!on_gpu)
    CHECK(1e6 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC < 0.5 * microseconds);

  // The other ranks' own threads are asleep until rank 0 has all that it wants.
  const auto dev = ctx.device();
  const Tally wrong;
  if (ctx.rank() == 0) {
    Kokkos::parallel_for(
        Range(0, ctx.size()),
        KOKKOS_LAMBDA(int rank) { wrong.count_if(dev.load(&u(0), rank) != sample(rank, 0)); });
    ctx.fence();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(wrong.total() == 0);
}

TEST_CASE("an access to a rank that has left is an error that names it", "[direct]") {
  std::optional<Context> ctx(std::in_place, MPI_COMM_WORLD, options_with_thread());
  const Irida::SymmetricView<int*> u(*ctx, "u", 1);
  const auto dev = ctx->device();
  if (world_rank() == 1) ctx.reset();
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank() == 0 && ctx) {
    Kokkos::parallel_for(Range(0, 1), KOKKOS_LAMBDA(int) { u(0) = dev.load(&u(0), 1); });
    check_mentions(error_of([&] { ctx->fence(); }), {"DeviceContext", "rank 1", "destroyed"});
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("another node's accesses reach a GPU's heap, even if kernels fill the GPU", "[direct]") {
  if (on_gpu) SKIP("it plays a GPU on the host");
  check_inbox(false);
  check_inbox(true);
}

TEST_CASE("a stale message from another node does not hide a peer's time-out", "[direct]") {
  using namespace Irida::Impl;
  require_ranks(3);
  Irida::ContextOptions options = options_with_thread();
  options.max_peers = 2;
  const Context ctx(MPI_COMM_WORLD, options);
  const ContextState& state = ctx.impl_state();
  // What the kernels of a pair of peers post if one of them has waited in vain.
  const bool is_pair = state.peers().size() == 2;
  const Fault fault = state.peers().index == 0 ? Fault::Disagreed : Fault::ThreadStalled;
  const int other = state.peers().index == 0 ? ~next_rank(2) : 1;
  if (is_pair)
    post_fatal_failure(state.status_page(), {Activity::Collective, fault, other, 1, 2, 1});
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_pair) check_mentions(error_of<Irida::Timeout>([&] { ctx.fence(); }), {"progress thread"});
}
