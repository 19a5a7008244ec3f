// irida_info reports what Irida finds on each rank, and tests it there; see docs/testing.md.

#include <cli/Program.hpp>
#include <soak/Mix.hpp>

#include <Irida_Movements.hpp>
#include <Irida_Version.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <tuple>

namespace {

using Irida::Impl::format_bytes;
using Irida::Impl::text;
using Soak::Context;
using Soak::Exec;

struct RankInfo {
  std::array<char, MPI_MAX_PROCESSOR_NAME> host;
  int first_on_node;  ///< the lowest rank on its node, which identifies the node
  int first_peer;     ///< the lowest rank among its peers, which identifies the group
  int teams;
  int ranks_on_gpu;
  bool has_atomics;
  bool has_float_atomics;
  bool mpi_is_gpu_aware;
  Irida::Impl::GpuInfo gpu;
};

/// Prints a line on rank 0.
void say(const std::string& line) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) return;
  std::puts(line.c_str());
  std::fflush(stdout);
}

/// With more ranks than this, the report has only a sample of them, and summaries.
constexpr int max_listed = 16;
constexpr int sample_size = 4;

/// The ranks for which holds(rank) is true, as in "0-3, 6", or "none". A long list is cut short.
template <class Condition>
std::string ranks_with(int size, const Condition& holds) {
  std::string list;
  int runs = 0;
  for (int first = 0; first < size; ++first) {
    if (!holds(first)) continue;
    if (runs++ == max_listed) return list + ", ...";
    int last = first;
    while (last + 1 < size && holds(last + 1)) ++last;
    list += text(list.empty() ? "" : ", ", first, last > first ? text('-', last) : "");
    first = last;
  }
  return list.empty() ? "none" : list;
}

/// If the ranks cannot map each other's heaps, this prints the reason, stores it in `obstacle`, and
/// makes a context without peers, so that the rest can still be tested.
Context open_context(std::size_t heap_bytes, std::string& obstacle) {
  try {
    return Context(MPI_COMM_WORLD, {.heap_bytes = heap_bytes});
  } catch (const Irida::Error& error) {
    obstacle = error.what();
    if (obstacle.find("IRIDA_MAX_PEERS=1") == std::string::npos) throw;
  }
  say(obstacle);
  setenv("IRIDA_MAX_PEERS", "1", 1);
  return Context(MPI_COMM_WORLD, {.heap_bytes = heap_bytes});
}

std::string counted(int count, const char* noun) {
  return text(count, ' ', noun, count == 1 ? "" : "s");
}

std::string describe_gpu(const RankInfo& rank) {
  const auto answer = [](bool yes) { return yes ? "yes" : "no"; };
  return text("(of ", rank.gpu.visible_devices, " visible), ", rank.gpu.compute_units,
              " compute units on ", counted(rank.gpu.xcds, "die"), ", ",
              counted(rank.ranks_on_gpu, "rank"), " on it, ", counted(rank.teams, "team"),
              " each\n  atomics between peers: ", answer(rank.has_atomics),
              ", Kokkos's floating-point atomics on the heap: ", answer(rank.has_float_atomics),
              ", GPU-aware MPI: ", answer(rank.mpi_is_gpu_aware));
}

/// Why two ranks on one node would not be peers.
std::string why_not_peers(const Context& ctx, bool ipc_failed) {
  if (ipc_failed) return "their heaps cannot be opened";
  const int limit = ctx.impl_state().settings().max_peers;
  if (limit > 0) return text("max_peers (IRIDA_MAX_PEERS) is ", limit);
  return text("at most ", Irida::Impl::max_gpu_peers, " ranks with GPUs are peers");
}

/// Groups the ranks by what they have found, so that those which differ from the rest stand out.
void summarize_ranks(const std::vector<RankInfo>& all, bool have_gpus) {
  std::map<std::string, std::vector<int>> kinds;
  int nodes = 0, groups = 0;
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    const RankInfo& info = all[rank];
    nodes += info.first_on_node == rank ? 1 : 0;
    groups += info.first_peer == rank ? 1 : 0;
    kinds[have_gpus ? "GPU " + describe_gpu(info) : counted(info.teams, "thread")].push_back(rank);
  }
  say(text("\nIn all: ", all.size(), " ranks on ", counted(nodes, "node"), ", in ",
           counted(groups, "group"), " of peers"));
  int listed = 0;
  for (const auto& [description, ranks] : kinds) {
    if (listed++ == max_listed) return say(text("and ", kinds.size() - max_listed, " more kinds"));
    const auto is_one = [&list = ranks](int rank) {
      return std::ranges::binary_search(list, rank);
    };
    say(text("ranks ", ranks_with(static_cast<int>(all.size()), is_one), ": ", description));
  }
}

