#include <cli/Program.hpp>
#include <remote_access/Kernels.hpp>
#include <remote_access/OneSided.hpp>
#include <support/Harness.hpp>

#include <cstring>

namespace Perf {
namespace {

using Names = std::vector<std::string>;

constexpr const char* usage = R"(Usage: mpirun -n RANKS irida_perf_remote_access [TEST] [FLAG...]

TEST is one of these, several with commas, or all, which is the default. It takes 2 or more ranks.
  put, get              rank 0 copies to or from rank 1 with team-wide calls
  all_store, all_load   every rank does that with every rank, `size` for each pair
  store, load           rank 0 runs a loop over remote(1), beside the same loop over plain Views,
                        and beside one that calls remote(1) anew for each element
  atomic                rank 0 adds to each word of an array on rank 1, and keeps the old values
  signal                the round trip of a signal between kernels on ranks 0 and 1
vs_BASELINE is the baseline's time over Irida's: above 1, Irida is faster. MPI and OpenSHMEM work on
host memory, even where Irida runs on a GPU. If ranks 0 and 1 are not peers, which needs
IRIDA_PROGRESS_THREAD=1, store and load are left out, and put is also timed against mpi_send:
MPI_Send and MPI_Recv between the same Views, if MPI can reach them.
)";

struct Options : CommonOptions {
  Names tests{"put", "get", "all_store", "all_load", "store", "load", "atomic", "signal"};
  Names baselines{"mpi"};
};

class Benchmark {
 public:
  Benchmark(const Options& options, int size, Report& report)
      : m_options(options),
        m_report(report),
        m_max_words(Irida::Impl::round_up(options.max_bytes, std::size_t{4096}) / word_bytes),
        m_ctx(
            MPI_COMM_WORLD,
            {.heap_bytes = (static_cast<std::size_t>(size) + 2) * m_max_words * word_bytes + 4096}),
        m_symmetric(m_ctx, "symmetric", m_max_words * static_cast<std::size_t>(size)),
        m_x(m_ctx, "x", m_max_words),
        m_y(m_ctx, "y", m_max_words),
        m_flag(m_ctx, "flag", 1),
        m_local("local", m_symmetric.size()),
        m_copy_target("other", m_symmetric.size()),
        m_on_host(m_symmetric.size()) {
    for (std::size_t i = 0; i < m_on_host.size(); ++i) m_on_host[i] = word_at(m_ctx.rank(), i);
    for (const std::string& name : options.baselines) {
      // One more word, at the end, is the flag of the signal test.
      if (name == "mpi") m_baselines.emplace_back(name, make_mpi_window(m_on_host.size() + 1));
#if defined(IRIDA_PERF_SHMEM)
      if (name == "shmem") m_baselines.emplace_back(name, make_shmem_heap(m_on_host.size() + 1));
#endif
    }
    for (const auto& [name, baseline] : m_baselines) {
      std::ranges::copy(m_on_host, baseline->memory());
      baseline->memory()[m_on_host.size()] = 0;
    }
  }

  void run(const std::string& test) {
    if (!m_has_peer && (test == "load" || test == "store")) return;
    m_report.begin_table(test, test == "signal" ? "round trip" : "bandwidth of one rank");
    for (const std::size_t bytes : test == "signal" ? std::vector{word_bytes} : m_options.sizes()) {
      const std::size_t words = Irida::Impl::divide_up(bytes, word_bytes);
      refill();
      if (test == "signal") {
        signal();
      } else if (test == "atomic") {
        atomic(words);
      } else if (test == "load" || test == "store") {
        loop(words, test == "store");
      } else if (test == "put" || test == "all_store") {
        transfer<true>(words, test != "put");
      } else {
        transfer<false>(words, test != "get");
      }
    }
    m_report.end_table();
  }

  bool all_right() const { return m_wrong == 0; }

 private:
  static constexpr std::size_t word_bytes = sizeof(std::uint64_t);

  void refill() {
    fill(m_symmetric, m_ctx.rank());
    fill(m_local, m_ctx.rank());
    fill(m_copy_target, m_ctx.rank());
    fill(m_x, m_ctx.rank());
    Irida::barrier(Exec(), m_ctx);
    m_ctx.fence();
  }

