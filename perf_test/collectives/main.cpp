#include <cli/Names.hpp>
#include <cli/Program.hpp>
#include <collectives/Calls.hpp>
#include <collectives/Data.hpp>
#include <support/Harness.hpp>

#include <impl/dense/Irida_Traits.hpp>
#include <impl/util/Irida_Text.hpp>

#include <map>
#include <optional>

namespace Perf {
namespace {

using Irida::Collective;
using Irida::Impl::all_algorithms;
using Irida::Impl::all_collectives;
using Names = std::vector<std::string>;

constexpr const char* usage =
    R"(Usage: mpirun -n RANKS irida_perf_collectives COLLECTIVE [FLAG...]

COLLECTIVE is barrier, all_reduce, reduce, reduce_scatter, all_gather, all_to_all, all_to_all_v,
broadcast, gather, scatter, inclusive_scan, exclusive_scan, all_gather_v, gather_v or scatter_v; or
several with commas; or all. As in nccl-tests, size is the larger of a rank's input and output,
count is the elements of one block, algbw is size / time, and busbw scales that to the load on a
link. A baseline is another library that is timed beside Irida. vs_BASELINE is its time over
Irida's: above 1, Irida is faster.
)";

struct Options : CommonOptions {
  Names collectives;
  Names types{"float"};
  Names operations{"sum"};
  Names algorithms{"auto"};
  Names baselines{"mpi"};
  std::string views = "symmetric";
  std::string ownership = "block";
  int root = 0;
  int check = 1;
  bool rotate = false;
  bool rewrite = false;
  bool fresh = false;
  Irida::CollectiveConfig config;
};

using BaselineMaker = std::function<std::unique_ptr<Baseline>(const BaselineSetup&)>;

std::map<std::string, BaselineMaker> baseline_makers() {
  std::map<std::string, BaselineMaker> makers;
  makers["mpi"] = [](const BaselineSetup& setup) { return make_mpi_baseline(setup, false); };
  makers["gpu_mpi"] = [](const BaselineSetup& setup) { return make_mpi_baseline(setup, true); };
  makers["copy"] = [](const BaselineSetup&) { return make_copy_baseline(); };
#if defined(IRIDA_PERF_NCCL) || defined(IRIDA_PERF_RCCL)
  makers["nccl"] = make_nccl_baseline;
#endif
#if defined(IRIDA_PERF_NVSHMEM)
  makers["nvshmem"] = make_nvshmem_baseline;
#endif
  return makers;
}

void add_flags(Flags& flags, Options& options) {
  Names baselines{"none"};
  std::string baseline_list = "none";
  for (const auto& [name, make] : baseline_makers()) {
    baselines.push_back(name);
    baseline_list += ", " + name;
  }
  options.add_flags(flags);
  flags.add("-d", "--datatype", "LIST",
            "int8, int32, int64, half, bfloat16, float, double or all (float)",
            Flags::some_of(options.types, Cli::names_of(all_types)));
  flags.add("-o", "--op", "LIST", "sum, prod, min, max or all (sum); exclusive_scan always sums",
            Flags::some_of(options.operations, Cli::names_of(all_operations)));
  flags.add("-r", "--root", "RANK", "the root (0); or all, for the next rank in each call",
            [&](std::string_view flag, std::string_view value) {
              options.rotate = value == "all";
              Flags::count(options.root, 0)(flag, options.rotate ? "0" : value);
            });
  flags.add("-c", "--check", "N", "calls whose results are checked, at each size (1)",
            Flags::count(options.check, 0));
  flags.add("", "--peers", "LIST", "baselines: " + baseline_list + " (mpi)",
            Flags::some_of(options.baselines, baselines));
  flags.add("", "--views", "KIND", "symmetric or ordinary (symmetric)",
            Flags::one_of(options.views, {"symmetric", "ordinary"}));
  flags.add("", "--rewrite", "", "write the input before every call, and time that too",
            [&](std::string_view, std::string_view) { options.rewrite = true; });
  flags.add("", "--fresh", "", "write the input before every call, then time the call alone",
            [&](std::string_view, std::string_view) { options.fresh = true; });
  flags.add("", "--algorithm", "LIST",
            "auto, one_shot, two_shot, ring, atomic, spinlock or all (auto)",
            Flags::some_of(options.algorithms, Cli::names_of(all_algorithms)));
  flags.add("", "--teams", "N", "limit on the number of teams (chosen)",
            Flags::count(options.config.teams, 0));
  flags.add("", "--tile", "SIZE", "size of a tile (chosen)",
            Flags::bytes(options.config.tile_bytes));
  flags.add("", "--ownership", "KIND", "block or strided (block)",
            Flags::one_of(options.ownership, Cli::names_of(Cli::all_ownerships)));
  flags.add("", "--rings", "N", "rings of the ring algorithm (1)",
            Flags::count(options.config.rings, 1));
}

/// busbw over algbw, as nccl-tests defines it.
double bus_factor(Collective collective, int size) {
  const double remote_fraction = (size - 1.0) / size;
  switch (collective) {
    case Collective::Broadcast:
    case Collective::Reduce:
    case Collective::InclusiveScan:
    case Collective::ExclusiveScan:
      break;
    case Collective::AllReduce:
      return 2 * remote_fraction;
    case Collective::Barrier:
    case Collective::ReduceScatter:
    case Collective::AllGather:
    case Collective::AllToAll:
    case Collective::AllToAllV:
    case Collective::Gather:
    case Collective::Scatter:
    case Collective::AllGatherV:
    case Collective::GatherV:
    case Collective::ScatterV:
      return remote_fraction;
  }
  return 1;
}

class Benchmark {
 public:
  Benchmark(const Options& options, int size, Report& report)
      : m_options(options),
        m_report(report),
        m_capacity(Irida::Impl::round_up(
            std::max(options.max_bytes, sizeof(double) * static_cast<std::size_t>(size)),
            std::size_t{4096})),
        m_ctx(MPI_COMM_WORLD, {.heap_bytes = 2 * m_capacity}),
        m_symmetric(m_ctx, "Irida's buffers", options.views == "symmetric" ? 2 * m_capacity : 0),
        m_ordinary("ordinary buffers", 2 * m_capacity),
        m_pristine("copy of the input", options.rewrite || options.fresh ? m_capacity : 0) {
    for (const std::string& name : options.baselines) {
      if (name == "none") continue;
      m_baselines.emplace_back(
          name, baseline_makers()[name](
                    {m_capacity, Irida::Impl::ExecutionBackend<Exec>::stream(Exec())}));
    }
  }

