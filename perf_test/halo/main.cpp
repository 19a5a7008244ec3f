#include <cli/Program.hpp>
#include <support/Harness.hpp>
#include <support/MpiHalo.hpp>
#include <support/RankGrid.hpp>

#include <Irida.hpp>
#include <impl/util/Irida_Text.hpp>

#include <memory>

namespace Perf {
namespace {

using Irida::Impl::text;
using Names = std::vector<std::string>;
/// The first index is that of the field.
using Cubes = Kokkos::View<double****, Kokkos::LayoutRight, Exec::memory_space>;

constexpr const char* usage = R"(Usage: mpirun -n RANKS irida_perf_halo [FLAG...]

Exchanges one layer of the six faces of each rank's cube of doubles, on a periodic grid. size is the
bytes of ghosts that a rank fills. The baseline mpi packs, sends and unpacks every face, through the
host on a GPU; mpi_local does not send the faces for which a rank is its own neighbour; mpi_gpu is
mpi_local with GPU-aware MPI, where there is one. vs_BASELINE is the baseline's time over Irida's:
above 1, Irida is faster. On a CPU, the cells that are sent are rewritten before each call.
)";

struct Options : CommonOptions {
  int first_edge = 16;
  int last_edge = 256;
  Names fields{"1", "5"};
  Names baselines{"mpi", "mpi_local", "mpi_gpu"};
  std::string layout = default_layout_is_left ? "left" : "right";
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

/// Writes to every cell that an exchange reads, and to the ghosts beside it, as a time step would.
void rewrite_faces(const Cubes& u) {
  const int n = u.extent_int(1) - 2;
  Kokkos::parallel_for(
      "rewrite",
      Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3>>({0, 1, 1}, {u.extent_int(0), n + 1, n + 1}),
      KOKKOS_LAMBDA(int f, int i, int j) {
        const bool is_in_face = i == 1 || i == n || j == 1 || j == n;
        for (int k = 1; k <= n; k += is_in_face ? 1 : n - 1) u(f, i, j, k) += 1;
      });
  Kokkos::fence();
}

template <class Layout>
bool add_row(const Options& options, const RankGrid& ranks, int n, std::size_t fields,
             MpiExchange& buffers, Report& report) {
  using Cube =
      Kokkos::View<double***, Layout, Exec::memory_space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  MPI_Comm grid = ranks.comm();
  const auto edge = static_cast<std::size_t>(n) + 2;
  const auto bytes = static_cast<std::int64_t>(6 * fields * sizeof(double)) * n * n;
  const Exec exec;
  const Irida::Context ctx(
      grid, {.heap_bytes = 3 * 6 * fields * sizeof(double) * edge * edge + (128 << 20)});
  const Cubes all("fields", fields, edge, edge, edge);
  std::vector<Cube> u;
  u.reserve(fields);
  for (std::size_t f = 0; f < fields; ++f)
    u.emplace_back(all.data() + f * all.stride(0), edge, edge, edge);
  const Irida::Halo<3> halo(ctx, ranks.halo_config(n), u);

  const auto repeated = [&](const auto& action) {
    return [&ctx, &exec, action](int times) {
      while (times-- > 0) action();
      ctx.fence(exec);
    };
  };
  std::vector<Contestant> contestants{{"irida", repeated([&] { halo.gather(exec, u); })}};
  for (const std::string& baseline : options.baselines) {
    const bool is_aware = baseline == "mpi_gpu";
    if (baseline == "none" || (is_aware && !ctx.impl_state().mpi_is_gpu_aware())) continue;
    const auto path = is_aware ? MpiExchange::Path::GpuAware : MpiExchange::Path::ThroughHost;
    const auto by_mpi =
        std::make_shared<MpiHalo>(grid, n, all.extent_int(0), buffers, baseline != "mpi");
    contestants.push_back(
        {baseline, repeated([&, by_mpi, path] { by_mpi->exchange(exec, path, all.data()); })});
  }
  std::int64_t wrong = 0;
  for (const Contestant& contestant : contestants) {
    visit_cells(all, grid, true);
    contestant.run(1);
    wrong += visit_cells(all, grid, false);
  }
  std::function<void()> rewrite;
  if (!on_gpu) rewrite = [&] { rewrite_faces(all); };
  const std::vector<double> times = measure(contestants, options, rewrite);
  Row row{{"size", "B", bytes},
          {"edge", "cells", std::int64_t{n}},
          {"fields", "", static_cast<std::int64_t>(fields)},
          {"time", "us", times[0]},
          {"#wrong", "", wrong}};
  add_baselines(row, contestants, times);
  add_best_mpi(row, contestants, times);
  report.add(row);
  return wrong == 0;
}

bool run(const Options& options, int argc, char** argv) {
  const bool is_left = options.layout == "left";
  const RankGrid grid(is_left);
  Report report(argc, argv, options.json_path, Exec::memory_space::name());
  MpiExchange buffers(std::int64_t{6 * 5 * sizeof(double)} * options.last_edge * options.last_edge);
  bool right = true;
  for (const std::string& fields : options.fields) {
    report.begin_table(
        "halo", text(fields, fields == "1" ? " field" : " fields", " on ", grid.description()));
    for (int n = options.first_edge; n <= options.last_edge; n *= 2) {
      right &= (is_left ? add_row<Kokkos::LayoutLeft>
                        : add_row<Kokkos::LayoutRight>)(options, grid, n, fields == "1" ? 1 : 5,
                                                        buffers, report);
    }
    report.end_table();
  }
  report.finish();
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
  flags.add("", "--peers", "LIST", "baselines: none, mpi, mpi_local, mpi_gpu (all three)",
            Flags::some_of(options.baselines, {"none", "mpi", "mpi_local", "mpi_gpu"}));
  flags.add("", "--layout", "NAME", "of the fields: left or right (Kokkos's default)",
            Flags::one_of(options.layout, {"left", "right"}));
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
