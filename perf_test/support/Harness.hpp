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
  int iterations = 0;
  int warm_up = 3;
  int samples = 11;
  std::string json_path;

  void add_flags(Flags& flags);
  /// Those that do not concern sizes.
  void add_timing_flags(Flags& flags);
  std::vector<std::size_t> sizes() const;
};

/// One implementation of what is measured.
struct Contestant {
  std::string name;
  /// Does it this many times, and returns when all of that has completed on this rank. Empty if
  /// this contestant cannot.
  std::function<void(int times)> run;
};

/// Microseconds for one time, for each contestant: the median over samples of the slowest rank.
/// The contestants take turns, so that a change in the machine's load meets all of them.
std::vector<double> measure(const std::vector<Contestant>& contestants,
                            const CommonOptions& options);

/// Adds, for each contestant after the first, its time and how many times faster the first is.
void add_baselines(Row& row, const std::vector<Contestant>& contestants,
                   const std::vector<double>& times);

}  // namespace Perf