  void run_table(Collective collective, Type type, Operation operation,
                 const Irida::CollectiveConfig& config) {
    m_report.begin_table(
        Irida::to_string(collective),
        Irida::Impl::text(m_options.views, " views, algorithm ", Irida::to_string(config.algorithm),
                          m_options.rotate ? ", rotating root" : "",
                          m_options.rewrite ? ", input rewritten for every call" : "",
                          m_options.fresh ? ", fresh input, calls timed one by one" : ""));
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
    const int roots = m_options.rotate && (traits.from_root || traits.to_root) ? m_ctx.size() : 1;
    std::optional<std::size_t> previous_count;
    for (const std::size_t bytes : m_options.sizes()) {
      std::vector<Job> jobs;
      jobs.reserve(static_cast<std::size_t>(roots));
      for (int r = 0; r < roots; ++r)
        jobs.push_back(make_job(collective, type, operation, m_options.root + r, bytes));
      // Several small sizes may round to the same count, which gets one row.
      if (jobs[0].count != previous_count) run_row(jobs, config);
      previous_count = jobs[0].count;
    }
    m_report.end_table();
  }

  bool all_right() const { return m_wrong == 0; }

 private:
  /// Sizes are rounded down to whole blocks, but to no less than one element in each.
  Job make_job(Collective collective, Type type, Operation operation, int root,
               std::size_t bytes) const {
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
    const auto size = static_cast<std::size_t>(m_ctx.size());
    const std::size_t element = bytes_of(type);
    const std::size_t blocks = traits.is_split() ? size : 1;
    std::size_t count = std::max<std::size_t>(1, bytes / element / blocks);
    if (!traits.has_views) count = 0;

    const bool is_root = m_ctx.rank() == root;
    const bool has_in = !traits.from_root || is_root;
    bool has_out = !traits.to_root || is_root;
    if (traits.one_view) has_out = !is_root;
    const std::size_t in_bytes = count * element * (traits.split_in ? size : 1);
    const std::size_t out_bytes = count * element * (traits.split_out ? size : 1);
    return {.collective = collective,
            .type = type,
            .operation = operation,
            .root = root,
            .element_bytes = element,
            .count = count,
            .in_bytes = has_in ? in_bytes : 0,
            .out_bytes = has_out ? out_bytes : 0,
            .in = m_ordinary.data(),
            .out = m_ordinary.data() + m_capacity};
  }

  using Prepare = std::function<std::function<void()>(const Job&)>;

  /// The contestant cycles through the jobs, which differ only in their root.
  Contestant contestant(const std::string& name, const std::vector<Job>& jobs,
                        const Prepare& prepare) const {
    std::vector<std::function<void()>> calls;
    for (const Job& job : jobs) {
      fill(job, m_ctx.rank(), 0);
      calls.push_back(prepare(job));
    }
    if (!calls[0]) return {name, {}};
    return {name, [=, this](int times) {
              for (std::size_t j = 0; times-- > 0; j = j + 1 < jobs.size() ? j + 1 : 0) {
                if (m_options.rewrite) copy(jobs[j].in, m_pristine.data(), jobs[j].in_bytes);
                calls[j]();
              }
              m_ctx.fence(Exec());
            }};
  }

