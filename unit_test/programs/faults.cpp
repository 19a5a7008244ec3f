// The last rank goes missing in each of the soak's operations, and the others say how their calls
// ended; see test_faults.py.
//
// Usage: irida_test_faults list | absent | stopped | killed OPERATION

#include <soak/Mix.hpp>

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <ctime>

namespace {

constexpr double timeout_seconds = 0.25;

/// It arrives wherever the process then is.
void signal_soon(int number) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = number;
  timer_t timer{};
  const itimerspec once{{}, {0, 3'000'000}};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
      timer_settime(timer, 0, &once, nullptr) != 0)
    std::abort();
}

void repeat_until_it_fails(Soak::Mix& mix, const Soak::Operation& operation) {
  for (;;) {
    const double began = MPI_Wtime();
    try {
      mix.batch.clear();
      mix.issue(operation);
      mix.ctx.fence();
    } catch (const Irida::Error& error) {
      Kokkos::fence();
      std::printf("%s|%d|%.3f|%s\n", std::string(operation.name).c_str(), mix.ctx.rank(),
                  MPI_Wtime() - began, error.what());
      std::fflush(stdout);
      return;
    }
  }
}

void lose_a_rank(std::string_view how, const Soak::Operation& operation, MPI_Comm survivors) {
  MPI_Comm comm = MPI_COMM_NULL;  // never freed, since a call may be left pending on it
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  Soak::Mix mix(comm, {.largest_bytes = 256 << 10});
  const int last = mix.ctx.size() - 1;
  const bool is_victim = mix.ctx.rank() == last;
  int victim = getpid();
  MPI_Bcast(&victim, 1, MPI_INT, last, MPI_COMM_WORLD);
  mix.batch.clear();
  mix.issue(operation);
  mix.ctx.fence();
  MPI_Barrier(MPI_COMM_WORLD);

  mix.options.timeout_seconds = timeout_seconds;
  mix.ctx.impl_state().set_timeout(timeout_seconds);
  if (is_victim && how != "absent") signal_soon(how == "killed" ? SIGKILL : SIGSTOP);
  if (!is_victim || how != "absent") repeat_until_it_fails(mix, operation);
  while (is_victim && how == "killed") pause();
  if (how == "killed") return;

  if (!is_victim) MPI_Barrier(survivors);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; done == 0; usleep(200)) {
    if (!is_victim) kill(victim, SIGCONT);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
  // A victim that was absent has not been told yet.
  try {
    mix.ctx.fence();
  } catch (const Irida::Error&) {
    return;
  }
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  Kokkos::initialize(argc, argv);
  const std::string_view how = argc > 1 ? argv[1] : "list";
  const Irida::Impl::Settings settings = Irida::Impl::resolve({});
  const bool reaches_all = settings.max_peers == 0 || settings.progress_thread;
  int rank = 0, size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm survivors = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == size - 1 ? 1 : 0, 0, &survivors);

  for (const Soak::Operation& operation : Soak::operations()) {
    // The first two wait for nobody. The last is inside MPI calls that have no time-out.
    if (operation.name == "release" || (operation.name == "put_signal" && !reaches_all) ||
        (operation.name == "context" && how != "absent") || (argc > 2 && operation.name != argv[2]))
      continue;
    if (how == "list") {
      std::puts(std::string(operation.name).c_str());
    } else {
      lose_a_rank(how, operation, survivors);
    }
  }
  if (how == "killed") _exit(0);  // MPI_Finalize would wait for the dead
  Kokkos::finalize();
  MPI_Finalize();
}
