#include <cli/Names.hpp>
#include <cli/Program.hpp>
#include <gemm/Workload.hpp>
#include <support/Harness.hpp>

#include <Host/Irida_Blas.hpp>
#include <impl/dense/Irida_Traits.hpp>
#include <impl/util/Irida_Text.hpp>

#include <charconv>
#include <optional>

namespace Perf {
namespace {

using Irida::Impl::text;
using Names = std::vector<std::string>;

constexpr const char* usage = R"(Usage: mpirun -n RANKS irida_perf_gemm OPERATION [FLAG...]

OPERATION is gemm_all_scatter, gemm_all_reduce, gemm_reduce_scatter or all_gather_gemm; or several
with commas; or all. A shape is that of the whole product, which the ranks split evenly, and tflops
counts all ranks. error is relative to sums of doubles. The baselines are the vendor's BLAS with
Irida's collective (blas), with MPI's (blas_mpi), or followed by asynchronous copies (blas_copy).
vs_BASELINE is the baseline's time over Irida's: above 1, Irida is faster.
)";

using Irida::Impl::all_algorithms;
using Irida::Impl::all_fusions;
using Irida::Impl::all_overlaps;
using Irida::Impl::all_transfers;
using Irida::Impl::Precision;

/// The largest relative error that counts as a right result.
constexpr double tolerance_of(Precision precision) {
  switch (precision) {
    case Precision::Half:
    case Precision::BFloat:
      return 0.02;
    case Precision::Float:
      return 1e-4;
    case Precision::Double:
      return 1e-12;
  }
  return 0;
}

Names type_names() {
  Names names;
  Irida::Impl::for_each_element_type([&](auto row) { names.emplace_back(row.name); });
  return names;
}

using Extents = std::array<std::int64_t, 3>;

struct Options : CommonOptions {
  Names operations;
  Names types{"double"};
  Names overlaps = Cli::names_of(all_overlaps);
  Names baselines{"blas"};
  std::vector<Extents> shapes{{2048, 2048, 2048}};
  std::string layouts = "RL";
  std::string dim = "1";
  std::string heap = "default";
  std::string transfer = "auto";
  std::string algorithm = "auto";
  Irida::GemmConfig config;
};

/// Parses one MxNxK. The result is empty if that is malformed or out of range.
std::optional<Extents> parse_shape(std::string_view shape) {
  Extents extents{};
  const char* at = shape.data();
  const char* const end = shape.data() + shape.size();
  for (std::size_t d = 0; d < extents.size(); ++d) {
    if (d > 0) {
      if (at == end || *at != 'x') return std::nullopt;
      ++at;
    }
    at = std::from_chars(at, end, extents[d]).ptr;
    if (extents[d] < 1 || extents[d] > 1 << 20) return std::nullopt;
  }
  if (at != end) return std::nullopt;
  return extents;
}

std::vector<Extents> parse_shapes(std::string_view flag, std::string_view value) {
  std::vector<Extents> shapes;
  for (const std::string_view item : Cli::split_at_commas(value)) {
    const std::optional<Extents> shape = parse_shape(item);
    if (!shape)
      throw Irida::InvalidArgument(
          text(flag, " is \"", value, "\"; expected extents from 1 to 2^20, as in 4096x4096x8192"));
    shapes.push_back(*shape);
  }
  return shapes;
}

void add_flags(Flags& flags, Options& options) {
  flags.add("-s", "--shapes", "LIST", "MxNxK, with commas between several (2048x2048x2048)",
            [&](std::string_view flag, std::string_view value) {
              options.shapes = parse_shapes(flag, value);
            });
  flags.add("-d", "--datatype", "LIST", "half, bfloat16, float, double or all (double)",
            Flags::some_of(options.types, type_names()));
  flags.add("", "--overlap", "LIST",
            "auto, bulk_synchronous, producer_consumer, fused_sequential, team_specialized (all)",
            Flags::some_of(options.overlaps, Cli::names_of(all_overlaps)));
  flags.add("", "--peers", "LIST", "baselines: none,  blas, blas_mpi, blas_copy (blas)",
            Flags::some_of(options.baselines, {"none", "blas", "blas_mpi", "blas_copy"}));
  options.add_timing_flags(flags);
  flags.add("", "--dim", "N", "0 or 1: along which C is scattered, or A is sharded (1)",
            Flags::one_of(options.dim, {"0", "1"}));
  flags.add("", "--layouts", "AB", "L or R for A and for B; a sharded A follows --dim (RL)",
            Flags::one_of(options.layouts, {"RL", "RR", "LL", "LR"}));
  flags.add("", "--heap", "KIND", "default, or pinned host memory beside a GPU (default)",
            Flags::one_of(options.heap, !std::is_same_v<Exec::memory_space, Kokkos::HostSpace>
                                            ? Names{"default", "pinned"}
                                            : Names{"default"}));
  flags.add("", "--transfer", "KIND", "auto, pull or push (auto)",
            Flags::one_of(options.transfer, Cli::names_of(all_transfers)));
  flags.add("", "--algorithm", "KIND", "of gemm_all_reduce, as for all_reduce (auto)",
            Flags::one_of(options.algorithm, Cli::names_of(all_algorithms)));
  flags.add("", "--tile_rows", "N", "rows in a tile of C (chosen)",
            Flags::count(options.config.tile_rows, 0));
  flags.add("", "--tile_columns", "N", "columns in a tile of C (chosen)",
            Flags::count(options.config.tile_columns, 0));
  flags.add("", "--teams", "N", "limit on the number of teams (chosen)",
            Flags::count(options.config.teams, 0));
  flags.add("", "--communication_teams", "N", "teams that only communicate (chosen)",
            Flags::count(options.config.communication_teams, 0));
}

VendorGemm make_blas() {
  using namespace Irida::Impl;
#if defined(IRIDA_PERF_CUBLAS) || defined(IRIDA_PERF_ROCBLAS)
  return make_gpu_blas(ExecutionBackend<Exec>::stream(Exec()));
#else
  if (ExecutionBackend<Exec>::is_gpu) return {};
  return [](Precision precision, const Matrix& c, const Matrix& a, const Matrix& b) {
    return multiply_with_blas(precision, {a, transposed(b), 1}, c);
  };
#endif
}

/// Adds a row for each pattern, and says whether all results were right.
template <class T, class Space>
bool run_task(const Options& options, const Task& task, const std::string& type,
              const VendorGemm& blas, int size, Report& report) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const Workload<T, Space> workload(task, rank, size);
  const double tolerance = tolerance_of(Irida::Impl::element_traits<T>().precision);
  const auto repeated = [&](const auto& action) {
    return [&workload, action](int times) {
      while (times-- > 0) action();
      workload.fence();
    };
  };

