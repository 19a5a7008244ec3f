#include <support/Testing.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

using namespace Test;

namespace {

/// Lowers a resource limit on rank 1 while it lives.
class LimitOnRankOne {
 public:
  LimitOnRankOne(int resource, rlim_t value) : m_resource(resource) {
    getrlimit(resource, &m_before);
    const rlimit lowered{value, m_before.rlim_max};
    if (world_rank() == 1) setrlimit(resource, &lowered);
  }
  LimitOnRankOne(const LimitOnRankOne&) = delete;
  LimitOnRankOne& operator=(const LimitOnRankOne&) = delete;
  ~LimitOnRankOne() { setrlimit(m_resource, &m_before); }

 private:
  int m_resource;
  rlimit m_before{};
};

rlim_t address_space_in_use() {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * static_cast<rlim_t>(sysconf(_SC_PAGESIZE));
}

int mappings_and_descriptors() {
  int count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    count += line.find("memfd:irida") != std::string::npos ? 1 : 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    count +=
        std::filesystem::read_symlink(entry, closed).string().starts_with("/memfd:irida") ? 1 : 0;
  }
  return count;
}

template <class MemorySpace>
void pass_data_around(const Irida::Context<MemorySpace>& ctx, int round) {
  const Irida::SymmetricView<int*, MemorySpace> u(ctx, "u", 1000);
  fill(u.remote((ctx.rank() + 1) % ctx.size()), ctx.rank(), round);
  Irida::barrier(Exec(), ctx);
  CHECK(wrong_samples(u, (ctx.rank() + ctx.size() - 1) % ctx.size(), round) == 0);
  ctx.fence(Exec());
}

}  // namespace

TEST_CASE("a context knows its ranks and their placement") {
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20, .max_peers = 0});
  CHECK(ctx.rank() == world_rank());
  CHECK(ctx.size() == world_size());
  CHECK(ctx.heap_bytes() == mebibyte);
  CHECK(ctx.resident_teams() >= 1);
  for (int r = -1; r <= ctx.size(); ++r) CHECK(ctx.is_peer(r) == (r >= 0 && r < ctx.size()));
}

TEST_CASE("max_peers divides a node into groups") {
  for (const int max_peers : {1, 2, 3}) {
    const Context ctx(MPI_COMM_WORLD, {.heap_bytes = mebibyte, .max_peers = max_peers});
    const Irida::SymmetricView<int*> u(ctx, "u", 100);
    fill(u, ctx.rank());
    Irida::barrier(Exec(), ctx);
    for (int r = 0; r < ctx.size(); ++r) {
      REQUIRE(ctx.is_peer(r) == (r / max_peers == ctx.rank() / max_peers));
      if (ctx.is_peer(r)) {
        CHECK(wrong_samples(u.remote(r), r) == 0);
      } else {
        check_mentions(error_of<Irida::InvalidArgument>([&] { u.remote(r); }),
                       {"remote", "not a peer"});
      }
    }
    synchronize(ctx);
  }
}

TEST_CASE("contexts on any communicators coexist") {
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, -world_rank(), &reversed);
  const Context part(reversed, {.heap_bytes = mebibyte, .max_peers = 0});
  MPI_Comm_free(&reversed);
  const Context world = make_context();
  const Context self(MPI_COMM_SELF, {.heap_bytes = mebibyte});
  for (int round = 0; round < 3; ++round) {
    for (const Context& ctx : {part, world, self}) pass_data_around(ctx, round);
  }
}

