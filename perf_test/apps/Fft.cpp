// A step of a spectral solver for a free wave packet: a 3-D Fourier transform on pencils, a phase
// for each mode, and the transform back. That makes six sets of 1-D transforms and four transposes.

#include <apps/AppBench.hpp>
#include <support/MpiTranspose.hpp>

#include <Irida_Redistribution.hpp>
#include <RowFft.hpp>

#include <algorithm>
#include <array>

namespace Perf {
namespace {

/// This rank's box of a cube with `n` cells along an edge. `order[0]` is whole, and the other two
/// axes are cut among the ranks.
Irida::Box<3> pencil_box(const Irida::Context<>& ctx, std::int64_t n, const Axes& order) {
  std::array<int, 2> ranks{};
  MPI_Dims_create(ctx.size(), 2, ranks.data());
  const std::array place{ctx.rank() % ranks[0], ctx.rank() / ranks[0]};
  Irida::Box<3> box{.end = {n, n, n}};
  for (int cut = 0; cut < 2; ++cut) {
    box.begin[order[cut + 1]] = n * place[cut] / ranks[cut];
    box.end[order[cut + 1]] = n * (place[cut] + 1) / ranks[cut];
  }
  return box;
}

/// A pencil with its memory, and the transforms along its whole axis.
struct Stage {
  Stage(const AppBench& bench, int n, const Axes& order)
      : box(pencil_box(bench.ctx, n, order)),
        memory("pencil", cells_in(box)),
        pencil{memory.data(), box, order},
        field(pencil.field()),
        rows(bench.exec, memory.data(), n, memory.extent_int(0) / n) {}

  Irida::Box<3> box;
  Kokkos::View<Complex*> memory;
  Pencil pencil;
  Irida::GridField<Kokkos::View<Complex***>> field;
  RowFft rows;
};

/// The transposes between two stages, by Irida or by MPI.
class Transposes {
 public:
  Transposes(AppBench& bench, const Stage& first, const Stage& second)
      : m_exec(bench.exec),
        m_first(first),
        m_second(second),
        m_by_irida(bench.ctx, second.box, first.box, second.field, first.field),
        m_forward_by_mpi(bench.buffers, second.pencil, first.pencil),
        m_backward_by_mpi(bench.buffers, first.pencil, second.pencil) {}

  void forward(const Version& version) {
    if (version.by_irida)
      m_by_irida.forward(m_exec, m_second.field, m_first.field);
    else
      m_forward_by_mpi.run(m_exec, version.path);
  }
  void backward(const Version& version) {
    if (version.by_irida)
      m_by_irida.backward(m_exec, m_first.field, m_second.field);
    else
      m_backward_by_mpi.run(m_exec, version.path);
  }

 private:
  Exec m_exec;
  const Stage& m_first;
  const Stage& m_second;
  Irida::Redistribution<3> m_by_irida;
  MpiTranspose m_forward_by_mpi, m_backward_by_mpi;
};

void write_wave(const Exec& exec, const Kokkos::View<Complex*>& wave, int rank) {
  Kokkos::parallel_for(
      "start", Range(exec, 0, wave.size()),
      KOKKOS_LAMBDA(int i) { wave(i) = Complex(noise(rank, 2 * i), noise(rank, 2 * i + 1)); });
}

/// What a step multiplies a mode by, for each index along an axis. It normalises the transforms
/// too.
Kokkos::View<Complex*> phase_factors(int n) {
  const Kokkos::View<Complex*> factors("phases", n);
  const auto on_host = Kokkos::create_mirror_view(factors);
  for (int i = 0; i < n; ++i) {
    const double wave_number = std::min(i, n - i);
    on_host(i) = Kokkos::polar(1.0 / n, -0.1 * wave_number * wave_number);
  }
  Kokkos::deep_copy(factors, on_host);
  return factors;
}

void advance_phases(const Exec& exec, const Pencil& spectrum,
                    const Kokkos::View<Complex*>& factors) {
  if (cells_in(spectrum.box) == 0) return;
  const Block modes = spectrum.block(spectrum.order);
  for_each_cell(
      exec, permuted(spectrum.box, spectrum.order), false, KOKKOS_LAMBDA(int i, int j, int k) {
        modes(i, j, k) *= factors(i) * factors(j) * factors(k);
      });
}

void add_fft_row(AppBench& bench, int n) {
  // From one pencil to the next, one axis stays cut as it was.
  const Stage x(bench, n, {0, 1, 2}), y(bench, n, {1, 0, 2}), z(bench, n, {2, 0, 1});
  Transposes x_to_y(bench, x, y), y_to_z(bench, y, z);
  const Kokkos::View<Complex*> factors = phase_factors(n);
  const auto step = [&](const Version& version) {
    x.rows.forward();
    x_to_y.forward(version);
    y.rows.forward();
    y_to_z.forward(version);
    z.rows.forward();
    advance_phases(bench.exec, z.pencil, factors);
    z.rows.backward();
    y_to_z.backward(version);
    y.rows.backward();
    x_to_y.backward(version);
    x.rows.backward();
  };
  const auto state = [&] {
    return Kokkos::View<double*>(reinterpret_cast<double*>(x.memory.data()), 2 * x.memory.size());
  };
  bench.add_row({{"size", "B", std::int64_t{sizeof(Complex)} * n * n * n / bench.ctx.size()},
                 {"edge", "cells", std::int64_t{n}}},
                {.start = [&] { write_wave(bench.exec, x.memory, bench.ctx.rank()); },
                 .step = step,
                 .state = state});
}

}  // namespace

void time_fft(AppBench& bench) {
  bench.report.begin_table("fft", "a transform and its inverse, of a cube that the ranks share");
  for (const int divisor : {8, 4, 2, 1}) {
    const int n = bench.options.fft_edge / divisor;
    if (n >= 2) add_fft_row(bench, n);
  }
  bench.report.end_table();
}

}  // namespace Perf