  bool right = true;
  std::vector<Contestant> contestants;
  std::vector<std::pair<Irida::GemmConfig, double>> outcomes;
  for (const std::string& overlap : options.overlaps) {
    Irida::GemmConfig config = options.config;
    config.overlap = Cli::named(all_overlaps, overlap);
    if (traits_of(task.fusion).takes_algorithm) {
      config.algorithm = Cli::named(all_algorithms, options.algorithm);
    } else if (!traits_of(task.fusion).sums) {
      config.transfer = Cli::named(all_transfers, options.transfer);
    }
    auto& [chosen, error] = outcomes.emplace_back();
    error = workload.error_of([&, &result = chosen] { result = workload.run_irida(config); });
    right = right && error < tolerance;
    contestants.push_back({overlap, repeated([&workload, config] { workload.run_irida(config); })});
  }
  for (const std::string& baseline : options.baselines) {
    if (baseline == "none") continue;
    bool able = false;
    const double error = workload.error_of([&] { able = workload.run_baseline(baseline, blas); });
    if (able && error >= tolerance)
      throw Irida::Error(text("the baseline ", baseline, " is off by ", error));
    contestants.push_back({baseline, {}});
    if (able) contestants.back().run = repeated([&] { workload.run_baseline(baseline, blas); });
  }

  const std::vector<double> times = measure(contestants, options);
  // Irida's patterns come first among the contestants. Each is compared with all baselines.
  const auto first_baseline = std::ssize(outcomes);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const auto& [chosen, error] = outcomes[i];
    const double flops = 2.0 * static_cast<double>(task.m) * static_cast<double>(task.n) *
                         static_cast<double>(task.k);
    Row row{{"m", "", task.m},
            {"n", "", task.n},
            {"k", "", task.k},
            {"type", "", type},
            {"overlap", "", contestants[i].name},
            {"ran_as", "", Irida::to_string(chosen.overlap)},
            {"time", "us", times[i]},
            {"tflops", "", 1e-6 * flops / times[i]},
            {"error", "ppm", 1e6 * error}};
    std::vector<Contestant> compared{contestants[i]};
    std::vector<double> compared_times{times[i]};
    compared.insert(compared.end(), contestants.begin() + first_baseline, contestants.end());
    compared_times.insert(compared_times.end(), times.begin() + first_baseline, times.end());
    add_baselines(row, compared, compared_times);
    report.add(row);
  }
  return right;
}

bool run(const Options& options, int argc, char** argv) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (const auto& [m, n, k] : options.shapes) {
    if (m % size != 0 || n % size != 0 || k % size != 0)
      throw Irida::InvalidArgument(
          text(m, 'x', n, 'x', k, " cannot be split evenly among ", size, " ranks"));
  }
  const bool pinned = options.heap == "pinned";
  std::string space = Exec::memory_space::name();
  if (pinned) space = Kokkos::SharedHostPinnedSpace::name();
  Report report(argc, argv, options.json_path, space);
  const VendorGemm blas = make_blas();
  const auto order = [&](std::size_t which) {
    return options.layouts[which] == 'R' ? Order::LastFastest : Order::FirstFastest;
  };

  bool right = true;
  for (const std::string& operation : options.operations) {
    for (const std::string& type : options.types) {
      Irida::Impl::for_each_element_type([&]<class Types>(Types row) {
        using T = typename Types::Input;
        if (row.name != type || !row.is_available) return;
        report.begin_table(operation,
                           text(type, ", layouts ", options.layouts, ", dim ", options.dim));
        const auto run_one =
            pinned ? run_task<T, Kokkos::SharedHostPinnedSpace> : run_task<T, Exec::memory_space>;
        for (const auto& [m, n, k] : options.shapes) {
          const Task task{.fusion = Cli::named(all_fusions, operation),
                          .m = m,
                          .n = n,
                          .k = k,
                          .dim = options.dim == "1" ? 1 : 0,
                          .a_order = order(0),
                          .b_order = order(1)};
          right &= run_one(options, task, type, blas, size, report);
        }
        report.end_table();
      });
    }
  }
  report.finish();
  return right;
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  Perf::Options options;
  Cli::Flags flags;
  Perf::add_flags(flags, options);
  const auto prepare = [&](const Perf::Names& words) {
    if (words.size() != 1)
      throw Irida::InvalidArgument("name one operation, such as gemm_all_scatter; see --help");
    Cli::Flags::some_of(options.operations, Cli::names_of(Perf::all_fusions))("the operation",
                                                                              words[0]);
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare,
                          [&] { return Perf::run(options, argc, argv); });
}
