#include <cli/Names.hpp>
#include <cli/Program.hpp>
#include <gemm/Shapes.hpp>
#include <gemm/Workload.hpp>
#include <support/Harness.hpp>

#include <Host/Irida_Blas.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/dense/Irida_Traits.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <memory>

namespace Perf {
namespace {

using Irida::Impl::text;
using Names = std::vector<std::string>;

constexpr const char* usage = R"(Usage: mpirun -n RANKS irida_perf_gemm OPERATION [FLAG...]

OPERATION is gemm_all_scatter, gemm_all_reduce, gemm_reduce_scatter or all_gather_gemm; or several
with commas; or all. A shape is that of the whole product, which the ranks split evenly, and tflops
counts all ranks. error is relative to sums of doubles. The baselines are the vendor's BLAS with
Irida's collective (blas), with MPI's (blas_mpi), or with asynchronous copies (blas_copy).
vs_BASELINE is the baseline's time over Irida's: above 1, Irida is faster.
)";

using Irida::Experimental::Multiplier;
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
    case Precision::E4M3:
    case Precision::E5M2:
      return 0.02;
    case Precision::Float:
    case Precision::ComplexFloat:
      return 1e-4;
    case Precision::Double:
    case Precision::ComplexDouble:
      return 1e-12;
  }
  return 0;
}

Names type_names() {
  Names names;
  Irida::Impl::for_each_element_type([&](auto row) { names.emplace_back(row.name); });
  return names;
}

struct Options : CommonOptions {
  Names operations;
  Names types{"double"};
  Names overlaps = Cli::names_of(all_overlaps);
  Names baselines{"blas"};
  std::vector<Extents> shapes;
  int random_shapes = 0;
  int multiple = 1;
  Names layouts{"RL"};
  std::string output = "default";
  std::string views = "symmetric";
  std::string multiplier = "auto";
  std::string dim = "1";
  std::string heap = "default";
  std::string transfer = "auto";
  std::string algorithm = "auto";
  Irida::GemmConfig config;
};

