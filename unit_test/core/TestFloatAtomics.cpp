// Kokkos's floating-point atomics on SymmetricViews, and the coarse-grained heap that is there for
// them.

#include <support/FakeGpu.hpp>
#include <support/Testing.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace FloatAtomicsTests {

using namespace Test;
using Irida::Impl::ContextState, Irida::Impl::HeapKind, Irida::Impl::ProbeSums;

namespace {

/// As an MI200 is: hardware atomics do nothing in fine-grained memory.
std::shared_ptr<FakeGpu> mi200;

void add_by_swapping(ProbeSums* sums) {
  sums->single_precision += Irida::Impl::single_probe_term;
  sums->double_precision += Irida::Impl::double_probe_term;
}

void add_in_hardware(ProbeSums* sums) {
  auto* address = reinterpret_cast<std::byte*>(sums);
  std::byte* allocation = std::prev(mi200->allocated.upper_bound(address))->first;
  if (!mi200->fine_grained.contains(allocation)) add_by_swapping(sums);
}

/// Only the last rank's program has a source file with hardware atomics, if any has.
std::unique_ptr<ContextState> make_program(bool has_unsafe_file, Irida::ContextOptions options) {
  mi200 = std::make_shared<FakeGpu>(world_rank());
  Irida::Impl::Platform platform{HeapKind::Device, mi200};
  platform.source_files = {{"library.cpp", true, add_in_hardware},
                           {"main.cpp", false, add_by_swapping}};
  if (has_unsafe_file && world_rank() == world_size() - 1)
    platform.source_files.push_back({"deposit.cpp", false, add_in_hardware});
  options.heap_bytes = options.workspace_bytes = mebibyte;
  return std::make_unique<ContextState>(MPI_COMM_WORLD, options, platform);
}

/// What allocating a view prints on the standard error.
std::string warning_for_view(ContextState& state, bool may_hold_reals) {
  std::FILE* capture = std::tmpfile();
  const int usual = dup(STDERR_FILENO);
  dup2(fileno(capture), STDERR_FILENO);
  const std::array<std::int64_t, 1> extents{10};
  destroy(state.allocate_view({"charge", "element", 8, 8, "LayoutLeft", extents}, may_hold_reals));
  dup2(usual, STDERR_FILENO);
  close(usual);
  std::string printed(4096, '\0');
  printed.resize(
      static_cast<std::size_t>(pread(fileno(capture), printed.data(), printed.size(), 0)));
  std::fclose(capture);
  return printed;
}

template <class T>
bool deposits_arrive(const Context& ctx) {
  constexpr int cells = 7;
  constexpr int particles = 300;
  const Irida::SymmetricView<T*> charge(ctx, "charge", cells);
  const int rank = ctx.rank();
  Kokkos::parallel_for(
      Range(0, particles), KOKKOS_LAMBDA(int i) {
        Kokkos::atomic_add(&charge(i % cells), static_cast<T>(sample(rank, i)));
      });
  Irida::all_reduce(Exec(), ctx, charge, charge);
  ctx.fence();
  std::array<T, cells> expected{};
  for (int i = 0; i < particles; ++i)
    expected[i % cells] += static_cast<T>(sample_sum(ctx.size(), i));
  return std::equal(expected.begin(), expected.end(), on_host(charge.local()).data());
}

Context make_coarse_context() {
  if (!on_gpu) SKIP("only a device heap can be coarse-grained");
  return Context(MPI_COMM_WORLD,
                 {.heap_bytes = mebibyte, .max_peers = 0, .coarse_grained_heap = true});
}

}  // namespace

TEST_CASE("atomics that would be lost are a warning, once, at the first view of real numbers") {
  const auto state = make_program(true, {});
  const bool is_affected = world_rank() == world_size() - 1;
  CHECK(state->float_atomics().work() != is_affected);
  CHECK(warning_for_view(*state, false).empty());
  const std::string warning = warning_for_view(*state, true);
  CHECK(warning.empty() != is_affected);
  if (is_affected) {
    check_mentions(warning, {"\"charge\"", "compiled in deposit.cpp.", "-munsafe-fp-atomics",
                             "IRIDA_COARSE_GRAINED_HEAP=1", "IRIDA_USES_FLOAT_ATOMICS=0"});
  }
  CHECK(warning_for_view(*state, true).empty());
}

