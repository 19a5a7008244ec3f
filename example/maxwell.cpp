// Maxwell's equations in a periodic box, on a staggered (Yee) grid: E lies on the cells' edges and
// B on their faces. Arrays are indexed (k, j, i), and ranks are numbered with x fastest. The answer
// is checked against a plane wave, which this scheme carries exactly at a known frequency.

#include <Irida.hpp>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Array = Kokkos::View<double***>;
using Fields = std::vector<Irida::GridField<Array>>;  // the components x, y and z
using Cells = Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3>>;
using Vector = Kokkos::Array<double, 3>;

constexpr std::array<int, 3> whole{30, 26, 22};  // cells along x, y and z, each 1 wide
constexpr int steps = 100;
constexpr double dt = 0.5;

/// This rank's cells are numbered from 1 to count along each axis.
struct Subdomain {
  std::array<int, 3> start;
  std::array<std::int64_t, 3> count;
};

/// A component of E is staggered along the two other axes, and one of B along its own.
Fields make_fields(const Subdomain& mine, bool on_edges) {
  Fields fields;
  for (int c = 0; c < 3; ++c) {
    const std::array staggered{(c == 0) != on_edges, (c == 1) != on_edges, (c == 2) != on_edges};
    const auto entries = [&](int axis) { return mine.count[axis] + 2 + (staggered[axis] ? 1 : 0); };
    fields.push_back(Irida::field(Array(on_edges ? "E" : "B", entries(2), entries(1), entries(0)),
                                  {.axes = {2, 1, 0}, .staggered = staggered}));
  }
  return fields;
}

/// Adds `factor` times the curl of `from` to the owned entries of `to`. With `ahead` 1 a difference
/// reaches to the next entry, and with 0 from the one before.
void add_curl(const Exec& exec, const Subdomain& mine, const Fields& to, double factor,
              const Fields& from, int ahead) {
  const Array tx = to[0].view, ty = to[1].view, tz = to[2].view;
  const Array fx = from[0].view, fy = from[1].view, fz = from[2].view;
  Kokkos::parallel_for(
      "curl", Cells(exec, {1, 1, 1}, {mine.count[2] + 1, mine.count[1] + 1, mine.count[0] + 1}),
      KOKKOS_LAMBDA(int k, int j, int i) {
        const auto dx = [&](const Array& f) { return f(k, j, i + ahead) - f(k, j, i + ahead - 1); };
        const auto dy = [&](const Array& f) { return f(k, j + ahead, i) - f(k, j + ahead - 1, i); };
        const auto dz = [&](const Array& f) { return f(k + ahead, j, i) - f(k + ahead - 1, j, i); };
        tx(k, j, i) += factor * (dy(fz) - dz(fy));
        ty(k, j, i) += factor * (dz(fx) - dx(fz));
        tz(k, j, i) += factor * (dx(fy) - dy(fx));
      });
}

Vector cross(const Vector& a, const Vector& b, double factor = 1) {
  return {factor * (a[1] * b[2] - a[2] * b[1]), factor * (a[2] * b[0] - a[0] * b[2]),
          factor * (a[0] * b[1] - a[1] * b[0])};
}

/// Sets all entries, ghosts too, to a wave with this `amplitude` and `phase`, if `writes`. Returns
/// how far they are from it.
double visit_wave(const Subdomain& mine, const Fields& fields, const Vector& number,
                  const Vector& amplitude, double phase, bool writes) {
  double error = 0;
  for (int c = 0; c < 3; ++c) {
    const Array f = fields[c].view;
    const double height = amplitude[c];
    double offset = phase;  // at the entry (0, 0, 0)
    for (int d = 0; d < 3; ++d)
      offset += number[d] * (mine.start[d] - (fields[c].options.staggered[d] ? 1.0 : 0.5));
    double sum = 0;
    Kokkos::parallel_reduce(
        "wave", Cells({0, 0, 0}, {f.extent_int(0), f.extent_int(1), f.extent_int(2)}),
        KOKKOS_LAMBDA(int k, int j, int i, double& part) {
          const double exact =
              height * Kokkos::cos(number[0] * i + number[1] * j + number[2] * k + offset);
          if (writes) f(k, j, i) = exact;
          part += Kokkos::abs(f(k, j, i) - exact);
        },
        sum);
    error += sum / static_cast<double>(f.size());
  }
  return error;
}

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 4 << 20});
  std::array<int, 3> ranks{};
  MPI_Dims_create(ctx.size(), 3, ranks.data());
  Subdomain mine{};
  for (int d = 0, rest = ctx.rank(); d < 3; rest /= ranks[d++]) {
    mine.start[d] = whole[d] * (rest % ranks[d]) / ranks[d];
    mine.count[d] = whole[d] * (rest % ranks[d] + 1) / ranks[d] - mine.start[d];
  }
  const Fields electric = make_fields(mine, true), magnetic = make_fields(mine, false);

  // One plan serves both, since E is staggered along every axis that B is. The entries that lie on
  // an edge of the subdomain need the corners.
  const Irida::Halo<3> halo(ctx,
                            {.ranks = ranks,
                             .periodic = {true, true, true},
                             .corners = true,
                             .cells = mine.count,
                             .rank_order = Irida::RankOrder::FirstFastest},
                            electric);

  // On the grid, a derivative multiplies the wave by `slope` instead of by its wave number.
  Vector number{}, slope{};
  for (int d = 0; d < 3; ++d) {
    number[d] = 2 * std::numbers::pi * (d + 1) / whole[d];
    slope[d] = 2 * std::sin(number[d] / 2);
  }
  const double length = std::hypot(slope[0], slope[1], slope[2]);
  const double turn = 2 * std::asin(length * dt / 2);  // of the phase in one step
  const Vector e = cross(slope, {1, -1, 0.5}), b = cross(slope, e, 1 / length);
  visit_wave(mine, electric, number, e, 0, true);
  visit_wave(mine, magnetic, number, b, turn / 2, true);  // B is half a step behind

  for (int step = 0; step < steps; ++step) {
    add_curl(exec, mine, magnetic, -dt, electric, 1);
    halo.gather(exec, magnetic);
    add_curl(exec, mine, electric, dt, magnetic, 0);
    halo.gather(exec, electric);
  }
  ctx.fence(exec);

  double error = visit_wave(mine, electric, number, e, -turn * steps, false) +
                 visit_wave(mine, magnetic, number, b, -turn * (steps - 0.5), false);
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  error /= ctx.size();
  const bool right = error < 1e-11;
  if (ctx.rank() == 0) {
    std::printf("maxwell: %d steps on %d x %d x %d ranks, mean error %.1e, %s\n", steps, ranks[0],
                ranks[1], ranks[2], error, right ? "as expected" : "WRONG");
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