  /// Repeats `once` on rank 0 or on all ranks, and fences.
  Contestant repeated(const std::string& name, bool all_ranks,
                      const std::function<void()>& once) const {
    return {name, [=, this](int times) {
              for (int i = 0; (all_ranks || m_ctx.rank() == 0) && i < times; ++i) once();
              m_ctx.fence(Exec());
            }};
  }

  /// Times the contestants. Then it runs Irida's once more on fresh data, after which check()
  /// counts this rank's wrong elements.
  void add_row(std::size_t bytes, std::size_t blocks, const std::vector<Contestant>& contestants,
               const std::function<std::int64_t()>& check) {
    const std::vector<double> times = measure(contestants, m_options);
    refill();
    contestants[0].run(1);
    Irida::barrier(Exec(), m_ctx);
    std::int64_t wrong = check();
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    m_wrong += wrong;
    Row row{{"size", "B", static_cast<std::int64_t>(bytes)},
            {"time", "us", times[0]},
            {"algbw", "GB/s", 1e-3 * static_cast<double>(bytes * blocks) / times[0]},
            {"#wrong", "", wrong}};
    add_baselines(row, contestants, times);
    m_report.add(row);
  }

  template <bool Put>
  void transfer(std::size_t words, bool all) {
    const int me = m_ctx.rank(), ranks = all ? m_ctx.size() : 1;
    const auto blocks = static_cast<std::size_t>(ranks);
    const auto block_at = [=](int block) { return static_cast<std::size_t>(block) * words; };
    Transfer<Put> kernel{.dev = m_ctx.device(),
                         .symmetric = m_symmetric,
                         .local = m_local,
                         .words = words,
                         .chunk = 0,
                         .first_rank = me + 1,
                         .ranks = ranks};
    std::vector<Contestant> contestants{repeated("irida", all, [&] { kernel.launch(m_ctx); })};
    contestants.push_back(repeated("memcpy", all, [&] {
      if constexpr (on_gpu) {
        Kokkos::deep_copy(Exec(), Plain(m_copy_target.data(), words * blocks),
                          Plain(m_local.data(), words * blocks));
      } else {
        for (int r = 0; r < ranks; ++r)
          std::memcpy(m_copy_target.data() + block_at(r), m_local.data() + block_at(r),
                      words * word_bytes);
        asm volatile("" ::: "memory");  // keeps the compiler from dropping the copies
      }
    }));
    for (const auto& [name, baseline] : m_baselines) {
      contestants.push_back(repeated(name, all, [&, library = baseline.get()] {
        for (int step = 1; step <= ranks; ++step) {
          const int r = (me + step) % m_ctx.size();
          if constexpr (Put) {
            library->put(block_at(me), &m_on_host[block_at(r)], words, r);
          } else {
            library->get(&m_on_host[block_at(r)], block_at(me), words, r);
          }
        }
        library->complete();
      }));
    }
    if (Put && !all && !m_has_peer && (!on_gpu || m_ctx.impl_state().mpi_is_gpu_aware())) {
      contestants.push_back(repeated("mpi_send", true, [&] {
        const auto count = static_cast<int>(words);
        if (me == 0) MPI_Send(m_local.data() + words, count, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD);
        if (me == 1)
          MPI_Recv(m_copy_target.data(), count, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
      }));
    }
    add_row(words * word_bytes, blocks, contestants, [&] {
      const Plain target = Put ? m_symmetric.local() : Plain(m_local);
      const int sender = Put ? 0 : 1;  // unless all ranks take part
      const int receiver = 1 - sender;
      std::int64_t wrong = 0;
      for (int r = 0; r < m_ctx.size(); ++r) {
        if (all || (r == sender && me == receiver))
          wrong += count_wrong(target, block_at(r), words, r, block_at(me));
      }
      return wrong;
    });
  }

  void loop(std::size_t words, bool store) {
    const Kokkos::View<double*> x("x", words), y("y", words);
    fill(x, 0);
    const auto hoisted = [&] {
      if (store) {
        scale(m_y.remote(1), m_x.local(), words);
      } else {
        scale(m_y.local(), m_x.remote(1), words);
      }
    };
    const auto unhoisted = [&] {
      (store ? scale_to_remote : scale_from_remote)(m_y, m_x, words, 1);
    };
    Kokkos::deep_copy(m_y.local(), -1.0);
    add_row(
        words * word_bytes, 1,
        {repeated("irida", false, hoisted), repeated("view", false, [&] { scale(y, x, words); }),
         repeated("unhoisted", false, unhoisted)},
        [&]() -> std::int64_t {
          if (m_ctx.rank() != (store ? 1 : 0)) return 0;
          const auto found = Kokkos::create_mirror_view_and_copy(
              Kokkos::HostSpace(), Kokkos::subview(m_y.local(), Part(0, words)));
          std::int64_t wrong = 0;
          for (std::size_t i = 0; i < words; ++i)
            wrong += found(i) == 2 * static_cast<double>(word_at(store ? 0 : 1, i)) ? 0 : 1;
          return wrong;
        });
  }

  void atomic(std::size_t words) {
    const Irida::DeviceContext dev = m_ctx.device();
    std::vector<Contestant> contestants{
        repeated("irida", false, [&] { add_atomically(dev, m_symmetric, m_local, words, 1); })};
    for (const auto& [name, baseline] : m_baselines) {
      const auto adds = [&, library = baseline.get()] {
        for (std::size_t i = 0; i < words; ++i) m_on_host[i] = library->fetch_add(i, i + 1, 1);
      };
      // One call for each word would take too long beyond this.
      contestants.push_back(words <= 1 << 17 ? repeated(name, false, adds) : Contestant{name, {}});
    }
    add_row(words * word_bytes, 1, contestants,
            [&] { return m_ctx.rank() == 0 ? count_wrong(m_local, 0, words, 1, 0) : 0; });
  }

  void signal() {
    const int me = m_ctx.rank();
    std::uint64_t sent = 0;
    const auto round_trips = [&](int times) {
      if (me < 2) ping_pong(m_ctx.device(), m_flag, sent, times);
      sent += static_cast<std::uint64_t>(times);
      m_ctx.fence(Exec());
    };
    std::vector<Contestant> contestants{{"irida", round_trips}};
    const std::size_t flag = m_on_host.size();
    for (const auto& [name, baseline] : m_baselines) {
      const auto last_value = std::make_shared<std::uint64_t>(0);
      contestants.push_back(repeated(name, true, [=, library = baseline.get()] {
        const std::uint64_t value = ++*last_value;
        if (me == 0) library->signal(flag, value, 1);
        if (me < 2) library->wait_for(flag, value);
        if (me == 1) library->signal(flag, value, 0);
      }));
    }
    add_row(word_bytes, 1, contestants, [&]() -> std::int64_t {
      if (me >= 2) return 0;
      const auto found = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), m_flag.local());
      return found(0) == sent ? 0 : 1;
    });
  }

