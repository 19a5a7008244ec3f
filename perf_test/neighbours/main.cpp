#include <cli/Program.hpp>
#include <neighbours/Bench.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <map>

namespace Perf {

Bench::Bench(const NeighbourOptions& given, Report& to, std::int64_t buffer_bytes,
             std::size_t heap_bytes)
    : options(given),
      report(to),
      ctx(MPI_COMM_WORLD, {.heap_bytes = heap_bytes}),
      buffers(buffer_bytes) {}

void Bench::add_row(Row first_cells, const Trial& trial) {
  const auto repeated = [&](const auto& action) {
    return [this, action](int times) {
      while (times-- > 0) action();
      ctx.fence(exec);
    };
  };
  std::vector<Contestant> contestants{{"irida", repeated(trial.by_irida)}};
  for (const std::string& name : options.baselines) {
    const auto path = name == "mpi" ? MpiExchange::Path::ThroughHost : MpiExchange::Path::GpuAware;
    if (name == "mpi" || (name == "mpi_gpu" && ctx.impl_state().mpi_is_gpu_aware()))
      contestants.push_back({name, repeated([&trial, path] { trial.by_mpi(path); })});
  }
  if (trial.by_mpi_unjoined && std::ranges::count(options.baselines, "per_link") > 0) {
    const auto path = ctx.impl_state().mpi_is_gpu_aware() ? MpiExchange::Path::GpuAware
                                                          : MpiExchange::Path::ThroughHost;
    contestants.push_back({"per_link", repeated([&trial, path] { trial.by_mpi_unjoined(path); })});
  }
  std::int64_t wrong = 0;
  for (const Contestant& contestant : contestants) {
    trial.rewrite(true);
    contestant.run(1);
    wrong += trial.wrong();
  }
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  all_are_right = all_are_right && wrong == 0;
  if (trial.copy && std::ranges::count(options.baselines, "copy") > 0)
    contestants.push_back({"copy", repeated(trial.copy)});

  std::function<void()> rewrite;
  if (!on_gpu) rewrite = [&] { trial.rewrite(false); };
  const std::vector<double> times = measure(contestants, options, rewrite);
  Row row = std::move(first_cells);
  row.insert(row.end(), {{"time", "us", times[0]}, {"#wrong", "", wrong}});
  add_baselines(row, contestants, times);
  add_best_mpi(row, contestants, times);
  report.add(row);
}

int Bench::neighbour(const std::array<int, 3>& step) const {
  std::array<int, 3> ranks{};
  MPI_Dims_create(ctx.size(), 3, ranks.data());
  int rank = 0;
  for (int d = 0, below = ctx.size(); d < 3; ++d) {
    below /= ranks[d];
    rank += (ctx.rank() / below + step[d] + ranks[d]) % ranks[d] * below;
  }
  return rank;
}

namespace {

constexpr const char* usage =
    R"(Usage: mpirun -n RANKS irida_perf_neighbours [OPERATION...] [FLAG...]

Times these operations on ordinary Views in Kokkos's default layout, or all of them:
  mailbox       a round on 26 links to the neighbours on a periodic grid, packing included
  migration     a move of 2% of each rank's particles, which have 6 doubles and an id
  transpose     a Redistribution of complex doubles from x-pencils to y-pencils
  send_receive  a shift around a ring, with the sizes -b to -e

The baseline mpi goes through the host on a GPU, and mpi_gpu uses GPU-aware MPI where there is one.
Both join a mailbox's links to each rank, whereas per_link sends each as a message of its own.
copy is a deep_copy of a rank's part of the transposed array. vs_BASELINE is the baseline's time
over Irida's: above 1, Irida is faster. On a CPU, the input is rewritten before each call.
)";

const std::map<std::string, void (*)(Bench&)> operations{{"mailbox", time_mailbox},
                                                         {"migration", time_migration},
                                                         {"transpose", time_transpose},
                                                         {"send_receive", time_send_receive}};

bool run(const NeighbourOptions& options, const std::vector<std::string>& chosen, int argc,
         char** argv) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  // Pencils may be uneven.
  const std::int64_t edge = options.edge;
  const std::int64_t pencil_bytes =
      16 * edge * std::min(edge * edge, (edge + size) * (edge + size) / size);
  const std::int64_t bytes =
      std::max({pencil_bytes, static_cast<std::int64_t>(options.max_bytes),
                std::int64_t{options.particles} * 56, std::int64_t{4} << 20});
  Report report(argc, argv, options.json_path, Exec::memory_space::name());
  Bench bench(options, report, bytes, static_cast<std::size_t>(2 * bytes + (128 << 20)));
  for (const auto& [name, time] : operations) {
    if (chosen.empty() || std::ranges::count(chosen, name) + std::ranges::count(chosen, "all") > 0)
      time(bench);
  }
  report.finish();
  return bench.all_are_right;
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  using Cli::Flags;
  Perf::NeighbourOptions options;
  Flags flags;
  flags.add("", "--particles", "N", "on each rank in the largest migration, up to 2^24 (1048576)",
            Flags::count(options.particles, 1));
  flags.add("", "--edge", "N", "of the largest cube that is transposed, up to 512 (256)",
            Flags::count(options.edge, 1));
  flags.add("", "--peers", "LIST", "baselines: none, mpi, mpi_gpu, per_link, copy (all four)",
            Flags::some_of(options.baselines, {"none", "mpi", "mpi_gpu", "per_link", "copy"}));
  options.add_flags(flags);
  std::vector<std::string> chosen;
  const auto prepare = [&](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      if (word != "all" && !Perf::operations.contains(word))
        Irida::Impl::reject('"', word, "\" is no operation; see --help");
    }
    if (options.particles > 1 << 24 || options.edge > 512 || options.sizes().back() > 1 << 30)
      Irida::Impl::reject("--particles may be up to 2^24, --edge up to 512, and -e up to 1G");
    chosen = words;
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare,
                          [&] { return Perf::run(options, chosen, argc, argv); });
}
