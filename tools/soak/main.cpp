// irida_soak runs a random mix of all operations, and checks each against MPI; see
// docs/testing.md.

#include <cli/Program.hpp>
#include <soak/Mix.hpp>

#include <impl/util/Irida_Text.hpp>

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>

namespace {

/// What a leak would make grow. Each number is the maximum over the ranks.
struct ResourceUse {
  std::int64_t resident_kibibytes;
  std::int64_t mappings;
  std::int64_t descriptors;
};

ResourceUse resource_use() {
  malloc_trim(0);  // otherwise freed memory would count too
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;  // the second number: resident pages
  std::ifstream maps("/proc/self/maps");
  std::array<std::int64_t, 3> counts{
      pages * sysconf(_SC_PAGESIZE) / 1024,
      std::count(std::istreambuf_iterator<char>(maps), {}, '\n'),
      std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})};
  MPI_Allreduce(MPI_IN_PLACE, counts.data(), 3, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  return {counts[0], counts[1], counts[2]};
}

void soak(const Soak::MixOptions& options, std::int64_t wanted, const std::string& flags) {
  constexpr std::int64_t reports = 10;
  std::optional<Soak::Mix> mix(std::in_place, MPI_COMM_WORLD, options);
  const bool is_root = mix->ctx.rank() == 0;
  if (is_root) {
    std::printf("irida_soak %s on %d ranks in %s\n%12s %9s %13s %9s %12s\n", flags.c_str(),
                mix->ctx.size(), Soak::Memory::name(), "operations", "seconds", "resident KiB",
                "mappings", "descriptors");
    std::fflush(stdout);
  }
  const double began = MPI_Wtime();
  int contexts_broken = 0;
  for (std::int64_t done = 0, reported = 0; done < wanted;) {
    if (mix->is_spent()) {
      Soak::MixOptions next = options;
      next.seed = Irida::Impl::hash_combine(options.seed, done);
      mix.emplace(MPI_COMM_WORLD, next);
      ++contexts_broken;
    }
    done += mix->run_batch(wanted - done);
    // One line for each tenth of the run.
    if (done * reports / wanted == reported) continue;
    reported = done * reports / wanted;
    const auto [resident, mappings, descriptors] = resource_use();
    if (!is_root) continue;
    std::printf("%12ld %9.1f %13ld %9ld %12ld\n", done, MPI_Wtime() - began, resident, mappings,
                descriptors);
    std::fflush(stdout);
  }
  if (is_root && options.misbehaves)
    std::printf("%d contexts were broken on purpose\n", contexts_broken);
  if (is_root) std::printf("%ld operations, none wrong\n", wanted);
}

}  // namespace

int main(int argc, char** argv) {
  Soak::MixOptions options;
  int operations = 100'000;
  int seed = static_cast<int>(std::random_device()() >> 1);
  Cli::Flags flags;
  flags.add("-n", "--operations", "N", "how many to run (100000)",
            Cli::Flags::count(operations, 1));
  flags.add("-s", "--seed", "N", "decides the operations and their arguments (random)",
            Cli::Flags::count(seed, 0));
  flags.add("-e", "--maxbytes", "SIZE", "the largest view, from 4 KiB to 256 MiB (2 MiB)",
            Cli::Flags::bytes(options.largest_bytes));
  flags.add("-m", "--misbehave", "", "also makes mistakes, and checks the errors that they give",
            [&](std::string_view, std::string_view) { options.misbehaves = true; });

  const auto prepare = [&](const std::vector<std::string>& words) {
    if (!words.empty())
      throw Irida::InvalidArgument("unexpected argument " + words[0] + "; see --help");
    if (options.largest_bytes < 4096 || options.largest_bytes > std::size_t{256} << 20)
      throw Irida::InvalidArgument(
          Irida::Impl::text("-e is ", options.largest_bytes, "; expected from 4 KiB to 256 MiB"));
    MPI_Bcast(&seed, 1, MPI_INT, 0, MPI_COMM_WORLD);
    options.seed = static_cast<std::uint64_t>(seed);
  };
  const auto run = [&] {
    const std::string flags_to_repeat =
        Irida::Impl::text("-s ", seed, " -n ", operations, " -e ", options.largest_bytes,
                          options.misbehaves ? " -m" : "");
    try {
      soak(options, operations, flags_to_repeat);
    } catch (const std::exception&) {
      std::fprintf(stderr, "To repeat this run, use the same ranks and settings with: %s\n",
                   flags_to_repeat.c_str());
      throw;
    }
    return true;
  };
  return Cli::run_program(argc, argv, flags,
                          "Usage: mpirun -n RANKS irida_soak [FLAG...]\n"
                          "Runs a random mix of all operations, and checks each against MPI.\n",
                          prepare, run);
}
