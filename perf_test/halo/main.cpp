#include <cli/Program.hpp>
#include <halo/MpiHalo.hpp>
#include <support/Harness.hpp>

#include <Irida.hpp>
#include <impl/util/Irida_Text.hpp>

namespace Perf {
namespace {

using Irida::Impl::text;
using Names = std::vector<std::string>;

constexpr const char* usage = R"(Usage: mpirun -n RANKS irida_perf_halo [FLAG...]

Exchanges one layer of the six faces of each rank's cube of doubles, on a periodic grid. size is the
bytes of ghosts that a rank fills. The baseline mpi packs, sends and unpacks every face, through the
host on a GPU; mpi_local does not send the faces for which a rank is its own neighbour. vs_BASELINE
is the baseline's time over Irida's: above 1, Irida is faster.
)";

struct Options : CommonOptions {
  int first_edge = 16;
  int last_edge = 256;
  Names fields{"1", "5"};
  Names baselines{"mpi", "mpi_local"};
};

/// Collective. Each cell should hold a number made from its field and global position. With
/// `writes`, owned cells get that and ghosts its negative. The result counts the cells that are not
/// as after an exchange, which fills the faces' ghosts and leaves those of edges and corners alone.
std::int64_t visit_cells(const Cubes& u, MPI_Comm grid, bool writes) {
  Kokkos::Array<int, 3> ranks{}, periodic{}, coordinates{};
  MPI_Cart_get(grid, 3, ranks.data(), periodic.data(), coordinates.data());
  const std::int64_t edge = u.extent_int(1), n = edge - 2;
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "cells",
      Kokkos::RangePolicy<Exec, Kokkos::IndexType<std::int64_t>>(
          0, static_cast<std::int64_t>(u.size())),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t& count) {
        std::int64_t rest = i, global = 0;
        int ghost_axes = 0;
        for (int d = 2; d >= 0; --d, rest /= edge) {
          const std::int64_t index = rest % edge;
          const std::int64_t global_extent = n * ranks[d];
          ghost_axes += index == 0 || index > n ? 1 : 0;
          global = global * global_extent +
                   (coordinates[d] * n + index - 1 + global_extent) % global_extent;
        }
        const std::int64_t field = rest;
        const auto value = static_cast<double>(8 * global + field + 1);
        if (writes) u.data()[i] = ghost_axes == 0 ? value : -value;
        count += u.data()[i] == (ghost_axes <= 1 ? value : -value) ? 0 : 1;
      },
      wrong);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, grid);
  return wrong;
}

template <std::size_t... Field>
bool add_row(const Options& options, MPI_Comm grid, int n, Report& report,
             std::index_sequence<Field...>) {
  constexpr std::size_t fields = sizeof...(Field);
  const auto edge = static_cast<std::size_t>(n) + 2;
  const std::int64_t bytes = std::int64_t{6} * n * n * std::int64_t{fields * sizeof(double)};
  const Exec exec;
  const Irida::Context ctx(grid, {.heap_bytes = 3 * static_cast<std::size_t>(bytes) + (1 << 20)});
  const Cubes all("fields", fields, edge, edge, edge);
  const std::array<Cube, fields> u{Cube(all.data() + Field * all.stride(0), edge, edge, edge)...};
  const Irida::Halo<3> halo(ctx, grid, {}, u[Field]...);
  const MpiHalo by_mpi(grid, all);

  const auto repeated = [&](const auto& action) {
    return [&ctx, &exec, action](int times) {
      while (times-- > 0) action();
      ctx.fence(exec);
    };
  };
  std::vector<Contestant> contestants{{"irida", repeated([&] { halo.gather(exec, u[Field]...); })}};
  for (const std::string& baseline : options.baselines) {
    if (baseline != "none")
      contestants.push_back({baseline, repeated([&, keep_local = baseline == "mpi_local"] {
                               by_mpi.exchange(exec, keep_local);
                             })});
  }
  std::int64_t wrong = 0;
  for (const Contestant& contestant : contestants) {
    visit_cells(all, grid, true);
    contestant.run(1);
    wrong += visit_cells(all, grid, false);
  }
  const std::vector<double> times = measure(contestants, options);
  Row row{{"size", "B", bytes},
          {"edge", "cells", std::int64_t{n}},
          {"fields", "", std::int64_t{fields}},
          {"time", "us", times[0]},
          {"#wrong", "", wrong}};
  add_baselines(row, contestants, times);
  report.add(row);
  return wrong == 0;
}

bool run(const Options& options, int argc, char** argv) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::array<int, 3> ranks{};
  const std::array periodic{1, 1, 1};
  MPI_Dims_create(size, 3, ranks.data());
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 3, ranks.data(), periodic.data(), 0, &grid);

  Report report(argc, argv, options.json_path, Exec::memory_space::name());
  bool right = true;
  for (const std::string& fields : options.fields) {
    report.begin_table("halo", text(fields, fields == "1" ? " field" : " fields", " on ", ranks[0],
                                    'x', ranks[1], 'x', ranks[2], " ranks"));
    for (int n = options.first_edge; n <= options.last_edge; n *= 2) {
      right &= fields == "1" ? add_row(options, grid, n, report, std::make_index_sequence<1>{})
                             : add_row(options, grid, n, report, std::make_index_sequence<5>{});
    }
    report.end_table();
  }
  report.finish();
  MPI_Comm_free(&grid);
  return right;
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  using Cli::Flags;
  Perf::Options options;
  Flags flags;
  flags.add("-b", "--first_edge", "N", "cells along the first cube's edge, which then doubles (16)",
            Flags::count(options.first_edge, 1));
  flags.add("-e", "--last_edge", "N", "limit of the edges, up to 2048 (256)",
            Flags::count(options.last_edge, 1));
  flags.add("", "--fields", "LIST", "1, 5 or all (all)",
            Flags::some_of(options.fields, {"1", "5"}));
  flags.add("", "--peers", "LIST", "baselines: none,  mpi, mpi_local (both)",
            Flags::some_of(options.baselines, {"none", "mpi", "mpi_local"}));
  options.add_timing_flags(flags);
  const auto prepare = [&](const Perf::Names& words) {
    if (!words.empty()) throw Irida::InvalidArgument("\"" + words[0] + "\" is no flag; see --help");
    if (options.last_edge < options.first_edge || options.last_edge > 2048)
      throw Irida::InvalidArgument(Perf::text("-e is ", options.last_edge,
                                              "; expected from -b, which is ", options.first_edge,
                                              ", to 2048"));
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare,
                          [&] { return Perf::run(options, argc, argv); });
}