void describe_ranks(const Context& ctx, bool ipc_failed) {
  const Irida::Impl::ContextState& state = ctx.impl_state();
  const Irida::Impl::PeerGroup& peers = state.peers();
  RankInfo mine{.host = {},
                .first_on_node = peers.node->all_gather(ctx.rank(), "irida_info").front(),
                .first_peer = peers.ranks.front(),
                .teams = peers.resident_teams,
                .ranks_on_gpu = peers.ranks_on_gpu,
                .has_atomics = peers.has_atomics,
                .has_float_atomics = ctx.has_float_atomics(),
                .mpi_is_gpu_aware = state.mpi_is_gpu_aware(),
                .gpu = peers.gpu};
  int length = 0;
  MPI_Get_processor_name(mine.host.data(), &length);
  const std::vector<RankInfo> all = state.communicator().all_gather(mine, "irida_info");

  const bool lists_all = ctx.size() <= max_listed;
  for (int rank = 0; rank < (lists_all ? ctx.size() : sample_size); ++rank) {
    const RankInfo& info = all[rank];
    say(text("rank ", rank, " on ", info.host.data(), ": ",
             state.platform().gpu ? text("GPU ", info.gpu.bus_id.data(), ' ', describe_gpu(info))
                                  : counted(info.teams, "thread")));
    const auto line = [&](const std::string& label, const auto& holds) {
      if (const std::string list = ranks_with(ctx.size(), holds); list != "none")
        say(text("  ", label, ": ", list));
    };
    line("peers", [&](int other) { return all[other].first_peer == info.first_peer; });
    line("not peers, since they are on other nodes",
         [&](int other) { return all[other].first_on_node != info.first_on_node; });
    line("not peers, since " + why_not_peers(ctx, ipc_failed), [&](int other) {
      return all[other].first_on_node == info.first_on_node &&
             all[other].first_peer != info.first_peer;
    });
  }
  if (!lists_all) summarize_ranks(all, state.platform().gpu != nullptr);
  if (state.settings().progress_thread) say("\nEach rank has a progress thread.");
  if (state.views_are_coarse_grained())
    say("\nThe heap is coarse-grained, so ranks can synchronise only between kernels.");
  if (!ctx.has_float_atomics()) {
    say(text("\nWith the flags that Irida was built with, ", state.float_atomics().problem(),
             ".\nEach program checks its own source files, and warns."));
  }
}

using Words = Irida::SymmetricView<std::uint64_t*, Soak::Memory>;

KOKKOS_FUNCTION std::uint64_t word_of(int rank, std::int64_t index) {
  return Irida::Impl::hash_combine(static_cast<std::uint64_t>(rank) + 1,
                                   static_cast<std::uint64_t>(index));
}

/// GB/s of puts from this rank to `peer`, or a negative number if the data did not arrive.
double put_rate(const Context& ctx, const Words& to, const Words& from, int peer) {
  using Teams = Kokkos::TeamPolicy<Exec>;
  constexpr int repeats = 5;
  const auto dev = ctx.device();
  const auto count = static_cast<std::int64_t>(to.size());
  const int teams = ctx.resident_teams();
  const std::int64_t per_team =
      Irida::Impl::round_up<std::int64_t>(Irida::Impl::divide_up<std::int64_t>(count, teams), 32);
  double began = 0;
  // Repeat -1 warms up, and is not timed.
  for (int repeat = -1; repeat < repeats; ++repeat) {
    Kokkos::parallel_for(
        "info::put", Teams(teams, Kokkos::AUTO), KOKKOS_LAMBDA(const Teams::member_type& team) {
          const std::int64_t first = Kokkos::min(team.league_rank() * per_team, count);
          const Kokkos::pair<std::int64_t, std::int64_t> part(first,
                                                              Kokkos::min(first + per_team, count));
          dev.put(team, Irida::subview(to, part), Irida::subview(from, part), peer);
        });
    if (repeat >= 0) continue;
    ctx.fence();
    began = MPI_Wtime();
  }
  ctx.fence();
  const double seconds = MPI_Wtime() - began;
  const auto on_peer = to.remote(peer);
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "info::check", Kokkos::RangePolicy<Exec>(0, count),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t& sum) {
        sum += on_peer(i) == word_of(dev.rank(), i) ? 0 : 1;
      },
      wrong);
  if (wrong > 0) return -1;
  return 1e-9 * repeats * static_cast<double>(count) * sizeof(std::uint64_t) / seconds;
}

std::string format_rate(std::int64_t tenths) {
  return tenths < 0 ? "WRONG DATA" : text(tenths / 10, '.', tenths % 10);
}

/// `rates` has a list for each sender: a peer and its rate in tenths of GB/s, and so on.
void print_rates(const Irida::Impl::Communicator::Lists& rates) {
  std::vector<std::tuple<std::int64_t, std::size_t, std::int64_t>> pairs;
  for (std::size_t sender = 0; sender < rates.size(); ++sender) {
    std::string line = text("  from ", sender, ':');
    for (std::size_t i = 0; i < rates[sender].size(); i += 2) {
      pairs.emplace_back(rates[sender][i + 1], sender, rates[sender][i]);
      line += text("  to ", rates[sender][i], ": ", format_rate(rates[sender][i + 1]));
    }
    if (rates.size() <= max_listed) say(line);
  }
  if (rates.size() <= max_listed || pairs.empty()) return;
  std::ranges::sort(pairs);
  say(text("  the median of ", pairs.size(),
           " pairs: ", format_rate(std::get<0>(pairs[pairs.size() / 2])), "; the slowest:"));
  for (const auto& [tenths, sender, receiver] : std::span(pairs).first(sample_size))
    say(text("  from ", sender, " to ", receiver, ": ", format_rate(tenths)));
}

