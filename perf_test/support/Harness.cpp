#include <support/Harness.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Text.hpp>

#include <mpi.h>

#include <algorithm>
#include <chrono>

namespace Perf {
namespace {

double microseconds_of(const Contestant& contestant, int times,
                       const std::function<void()>& rewrite) {
  double elapsed = 0;
  for (int batch = 0; batch < (rewrite ? times : 1); ++batch) {
    if (rewrite) rewrite();
    MPI_Barrier(MPI_COMM_WORLD);
    const auto start = std::chrono::steady_clock::now();
    contestant.run(rewrite ? 1 : times);
    elapsed +=
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return elapsed / times;
}

/// Enough iterations for a sample of about `sample_us`. A single iteration overstates the time, so
/// the estimate is refined once.
int choose_iterations(const Contestant& contestant, int sample_us,
                      const std::function<void()>& rewrite) {
  int iterations = 1;
  for (int attempt = 0; attempt < 2; ++attempt) {
    iterations = static_cast<int>(
        std::clamp(sample_us / microseconds_of(contestant, iterations, rewrite), 1.0, 20'000.0));
    if (iterations == 1) break;
  }
  return iterations;
}

/// 0 if there are no values.
double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

void CommonOptions::add_flags(Flags& flags) {
  flags.add("-b", "--minbytes", "SIZE", "first size (" + Irida::Impl::format_bytes(min_bytes) + ")",
            Flags::bytes(min_bytes));
  flags.add("-e", "--maxbytes", "SIZE",
            "limit of the sizes (" + Irida::Impl::format_bytes(max_bytes) + ")",
            Flags::bytes(max_bytes));
  flags.add("-f", "--stepfactor", "N", "factor between sizes (4)", Flags::count(factor, 2));
  add_timing_flags(flags);
}

void CommonOptions::add_timing_flags(Flags& flags) {
  flags.add("-n", "--iters", "N", "iterations in a sample (enough for --sample_us)",
            Flags::count(iterations, 1));
  flags.add("", "--sample_us", "N", "microseconds that a sample should last (4000)",
            Flags::count(sample_us, 1));
  flags.add("-w", "--warmup_iters", "N", "iterations before timing (3)", Flags::count(warm_up, 0));
  flags.add("", "--samples", "N", "samples, of which the median is shown (11)",
            Flags::count(samples, 1));
  flags.add("-J", "--json", "FILE", "also write the results as JSON", Flags::string(json_path));
}

std::vector<std::size_t> CommonOptions::sizes() const {
  if (min_bytes == 0 || min_bytes > max_bytes) {
    throw Irida::InvalidArgument(
        Irida::Impl::text("-b is ", min_bytes, "; expected from 1 to -e, which is ", max_bytes));
  }
  std::vector<std::size_t> result{min_bytes};
  const auto step = static_cast<std::size_t>(factor);
  while (result.back() <= max_bytes / step) result.push_back(result.back() * step);
  // The limit is a size that the user asked about, even where the steps pass over it.
  if (result.back() < max_bytes) result.push_back(max_bytes);
  return result;
}

std::vector<double> measure(const std::vector<Contestant>& contestants,
                            const CommonOptions& options, const std::function<void()>& rewrite) {
  std::vector<int> iterations(contestants.size());
  std::vector<std::vector<double>> samples(contestants.size());
  for (int sample = 0; sample < options.samples; ++sample) {
    for (std::size_t c = 0; c < contestants.size(); ++c) {
      if (!contestants[c].run) continue;
      if (sample == 0) {
        if (options.warm_up > 0) microseconds_of(contestants[c], options.warm_up, rewrite);
        iterations[c] = options.iterations > 0
                            ? options.iterations
                            : choose_iterations(contestants[c], options.sample_us, rewrite);
      }
      samples[c].push_back(microseconds_of(contestants[c], iterations[c], rewrite));
    }
  }
  std::vector<double> medians;
  medians.reserve(samples.size());
  for (const std::vector<double>& times : samples) medians.push_back(median_of(times));
  return medians;
}

void add_baselines(Row& row, const std::vector<Contestant>& contestants,
                   const std::vector<double>& times) {
  for (std::size_t c = 1; c < contestants.size(); ++c) {
    Cell time{contestants[c].name, "us", {}};
    Cell ratio{"vs_" + contestants[c].name, "x", {}};
    if (contestants[c].run) {
      time.value = times[c];
      ratio.value = times[c] / times[0];
    }
    row.insert(row.end(), {time, ratio});
  }
}

void add_best_mpi(Row& row, const std::vector<Contestant>& contestants,
                  const std::vector<double>& times) {
  std::vector<double> of_mpi;
  for (std::size_t c = 1; c < contestants.size(); ++c) {
    if (contestants[c].run && contestants[c].name.starts_with("mpi")) of_mpi.push_back(times[c]);
  }
  if (of_mpi.size() > 1) row.push_back({"vs_best_mpi", "x", std::ranges::min(of_mpi) / times[0]});
}

}  // namespace Perf
