// A Migration, beside an MPI version that leaves the rows in the same order.

#include <neighbours/Bench.hpp>
#include <support/MpiMigration.hpp>

#include <Irida_Migration.hpp>

#include <algorithm>
#include <numeric>
#include <set>

namespace Perf {
namespace {

KOKKOS_INLINE_FUNCTION Particle particle_at(int rank, int i, int version) {
  const double value = value_at(rank, i, version);
  return {
      {value, value + 1, value + 2}, {-value, 1 - value, 2 - value}, std::int64_t{i} * 1024 + rank};
}

void write_particles(const Particles& particles, int count, int rank, int version) {
  Kokkos::parallel_for(
      "write", Range(0, count),
      KOKKOS_LAMBDA(int i) { particles.set(i, particle_at(rank, i, version)); });
  Kokkos::fence();
}

/// `origins` has the rank and the row that each row should have come from.
std::int64_t wrong_particles(const Particles& particles, const Kokkos::View<int* [2]>& origins,
                             int version) {
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "check", Range(0, origins.extent(0)),
      KOKKOS_LAMBDA(int i, std::int64_t& sum) {
        const Particle found = particles.get(i),
                       expected = particle_at(origins(i, 0), origins(i, 1), version);
        bool same = found.id == expected.id;
        for (int d = 0; d < 3; ++d)
          same = same && found.x[d] == expected.x[d] && found.v[d] == expected.v[d];
        sum += same ? 0 : 1;
      },
      wrong);
  return wrong;
}

void add_migration_row(Bench& bench, int count) {
  const int me = bench.ctx.rank();
  std::vector<std::array<int, 3>> steps;  // through the faces that lead to other ranks
  for (int face = 0; face < 6; ++face) {
    std::array<int, 3> step{};
    step[face / 2] = face % 2 * 2 - 1;
    if (bench.neighbour(step) != me) steps.push_back(step);
  }
  std::set<int> ranks;
  for (const auto& step : steps) ranks.insert(bench.neighbour(step));
  const std::vector<int> neighbours(ranks.begin(), ranks.end());

  // Every rank's row i takes the same step, so that the counts stay as they are from move to move.
  const Kokkos::View<int*> destination("destination", count);
  const Kokkos::View<int* [2]> origins("origins", count);
  const auto destinations = Kokkos::create_mirror(destination);
  const auto expected = Kokkos::create_mirror(origins);
  std::vector<std::array<int, 3>> arrivals;  // whether it arrives, its rank and its row
  for (int i = 0; i < count; ++i) {
    const std::uint64_t bits = Irida::Impl::hash_combine(1, i, i);
    std::array<int, 3> step{};
    if (bits % 50 == 0 && !steps.empty()) step = steps[bits / 50 % steps.size()];
    destinations(i) = bench.neighbour(step);
    arrivals.push_back(
        {destinations(i) != me ? 1 : 0, bench.neighbour({-step[0], -step[1], -step[2]}), i});
  }
  std::ranges::sort(arrivals);
  for (int i = 0; i < count; ++i) {
    expected(i, 0) = arrivals[i][1];
    expected(i, 1) = arrivals[i][2];
  }
  Kokkos::deep_copy(destination, destinations);
  Kokkos::deep_copy(origins, expected);

  const int rows = count + count / 4;
  const int capacity = count / 25 / std::max(static_cast<int>(neighbours.size()), 1) + 100;
  Particles particles(rows);
  const Kokkos::View<std::int64_t> count_on_device("count");
  Kokkos::deep_copy(count_on_device, count);
  const Irida::Migration migration(bench.ctx, neighbours, capacity, particles.x, particles.v,
                                   particles.id);
  MpiMigration by_mpi(bench.buffers, me, neighbours, rows, capacity);
  int count_on_host = count;
  int version = 0;
  bench.add_row({{"size", "B", count * std::int64_t{sizeof(Particle)}},
                 {"particles", "", std::int64_t{count}}},
                {.by_irida =
                     [&] {
                       migration.move(bench.exec, count_on_device, destination, particles.x,
                                      particles.v, particles.id);
                     },
                 .by_mpi =
                     [&](MpiExchange::Path path) {
                       count_on_host =
                           by_mpi.move(bench.exec, path, count_on_host, destination, particles);
                     },
                 .rewrite = [&](bool) { write_particles(particles, count, me, ++version); },
                 .wrong =
                     [&] {
                       std::int64_t found = 0;
                       Kokkos::deep_copy(found, count_on_device);
                       return wrong_particles(particles, origins, version) +
                              std::abs(found - count) + std::abs(count_on_host - count);
                     }});
}

}  // namespace

void time_migration(Bench& bench) {
  bench.report.begin_table("migration", "2% of the particles");
  for (const int divisor : {64, 16, 4, 1})
    add_migration_row(bench, std::max(bench.options.particles / divisor, 1));
  bench.report.end_table();
}

}  // namespace Perf
