// A Migration. The MPI version leaves the rows in the same order. It scans for the places of those
// that stay, and copies them to a second set of arrays while the others are on their way. Its
// receives have room for the capacity, so it need not exchange counts first.

#include <neighbours/Bench.hpp>

#include <Irida_Migration.hpp>

#include <algorithm>
#include <numeric>
#include <set>

namespace Perf {
namespace {

constexpr int max_neighbours = 6;

struct Particle {
  double x[3], v[3];
  std::int64_t id;
};

struct Particles {
  explicit Particles(int rows) : x("x", rows), v("v", rows), id("id", rows) {}

  KOKKOS_FUNCTION Particle get(int i) const {
    return {{x(i, 0), x(i, 1), x(i, 2)}, {v(i, 0), v(i, 1), v(i, 2)}, id(i)};
  }
  KOKKOS_FUNCTION void set(int i, const Particle& particle) const {
    for (int d = 0; d < 3; ++d) {
      x(i, d) = particle.x[d];
      v(i, d) = particle.v[d];
    }
    id(i) = particle.id;
  }

  Kokkos::View<double* [3]> x, v;
  Kokkos::View<std::int64_t*> id;
};

KOKKOS_INLINE_FUNCTION Particle particle_at(int rank, int i, int version) {
  const double value = value_at(rank, i, version);
  return {
      {value, value + 1, value + 2}, {-value, 1 - value, 2 - value}, std::int64_t{i} * 1024 + rank};
}

/// One number for each neighbour.
struct Counts {
  int of[max_neighbours] = {};

  KOKKOS_FUNCTION Counts& operator+=(const Counts& other) {
    for (int n = 0; n < max_neighbours; ++n) of[n] += other.of[n];
    return *this;
  }
};

class MpiMigration {
 public:
  MpiMigration(Bench& bench, const std::vector<int>& neighbours, int rows, int capacity)
      : m_bench(bench),
        m_neighbours(neighbours),
        m_capacity(capacity),
        m_spare(rows),
        m_place("place", rows),
        m_leavers("leavers", neighbours.size() * capacity) {}

  /// Returns the new count.
  int move(MpiExchange::Path path, int count, const Kokkos::View<int*>& destination,
           Particles& particles) {
    const Exec& exec = m_bench.exec;
    pack(count, destination, particles);
    exec.fence();
    m_sends.clear();
    m_receives.clear();
    int kept = count;
    constexpr std::int64_t size = sizeof(Particle);
    for (int n = 0; n < std::ssize(m_neighbours); ++n) {
      m_sends.push_back({m_neighbours[n], 0, n * size * m_capacity, size * m_sent().of[n]});
      m_receives.push_back({m_neighbours[n], 0, n * size * m_capacity, size * m_capacity});
      kept -= m_sent().of[n];
    }
    m_bench.buffers.run(exec, MPI_COMM_WORLD, path, m_sends, m_receives,
                        [&] { copy_stayers(count, particles); });
    Counts ends;
    int arrivals = 0;
    for (int n = 0; n < max_neighbours; ++n)
      ends.of[n] = arrivals +=
          n < std::ssize(m_receives) ? static_cast<int>(m_receives[n].bytes / size) : 0;
    unpack(kept, ends);
    std::swap(particles, m_spare);
    return kept + arrivals;
  }

  void pack(int count, const Kokkos::View<int*>& destination, const Particles& particles) const {
    const Exec& exec = m_bench.exec;
    const int me = m_bench.ctx.rank();
    const int capacity = m_capacity;
    const auto place = m_place;
    const auto leavers = m_leavers;
    const auto leaving = m_leaving;
    const auto sent = m_sent;
    Kokkos::parallel_scan(
        "find leavers", Range(exec, 0, count), KOKKOS_LAMBDA(int i, int& gone, bool is_final) {
          const bool leaves = destination(i) != me;
          if (is_final) place(i) = leaves ? -1 : i - gone;
          if (is_final && leaves) leavers(gone) = i;
          gone += leaves ? 1 : 0;
          if (is_final && i == count - 1) leaving() = gone;
        });
    Counts ranks;
    std::ranges::copy(m_neighbours, &ranks.of[0]);
    Particle* outgoing = m_bench.buffers.outgoing<Particle>();
    Kokkos::parallel_scan(
        "pack", Range(exec, 0, leavers.size()),
        KOKKOS_LAMBDA(int l, Counts& before, bool is_final) {
          if (l >= leaving()) return;
          int n = 0;
          while (ranks.of[n] != destination(leavers(l))) ++n;
          if (is_final) outgoing[n * capacity + before.of[n]] = particles.get(leavers(l));
          ++before.of[n];
          if (is_final && l == leaving() - 1) sent() = before;
        });
  }

  void copy_stayers(int count, const Particles& particles) const {
    const Particles spare = m_spare;
    const auto place = m_place;
    Kokkos::parallel_for(
        "copy stayers", Range(m_bench.exec, 0, count), KOKKOS_LAMBDA(int i) {
          if (place(i) >= 0) spare.set(place(i), particles.get(i));
        });
  }

  void unpack(int kept, const Counts& ends) const {
    const Particles spare = m_spare;
    const int capacity = m_capacity;
    const Particle* incoming = m_bench.buffers.incoming<Particle>();
    Kokkos::parallel_for(
        "unpack", Range(m_bench.exec, 0, ends.of[max_neighbours - 1]), KOKKOS_LAMBDA(int i) {
          int n = 0;
          while (i >= ends.of[n]) ++n;
          spare.set(kept + i, incoming[n * capacity + i - (n == 0 ? 0 : ends.of[n - 1])]);
        });
  }

 private:
  Bench& m_bench;
  std::vector<int> m_neighbours;
  int m_capacity;
  Particles m_spare;
  Kokkos::View<int*> m_place;  ///< of each row that stays
  Kokkos::View<int*> m_leavers;
  Kokkos::View<int> m_leaving{"leaving"};
  Kokkos::View<Counts, Kokkos::SharedHostPinnedSpace> m_sent{"sent"};
  MpiExchange::Messages m_sends, m_receives;
};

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
  for (int face = 0; face < max_neighbours; ++face) {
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
  MpiMigration by_mpi(bench, neighbours, rows, capacity);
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
                       count_on_host = by_mpi.move(path, count_on_host, destination, particles);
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
