// Soft spheres in a periodic box. In every step a Migration takes the atoms to their new owners,
// and a Mailbox brings the ghosts, shifted where they cross the box's edge. Their counts change all
// the time, and never leave the device. The paths are checked against those that one process
// computes.
//
// To stay short, an atom looks at all others on its rank. A real code would bin them.

#include <Irida.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Range = Kokkos::RangePolicy<Exec>;
using Vector = Kokkos::Array<double, 3>;

constexpr int all_atoms = 500;
constexpr double edge = 10;  // of the box; the force reaches 1
constexpr int steps = 60;
constexpr double dt = 0.02;
constexpr int directions = 27;  // direction 13 is this rank's own subdomain

/// Adds the force on an atom from one that lies at -`apart` from it.
KOKKOS_INLINE_FUNCTION void add_force(Vector& force, const Vector& apart) {
  const double overlap = 1 - (apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2]);
  for (int d = 0; d < 3 && overlap > 0; ++d) force[d] += 10 * overlap * overlap * apart[d];
}

/// -1, 0 or 1.
KOKKOS_INLINE_FUNCTION int step_along(int direction, int axis) {
  for (int d = 0; d < axis; ++d) direction /= 3;
  return direction % 3 - 1;
}

struct Subdomain {
  Subdomain(int rank, int size) {
    std::array<int, 3> ranks{}, place{};
    MPI_Dims_create(size, 3, ranks.data());
    for (int d = 0; d < 3; rank /= ranks[d++]) {
      place[d] = rank % ranks[d];
      low[d] = edge * place[d] / ranks[d];
      high[d] = edge * (place[d] + 1) / ranks[d];
    }
    for (int direction = 0; direction < directions; ++direction) {
      for (int d = 2; d >= 0; --d) {
        const int there = place[d] + step_along(direction, d);
        const int wrapped = (there + ranks[d]) % ranks[d];
        neighbour[direction] = neighbour[direction] * ranks[d] + wrapped;
        shift[direction][d] = edge * (wrapped - there) / ranks[d];
      }
    }
  }

  KOKKOS_FUNCTION int direction_of(const Vector& x) const {
    int direction = 0;
    for (int d = 2; d >= 0; --d)
      direction = 3 * direction + (x[d] >= low[d] ? 1 : 0) + (x[d] >= high[d] ? 1 : 0);
    return direction;
  }

  /// Whether the atoms of the neighbour in `direction` can feel one at `x`.
  KOKKOS_FUNCTION bool is_near(const Vector& x, int direction) const {
    for (int d = 0; d < 3; ++d) {
      const int step = step_along(direction, d);
      if ((step < 0 && x[d] >= low[d] + 1) || (step > 0 && x[d] <= high[d] - 1)) return false;
    }
    return direction != directions / 2;
  }

  KOKKOS_FUNCTION Vector shifted(const Vector& x, int direction) const {
    return {x[0] + shift[direction][0], x[1] + shift[direction][1], x[2] + shift[direction][2]};
  }

  Vector low{}, high{};
  Kokkos::Array<int, directions> neighbour{};
  Kokkos::Array<Vector, directions>
      shift{};  ///< takes a position into that neighbour's coordinates
};

/// The first count() rows are in use.
struct Atoms {
  Kokkos::View<std::int64_t> count{"count"};
  Kokkos::View<Vector*> x{"x", all_atoms}, v{"v", all_atoms};
  Kokkos::View<int*> id{"id", all_atoms}, destination{"destination", all_atoms};
};

void send_ghosts(const Exec& exec, const Irida::Mailbox<Vector>& ghosts, const Subdomain& mine,
                 const Atoms& atoms, const Kokkos::View<int*>& sent) {
  const auto out = ghosts.send_begin(exec);
  Kokkos::parallel_for(
      "pack ghosts", Range(exec, 0, all_atoms), KOKKOS_LAMBDA(int i) {
        for (int l = 0; l < directions && i < atoms.count(); ++l) {
          if (!mine.is_near(atoms.x(i), l)) continue;
          // If a link is too small, set_count() reports it.
          const int k = Kokkos::atomic_fetch_inc(&sent(l));
          if (k < out(l).extent_int(0)) out(l)(k) = mine.shifted(atoms.x(i), l);
        }
      });
  Kokkos::parallel_for(
      "count ghosts", Range(exec, 0, directions), KOKKOS_LAMBDA(int l) {
        out.set_count(l, sent(l));
        sent(l) = 0;
      });
  ghosts.send_end(exec);
}