TEST_CASE("after a barrier, the host reads a peer's result from a heap in host memory") {
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD,
                                              {.heap_bytes = mebibyte, .max_peers = 0});
  const Irida::SymmetricView<int*, Kokkos::HostSpace> u(ctx, "u", sized(50'000, 3000));
  const Kokkos::DefaultHostExecutionSpace exec;
  const int count = u.extent_int(0);
  for (int i = 0; i < count; ++i) u(i) = sample(ctx.rank(), i);
  Irida::all_reduce(exec, ctx, u, u, Irida::Max{});
  for (int i = 0; i < count; ++i) u(i) = sample(ctx.rank(), i, 1);
  Irida::all_reduce(exec, ctx, u, u);
  Irida::barrier(exec, ctx);
  for (const int rank : {ctx.rank(), next_rank()}) {
    const auto result = u.remote(rank);
    int wrong = 0;
    for (int i = 0; i < count; ++i) wrong += result(i) == sample_sum(ctx.size(), i, 1) ? 0 : 1;
    CHECK(wrong == 0);
  }
}

TEST_CASE("a heap can be in pinned host memory") {
  if (std::is_same_v<Kokkos::SharedHostPinnedSpace, Kokkos::HostSpace>)
    SKIP("without a GPU, SharedHostPinnedSpace is HostSpace and nothing is pinned");
  const Irida::Context<Kokkos::SharedHostPinnedSpace> ctx(MPI_COMM_WORLD,
                                                          {.heap_bytes = mebibyte, .max_peers = 0});
  pass_data_around(ctx, 1);

  const Irida::SymmetricView<int*, Kokkos::SharedHostPinnedSpace> u(ctx, "u", sized(50'000, 3000));
  const int last = u.extent_int(0) - 1;
  fill(u, ctx.rank());
  Irida::all_reduce(Exec(), ctx, u, u, Irida::Max{});
  fill(u, ctx.rank(), 1);
  Irida::all_reduce(Exec(), ctx, u, u);
  // The host takes over without a fence.
  Irida::barrier(Kokkos::DefaultHostExecutionSpace(), ctx);
  CHECK(u.remote(next_rank())(last) == sample_sum(ctx.size(), last, 1));
  CHECK(wrong_sums(u, 0, ctx.size(), 1) == 0);
}

TEST_CASE("bad options on one rank throw on all") {
  if (world_rank() == world_size() - 1) setenv("IRIDA_HEAP_SIZE", "plenty", 1);
  const std::string message =
      error_of<Irida::InvalidArgument>([] { const Context ctx(MPI_COMM_WORLD); });
  unsetenv("IRIDA_HEAP_SIZE");
  check_mentions(message,
                 {"IRIDA_HEAP_SIZE", "plenty", "rank " + std::to_string(world_size() - 1)});
  check_same_on_all_ranks(message);
  check_mentions(error_of<Irida::InvalidArgument>([] { const Context ctx(MPI_COMM_NULL); }),
                 {"MPI_COMM_NULL"});
}

TEST_CASE("ranks must agree on the heap's size") {
  require_ranks(2);
  check_mentions(
      error_of<Irida::Disagreement>([] { make_context(world_rank() == 1 ? 4096 : 8192); }),
      {"rank 0", "8192", "rank 1", "4096"});
}

TEST_CASE("a peer's heap that one rank cannot open is the same error on all") {
  require_ranks(2);
  constexpr std::size_t heap = 1024 * mebibyte;
  std::string message;
  {
    // Room to map its own heap, but not a second.
    const LimitOnRankOne limit(RLIMIT_AS, address_space_in_use() + heap * 3 / 2);
    message = error_of<Irida::OutOfMemory>(
        [&] { const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {heap, 60, 0}); });
  }
  check_mentions(message, {"on rank 1", "heap of rank 0", "ulimit -v", "IRIDA_HEAP_SIZE",
                           "IRIDA_MAX_PEERS=1"});
  CHECK(message.find("GPU binding") == std::string::npos);
  check_same_on_all_ranks(message);
  pass_data_around(make_context(), 0);
}

TEST_CASE("shared memory that cannot be had is an error, not a signal") {
  require_ranks(2);
  using HostContext = Irida::Context<Kokkos::HostSpace>;
  {
    const LimitOnRankOne limit(RLIMIT_FSIZE, 64 * mebibyte);
    check_mentions(error_of<Irida::OutOfMemory>(
                       [] { const HostContext ctx(MPI_COMM_WORLD, {256 * mebibyte, 60, 0}); }),
                   {"rank 1", "ulimit -f", "IRIDA_HEAP_SIZE"});
  }
  // A heap takes memory only as views are made, so this one exists, but its view cannot.
  constexpr std::size_t vast = std::size_t{1} << 43;
  const HostContext ctx(MPI_COMM_WORLD, {vast, 60, 0});
  check_mentions(error_of<Irida::OutOfMemory>([&] {
                   const Irida::SymmetricView<char*, Kokkos::HostSpace> u(ctx, "vast", vast);
                 }),
                 {"vast", "8 TiB", "available"});
}

TEST_CASE("memory that a rank without peers cannot have is an error, and its heap still works") {
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {std::size_t{1} << 43, 60, 1});
  using Bytes = Irida::SymmetricView<char*, Kokkos::HostSpace>;
  check_mentions(
      error_of<Irida::OutOfMemory>([&] { const Bytes u(ctx, "vast", ctx.heap_bytes()); }),
      {"vast", "8 TiB", "available"});
  const Bytes first(ctx, "first", 3 * mebibyte + 1), second(ctx, "second", 5 * mebibyte);
  for (const Bytes& u : {first, second})
    CHECK(std::cmp_equal(std::count(u.data(), u.data() + u.size(), 0), u.size()));
}

TEST_CASE("a rank that runs out of descriptors at any step fails all, and they can try again") {
  require_ranks(2);
  if (on_gpu) SKIP("a GPU's driver opens descriptors of its own");
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  static_cast<void>(make_context());  // MPI has opened what it needs
  int failures = 0;
  for (const int culprit : {0, 1}) {
    for (int spare = 0;; ++spare) {
      REQUIRE(spare < 20);
      const int lowest_free = dup(0);
      close(lowest_free);
      const rlimit low{static_cast<rlim_t>(lowest_free + spare), usual.rlim_max};
      if (world_rank() == culprit) setrlimit(RLIMIT_NOFILE, &low);
      const std::string message = error_of([] { static_cast<void>(make_context()); });
      setrlimit(RLIMIT_NOFILE, &usual);
      check_same_on_all_ranks(message);
      if (message == "nothing was thrown") break;
      check_mentions(message, {"Irida::Context", "Too many open files"});
      ++failures;
    }
  }
  CHECK(failures >= 2);
}

TEST_CASE("a rank that is absent from the constructor is a time-out") {
  require_ranks(2);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (world_rank() != 1) {
    check_mentions(
        error_of<Irida::Timeout>([&] { const Context ctx(comm, {.timeout_seconds = 0.1}); }),
        {"Irida::Context", "IRIDA_TIMEOUT"});
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank() == 1) {
    // Lets MPI finish what the others began.
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("contexts leave no mapping and no descriptor behind") {
  const auto use_one = [] {
    const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {.heap_bytes = mebibyte});
    const Irida::SymmetricView<int*, Kokkos::HostSpace> u(ctx, "u", 10);
    return mappings_and_descriptors();
  };
  MPI_Barrier(MPI_COMM_WORLD);
  use_one();
  const int before = mappings_and_descriptors();
  for (int round = 0; round < 5; ++round) CHECK(use_one() > before);
  CHECK(mappings_and_descriptors() == before);
}
