#pragma once

// What the benchmarks share: their common flags, and timing side by side.

#include <cli/Flags.hpp>
#include <support/Report.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace Perf {

using Cli::Flags;

struct CommonOptions {
  std::size_t min_bytes = 8;
  std::size_t max_bytes = std::size_t{64} << 20;
  int factor = 4;
  int iterations = 0;  ///< in one sample; 0 to choose by the time that one takes
  int sample_us = 4000;
  int warm_up = 3;
  int samples = 11;
  std::string json_path;

  /// Adds the flags for sizes and for timing.
  void add_flags(Flags& flags);
  /// Adds only the flags for timing and for the report.
  void add_timing_flags(Flags& flags);
  /// The sizes to measure, in bytes. Throws InvalidArgument if the limits allow none.
  std::vector<std::size_t> sizes() const;
};

/// One implementation of the operation that is measured: Irida, or a baseline.
struct Contestant {
  std::string name;
  /// Runs the operation `times` times, and returns when all have completed on this rank. Empty if
  /// this contestant does not have the operation.
  std::function<void(int times)> run;
};

/// Collective. Returns each contestant's microseconds per operation: the median of the samples,
/// each of which is the time of the slowest rank. The contestants alternate from sample to sample,
/// so that a change in the machine's load affects all of them.
///
/// If `rewrite` is given, it is called before each operation, outside the timing. The ranks then
/// start each operation together.
std::vector<double> measure(const std::vector<Contestant>& contestants,
                            const CommonOptions& options,
                            const std::function<void()>& rewrite = {});

/// Adds, for each contestant after the first, its time and how many times faster the first is.
void add_baselines(Row& row, const std::vector<Contestant>& contestants,
                   const std::vector<double>& times);

/// Adds how many times faster the first contestant is than the fastest whose name starts with
/// "mpi".
void add_best_mpi(Row& row, const std::vector<Contestant>& contestants,
                  const std::vector<double>& times);

}  // namespace Perf
