// Does one thing that a test must watch from outside the process; see test_processes.py.

#include <Irida.hpp>

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <string>
#include <string_view>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;

/// Sums `seed` many times over; a heap shared with another job would mix their seeds.
bool keeps_its_data(const Irida::Context<>& ctx, int seed) {
  constexpr int count = 1 << 20;
  const Irida::SymmetricView<int*> u(ctx, "u", count);
  int wrong = 0;
  for (int round = 0; round < 50 && wrong == 0; ++round) {
    const int size = ctx.size();
    Kokkos::parallel_for(count, KOKKOS_LAMBDA(int i) { u(i) = seed + round + i; });
    Irida::all_reduce(Exec(), ctx, u, u);
    Kokkos::parallel_reduce(
        count, KOKKOS_LAMBDA(int i, int& sum) { sum += u(i) == size * (seed + round + i) ? 0 : 1; },
        wrong);
  }
  return wrong == 0;
}

/// Closes /proc/PID/fd to the other ranks, even if they run as root.
bool become_undumpable() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> no_capabilities{};
  return syscall(SYS_capset, &header, no_capabilities.data()) == 0 &&
         prctl(PR_SET_DUMPABLE, 0) == 0;
}

/// Also on a GPU build: the vendors' IPC has rules of its own for processes that are kept apart.
bool shares_host_memory() {
  using Host = Kokkos::DefaultHostExecutionSpace;
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  const Irida::SymmetricView<int*, Kokkos::HostSpace> u(ctx, "u", 1);
  u(0) = 100 + ctx.rank();
  Irida::barrier(Host(), ctx);
  ctx.fence(Host());
  int peers = 0;
  for (int rank = 0; rank < ctx.size(); ++rank) {
    if (ctx.is_peer(rank) && u.remote(rank)(0) != 100 + rank) return false;
    peers += ctx.is_peer(rank) ? 1 : 0;
  }
  return peers > 1;
}

void save_mappings(const std::string& path) {
  std::ofstream(path) << std::ifstream("/proc/self/maps").rdbuf();
}

/// Leaks shared memory in both possible ways: in a file with a name, and in a process that has the
/// heaps mapped and outlives the job by a minute.
void leak_on_purpose(const std::string& path) {
  constexpr int bytes = 4096;
  const int file = open(path.c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
  if (ftruncate(file, bytes) != 0 ||
      mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0) == MAP_FAILED)
    std::abort();
  const pid_t child = fork();
  if (child != 0) {
    waitpid(child, nullptr, 0);
    return;
  }
  // The launcher kills the rank's process group, and waits for its output to be closed.
  setsid();
  for (int descriptor = 0; descriptor < 1024; ++descriptor) close(descriptor);
  if (fork() == 0) sleep(60);
  _exit(0);
}

/// Dies with two contexts open. First it writes to `folder` what the one in host memory has mapped,
/// and the address of a view in its heap.
void die_with_heaps(const std::string& folder, bool leaks) {
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 128 << 20});
  const Irida::SymmetricView<int*> u(ctx, "u", 24 << 20);
  const std::string stem = folder + "/" + std::to_string(ctx.rank());
  save_mappings(stem + ".before");
  const Irida::Context<Kokkos::HostSpace> host(MPI_COMM_WORLD,
                                               {.heap_bytes = 1 << 20, .max_peers = 0});
  const Irida::SymmetricView<int*, Kokkos::HostSpace> v(host, "v", 1000);
  if (leaks) leak_on_purpose(stem + ".leak");
  save_mappings(stem + ".after");
  std::ofstream(stem + ".address") << static_cast<const void*>(v.data());
  MPI_Barrier(MPI_COMM_WORLD);
  std::raise(SIGKILL);
}

/// The last rank is a little slow in each step. The test stops all ranks for longer than the
/// time-out once each has written its process id to `folder`, and then creates the file "resumed"
/// there.
bool survives_suspension(const std::string& folder) {
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  std::ofstream(folder + "/" + std::to_string(ctx.rank()) + ".pid") << getpid() << '\n';
  const Kokkos::View<int> resumed("resumed");
  for (int all_resumed = 0; all_resumed == 0; Kokkos::deep_copy(all_resumed, resumed)) {
    for (int nap = 0; nap < 20 && ctx.rank() == ctx.size() - 1; ++nap) usleep(10'000);
    Kokkos::deep_copy(resumed, access((folder + "/resumed").c_str(), F_OK) == 0 ? 1 : 0);
    Irida::all_reduce(Exec(), ctx, resumed, resumed, Irida::Min{});
    ctx.fence();
  }
  return true;
}

/// Rank 1 comes after the time-out.
bool comes_late() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) sleep(2);
  try {
    const Irida::Context ctx(MPI_COMM_WORLD, {.timeout_seconds = 0.5});
  } catch (const Irida::Timeout&) {
    return true;
  }
  return false;
}

bool traces_in_own_locale() {
  if (std::setlocale(LC_NUMERIC, "") == nullptr || *std::localeconv()->decimal_point != ',')
    return false;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  Irida::barrier(Exec(), ctx);
  ctx.fence();
  return true;
}

bool run(std::string_view what, int seed, const std::string& folder) {
  if (what == "killed" || what == "killed-leaking") die_with_heaps(folder, what != "killed");
  if (what == "undumpable") return become_undumpable() && shares_host_memory();
  if (what == "host") return shares_host_memory();
  if (what == "suspended") return survives_suspension(folder);
  if (what == "late") return comes_late();
  if (what == "locale") return traces_in_own_locale();
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 128 << 20});
  const Irida::SymmetricView<int*> u(ctx, "u", 24 << 20);
  const auto dev = ctx.device();
  if (what == "unreported") {
    Kokkos::parallel_for(1, KOKKOS_LAMBDA(int) { dev.store(&u(0), 1, dev.size()); });
  } else if (what == "bad-rank") {
    Kokkos::parallel_for(1, KOKKOS_LAMBDA(int) { u.remote(dev.size())(0) = 1; });
    Kokkos::fence();
  } else {
    return keeps_its_data(ctx, seed);
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  const std::string folder = argc > 2 ? argv[2] : ".";
  const bool right =
      argc > 1 && run(argv[1], static_cast<int>(std::string_view(argv[1]).size()), folder);
  Kokkos::finalize();
  MPI_Finalize();
  std::puts(right ? "finished" : "WRONG");
  return right ? 0 : 1;
}