/// Prints the rate of puts for each pair of peers, and returns whether all data arrived. In each
/// group of peers one rank sends at a time; different groups run concurrently.
bool measure_pairs(const Context& ctx, std::size_t bytes) {
  const Irida::Impl::ContextState& state = ctx.impl_state();
  const Words from(ctx, "from", bytes / sizeof(std::uint64_t)), to(ctx, "to", from.size());
  const int rank = ctx.rank();
  Kokkos::parallel_for(
      "info::fill", from.size(), KOKKOS_LAMBDA(std::int64_t i) { from(i) = word_of(rank, i); });
  auto turns = static_cast<std::uint64_t>(state.peers().size());
  state.communicator().all_reduce({&turns, 1}, MPI_MAX, "irida_info");

  // Each rank sends its list to rank 0.
  Irida::Impl::Communicator::Lists rates(ctx.size());
  bool right = true;
  for (std::uint64_t turn = 0; turn < turns; ++turn) {
    Irida::barrier(Exec(), ctx);
    ctx.fence();
    if (std::cmp_not_equal(turn, state.peers().index)) continue;
    for (const int peer : state.peers().ranks) {
      const double rate = put_rate(ctx, to, from, peer);
      right = right && rate >= 0;
      rates[0].insert(rates[0].end(), {peer, static_cast<std::int64_t>(rate * 10)});
    }
  }
  rates = state.communicator().all_to_all(rates, "irida_info");
  say(text("\nPuts of ", format_bytes(bytes), ", one pair at a time, in GB/s"));
  print_rates(rates);
  std::uint64_t all_right = right ? 1 : 0;
  state.communicator().all_reduce({&all_right, 1}, MPI_MIN, "irida_info");
  return all_right == 1;
}

/// Runs the soak for `seconds`, and reports every ten.
void test_operations(int seconds) {
  say(text("\nRunning all operations against MPI for ", seconds, " s"));
  Soak::Mix mix(MPI_COMM_WORLD, {});
  const double began = MPI_Wtime();
  std::int64_t done = 0;
  for (int elapsed = 0, reported = 0; elapsed < seconds;) {
    done += mix.run_batch(16);
    elapsed = static_cast<int>(MPI_Wtime() - began);
    MPI_Bcast(&elapsed, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (elapsed / 10 == reported && elapsed < seconds) continue;
    reported = elapsed / 10;
    say(text("  ", elapsed, " s: ", done, " operations, none wrong"));
  }
}

}  // namespace

int main(int argc, char** argv) {
  int seconds = 55;
  std::size_t bytes = std::size_t{64} << 20;
  Cli::Flags flags;
  flags.add("-t", "--seconds", "N", "how long to test operations; 0 for no tests at all (55)",
            Cli::Flags::count(seconds, 0));
  flags.add("-e", "--bytes", "SIZE", "how much each pair copies (64 MiB)",
            Cli::Flags::bytes(bytes));

  const auto prepare = [&](const std::vector<std::string>& words) {
    if (!words.empty())
      throw Irida::InvalidArgument("unexpected argument " + words[0] + "; see --help");
    if (bytes < 8 || bytes > std::size_t{1} << 40)
      throw Irida::InvalidArgument(text("-e is ", bytes, "; expected from 8 B to 1 TiB"));
  };
  const auto run = [&] {
    say(text("Irida ", IRIDA_VERSION_STRING, ", Kokkos ", KOKKOS_VERSION_MAJOR, '.',
             KOKKOS_VERSION_MINOR, '.', KOKKOS_VERSION_PATCH, ", ", Cli::mpi_version(),
             "\nBack end ", Exec::name(), ", with heaps in ", Soak::Memory::name(), " memory\n"));
    std::string obstacle;
    {
      const Context ctx = open_context(seconds > 0 ? 2 * (bytes + 256) : 0, obstacle);
      describe_ranks(ctx, !obstacle.empty());
      if (seconds == 0) return obstacle.empty();
      if (!measure_pairs(ctx, bytes)) return false;
    }
    test_operations(seconds);
    say(obstacle.empty() ? "\nThe self-test passed."
                         : "\nThe self-test passed, but only with IRIDA_MAX_PEERS=1.");
    return obstacle.empty();
  };
  return Cli::run_program(argc, argv, flags,
                          "Usage: mpirun -n RANKS irida_info [FLAG...]\n"
                          "Says what Irida finds on each rank, and tests it there.\n",
                          prepare, run);
}
