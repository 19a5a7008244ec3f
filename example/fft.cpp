// A 3-D Fourier transform on pencils of uneven sizes. A library does the 1-D transforms, through
// support/RowFft.hpp. Between them, a Redistribution turns the pencils so that the next axis is
// whole and contiguous. The spectrum of a few plane waves is checked, and then the way back.

#include <Irida.hpp>
#include <RowFft.hpp>

#include <array>
#include <cstdio>
#include <numbers>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Complex = Kokkos::complex<double>;
using Array = Kokkos::View<Complex***, Kokkos::LayoutRight>;
using Triple = Kokkos::Array<int, 3>;

constexpr int nx = 30, ny = 23, nz = 19;

/// A rank's part of the grid, in which one axis is whole.
struct Pencil {
  /// `axes` has the axis of each dimension of the array. The first two are cut among the ranks.
  Pencil(const Irida::Context<>& ctx, const Triple& axes) : axis_of(axes) {
    std::array<int, 2> ranks{};
    MPI_Dims_create(ctx.size(), 2, ranks.data());
    const std::array place{ctx.rank() / ranks[1], ctx.rank() % ranks[1]};
    box.end = {nx, ny, nz};
    std::array<int, 3> dimension_of{};
    for (int d = 0; d < 3; ++d) dimension_of[axes[d]] = d;
    for (int d = 0; d < 2; ++d) {
      box.begin[axes[d]] = box.end[axes[d]] * place[d] / ranks[d];
      box.end[axes[d]] = box.end[axes[d]] * (place[d] + 1) / ranks[d];
    }
    const auto extent = [&](int d) { return box.end[axes[d]] - box.begin[axes[d]]; };
    field = Irida::field(Array("pencil", extent(0), extent(1), extent(2)), {.axes = dimension_of});
  }

  /// Calls visit(element, global indices), and returns the sum of what that returns.
  template <class Visit>
  double sum(const Visit& visit) const {
    const Array u = field.view;
    const Triple axes = axis_of;
    Triple begin{};
    for (int d = 0; d < 3; ++d) begin[d] = static_cast<int>(box.begin[d]);
    double total = 0;
    Kokkos::parallel_reduce(
        "visit",
        Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3>>(
            {0, 0, 0}, {u.extent_int(0), u.extent_int(1), u.extent_int(2)}),
        KOKKOS_LAMBDA(int i, int j, int k, double& part) {
          Triple at = begin;
          at[axes[0]] += i;
          at[axes[1]] += j;
          at[axes[2]] += k;
          part += visit(u(i, j, k), at);
        },
        total);
    return total;
  }

  Triple axis_of;
  Irida::Box<3> box;
  Irida::GridField<Array> field;
};

// The signal is a sum of plane waves. Wave w has the amplitude w + 1.
constexpr int waves = 5;

KOKKOS_INLINE_FUNCTION Triple mode_of(int wave) {
  return {7 * wave % nx, (5 * wave + 1) % ny, (11 * wave + 2) % nz};
}

KOKKOS_INLINE_FUNCTION Complex signal_at(const Triple& at) {
  Complex value = 0;
  for (int w = 0; w < waves; ++w) {
    const Triple mode = mode_of(w);
    const double turns =
        1.0 * mode[0] * at[0] / nx + 1.0 * mode[1] * at[1] / ny + 1.0 * mode[2] * at[2] / nz;
    value += Kokkos::polar(w + 1.0, 2 * std::numbers::pi * turns);
  }
  return value;
}

struct WriteSignal {
  KOKKOS_FUNCTION double operator()(Complex& value, const Triple& at) const {
    value = signal_at(at);
    return 0;
  }
};

/// The distance from the signal or from its spectrum. Neither transform is normalised.
struct Distance {
  bool from_spectrum;

  KOKKOS_FUNCTION double operator()(const Complex& value, const Triple& at) const {
    Complex exact = from_spectrum ? Complex(0) : signal_at(at);
    for (int w = 0; w < waves && from_spectrum; ++w) {
      if (mode_of(w) == at) exact = w + 1.0;
    }
    return Kokkos::abs(value / (1.0 * nx * ny * nz) - exact);
  }
};

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 16 << 20});
  // From one pencil to the next, one axis stays cut as it was.
  const Pencil x(ctx, {2, 1, 0}), y(ctx, {2, 0, 1}), z(ctx, {1, 0, 2});
  const Irida::Redistribution<3> x_to_y(ctx, y.box, x.box, y.field, x.field);
  const Irida::Redistribution<3> y_to_z(ctx, z.box, y.box, z.field, y.field);
  const auto plan_rows = [&](const Array& u) {
    return RowFft(exec, u.data(), u.extent_int(2), u.extent_int(0) * u.extent_int(1));
  };
  const RowFft along_x = plan_rows(x.field.view), along_y = plan_rows(y.field.view),
               along_z = plan_rows(z.field.view);
  x.sum(WriteSignal{});

  along_x.forward();
  x_to_y.forward(exec, y.field, x.field);
  along_y.forward();
  y_to_z.forward(exec, z.field, y.field);
  along_z.forward();
  double error = z.sum(Distance{.from_spectrum = true});

  along_z.backward();
  y_to_z.backward(exec, y.field, z.field);
  along_y.backward();
  x_to_y.backward(exec, x.field, y.field);
  along_x.backward();
  ctx.fence(exec);
  error += x.sum(Distance{.from_spectrum = false});

  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  error /= nx * ny * nz;
  const bool right = error < 1e-12;
  if (ctx.rank() == 0) {
    std::printf("fft: %d x %d x %d on %d ranks, mean error %.1e, %s\n", nx, ny, nz, ctx.size(),
                error, right ? "as expected" : "WRONG");
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  int thread_level = 0;  // a progress thread needs MPI_THREAD_MULTIPLE
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_level);
  Kokkos::initialize(argc, argv);
  const bool right = run();
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