/// The ghosts are read where they have arrived.
void accelerate(const Exec& exec, const Irida::Mailbox<Vector>& ghosts, const Atoms& atoms) {
  const auto in = ghosts.receive_begin(exec);
  Kokkos::parallel_for(
      "forces", Range(exec, 0, all_atoms), KOKKOS_LAMBDA(int i) {
        if (i >= atoms.count()) return;
        const Vector x = atoms.x(i);
        Vector force{};
        const auto feel = [&](const Vector& y) {
          add_force(force, {x[0] - y[0], x[1] - y[1], x[2] - y[2]});
        };
        for (int j = 0; j < atoms.count(); ++j) feel(atoms.x(j));
        for (int s = 0; s < in.size(); ++s) {
          const auto others = in(s);
          for (int k = 0; k < others.extent_int(0); ++k) feel(others(k));
        }
        for (int d = 0; d < 3; ++d) atoms.v(i)[d] += dt * force[d];
      });
  ghosts.receive_end(exec);
}

void drift(const Exec& exec, const Subdomain& mine, const Atoms& atoms) {
  Kokkos::parallel_for(
      "drift", Range(exec, 0, all_atoms), KOKKOS_LAMBDA(int i) {
        if (i >= atoms.count()) return;
        for (int d = 0; d < 3; ++d) atoms.x(i)[d] += dt * atoms.v(i)[d];
        const int direction = mine.direction_of(atoms.x(i));
        atoms.x(i) = mine.shifted(atoms.x(i), direction);
        atoms.destination(i) = mine.neighbour[direction];
      });
}

/// The same steps for all atoms, without any subdomains.
void run_alone(std::vector<Vector>& x, std::vector<Vector>& v) {
  const auto nearest = [](double apart) { return apart - edge * std::rint(apart / edge); };
  for (int step = 0; step < steps; ++step) {
    for (int i = 0; i < all_atoms; ++i) {
      Vector force{};
      for (const Vector& y : x)
        add_force(force,
                  {nearest(x[i][0] - y[0]), nearest(x[i][1] - y[1]), nearest(x[i][2] - y[2])});
      for (int d = 0; d < 3; ++d) v[i][d] += dt * force[d];
    }
    for (int i = 0; i < all_atoms * 3; ++i) x[i / 3][i % 3] += dt * v[i / 3][i % 3];
  }
}

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 4 << 20});
  const Subdomain mine(ctx.rank(), ctx.size());

  std::mt19937 random(1);
  std::uniform_real_distribution<double> position(0, edge), velocity(-2, 2);
  std::vector<Vector> all_x(all_atoms), all_v(all_atoms);
  const Atoms atoms;
  const auto x = Kokkos::create_mirror(atoms.x), v = Kokkos::create_mirror(atoms.v);
  const auto id = Kokkos::create_mirror(atoms.id);
  std::int64_t count = 0;
  for (int i = 0; i < all_atoms; ++i) {
    x(count) = all_x[i] = {position(random), position(random), position(random)};
    v(count) = all_v[i] = {velocity(random), velocity(random), velocity(random)};
    id(count) = i;
    if (mine.direction_of(all_x[i]) == directions / 2) ++count;
  }
  Kokkos::deep_copy(atoms.x, x);
  Kokkos::deep_copy(atoms.v, v);
  Kokkos::deep_copy(atoms.id, id);
  Kokkos::deep_copy(atoms.count, count);

  const std::vector<int> neighbours(mine.neighbour.data(), mine.neighbour.data() + directions);
  std::vector<Irida::Link> links;
  links.reserve(neighbours.size());
  for (const int rank : neighbours) links.push_back({.rank = rank, .capacity = all_atoms / 4});
  const Irida::Mailbox<Vector> ghosts(ctx, links);
  const Irida::Migration migration(ctx, neighbours, all_atoms / 10, atoms.x, atoms.v, atoms.id);
  const Kokkos::View<int*> sent("sent", directions);

  for (int step = 0; step < steps; ++step) {
    send_ghosts(exec, ghosts, mine, atoms, sent);
    accelerate(exec, ghosts, atoms);
    drift(exec, mine, atoms);
    migration.move(exec, atoms.count, atoms.destination, atoms.x, atoms.v, atoms.id);
  }
  ctx.fence(exec);

  run_alone(all_x, all_v);
  Kokkos::deep_copy(x, atoms.x);
  Kokkos::deep_copy(id, atoms.id);
  Kokkos::deep_copy(count, atoms.count);
  double error = 0;
  std::vector<int> owners(all_atoms);
  for (int i = 0; i < count; ++i) {
    owners[id(i)] += mine.direction_of(x(i)) == directions / 2 ? 1 : 2;
    for (int d = 0; d < 3; ++d) error += std::abs(std::remainder(x(i)[d] - all_x[id(i)][d], edge));
  }
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, owners.data(), all_atoms, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  error /= all_atoms;
  const bool right = error < 1e-11 && std::ranges::count(owners, 1) == all_atoms;
  if (ctx.rank() == 0) {
    std::printf("molecular_dynamics: %d steps of %d atoms on %d ranks, mean error %.1e, %s\n",
                steps, all_atoms, ctx.size(), error, right ? "as expected" : "WRONG");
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
