#include <apps/AppBench.hpp>

#include <algorithm>
#include <utility>

namespace Perf {
namespace {

constexpr int checked_steps = 4;

/// The versions add up dot products in different orders, so the last bits may differ. A number that
/// is not finite differs from every number, itself included.
std::int64_t count_differences(const Exec& exec, const Kokkos::View<double*>& found,
                               const Kokkos::View<double*>& expected) {
  std::int64_t differences = 0;
  Kokkos::parallel_reduce(
      "compare", Range(exec, 0, found.size()),
      KOKKOS_LAMBDA(int i, std::int64_t& count) {
        count += Kokkos::abs(found(i) - expected(i)) <= 1e-9 ? 0 : 1;
      },
      differences);
  return differences;
}

/// Counts this rank's numbers that differ from those of MPI's plain version after a few steps.
std::int64_t check_versions(const Exec& exec, const App& app,
                            const std::vector<Version>& versions) {
  const auto state_by = [&](const Version& version) {
    app.start();
    for (int step = 0; step < checked_steps; ++step) app.step(version);
    return app.state();
  };
  const Kokkos::View<double*> by_mpi = state_by(Version{});
  const Kokkos::View<double*> expected("expected", by_mpi.size());
  Kokkos::deep_copy(exec, expected, by_mpi);
  std::int64_t wrong = 0;
  for (const Version& version : versions)
    wrong += count_differences(exec, state_by(version), expected);
  return wrong;
}

std::string name_of(const Version& version) {
  if (version.by_irida) return "irida";
  if (version.is_unordered) return "unordered";
  return version.path == MpiExchange::Path::GpuAware ? "mpi_gpu" : "mpi";
}

/// Irida's come first. Those that have one name follow each other.
std::vector<Version> choose_versions(const AppOptions& options, const App& app,
                                     bool mpi_is_gpu_aware) {
  std::vector<Version> versions;
  const auto add_schedules = [&](Version version) {
    for (const std::string& schedule : options.schedules) {
      version.overlaps = app.can_overlap && schedule == "overlap";
      versions.push_back(version);
      if (!app.can_overlap) break;
    }
  };
  add_schedules({.by_irida = true});
  for (const std::string& name : options.baselines) {
    if (name == "mpi") add_schedules({.path = MpiExchange::Path::ThroughHost});
    if (name == "mpi_gpu" && mpi_is_gpu_aware) add_schedules({.path = MpiExchange::Path::GpuAware});
    if (name != "unordered" || !app.can_be_unordered) continue;
    versions.push_back({.path = MpiExchange::Path::ThroughHost, .is_unordered = true});
    if (mpi_is_gpu_aware)
      versions.push_back({.path = MpiExchange::Path::GpuAware, .is_unordered = true});
  }
  return versions;
}

/// For each name among the versions, the index of the fastest that has it.
std::vector<std::size_t> fastest_by_name(const std::vector<Version>& versions,
                                         const std::vector<double>& times) {
  std::vector<std::size_t> fastest;
  for (std::size_t v = 0; v < versions.size(); ++v) {
    if (v == 0 || name_of(versions[v]) != name_of(versions[v - 1])) fastest.push_back(v);
    if (times[v] < times[fastest.back()]) fastest.back() = v;
  }
  return fastest;
}

}  // namespace

AppBench::AppBench(const AppOptions& given, Report& to, std::int64_t buffer_bytes)
    : options(given),
      report(to),
      grid(default_layout_is_left),
      ctx(MPI_COMM_WORLD, {.heap_bytes = static_cast<std::size_t>(3 * buffer_bytes + (128 << 20))}),
      buffers(buffer_bytes) {}

void AppBench::add_row(Row first_cells, const App& app) {
  const std::vector<Version> versions =
      choose_versions(options, app, ctx.impl_state().mpi_is_gpu_aware());
  std::int64_t wrong = check_versions(exec, app, versions);

  std::vector<Contestant> all;
  all.reserve(versions.size());
  for (const Version& version : versions) {
    all.push_back({name_of(version), [&](int steps) {
                     while (steps-- > 0) app.step(version);
                     ctx.fence(exec);
                   }});
  }
  const std::vector<double> all_times = measure(all, options);

  // The times count only if the state has stayed finite.
  const Kokkos::View<double*> state = app.state();
  wrong += count_differences(exec, state, state);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  all_are_right = all_are_right && wrong == 0;

  std::vector<Contestant> contestants;
  std::vector<double> times;
  std::string overlapped;
  for (const std::size_t v : fastest_by_name(versions, all_times)) {
    contestants.push_back(all[v]);
    times.push_back(all_times[v]);
    if (versions[v].overlaps) overlapped += (overlapped.empty() ? "" : ",") + all[v].name;
  }
  Row row = std::move(first_cells);
  row.insert(row.end(), {{"time", "us", times[0]}, {"#wrong", "", wrong}});
  add_baselines(row, contestants, times);
  add_best_mpi(row, contestants, times);
  if (app.can_overlap) row.push_back({"overlapped", "", overlapped.empty() ? "none" : overlapped});
  report.add(row);
}

}  // namespace Perf