void add_flags(Flags& flags, Options& options) {
  flags.add("-s", "--shapes", "LIST", "MxNxK, with commas between several (2048x2048x2048)",
            [&](std::string_view flag, std::string_view value) {
              options.shapes = parse_shapes(flag, value);
            });
  flags.add("", "--random", "N", "adds N shapes of a fixed random sequence (0)",
            Flags::count(options.random_shapes, 0));
  flags.add("", "--multiple", "N",
            "rounds all extents up to multiples of N, as for FP8 in cuBLAS (1)",
            Flags::count(options.multiple, 1));
  flags.add("-d", "--datatype", "LIST",
            "half, bfloat16, float, double, complex_float, complex_double, fp8_e4m3, fp8_e5m2 or "
            "all (double)",
            Flags::some_of(options.types, type_names()));
  flags.add("", "--output", "TYPE", "C's: default (half for FP8), or float if wider (default)",
            Flags::one_of(options.output, {"default", "float"}));
  flags.add("", "--overlap", "LIST",
            "auto, bulk_synchronous, producer_consumer, fused_sequential, team_specialized (all)",
            Flags::some_of(options.overlaps, Cli::names_of(all_overlaps)));
  flags.add("", "--peers", "LIST", "baselines: none,  blas, blas_mpi, blas_copy (blas)",
            Flags::some_of(options.baselines, {"none", "blas", "blas_mpi", "blas_copy"}));
  options.add_timing_flags(flags);
  flags.add("", "--dim", "N", "0 or 1: along which C is scattered, or A is sharded (1)",
            Flags::one_of(options.dim, {"0", "1"}));
  flags.add("", "--layouts", "LIST",
            "L or R for A, B and perhaps C; without C's, what is joined follows --dim (RL)",
            Flags::some_of(options.layouts, {"RL", "RR", "LL", "LR", "LLL", "LLR", "LRL", "LRR",
                                             "RLL", "RLR", "RRL", "RRR"}));
  flags.add("", "--views", "KIND", "C and a sharded A: symmetric or ordinary (symmetric)",
            Flags::one_of(options.views, {"symmetric", "ordinary"}));
  flags.add("", "--multiplier", "KIND", "of bulk_synchronous on a GPU: auto, vendor or own (auto)",
            Flags::one_of(options.multiplier, {"auto", "vendor", "own"}));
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

/// The context must be one of the default execution space.
VendorGemm make_blas(const Irida::Impl::ContextState& state) {
  using namespace Irida::Impl;
  if (!ExecutionBackend<Exec>::is_gpu) return multiply_with_blas;
  const std::shared_ptr<GpuBlas> blas = make_gpu_blas(state.platform().gpu, std::nullopt);
  return [blas, stream = ExecutionBackend<Exec>::stream(Exec())](const Product& product,
                                                                 const Matrix& c) {
    const std::optional call = as_blas_call(product, c);
    return call && gpu_blas_takes(product.input) && blas->multiply_plainly(stream, *call);
  };
}

/// Adds a row for each pattern, and says whether all results were right.
template <class T, class Output, class Space>
bool run_task(const Options& options, const Irida::Context<Space>& ctx, const Task& task,
              const VendorGemm& blas, Report& report) {
  const bool copies = std::ranges::count(options.baselines, "blas_copy") > 0;
  const Workload<T, Output, Space> workload(ctx, task, copies);
  const char* type = Irida::Impl::element_traits<T>().name;
  const double tolerance = tolerance_of(Irida::Impl::precision_of<T>);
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
    if (options.multiplier != "auto")
      config.multiplier = options.multiplier == "own" ? Multiplier::Own : Multiplier::Vendor;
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
    const bool able = workload.has_baseline(baseline, blas);
    const double error =
        able ? workload.error_of([&] { workload.run_baseline(baseline, blas); }) : 0;
    if (error >= tolerance)
      throw Irida::Error(text("the baseline ", baseline, " is off by ", error));
    contestants.push_back({baseline, {}});
    if (able) contestants.back().run = repeated([&] { workload.run_baseline(baseline, blas); });
  }

  const std::vector<double> times = measure(contestants, options);
  // Irida's patterns come first among the contestants. Each is compared with all baselines.
  const auto first_baseline = std::ssize(outcomes);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const auto& [chosen, error] = outcomes[i];
    const auto [m, n, k] = task.shape;
    const double flops = (Irida::Impl::is_complex<T> ? 8.0 : 2.0) * static_cast<double>(m) *
                         static_cast<double>(n) * static_cast<double>(k);
    Row row{{"m", "", m},
            {"n", "", n},
            {"k", "", k},
            {"type", "", type},
            {"overlap", "", contestants[i].name},
            {"ran_as", "", Irida::to_string(chosen.overlap)},
            {"multiplier", "", Irida::Impl::name_of(chosen.multiplier)},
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

/// Adds a table for each layout. All its shapes share one context.
template <class T, class Output, class Space>
bool run_tables(const Options& options, const std::string& operation, Report& report) {
  Task task{.fusion = Cli::named(all_fusions, operation),
            .dim = options.dim == "1" ? 1 : 0,
            .is_symmetric = options.views == "symmetric"};
  std::size_t heap_bytes = 0;
  for (const Extents& shape : options.shapes) {
    task.shape = shape;
    heap_bytes = std::max(heap_bytes, task.heap_bytes(sizeof(T), sizeof(Output)));
  }
  const Irida::Context<Space> ctx(MPI_COMM_WORLD, {.heap_bytes = heap_bytes});
  const VendorGemm blas = make_blas(ctx.impl_state());

  std::string types = Irida::Impl::element_traits<T>().name;
  if (!std::is_same_v<T, Output>) types += text(" to ", Irida::Impl::element_traits<Output>().name);
  bool right = true;
  for (const std::string& layouts : options.layouts) {
    report.begin_table(operation, text(types, ", layouts ", layouts, ", dim ", options.dim));
    task.layouts = layouts;
    for (const Extents& shape : options.shapes) {
      task.shape = shape;
      right &= run_task<T, Output>(options, ctx, task, blas, report);
    }
    report.end_table();
  }
  return right;
}

template <class Types, class Space>
bool run_type(const Options& options, const std::string& operation, Report& report) {
  using T = typename Types::Input;
  if (options.output == "float")
    return run_tables<T, typename Types::Accumulator, Space>(options, operation, report);
  using Narrow = std::conditional_t<Irida::Impl::is_fp8<T>, Irida::Impl::Half, T>;
  return run_tables<T, Narrow, Space>(options, operation, report);
}

bool run(Options& options, int argc, char** argv) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (const Extents& shape : random_shapes(options.random_shapes, size))
    options.shapes.push_back(shape);
  if (options.shapes.empty()) options.shapes = {{2048, 2048, 2048}};
  if (options.multiple > 1024)
    throw Irida::InvalidArgument(text("--multiple is ", options.multiple, "; expected up to 1024"));
  for (Extents& shape : options.shapes) {
    for (std::int64_t& extent : shape)
      extent = Irida::Impl::round_up<std::int64_t>(extent, options.multiple);
    const auto [m, n, k] = shape;
    if (m % size != 0 || n % size != 0 || k % size != 0)
      throw Irida::InvalidArgument(
          text(m, 'x', n, 'x', k, " cannot be split evenly among ", size, " ranks"));
  }
  const bool pinned = options.heap == "pinned";
  std::string space = Exec::memory_space::name();
  if (pinned) space = Kokkos::SharedHostPinnedSpace::name();
  Report report(argc, argv, options.json_path, space);

  bool right = true;
  for (const std::string& operation : options.operations) {
    for (const std::string& type : options.types) {
      Irida::Impl::for_each_element_type([&]<class Types>(Types row) {
        if (row.name != type || !row.is_available) return;
        right &= pinned ? run_type<Types, Kokkos::SharedHostPinnedSpace>(options, operation, report)
                        : run_type<Types, Exec::memory_space>(options, operation, report);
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
