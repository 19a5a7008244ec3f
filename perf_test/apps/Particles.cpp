// A step of particles that fly around a ring, of which each rank owns a piece of length 1. A kernel
// moves them, and about 2% then go to the two neighbours. Irida's version keeps the count of
// particles on the device, and never fences. MPI's needs it on the host.

#include <apps/AppBench.hpp>
#include <apps/Scalar.hpp>
#include <support/MpiMigration.hpp>

#include <Irida_Migration.hpp>

#include <algorithm>
#include <set>

namespace Perf {
namespace {

/// The most that a particle moves along an axis in a step.
constexpr double max_speed = 0.04;

void scatter_particles(const Exec& exec, const Particles& particles, int count, int rank) {
  Kokkos::parallel_for(
      "start", Range(exec, 0, count), KOKKOS_LAMBDA(int i) {
        Particle particle{{}, {}, std::int64_t{rank} * count + i};
        for (int d = 0; d < 3; ++d) {
          particle.x[d] = noise(rank, 6 * i + d);
          particle.v[d] = max_speed * (2 * noise(rank, 6 * i + 3 + d) - 1);
        }
        particles.set(i, particle);
      });
}

/// Moves the particles, of which there are at most `limit`. Positions count from the start of the
/// owner's piece. The ring runs along the first axis, and the others wrap around within a rank.
void push(const AppBench& bench, const Particles& particles, int limit,
          const Operand<std::int64_t>& count, const Kokkos::View<int*>& destination) {
  const int me = bench.ctx.rank(), size = bench.ctx.size();
  const int before = (me + size - 1) % size, after = (me + 1) % size;
  const auto x = particles.x, v = particles.v;
  Kokkos::parallel_for(
      "push", Range(bench.exec, 0, limit), KOKKOS_LAMBDA(int i) {
        if (i >= count()) return;
        int owner = me;
        for (int d = 0; d < 3; ++d) {
          double position = x(i, d) + v(i, d);
          if (position < 0 || position >= 1) {
            if (d == 0) owner = position < 0 ? before : after;
            position += position < 0 ? 1 : -1;
          }
          x(i, d) = position;
        }
        destination(i) = owner;
      });
}

/// Seven numbers for each row of room. A particle adds its position, its velocity and its id to a
/// row that depends on the id alone, so that the order of the particles does not matter.
Kokkos::View<double*> sum_by_id(const Exec& exec, const Particles& particles,
                                const Operand<std::int64_t>& count) {
  const int rows = particles.id.extent_int(0);
  const Kokkos::View<double*> numbers("state", 7 * particles.id.size());
  Kokkos::parallel_for(
      "sum by id", Range(exec, 0, rows), KOKKOS_LAMBDA(int i) {
        if (i >= count()) return;
        double* row = &numbers(particles.id(i) % rows * 7);
        for (int d = 0; d < 3; ++d) {
          Kokkos::atomic_add(row + d, particles.x(i, d));
          Kokkos::atomic_add(row + 3 + d, particles.v(i, d));
        }
        Kokkos::atomic_add(row + 6, static_cast<double>(particles.id(i) + 1));
      });
  return numbers;
}

void add_particle_row(AppBench& bench, int first_count) {
  const Exec& exec = bench.exec;
  const int me = bench.ctx.rank(), size = bench.ctx.size();
  std::set<int> ranks{(me + size - 1) % size, (me + 1) % size};
  ranks.erase(me);
  const std::vector<int> neighbours(ranks.begin(), ranks.end());

  // The particles stay evenly spread, so both limits are far above what chance brings about.
  const int rows = first_count + first_count / 8 + 500;
  const int capacity = first_count / 25 / std::max(static_cast<int>(neighbours.size()), 1) + 100;
  Particles particles(rows);
  const Kokkos::View<int*> destination("destination", rows);
  Scalar<std::int64_t> count;
  const Irida::Migration by_irida(bench.ctx, neighbours, capacity, particles.x, particles.v,
                                  particles.id);
  MpiMigration by_mpi(bench.buffers, me, neighbours, rows, capacity);

  const auto start = [&] {
    scatter_particles(exec, particles, first_count, me);
    count.set_on_host(first_count);
  };
  const auto step = [&](const Version& version) {
    // The count is copied only when one version takes over from the other.
    if (version.by_irida && !count.is_on_device) Kokkos::deep_copy(count.on_device, count.on_host);
    if (!version.by_irida && count.is_on_device) Kokkos::deep_copy(count.on_host, count.on_device);
    count.is_on_device = version.by_irida;

    if (version.by_irida) {
      push(bench, particles, rows, count.operand(), destination);
      by_irida.move(exec, count.on_device, destination, particles.x, particles.v, particles.id);
    } else {
      const auto in_use = static_cast<int>(count.on_host);
      push(bench, particles, in_use, count.operand(), destination);
      count.on_host =
          version.is_unordered
              ? by_mpi.move_unordered(exec, version.path, in_use, destination, particles)
              : by_mpi.move(exec, version.path, in_use, destination, particles);
    }
  };
  bench.add_row({{"size", "B", first_count * std::int64_t{sizeof(Particle)}},
                 {"particles", "", std::int64_t{first_count}}},
                {.start = start,
                 .step = step,
                 .state = [&] { return sum_by_id(exec, particles, count.operand()); },
                 .can_be_unordered = true});
}

}  // namespace

void time_particles(AppBench& bench) {
  bench.report.begin_table("particles", "a step in which 2% change their rank");
  for (const int divisor : {64, 16, 4, 1}) {
    if (bench.options.particles >= divisor)
      add_particle_row(bench, bench.options.particles / divisor);
  }
  bench.report.end_table();
}

}  // namespace Perf
