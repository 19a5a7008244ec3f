// The user's threads, OpenMP's, and progress in MPI.

#include <impl/runtime/Irida_OperationScope.hpp>
#include <support/Mishaps.hpp>

#if defined(KOKKOS_ENABLE_OPENMP)
#include <omp.h>
#endif

#include <array>
#include <thread>

using namespace Test;

namespace {

/// Calls without fences or allocations, which on a GPU would wait for the other thread's kernels.
/// The ranks' threads start in opposite orders.
struct Worker {
  explicit Worker(const Exec& instance) : exec(instance) {}

  void run(int index) const {
    if (index == world_rank() % 2) delay(20'000);
    for (int step = 0; step < sized(20, 3); ++step) {
      Irida::all_reduce(exec, ctx, sums, u);
      row.halo.gather(exec, row.u);
    }
    ctx.fence(exec);
  }

  void check(int index) const {
    CHECK(wrong_sums(sums, 0, world_size(), index) == 0);
    CHECK(row.wrong_ghosts(index) == 0);
  }

  Exec exec;
  Context ctx = make_peer_context();
  Row row{ctx, sized(100'000, 20'000)};
  Ints u{"u", static_cast<std::size_t>(sized(1'000'000, 40'000))};
  Ints sums{"sums", u.size()};
};

/// On a GPU, each needs a stream of its own. On the host they share the default instance.
std::array<Worker, 2> two_workers() {
  std::vector<Exec> instances(2);
  if (on_gpu) instances = Kokkos::Experimental::partition_space(Exec(), std::vector{1, 1});
  std::array<Worker, 2> workers{Worker(instances[0]), Worker(instances[1])};
  for (int index = 0; index < 2; ++index) {
    // CUDA loads a kernel at its first launch, which can block behind a kernel that waits.
    workers[index].run(2);
    workers[index].row.write(index);
    fill(workers[index].u, world_rank(), index);
  }
  Kokkos::fence();
  return workers;
}

}  // namespace

TEST_CASE("two threads with a context each make large calls at the same time") {
  require_ranks(2);
  const std::array<Worker, 2> workers = two_workers();
  std::thread other([&] { workers[1].run(1); });
  workers[0].run(0);
  other.join();
  for (int index = 0; index < 2; ++index) workers[index].check(index);
}

TEST_CASE("a wait lets the user's own messages make progress") {
  require_ranks(3);
  const Context ctx = make_peer_context(8 * mebibyte, 20);
  const Row::Field u("u", 3, 20'000);
  const Irida::Halo<1> halo(ctx, {.ranks = {ctx.size()}}, u);
  // A send with gaps needs its sender, as any long one does over TCP.
  constexpr int count = 500'000;
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  std::vector<int> message(2 * count, ctx.rank());
  MPI_Request request = MPI_REQUEST_NULL;
  if (ctx.rank() == 1) MPI_Isend(message.data(), 1, strided, 2, 0, MPI_COMM_WORLD, &request);
  if (ctx.rank() == 2) {
    delay(50'000);
    MPI_Recv(message.data(), 1, strided, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(message[2 * count - 2] == 1);
  }
  CHECK_NOTHROW(halo.gather(Exec(), u));
  CHECK_NOTHROW(ctx.fence(Exec()));
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Type_free(&strided);
}

TEST_CASE("a second thread is refused MPI while the first is in it, below MPI_THREAD_MULTIPLE") {
  int level = 0;
  MPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) SKIP("MPI has given more than was asked for");
  require_ranks(2);
  const Context first = context_with(1), second = context_with(1);
  const Irida::Context<Kokkos::HostSpace> shared(MPI_COMM_WORLD, {mebibyte, 60, 0});
  const Irida::SymmetricView<std::uint64_t, Kokkos::HostSpace> tried(shared, "tried");
  if (world_rank() == 0) {
    std::string message;
    std::thread other([&] {
      while (!Irida::Impl::RuntimeState::of(first.impl_state()).busy) delay(1000);
      delay(50'000);
      message = error_of([&] { Irida::barrier(Exec(), second); });
      shared.device().signal(&tried(), 1, 1);
    });
    Irida::barrier(Exec(), first);
    other.join();
    check_mentions(message, {"Irida::barrier", "MPI_THREAD_MULTIPLE"});
  } else {
    // Rank 1 keeps rank 0's first thread in its call.
    if (world_rank() == 1) shared.device().wait_until(&tried(), Irida::Compare::Equal, 1);
    Irida::barrier(Exec(), first);
  }
  check_works(second);
}

#if defined(KOKKOS_ENABLE_OPENMP) && !defined(KOKKOS_ENABLE_CUDA) && !defined(KOKKOS_ENABLE_HIP)

TEST_CASE("the two threads may be those of the user's own OpenMP region") {
  require_ranks(2);
  const std::array<Worker, 2> workers = two_workers();
#pragma omp parallel for num_threads(2) schedule(static, 1)
  for (int index = 0; index < 2; ++index) workers[index].run(index);
  for (int index = 0; index < 2; ++index) workers[index].check(index);
}

TEST_CASE("a large call, a fence or an allocation inside a kernel is refused") {
  const Context ctx = make_context();
  const Ints u("u", 100'000);
  std::array<std::string, 3> messages;
  Kokkos::parallel_for(Range(0, 1), [&](int) {
    messages = {error_of<Irida::InvalidArgument>([&] { Irida::all_reduce(Exec(), ctx, u, u); }),
                error_of<Irida::InvalidArgument>([&] { ctx.fence(); }),
                error_of<Irida::InvalidArgument>([&] { Irida::SymmetricView<int*>(ctx, "v", 1); })};
  });
  for (const std::string& message : messages) check_mentions(message, {"inside a kernel"});
  check_works(ctx);
}

TEST_CASE("every operation is right if OpenMP gives one rank fewer threads than Kokkos counted") {
  if (Exec().concurrency() == 1) SKIP("needs two threads");
  const Context ctx = make_context();
  const Row row(ctx, 100'000);
  const Ints u("u", 1 << 20);
  constexpr int rows = 300, inner = 20;
  const Kokkos::View<double**> a("a", rows, inner), b("b", inner, rows),
      c("c", rows * ctx.size(), rows);
  for (const auto& operand : {a, b}) fill(Kokkos::View<double*>(operand.data(), operand.span()), 0);
  fill(u, ctx.rank());
  row.write(1);

  const int levels = omp_get_max_active_levels();
  if (ctx.rank() == 0) omp_set_max_active_levels(0);
  CHECK(ctx.resident_teams() == (ctx.rank() == 0 ? 1 : Exec().concurrency()));
  Irida::all_reduce(Exec(), ctx, u, u);
  row.halo.gather(Exec(), row.u);
  for (const Irida::Overlap overlap : Irida::Impl::all_overlaps) {
    const auto add_row = [](double value, std::int64_t i, std::int64_t) {
      return value + static_cast<double>(i);
    };
    Kokkos::deep_copy(c, -1);
    Irida::all_gather_gemm(Exec(), ctx, c, a, b, 0, Irida::Update{1.0, 0.0, add_row},
                           {.overlap = overlap});
    int wrong = 0;
    for (int i = 0; i < c.extent_int(0); ++i) {
      for (int j = 0; j < rows; ++j) {
        double expected = i;
        for (int k = 0; k < inner; ++k) expected += a(i % rows, k) * b(k, j);
        wrong += c(i, j) == expected ? 0 : 1;
      }
    }
    CAPTURE(overlap);
    CHECK(wrong == 0);
  }
  omp_set_max_active_levels(levels);
  CHECK(wrong_sums(u, 0, ctx.size()) + row.wrong_ghosts(1) == 0);
}

#endif
