#pragma once

// What the applications share: checking their versions against each other, and timing them.

#include <support/Harness.hpp>
#include <support/MpiExchange.hpp>
#include <support/RankGrid.hpp>

#include <Irida_Context.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace Perf {

struct AppOptions : CommonOptions {
  int first_edge = 16;
  int last_edge = 256;
  int particles = 1 << 20;
  int fft_edge = on_gpu ? 256 : 128;
  std::vector<std::string> baselines{"mpi", "mpi_gpu", "unordered"};
  std::vector<std::string> schedules{"plain", "overlap"};
};

/// One way to take an application's step.
struct Version {
  bool by_irida = false;
  /// If it is by MPI.
  MpiExchange::Path path = MpiExchange::Path::ThroughHost;
  /// Whether the interior is computed while the ghosts are on their way.
  bool overlaps = false;
  /// Whether MPI may leave the particles in any order.
  bool is_unordered = false;
};

/// One application at one size. Its versions take turns on the same arrays.
struct App {
  /// Returns to the initial state.
  std::function<void()> start;
  std::function<void(const Version&)> step;
  /// This rank's state, as numbers that are not much larger than 1 or else are exact.
  std::function<Kokkos::View<double*>()> state;
  /// Whether step() heeds Version::overlaps.
  bool can_overlap = false;
  /// Whether step() heeds Version::is_unordered.
  bool can_be_unordered = false;
};

class AppBench {
 public:
  /// Collective. `buffer_bytes` is the most that an MPI version sends or receives at once.
  AppBench(const AppOptions& given, Report& to, std::int64_t buffer_bytes);

  /// Checks and times the application, and adds a row that starts with `first_cells`.
  void add_row(Row first_cells, const App& app);

  const AppOptions& options;
  Report& report;
  Exec exec;
  RankGrid grid;
  Irida::Context<> ctx;
  MpiExchange buffers;
  bool all_are_right = true;
};

/// A number from 0 to 1 that looks random, and is another for each rank and index.
KOKKOS_INLINE_FUNCTION double noise(int rank, std::int64_t index) {
  auto bits = static_cast<std::uint64_t>((std::int64_t{rank} << 40) + index + 1);
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15U;
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

// Each of these adds its table to the report.
void time_heat(AppBench& bench);
void time_conjugate_gradients(AppBench& bench);
void time_particles(AppBench& bench);
void time_fft(AppBench& bench);

}  // namespace Perf
