#include <cli/Program.hpp>
#include <latency/Graph.hpp>
#include <support/Harness.hpp>

#include <Irida.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace Perf {
namespace {

constexpr const char* usage =
    R"(Usage: mpirun -n RANKS irida_perf_latency [CASE...] [FLAG...]

Times the short reductions that solvers make, on ordinary Views: these cases, or all of them.
  host_value  all_reduce of one double on the host, beside MPI_Allreduce
  dot         a dot product for the host, of up to --length doubles on each rank. mpi is Kokkos's
              parallel_reduce to a scalar and then MPI_Allreduce, and mpi_pinned the same through
              pinned memory. reproducible is Irida with a ReproducibleSum.
  all_reduce  of -b to -e bytes of doubles: launched, replayed in a graph, and called by a team
              inside a kernel. empty is the launch of a kernel that does nothing.

vs_BASELINE is the baseline's time over Irida's: above 1, Irida is faster.
)";

using Exec = Kokkos::DefaultExecutionSpace;
using Doubles = Kokkos::View<double*>;
using Range = Kokkos::RangePolicy<Exec>;
using Teams = Kokkos::TeamPolicy<Exec>;
constexpr bool on_gpu = Irida::Impl::ExecutionBackend<Exec>::is_gpu;

struct Options : CommonOptions {
  Options() { max_bytes = 1 << 10; }
  int length = 1 << 24;
  int team_size = 128;
};

struct Bench {
  const Options& options;
  Report& report;
  Irida::Context<> ctx{MPI_COMM_WORLD, {.heap_bytes = 1 << 20}};
  bool all_are_right = true;

  /// Collective. The cell that says how many results were wrong on all ranks together.
  Cell count_wrong(std::int64_t wrong) {
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    all_are_right = all_are_right && wrong == 0;
    return {"#wrong", "", wrong};
  }
};

/// Small whole numbers, so that every order of summing gives the same result.
KOKKOS_INLINE_FUNCTION double value_at(int rank, std::int64_t position) {
  return static_cast<double>(Irida::Impl::hash_combine(1, rank, position) >> 54) - 500;
}

Doubles filled(std::size_t length, int rank) {
  const Doubles u("u", length);
  Kokkos::parallel_for(
      "fill", Range(0, length), KOKKOS_LAMBDA(int i) { u(i) = value_at(rank, i); });
  return u;
}

void time_host_value(Bench& bench) {
  const Irida::Context<>& ctx = bench.ctx;
  std::int64_t wrong = 0;
  const auto repeated = [&](auto sum) {
    return [&, sum](int times) {
      for (int i = 0; i < times; ++i)
        wrong += sum(1.0 * (i + ctx.rank())) == ctx.size() * (i + 0.5 * (ctx.size() - 1)) ? 0 : 1;
    };
  };
  const std::vector<Contestant> contestants{
      {"irida", repeated([&](double x) { return Irida::all_reduce(ctx, x); })},
      {"mpi", repeated([](double x) {
         MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
         return x;
       })}};
  const std::vector<double> times = measure(contestants, bench.options);
  Row row{{"size", "B", std::int64_t{sizeof(double)}},
          {"time", "us", times[0]},
          bench.count_wrong(wrong)};
  add_baselines(row, contestants, times);
  bench.report.begin_table("host_value", "the sum of one double");
  bench.report.add(row);
  bench.report.end_table();
}

struct Dot {
  Doubles x, y;

  template <class Sum>
  KOKKOS_FUNCTION void operator()(int i, Sum& sum) const {
    sum += x(i) * y(i);
  }
};

void time_dot(Bench& bench) {
  const Irida::Context<>& ctx = bench.ctx;
  const Kokkos::View<double, Kokkos::SharedHostPinnedSpace> pinned("pinned");
  bench.report.begin_table("dot", "doubles, with the result on the host");
  for (std::int64_t length = std::min(4096, bench.options.length); length <= bench.options.length;
       length *= 64) {
    const Dot dot{filled(length, ctx.rank()), filled(length, -1 - ctx.rank())};
    const Range range(0, length);
    const auto over_ranks = [](double sum) {
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      return sum;
    };
    double expected = 0;
    for (int i = 0; i < length; ++i)
      expected += value_at(ctx.rank(), i) * value_at(-1 - ctx.rank(), i);
    expected = over_ranks(expected);
    std::int64_t wrong = 0;
    const auto repeated = [&](auto product) {
      return [&, product](int times) {
        while (times-- > 0) wrong += product() == expected ? 0 : 1;
      };
    };
    const auto by_irida = [&](auto sum) {
      Irida::parallel_reduce("dot", ctx, range, dot, sum);
      return sum;
    };
    std::vector<Contestant> contestants{
        {"irida", repeated([&] { return by_irida(0.0); })},
        {"reproducible", repeated([&] { return by_irida(Irida::ReproducibleSum()).value(); })},
        {"mpi", repeated([&] {
           double sum = 0;
           Kokkos::parallel_reduce("dot", range, dot, sum);
           return over_ranks(sum);
         })}};
    if (on_gpu) {
      contestants.push_back({"mpi_pinned", repeated([&] {
                               Kokkos::parallel_reduce("dot", range, dot, pinned);
                               range.space().fence();
                               return over_ranks(pinned());
                             })});
    }
    const std::vector<double> times = measure(contestants, bench.options);
    Row row{{"size", "B", length * std::int64_t{sizeof(double)}},
            {"count", "", length},
            {"time", "us", times[0]},
            bench.count_wrong(wrong)};
    add_baselines(row, contestants, times);
    add_best_mpi(row, contestants, times);
    bench.report.add(row);
  }
  bench.report.end_table();
}

