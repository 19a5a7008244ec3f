// What a trace shows of the ways in which a collective moves its data.

#include <support/Testing.hpp>

#include <catch2/generators/catch_generators.hpp>

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace Test::Traces {

using Ints = Kokkos::View<int*, Memory>;

/// Runs calls(ctx) on a traced context, and adds up the bytes of this rank's `transfer` spans.
template <class Calls>
std::size_t traced_bytes(const Calls& calls) {
  static_cast<void>(make_peer_context());
  const std::string file = "transfers." + std::to_string(getpid()) + ".json";
  calls(Context(MPI_COMM_WORLD,
                {.heap_bytes = 16 * mebibyte, .trace_file = file, .single_copy = true}));

  const std::string key = "\"bytes\": ";
  std::size_t bytes = 0;
  std::ifstream trace(file);
  for (std::string span; std::getline(trace, span);) {
    if (span.find("\"transfer\"") != std::string::npos)
      bytes += std::stoul(span.substr(span.find(key) + key.size()));
  }
  CHECK(std::filesystem::remove(file));
  return bytes;
}

TEST_CASE("a trace counts a message once, although one rank's view makes the others start again") {
  require_ranks(2);
  if (small_sizes) SKIP("only a long message starts again");
  constexpr std::size_t count = mebibyte;
  const std::size_t bytes = traced_bytes([](const Context& ctx) {
    const Irida::SymmetricView<int*> symmetric(ctx, "symmetric", count);
    const Ints u = ctx.rank() == 0 ? Ints("ordinary", count) : Ints(symmetric.data(), count);
    fill(u, ctx.rank());
    Irida::all_reduce(Exec(), ctx, u, u);
    CHECK(wrong_sums(u, 0, ctx.size()) == 0);
  });
  CHECK(bytes == count * sizeof(int));
}

TEST_CASE("a trace shows a CPU's copies of uneven blocks, short and long") {
  if (on_gpu) SKIP("a GPU moves uneven blocks as it does even ones");
  const std::size_t count = GENERATE(100, 100'000);
  CAPTURE(count);
  const std::size_t bytes = traced_bytes([count](const Context& ctx) {
    const Ints in("in", count), out("out", count * ctx.size());
    std::vector<std::size_t> counts(ctx.size());
    fill(in, ctx.rank());
    Irida::all_gather_v(Exec(), ctx, out, counts, in);
    CHECK(wrong_samples(Kokkos::subview(out, std::pair(std::size_t{0}, count)), 0) == 0);
  });
  CHECK(bytes >= count * sizeof(int));
}

}  // namespace Test::Traces