  /// The baselines use ordinary memory. Irida gets the same jobs in the memory that --views names.
  void run_row(const std::vector<Job>& baseline_jobs, const Irida::CollectiveConfig& config) {
    std::vector<Job> jobs = baseline_jobs;
    for (Job& job : jobs) {
      if (m_symmetric.size() > 0) job.in = m_symmetric.data();
      job.out = job.in + m_capacity;
      Job pristine = job;
      pristine.in = m_pristine.data();
      if (m_options.rewrite || m_options.fresh) fill(pristine, m_ctx.rank(), 0);
    }

    const Prepare irida = [&](const Job& job) { return prepare_for(job.type)(m_ctx, job, config); };
    std::vector<Contestant> contestants{contestant("irida", jobs, irida)};
    for (const auto& [name, baseline] : m_baselines)
      contestants.push_back(
          contestant(name, baseline_jobs, std::bind_front(&Baseline::prepare, baseline.get())));
    std::function<void()> refresh;
    if (m_options.fresh) {
      refresh = [&] {
        copy(baseline_jobs[0].in, m_pristine.data(), jobs[0].in_bytes);
        if (m_symmetric.size() > 0) copy(jobs[0].in, m_pristine.data(), jobs[0].in_bytes);
        Exec().fence();
      };
    }
    const std::vector<double> times = measure(contestants, m_options, refresh);

    std::int64_t wrong = 0;
    for (int round = 1; round <= m_options.check; ++round) {
      for (const Job& job : jobs) {
        fill(job, m_ctx.rank(), round);
        irida(job)();
        wrong += count_wrong(job, m_ctx.rank(), m_ctx.size(), round);
      }
    }
    m_ctx.fence(Exec());
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    m_wrong += wrong;

    Row row = describe(jobs[0], config, times[0]);
    row.push_back({"#wrong", "", {}});
    if (m_options.check > 0) row.back().value = wrong;
    add_baselines(row, contestants, times);
    m_report.add(row);
  }

  Row describe(const Job& job, const Irida::CollectiveConfig& config, double time) const {
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(job.collective);
    const std::size_t block = job.count * job.element_bytes;
    const auto size = static_cast<std::int64_t>(block) * (traits.is_split() ? m_ctx.size() : 1);
    const double algbw = 1e-3 * static_cast<double>(size) / time;
    return {
        {"size", "B", size},
        {"count", "", static_cast<std::int64_t>(job.count)},
        {"type", "", to_string(job.type)},
        {"redop", "", traits.reduces ? to_string(job.operation) : "none"},
        {"root", "",
         std::int64_t{(traits.from_root || traits.to_root) && !m_options.rotate ? job.root : -1}},
        {"algorithm", "",
         Irida::to_string(Irida::choose_config(m_ctx, job.collective, block, config).algorithm)},
        {"time", "us", time},
        {"algbw", "GB/s", algbw},
        {"busbw", "GB/s", algbw * bus_factor(job.collective, m_ctx.size())}};
  }

  const Options& m_options;
  Report& m_report;
  std::size_t m_capacity;  ///< bytes of the largest input or output
  Context m_ctx;
  Irida::SymmetricView<std::byte*> m_symmetric;
  Kokkos::View<std::byte*> m_ordinary;
  Kokkos::View<std::byte*> m_pristine;  ///< the copy from which the input is rewritten
  std::vector<std::pair<std::string, std::unique_ptr<Baseline>>> m_baselines;
  std::int64_t m_wrong = 0;
};

bool run(const Options& options, int argc, char** argv) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (options.root >= size)
    throw Irida::InvalidArgument(
        Irida::Impl::text("-r is ", options.root, "; the ranks are 0 to ", size - 1));
  Report report(argc, argv, options.json_path, Exec::memory_space::name());
  Benchmark benchmark(options, size, report);

  Irida::CollectiveConfig config = options.config;
  config.ownership = Cli::named(Cli::all_ownerships, options.ownership);
  for (const std::string& name : options.collectives) {
    const auto collective = Cli::named(all_collectives, name);
    for (const std::string& algorithm : options.algorithms) {
      config.algorithm = Cli::named(all_algorithms, algorithm);
      // With several algorithms, skip those that the collective lacks. With one, that is an error.
      if (options.algorithms.size() > 1 && !Irida::Impl::supports(collective, config.algorithm))
        continue;
      for (const std::string& type : options.types) {
        // Each operation of an exclusive scan would be one more set of kernels to compile.
        const bool takes_operations =
            Irida::Impl::traits_of(collective).reduces && collective != Collective::ExclusiveScan;
        for (const std::string& operation : takes_operations ? options.operations : Names{"sum"}) {
          benchmark.run_table(collective, Cli::named(all_types, type),
                              Cli::named(all_operations, operation), config);
        }
      }
    }
  }
  report.finish();
  return benchmark.all_right();
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  Perf::Options options;
  Cli::Flags flags;
  Perf::add_flags(flags, options);
  const auto prepare = [&](const Perf::Names& words) {
    if (words.size() != 1)
      throw Irida::InvalidArgument("name one collective, such as all_reduce; see --help");
    Cli::Flags::some_of(options.collectives, Cli::names_of(Irida::Impl::all_collectives))(
        "the collective", words[0]);
    options.sizes();
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare,
                          [&] { return Perf::run(options, argc, argv); });
}
