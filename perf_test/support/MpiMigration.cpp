#include <support/MpiMigration.hpp>

#include <algorithm>
#include <utility>

namespace Perf {

MpiMigration::MpiMigration(MpiExchange& buffers, int rank, const std::vector<int>& neighbours,
                           int rows, int capacity)
    : m_buffers(buffers),
      m_rank(rank),
      m_neighbours(neighbours),
      m_capacity(capacity),
      m_spare(rows),
      m_place("place", rows),
      m_leavers("leavers", neighbours.size() * capacity) {
  std::ranges::copy(neighbours, &m_ranks.of[0]);
}

int MpiMigration::move(const Exec& exec, MpiExchange::Path path, int count,
                       const Kokkos::View<int*>& destination, Particles& particles) {
  pack(exec, count, destination, particles);
  const int next_count =
      exchange(exec, path, count, m_spare, [&](int) { copy_stayers(exec, count, particles); });
  std::swap(particles, m_spare);
  return next_count;
}

int MpiMigration::move_unordered(const Exec& exec, MpiExchange::Path path, int count,
                                 const Kokkos::View<int*>& destination,
                                 const Particles& particles) {
  pack_unordered(exec, count, destination, particles);
  return exchange(exec, path, count, particles,
                  [&](int kept) { fill_holes(exec, kept, destination, particles); });
}

int MpiMigration::exchange(const Exec& exec, MpiExchange::Path path, int count,
                           const Particles& target,
                           const std::function<void(int)>& gather_stayers) {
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
  m_buffers.run(exec, MPI_COMM_WORLD, path, m_sends, m_receives, [&] { gather_stayers(kept); });
  Counts ends;
  int arrivals = 0;
  for (int n = 0; n < max_neighbours; ++n)
    ends.of[n] = arrivals +=
        n < std::ssize(m_receives) ? static_cast<int>(m_receives[n].bytes / size) : 0;
  unpack(exec, kept, ends, target);
  return kept + arrivals;
}

void MpiMigration::pack(const Exec& exec, int count, const Kokkos::View<int*>& destination,
                        const Particles& particles) const {
  const int me = m_rank;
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
  const Counts ranks = m_ranks;
  const int last = leavers.extent_int(0) - 1;
  Particle* outgoing = m_buffers.outgoing<Particle>();
  Kokkos::parallel_scan(
      "pack", Range(exec, 0, leavers.size()), KOKKOS_LAMBDA(int l, Counts& before, bool is_final) {
        if (count > 0 && l < leaving()) {
          int n = 0;
          while (ranks.of[n] != destination(leavers(l))) ++n;
          if (is_final) outgoing[n * capacity + before.of[n]] = particles.get(leavers(l));
          ++before.of[n];
        }
        if (is_final && l == last) sent() = before;
      });
}

void MpiMigration::copy_stayers(const Exec& exec, int count, const Particles& particles) const {
  const Particles spare = m_spare;
  const auto place = m_place;
  Kokkos::parallel_for(
      "copy stayers", Range(exec, 0, count), KOKKOS_LAMBDA(int i) {
        if (place(i) >= 0) spare.set(place(i), particles.get(i));
      });
}

void MpiMigration::pack_unordered(const Exec& exec, int count,
                                  const Kokkos::View<int*>& destination,
                                  const Particles& particles) const {
  const int me = m_rank, capacity = m_capacity;
  const Counts ranks = m_ranks;
  const auto holes = m_leavers;
  const auto packed = m_packed;
  Particle* outgoing = m_buffers.outgoing<Particle>();
  Kokkos::parallel_for(
      "pack", Range(exec, 0, count), KOKKOS_LAMBDA(int i) {
        if (destination(i) == me) return;
        int n = 0;
        while (ranks.of[n] != destination(i)) ++n;
        const int slot = n * capacity + Kokkos::atomic_fetch_add(&packed().of[n], 1);
        outgoing[slot] = particles.get(i);
        holes(slot) = i;
      });
  const auto sent = m_sent;
  const auto taken = m_taken;
  Kokkos::parallel_for(
      "report counts", Range(exec, 0, 1), KOKKOS_LAMBDA(int) {
        sent() = packed();
        packed() = Counts{};
        taken() = 0;
      });
}

void MpiMigration::fill_holes(const Exec& exec, int kept, const Kokkos::View<int*>& destination,
                              const Particles& particles) const {
  const int me = m_rank, capacity = m_capacity;
  const Counts sent = m_sent();
  const auto holes = m_leavers;
  const auto taken = m_taken;
  Kokkos::parallel_for(
      "fill holes", Range(exec, 0, holes.size()), KOKKOS_LAMBDA(int slot) {
        if (slot % capacity >= sent.of[slot / capacity] || holes(slot) >= kept) return;
        // As many particles stay from row `kept` on as there are holes before it.
        int last = kept + Kokkos::atomic_fetch_add(&taken(), 1);
        while (destination(last) != me) last = kept + Kokkos::atomic_fetch_add(&taken(), 1);
        particles.set(holes(slot), particles.get(last));
      });
}

void MpiMigration::unpack(const Exec& exec, int kept, const Counts& ends,
                          const Particles& particles) const {
  const int capacity = m_capacity;
  const Particle* incoming = m_buffers.incoming<Particle>();
  Kokkos::parallel_for(
      "unpack", Range(exec, 0, ends.of[max_neighbours - 1]), KOKKOS_LAMBDA(int i) {
        int n = 0;
        while (i >= ends.of[n]) ++n;
        particles.set(kept + i, incoming[n * capacity + i - (n == 0 ? 0 : ends.of[n - 1])]);
      });
}

}  // namespace Perf