  const Options& m_options;
  Report& m_report;
  std::size_t m_max_words;  ///< words in the largest size
  Irida::Context<> m_ctx;
  /// Ranks 0 and 1 are peers.
  bool m_has_peer = Irida::broadcast(m_ctx, m_ctx.is_peer(1), 0);
  Words m_symmetric;
  Reals m_x, m_y;
  Words m_flag;
  Kokkos::View<std::uint64_t*> m_local, m_copy_target;
  std::vector<std::uint64_t> m_on_host;
  std::vector<std::pair<std::string, std::unique_ptr<OneSided>>> m_baselines;
  std::int64_t m_wrong = 0;
};

bool run(const Options& options, int argc, char** argv) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size < 2)
    throw Irida::InvalidArgument("this benchmark takes 2 or more ranks; start it with mpirun -n 2");
  Report report(argc, argv, options.json_path, Exec::memory_space::name());
  Benchmark benchmark(options, size, report);
  for (const std::string& test : options.tests) benchmark.run(test);
  report.finish();
  return benchmark.all_right();
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  Perf::Options options;
  options.min_bytes = 4 << 10;
  Cli::Flags flags;
  options.add_flags(flags);
  Perf::Names baselines{"none", "mpi"};
#if defined(IRIDA_PERF_SHMEM)
  baselines.emplace_back("shmem");
#endif
  flags.add("", "--peers", "LIST", "baselines: none,  mpi, and shmem if it was found (mpi)",
            Cli::Flags::some_of(options.baselines, baselines));
  const auto prepare = [&](const Perf::Names& words) {
    if (words.size() > 1)
      throw Irida::InvalidArgument("name the tests in one word, with commas; see --help");
    if (!words.empty()) Cli::Flags::some_of(options.tests, options.tests)("the test", words[0]);
    options.sizes();
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare,
                          [&] { return Perf::run(options, argc, argv); });
}
