#include <cli/Program.hpp>
#include <support/Report.hpp>

#include <Irida.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

namespace Perf {
namespace {

constexpr const char* usage = R"(Usage: mpirun -n RANKS irida_perf_late_rank [FLAG...]

Times how long calls hold the host while rank 0 is late: the begins, and on a GPU with
IRIDA_PROGRESS_THREAD=1 other calls too. A time is the longest of any other rank, in any round.
)";

using Exec = Kokkos::DefaultExecutionSpace;
using Doubles = Kokkos::View<double*>;

struct Options {
  int milliseconds = 500;
  int rounds = 5;
  std::string json_path;
};

struct TimedCall {
  std::string name;
  std::function<void()> make;
  double longest = 0;
};

template <class View>
View filled(const View& view, int rank) {
  Kokkos::parallel_for(
      "fill", view.size(), KOKKOS_LAMBDA(std::size_t i) {
        view.data()[i] = static_cast<double>(Irida::Impl::hash_combine(rank + 1, i) % 1000);
      });
  return view;
}

struct AddUp {
  Doubles values;
  KOKKOS_FUNCTION void operator()(int i, double& sum) const { sum += values(i); }
};

/// The first round is not timed, and no rank is late for it: it allocates, and loads the kernels.
void time_rounds(const Irida::Context<>& ctx, const Options& options, std::vector<TimedCall>& calls,
                 const std::function<void()>& end_all) {
  for (int round = 0; round <= options.rounds; ++round) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (round > 0 && ctx.rank() == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(options.milliseconds));
    for (TimedCall& call : calls) {
      const double began = MPI_Wtime();
      call.make();
      if (round > 0 && ctx.rank() != 0) call.longest = std::max(call.longest, MPI_Wtime() - began);
    }
    end_all();
    ctx.fence();
  }
}

bool run(const Options& options, Report& report) {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 16 << 20});
  const int rank = ctx.rank(), size = ctx.size();
  const Doubles one = filled(Doubles("one", 1), rank), sum("sum", 1);
  const Doubles many = filled(Doubles("many", (1 << 17) / size * size), rank);
  const Doubles sums("sums", many.size()), other("other", many.size());
  const auto cube = filled(Kokkos::View<double***>("cube", 66, 66, 66), rank);
  const auto a = filled(Kokkos::View<double**>("a", 512, 512), rank);
  const Kokkos::View<double**> c("c", 512, 512);
  const Kokkos::View<double> total("total");
  const Irida::Halo<3> begun(ctx, {.ranks = {size, 1, 1}, .periodic = {true, true, true}}, cube);
  const auto second_cube = filled(Kokkos::View<double***>("second", cube.layout()), rank);
  const Irida::Halo<3> whole(ctx, {.ranks = {size, 1, 1}, .periodic = {true, true, true}}, cube);

  Irida::PendingReduction of_one, of_many;
  std::vector<TimedCall> calls{
      {"all_reduce_begin_8B", [&] { of_one = Irida::all_reduce_begin(exec, ctx, sum, one); }},
      {"all_reduce_begin_1MiB", [&] { of_many = Irida::all_reduce_begin(exec, ctx, sums, many); }},
      {"gather_begin", [&] { begun.gather_begin(exec, cube); }}};
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  const std::vector<TimedCall> deferred{
      {"barrier", [&] { Irida::barrier(exec, ctx); }},
      {"all_reduce", [&] { Irida::all_reduce(exec, ctx, other, many); }},
      {"all_to_all", [&] { Irida::all_to_all(exec, ctx, other, many); }},
      {"parallel_reduce",
       [&] {
         Irida::parallel_reduce("sum", ctx, Kokkos::RangePolicy(exec, 0, 99), AddUp{many}, total);
       }},
      {"gather", [&] { whole.gather(exec, second_cube); }},
      {"send_receive", [&] { Irida::send_receive(exec, ctx, other, previous, many, next); }},
      {"gemm_all_reduce", [&] { Irida::gemm_all_reduce(exec, ctx, c, a, a); }}};
  if (ctx.impl_state().defers_collectives())
    calls.insert(calls.end(), deferred.begin(), deferred.end());
  time_rounds(ctx, options, calls, [&] {
    of_one.end(exec);
    of_many.end(exec);
    begun.gather_end(exec, cube);
  });

  report.begin_table("late_rank", "the host's time in a call");
  for (const TimedCall& call : calls)
    report.add({{"call", "", call.name},
                {"time", "us", 1e6 * Irida::all_reduce(ctx, call.longest, Irida::Max{})}});
  report.end_table();

  const auto first = [](const Doubles& view) {
    return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view)(0);
  };
  return first(sum) == Irida::all_reduce(ctx, first(one), Irida::Sum{}) &&
         first(sums) == first(sum);
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  using Cli::Flags;
  Perf::Options options;
  Flags flags;
  flags.add("", "--late", "N", "milliseconds by which rank 0 is late (500)",
            Flags::count(options.milliseconds, 0));
  flags.add("-n", "--iters", "N", "rounds (5)", Flags::count(options.rounds, 1));
  flags.add("-J", "--json", "FILE", "also write the results as JSON",
            Flags::string(options.json_path));
  const auto prepare = [](const std::vector<std::string>& words) {
    if (!words.empty())
      throw Irida::InvalidArgument("unexpected argument " + words[0] + "; see --help");
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare, [&] {
    Perf::Report report(argc, argv, options.json_path, Perf::Exec::memory_space::name());
    const bool is_right = Perf::run(options, report);
    report.finish();
    return is_right;
  });
}
