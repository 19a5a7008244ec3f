#include <apps/AppBench.hpp>
#include <cli/Program.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <map>

namespace Perf {
namespace {

constexpr const char* usage = R"(Usage: mpirun -n RANKS irida_perf_apps APP[,APP...]|all [FLAG...]

Times whole steps of small applications, written with Irida and with MPI around the same kernels:
  heat       a 7-point stencil on each rank's cube, with the edges -b to -e
  cg         an iteration of conjugate gradients for that stencil, on the same cubes
  particles  a push, after which 2% of the particles go to the neighbours on a ring
  fft        a 3-D Fourier transform on pencils and its inverse, if built with an FFT library

The baseline mpi goes through the host on a GPU, and mpi_gpu uses GPU-aware MPI where there is one.
Both keep the particles in Irida's order, whereas unordered fills the holes from the end, by the
faster of those two ways. vs_BASELINE is the baseline's time over Irida's: above 1, Irida is faster.

heat and cg are timed with and without overlapping the interior with the exchange. Each side's faster
time counts, and overlapped names those that gained. #wrong counts numbers that differ from MPI's.
)";

const std::map<std::string, void (*)(AppBench&)> apps{{"heat", time_heat},
                                                      {"cg", time_conjugate_gradients},
#if defined(IRIDA_PERF_FFT)
                                                      {"fft", time_fft},
#endif
                                                      {"particles", time_particles}};

std::vector<std::string> choose_apps(const std::vector<std::string>& words) {
  if (words.size() != 1) Irida::Impl::reject("name one application, a list, or all; see --help");
  std::vector<std::string> names, chosen;
  names.reserve(apps.size());
  for (const auto& app : apps) names.push_back(app.first);
  Flags::some_of(chosen, names)("the application", words[0]);
  return chosen;
}

void check_sizes(const AppOptions& options) {
  if (options.last_edge < options.first_edge || options.last_edge > 1024)
    Irida::Impl::reject("-e is ", options.last_edge, "; expected from -b, which is ",
                        options.first_edge, ", to 1024");
  if (options.particles > 1 << 24 || options.fft_edge > 512)
    Irida::Impl::reject("--particles may be up to 2^24, and --fft_edge up to 512");
}

/// No less than an application's MPI version sends or receives at once.
std::int64_t message_bytes(const AppOptions& options, const std::string& app) {
  if (app == "particles") return std::int64_t{56} * (options.particles / 16 + 256);
  if (app != "fft") return std::int64_t{6 * sizeof(double)} * options.last_edge * options.last_edge;
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::array<int, 2> ranks{};
  MPI_Dims_create(size, 2, ranks.data());
  const std::int64_t n = options.fft_edge;
  return 16 * n * ((n + ranks[0] - 1) / ranks[0]) * ((n + ranks[1] - 1) / ranks[1]);
}

bool run(const AppOptions& options, const std::vector<std::string>& chosen, int argc, char** argv) {
  std::int64_t bytes = 0;
  for (const std::string& app : chosen) bytes = std::max(bytes, message_bytes(options, app));
  Report report(argc, argv, options.json_path, Exec::memory_space::name());
  AppBench bench(options, report, bytes);
  for (const std::string& app : chosen) apps.at(app)(bench);
  report.finish();
  return bench.all_are_right;
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  using Cli::Flags;
  Perf::AppOptions options;
  Flags flags;
  flags.add("-b", "--first_edge", "N", "cells along the first cube's edge, which then doubles (16)",
            Flags::count(options.first_edge, 4));
  flags.add("-e", "--last_edge", "N", "limit of the edges, up to 1024 (256)",
            Flags::count(options.last_edge, 4));
  flags.add("", "--particles", "N", "on each rank in the largest run, up to 2^24 (1048576)",
            Flags::count(options.particles, 1));
  flags.add("", "--fft_edge", "N",
            Irida::Impl::text("of the largest cube that is transformed, up to 512 (",
                              options.fft_edge, ')'),
            Flags::count(options.fft_edge, 2));
  flags.add("", "--peers", "LIST", "baselines: none, mpi, mpi_gpu, unordered (all three)",
            Flags::some_of(options.baselines, {"none", "mpi", "mpi_gpu", "unordered"}));
  flags.add("", "--schedules", "LIST", "of heat and cg: plain, overlap (both)",
            Flags::some_of(options.schedules, {"plain", "overlap"}));
  options.add_timing_flags(flags);
  std::vector<std::string> chosen;
  const auto prepare = [&](const std::vector<std::string>& words) {
    chosen = Perf::choose_apps(words);
    Perf::check_sizes(options);
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare,
                          [&] { return Perf::run(options, chosen, argc, argv); });
}