TEST_CASE("a program that says whether it uses them gets an error on all ranks, or silence") {
  const std::string message = error_of([] { make_program(true, {.uses_float_atomics = true}); });
  check_mentions(message, {"do nothing", "deposit.cpp"});
  check_same_on_all_ranks(message);
  CHECK(warning_for_view(*make_program(true, {.uses_float_atomics = false}), true).empty());
}

TEST_CASE("other flags, or a coarse-grained heap, are a way on") {
  CHECK(make_program(false, {.uses_float_atomics = true})->float_atomics().work());
  const auto state = make_program(true, {.coarse_grained_heap = true, .uses_float_atomics = true});
  CHECK(state->float_atomics().work());
  // Flags and inboxes still need the other kind.
  CHECK(mi200->fine_grained.contains(state->workspace().data));
  CHECK(!contains(state->heap_region(), state->view_region().data, 1));
  if (world_size() == 1) return;
  check_mentions(error_of<Irida::Disagreement>(
                     [] { make_program(false, {.coarse_grained_heap = world_rank() == 1}); }),
                 {"coarse-grained"});
}

TEST_CASE("a context tries this source file's atomics, and says whether deposits arrive") {
  if (!on_gpu) SKIP("only a GPU's atomics can be lost");
  const Context ctx(MPI_COMM_WORLD, {.heap_bytes = mebibyte, .uses_float_atomics = false});
  CHECK(std::ranges::any_of(ctx.impl_state().platform().source_files, [](const auto& file) {
    return !file.is_in_library && std::string_view(file.name) == __BASE_FILE__;
  }));
  const bool floats_arrive = deposits_arrive<float>(ctx),
             doubles_arrive = deposits_arrive<double>(ctx);
  CHECK(ctx.has_float_atomics() == (floats_arrive && doubles_arrive));
}

TEST_CASE("on a coarse-grained heap deposits arrive, and ranks meet between kernels") {
  const Context ctx = make_coarse_context();
  CHECK(ctx.has_float_atomics());
  CHECK(ctx.heap_bytes() == mebibyte);
  CHECK(deposits_arrive<float>(ctx));
  CHECK(deposits_arrive<double>(ctx));

  const Irida::SymmetricView<int*> u(ctx, "u", 100);
  fill(u.remote(next_rank()), ctx.rank());
  Irida::barrier(Exec(), ctx);
  CHECK(wrong_samples(u, next_rank(-1)) == 0);
  const Irida::Halo<1> halo(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, u);
  halo.gather(Exec(), u);
  ctx.fence();
  CHECK(on_host(u.local())(99) == sample(ctx.rank(), 1));
}

TEST_CASE("on a coarse-grained heap, what would synchronise inside a kernel is refused") {
  const Context ctx = make_coarse_context();
  const Irida::SymmetricView<std::uint64_t*> flags(ctx, "flags", 8);
  const Kokkos::View<std::uint64_t*> data("data", 8);
  fill(data, ctx.rank());
  const auto dev = ctx.device();
  const int next = next_rank();
  for (int which = 0; which < 6; ++which) {
    Kokkos::parallel_for(
        Range(0, 1), KOKKOS_LAMBDA(int) {
          if (which == 0) dev.signal(&flags(0), 1, next);
          if (which == 1) dev.wait_until(&flags(0), Irida::Compare::Equal, 1);
          if (which == 2) dev.put_signal(flags, data, &flags(0), 1, next);
          if (which == 3) dev.atomic_fetch_add(&flags(0), 1, next);
          if (which == 4) dev.atomic_store(&flags(0), 1, next);
          if (which == 5) dev.atomic_load(&flags(0), next);
        });
    check_mentions(error_of<Irida::InvalidArgument>([&] { ctx.fence(); }), {"coarse-grained"});
  }
  synchronize(ctx);
  CHECK(wrong_sums(flags, 0, 0) == 0);
}

}  // namespace FloatAtomicsTests
