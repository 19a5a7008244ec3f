// Memory in proportion to the work, and running out of it.

#include <impl/heap/Irida_BlockTree.hpp>
#include <support/CountingNew.hpp>
#include <support/Mishaps.hpp>

#include <fstream>
#include <map>
#include <random>
#include <utility>

using namespace Test;

namespace {

/// The bytes of the mappings of Irida's shared memory that a core file would hold.
std::size_t dumped_bytes() {
  std::size_t total = 0, bytes = 0;
  std::ifstream mappings("/proc/self/smaps");
  bool is_ours = false;
  for (std::string line; std::getline(mappings, line);) {
    if (line.find("memfd:irida") != std::string::npos) is_ours = true;
    if (line.starts_with("Size:")) bytes = std::stoull(line.substr(5)) << 10;
    if (!line.starts_with("VmFlags:")) continue;
    if (std::exchange(is_ours, false) && line.find(" dd") == std::string::npos) total += bytes;
  }
  return total;
}

/// Fails each allocation of make() in turn, on one rank.
template <class Make>
void check_every_allocation(const Context& ctx, const Make& make) {
  make();
  for (int nth = 1;; ++nth) {
    CAPTURE(nth);
    bool threw = false;
    fail_new(ctx.rank() == nth % ctx.size() ? nth : 0);
    try {
      make();
    } catch (const Irida::OutOfMemory&) {
      threw = true;
    }
    int none_failed = fail_new(0) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &none_failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    REQUIRE(threw == (none_failed == 0));
    if (none_failed == 0) continue;
    CHECK(nth > 20);
    return;
  }
}

}  // namespace

TEST_CASE("the tree of blocks finds the same first gap as a search from the start") {
  constexpr std::size_t bytes = 1 << 16;
  Irida::Impl::BlockTree tree(bytes);
  std::map<std::size_t, std::size_t> ends{{bytes, bytes}};
  std::mt19937 random(3);
  for (int round = 0; round < 5000; ++round) {
    const std::size_t size = 1 + random() % 700, alignment = std::size_t{1} << random() % 7;
    std::optional<std::size_t> expected;
    std::size_t from = 0, largest = 0;
    for (const auto& [begin, end] : ends) {
      const std::size_t aligned = Irida::Impl::round_up(from, alignment);
      if (!expected && aligned + size <= begin) expected = aligned;
      largest = std::max(largest, begin - from);
      from = end;
    }
    REQUIRE(tree.largest_gap() == largest);
    REQUIRE(tree.first_fit(size, alignment) == expected);
    if (expected && random() % 4 != 0) {
      tree.insert(*expected, size, 2);
      ends[*expected] = *expected + size;
    } else if (ends.size() > 1) {
      const auto block =
          std::next(ends.begin(), static_cast<std::ptrdiff_t>(random() % (ends.size() - 1)));
      for (int holder = 0; holder < 2; ++holder) tree.release(block->first, 1);
      ends.erase(block);
    }
  }
}

TEST_CASE("a plan for slabs takes twice its ghosts, and gathers and scatters them") {
  constexpr int side = 150;
  constexpr std::size_t ghosts = 2 * sizeof(int) * side * side;
  for (const int max_peers : peer_limits()) {
    const Context ctx(MPI_COMM_WORLD, {ghosts * 21 / 10, 60, max_peers});
    const auto check = [&](const auto& u) {
      const auto mirror = Kokkos::create_mirror(u);
      for (int i = 0; i < 3 * side * side; ++i)
        mirror(i / side / side, i / side % side, i % side) = sample(ctx.rank(), i);
      Kokkos::deep_copy(u, mirror);
      const std::int64_t before = count_of_new().bytes_held;
      const Irida::Halo<1> halo(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, u);
      CHECK(std::cmp_less(count_of_new().bytes_held - before, 3 * ghosts));
      halo.scatter(Exec(), Irida::Sum{}, u);
      halo.gather(Exec(), u);
      ctx.fence();
      Kokkos::deep_copy(mirror, u);
      int wrong = 0;
      for (int i = 0; i < 3 * side * side; ++i) {
        const int plane = i / side / side, at = i % (side * side);
        const int expected =
            sample(next_rank(plane - 1), side * side + at) + sample(next_rank(plane), at) +
            sample((next_rank(plane - 1) + ctx.size() - 1) % ctx.size(), 2 * side * side + at);
        wrong += mirror(plane, at / side, at % side) == expected ? 0 : 1;
      }
      CHECK(wrong == 0);
    };
    check(Kokkos::View<int***, Kokkos::LayoutRight, Memory>("right", 3, side, side));
    check(Kokkos::View<int***, Kokkos::LayoutLeft, Memory>("left", 3, side, side));
  }
}