struct TeamCalls {
  Irida::TeamWorkspace workspace;
  Doubles out, in;
  int times;

  KOKKOS_FUNCTION void operator()(const Teams::member_type& team) const {
    for (int i = 0; i < times; ++i) Irida::Team::all_reduce(team, workspace, out, in);
  }
};

struct Nothing {
  KOKKOS_FUNCTION void operator()(int) const {}
};

void time_all_reduce(Bench& bench) {
  constexpr int calls = 50;  // in one graph, and so in one iteration of every contestant
  const Irida::Context<>& ctx = bench.ctx;
  const Exec exec;
  const Irida::TeamWorkspace workspace =
      ctx.all_are_peers() ? Irida::TeamWorkspace(ctx, 1) : Irida::TeamWorkspace();
  bench.report.begin_table("all_reduce", "doubles; time is that of a launched call");
  for (const std::size_t bytes : bench.options.sizes()) {
    const std::size_t count = std::max<std::size_t>(bytes / sizeof(double), 1);
    const Doubles in = filled(count, ctx.rank()), out("out", count);
    const auto repeated = [&](const std::function<void()>& batch) -> std::function<void(int)> {
      if (!batch) return {};
      return [&, batch](int times) {
        while (times-- > 0) batch();
        ctx.fence(exec);
      };
    };
    const auto launch = [&] {
      for (int i = 0; i < calls; ++i) Irida::all_reduce(exec, ctx, out, in);
    };
    std::vector<Contestant> contestants{{"time", repeated(launch)}, {"graph", {}}, {"team", {}}};
    if (ctx.all_are_peers()) {
      contestants[1].run = repeated(captured(exec, launch));
      contestants[2].run = [&](int times) {
        Kokkos::parallel_for("team", Teams(exec, 1, on_gpu ? bench.options.team_size : 1),
                             TeamCalls{workspace, out, in, calls * times});
        ctx.fence(exec);
      };
    }
    std::int64_t wrong = 0;
    for (const Contestant& contestant : contestants) {
      if (!contestant.run) continue;
      Kokkos::deep_copy(out, std::nan(""));
      contestant.run(1);
      const auto found = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), out);
      for (std::size_t i = 0; i < count; ++i) {
        double expected = 0;
        for (int rank = 0; rank < ctx.size(); ++rank)
          expected += value_at(rank, static_cast<std::int64_t>(i));
        wrong += found(i) == expected ? 0 : 1;
      }
    }
    contestants.push_back({"empty", repeated([&] {
                             for (int i = 0; i < calls; ++i)
                               Kokkos::parallel_for("empty", Range(exec, 0, 1), Nothing{});
                           })});
    const std::vector<double> times = measure(contestants, bench.options);
    Row row{{"size", "B", static_cast<std::int64_t>(count * sizeof(double))}};
    for (std::size_t c = 0; c < contestants.size(); ++c) {
      row.push_back({contestants[c].name, "us", {}});
      if (contestants[c].run) row.back().value = times[c] / calls;
    }
    row.push_back(bench.count_wrong(wrong));
    bench.report.add(row);
  }
  bench.report.end_table();
}

const std::map<std::string, void (*)(Bench&)> cases{
    {"host_value", time_host_value}, {"dot", time_dot}, {"all_reduce", time_all_reduce}};

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  using Cli::Flags;
  Perf::Options options;
  Flags flags;
  options.add_flags(flags);
  flags.add("", "--length", "N", "limit of a dot product's doubles on each rank (16777216)",
            Flags::count(options.length, 1));
  flags.add("", "--team-size", "N", "threads of a GPU's team that calls Team::all_reduce (128)",
            Flags::count(options.team_size, 1));
  std::vector<std::string> chosen;
  const auto prepare = [&](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      if (word != "all" && !Perf::cases.contains(word))
        Irida::Impl::reject('"', word, "\" is no case; see --help");
    }
    if (options.sizes().back() > 1 << 20) Irida::Impl::reject("-e may be up to 1M");
    if (std::ranges::count(words, "all") == 0) chosen = words;
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare, [&] {
    Perf::Report report(argc, argv, options.json_path, Perf::Exec::memory_space::name());
    Perf::Bench bench{options, report};
    for (const auto& [name, time] : Perf::cases) {
      if (chosen.empty() || std::ranges::count(chosen, name) > 0) time(bench);
    }
    report.finish();
    return bench.all_are_right;
  });
}
