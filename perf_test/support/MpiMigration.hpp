#pragma once

// The migrations of particles that a careful MPI code makes. Its receives have room for the
// capacity, so it need not exchange counts first.

#include <support/MpiExchange.hpp>

#include <cstdint>
#include <functional>
#include <vector>

namespace Perf {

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

class MpiMigration {
 public:
  static constexpr int max_neighbours = 6;

  /// One number for each neighbour.
  struct Counts {
    int of[max_neighbours] = {};

    KOKKOS_FUNCTION Counts& operator+=(const Counts& other) {
      for (int n = 0; n < max_neighbours; ++n) of[n] += other.of[n];
      return *this;
    }
  };

  /// `neighbours` are mutual, ascending and without `rank`, which is this one. The particles have
  /// room for `rows`, and at most `capacity` of them go to each neighbour in a move.
  MpiMigration(MpiExchange& buffers, int rank, const std::vector<int>& neighbours, int rows,
               int capacity);

  /// Sends each of the first `count` particles to its destination, and returns the new count. The
  /// order is Irida's: it scans for the places of those that stay, and copies them to a second set
  /// of arrays while the others are on their way. `particles` is left with that set.
  int move(const Exec& exec, MpiExchange::Path path, int count,
           const Kokkos::View<int*>& destination, Particles& particles);

  /// The same in any order, which is less work: the last particles fill the holes of those that
  /// left.
  int move_unordered(const Exec& exec, MpiExchange::Path path, int count,
                     const Kokkos::View<int*>& destination, const Particles& particles);

  // The parts of those two. They are public because nvcc allows no kernel in a private function.
  void pack(const Exec& exec, int count, const Kokkos::View<int*>& destination,
            const Particles& particles) const;
  void copy_stayers(const Exec& exec, int count, const Particles& particles) const;
  void pack_unordered(const Exec& exec, int count, const Kokkos::View<int*>& destination,
                      const Particles& particles) const;
  void fill_holes(const Exec& exec, int kept, const Kokkos::View<int*>& destination,
                  const Particles& particles) const;
  void unpack(const Exec& exec, int kept, const Counts& ends, const Particles& particles) const;

 private:
  /// Sends the leavers that are being packed, and appends the arrivals to the stayers in `target`.
  /// Meanwhile it calls gather_stayers() with their number. Returns the new count.
  int exchange(const Exec& exec, MpiExchange::Path path, int count, const Particles& target,
               const std::function<void(int)>& gather_stayers);

  MpiExchange& m_buffers;
  int m_rank;
  std::vector<int> m_neighbours;
  Counts m_ranks;  ///< the same, for kernels
  int m_capacity;
  Particles m_spare;
  Kokkos::View<int*> m_place;  ///< of each row that stays
  Kokkos::View<int*> m_leavers;
  Kokkos::View<int> m_leaving{"leaving"};
  Kokkos::View<Counts, Kokkos::SharedHostPinnedSpace> m_sent{"sent"};
  Kokkos::View<Counts> m_packed{"packed"};  ///< by pack_unordered(), and 0 between moves
  Kokkos::View<int> m_taken{"taken"};       ///< rows at the end that fill_holes() has used up
  MpiExchange::Messages m_sends, m_receives;
};

}  // namespace Perf
