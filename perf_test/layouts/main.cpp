#include <cli/Program.hpp>
#include <support/Harness.hpp>

#include <Irida.hpp>

#include <algorithm>
#include <array>

namespace Perf {
namespace {

constexpr const char* usage =
    R"(Usage: mpirun -n RANKS irida_perf_layouts [FLAG...]

Times all_reduce and all_to_all of a three-dimensional array of doubles in Kokkos's default layout,
symmetric and ordinary: along each dimension, into the other layout, and from the interior of an
array with ghosts. The baseline is a plain copy of as many bytes, so vs_copy is the fraction of the
copy rate. Where the ranks share a GPU, one of them copies for all.
)";

using Exec = Kokkos::DefaultExecutionSpace;
using Array =
    Kokkos::View<double***, Kokkos::LayoutStride, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
using Cells = Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3>, Kokkos::IndexType<int>>;
using Extents = Kokkos::Array<int, 3>;

struct Options : CommonOptions {
  int edge = 256;
};

enum class Output { Same, OtherLayout, Interior };

struct Case {
  int dim;  ///< of an all_to_all; negative for an all_reduce
  Output output = Output::Same;
};

KOKKOS_INLINE_FUNCTION double value_at(int rank, const Extents& at) {
  return static_cast<double>(Irida::Impl::hash_combine(1, rank, at[0], at[1], at[2]) >> 30);
}

/// With `ghosts`, the array is the interior of one that has that many on each side.
Array array_at(double* data, const Extents& n, bool is_left, int ghosts) {
  std::array<std::size_t, 3> strides{};
  std::size_t stride = 1;
  for (const int d : is_left ? std::array{0, 1, 2} : std::array{2, 1, 0}) {
    strides[d] = stride;
    data += ghosts * stride;
    stride *= n[d] + 2 * ghosts;
  }
  return Array(data, Kokkos::LayoutStride(n[0], strides[0], n[1], strides[1], n[2], strides[2]));
}

void fill(const Array& u, const Extents& n, int rank) {
  Kokkos::parallel_for(
      "fill", Cells({0, 0, 0}, {n[0], n[1], n[2]}),
      KOKKOS_LAMBDA(int i, int j, int k) { u(i, j, k) = value_at(rank, {i, j, k}); });
}

std::int64_t count_wrong(const Irida::Context<>& ctx, const Array& out, const Extents& n, int dim) {
  const int rank = ctx.rank(), size = ctx.size();
  std::int64_t wrong = 0;
  Irida::parallel_reduce(
      "check", ctx, Cells({0, 0, 0}, {n[0], n[1], n[2]}),
      KOKKOS_LAMBDA(int i, int j, int k, std::int64_t& sum) {
        Extents at{i, j, k};
        double expected = 0;
        if (dim < 0) {
          for (int r = 0; r < size; ++r) expected += value_at(r, at);
        } else {
          const int block = n[dim] / size, sender = at[dim] / block;
          at[dim] += (rank - sender) * block;
          expected = value_at(sender, at);
        }
        sum += out(i, j, k) == expected ? 0 : 1;
      },
      wrong);
  return wrong;
}

bool run(const Options& options, int argc, char** argv) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const auto divisible = [&](int extent) {
    return Irida::Impl::round_up(std::max(extent, 1), size);
  };
  const Extents n{divisible(options.edge), divisible(options.edge), divisible(options.edge / 2)};
  const std::size_t count = std::size_t{1} * n[0] * n[1] * n[2];
  const std::size_t room =
      Irida::Impl::round_up<std::size_t>(std::size_t{1} * (n[0] + 2) * (n[1] + 2) * (n[2] + 2), 32);
  constexpr bool is_left = std::is_same_v<Exec::array_layout, Kokkos::LayoutLeft>;

  Report report(argc, argv, options.json_path, Exec::memory_space::name());
  const Exec exec;
  const Irida::Context<> ctx(MPI_COMM_WORLD, {.heap_bytes = 2 * room * sizeof(double)});
  const Irida::SymmetricView<double*> symmetric(ctx, "symmetric", 2 * room);
  const Kokkos::View<double*> ordinary("ordinary", 2 * room);

  const Irida::Impl::ContextState& state = ctx.impl_state();
  int copies = 1;
  if (state.platform().gpu && state.peers().share_one_gpu)
    copies = ctx.peers().front() == ctx.rank() ? static_cast<int>(ctx.peers().size()) : 0;
  const Kokkos::View<double*> source("copy's source", copies * count),
      target("copy's target", copies * count);
  const Extents stacked{n[0], n[1], copies * n[2]};
  fill(array_at(source.data(), stacked, is_left, 0), stacked, ctx.rank());
  const auto repeated = [&](const auto& action) {
    return [&, action](int times) {
      while (times-- > 0) action();
      ctx.fence(exec);
    };
  };

  bool all_are_right = true;
  report.begin_table("layouts", Irida::Impl::text(n[0], " x ", n[1], " x ", n[2], " doubles"));
  for (const auto& [dim, output] :
       {Case{-1}, Case{-1, Output::Interior}, Case{0}, Case{1}, Case{2},
        Case{0, Output::OtherLayout}, Case{1, Output::OtherLayout}, Case{2, Output::OtherLayout}}) {
    for (double* memory : {symmetric.data(), ordinary.data()}) {
      const int ghosts = output == Output::Interior ? 1 : 0, split = dim;
      const Array in = array_at(memory, n, is_left, ghosts);
      const Array out =
          array_at(memory + room, n, is_left != (output == Output::OtherLayout), ghosts);
      fill(in, n, ctx.rank());
      fill(out, n, -1);
      const std::vector<Contestant> contestants{
          {"irida", repeated([&] {
             if (split < 0) return Irida::all_reduce(exec, ctx, out, in);
             Irida::all_to_all(exec, ctx, out, in, split);
           })},
          {"copy", repeated([&] { Kokkos::deep_copy(exec, target, source); })}};
      const std::vector<double> times = measure(contestants, options);
      const std::int64_t wrong = count_wrong(ctx, out, n, dim);
      all_are_right = all_are_right && wrong == 0;
      constexpr std::array layouts{"default", "transposed", "interior"};
      Row row{{"collective", "", dim < 0 ? "all_reduce" : "all_to_all"},
              {"dim", "", std::int64_t{dim}},
              {"layout", "", layouts[static_cast<std::size_t>(output)]},
              {"views", "", memory == ordinary.data() ? "ordinary" : "symmetric"},
              {"time", "us", times[0]},
              {"#wrong", "", wrong}};
      add_baselines(row, contestants, times);
      report.add(row);
    }
  }
  report.end_table();
  report.finish();
  return all_are_right;
}

}  // namespace
}  // namespace Perf

int main(int argc, char** argv) {
  Perf::Options options;
  Cli::Flags flags;
  flags.add("", "--edge", "N", "the array is about N x N x N/2, with N up to 1024 (256)",
            Cli::Flags::count(options.edge, 1));
  options.add_timing_flags(flags);
  const auto prepare = [&](const std::vector<std::string>& words) {
    if (!words.empty()) Irida::Impl::reject('"', words[0], "\" is no flag; see --help");
    if (options.edge > 1024) Irida::Impl::reject("--edge may be up to 1024");
  };
  return Cli::run_program(argc, argv, flags, Perf::usage, prepare,
                          [&] { return Perf::run(options, argc, argv); });
}