TEST_CASE("plans that unwind between a begin and its end leave no memory behind") {
  require_ranks(2);
  const Context ctx = context_with(1);
  const auto unwind = [&](int times) {
    for (int step = 0; step < times; ++step) {
      const Row row(ctx, 8192);
      row.halo.gather_begin(Exec(), row.u);
    }
    return count_of_new().bytes_held;
  };
  const std::int64_t before = unwind(2);
  constexpr std::int64_t buffers_of_one_plan = 4 * 8192 * sizeof(int);
  CHECK(unwind(sized(50, 12)) - before < 4 * buffers_of_one_plan);
  check_works(ctx);
}

TEST_CASE("a product in very small tiles takes no more scratch memory than a copy of C") {
  if (on_gpu) SKIP("a GPU's main loop has one size of tile");
  if (Exec().concurrency() == 1) SKIP("needs two teams");
  const Context ctx = make_peer_context();
  const Kokkos::View<double**> a("a", 100, 2), b("b", 2, 100), c("c", 100, 100);
  const std::int64_t before = count_of_new().bytes_held;
  Irida::gemm_all_reduce(
      Exec(), ctx, c, a, b,
      {.overlap = Irida::Overlap::ProducerConsumer, .tile_rows = 1, .tile_columns = 1});
  CHECK(std::cmp_less(count_of_new().bytes_held - before, 2 * c.size() * sizeof(double)));
}

TEST_CASE("a core file would hold this rank's views, and no heap that is unused or a peer's") {
  require_ranks(2);
  const std::size_t before = dumped_bytes();
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {256 * mebibyte, 60, 0, mebibyte});
  const Irida::SymmetricView<char*, Kokkos::HostSpace> u(ctx, "u", 8 * mebibyte);
  const std::size_t dumped = dumped_bytes() - before;
  CHECK(dumped >= 8 * mebibyte);
  CHECK(dumped < 12 * mebibyte);
}

TEST_CASE("any allocation that fails while a plan is made is OutOfMemory on all ranks") {
  if (on_gpu) SKIP("a GPU's run time would get some of the failures");
  for (const int max_peers : peer_limits()) {
    CAPTURE(max_peers);
    const Context ctx = context_with(max_peers);
    const Ints x("x", 3);
    const std::vector<Irida::Import> imports{{next_rank(), 0, 1}, {next_rank(-1), 0, 2}};
    Irida::Exchange kept;  // so that the ranks release different blocks
    check_every_allocation(ctx, [&] {
      const Irida::Exchange exchange(ctx, imports, x);
      if (ctx.rank() == 0) kept = exchange;
    });
    check_every_allocation(ctx, [&] { Irida::Halo<1>(ctx, {.ranks = {ctx.size()}}, x); });

    kept = {};
    CHECK_NOTHROW(Irida::SymmetricView<char*>(ctx, "all of the heap", ctx.heap_bytes()));
    const Row row(ctx);
    row.write(1);
    row.halo.gather(Exec(), row.u);
    CHECK(row.wrong_ghosts(1) == 0);
  }
}
