#pragma once

// Who works on what, and in which order, so that all links and XCDs are busy at once.

#include <Kokkos_Macros.hpp>

namespace Irida::Impl {

/// The rank that `rank`'s `team` deals with first; it goes on in rank order from there. At any
/// step no two ranks have the same partner, and a rank's teams have different ones.
KOKKOS_FORCEINLINE_FUNCTION constexpr int first_partner(int rank, int team, int size) {
  return (rank + 1 + team) % size;
}

/// The part of a message that `team` takes. A multi-XCD GPU deals teams to its XCDs in turn; this
/// gives each XCD one run of neighbouring parts, which then share that XCD's cache.
KOKKOS_FORCEINLINE_FUNCTION constexpr int part_of_team(int team, int teams, int xcds) {
  if (xcds == 1) return team;
  const int xcd = team % xcds;
  const int longer_runs = teams % xcds;
  return xcd * (teams / xcds) + (xcd < longer_runs ? xcd : longer_runs) + team / xcds;
}

/// An order of the ranks in which each follows the one `stride` below it.
struct Ring {
  int size;
  int stride;

  KOKKOS_FUNCTION constexpr int before(int rank) const { return (rank + size - stride) % size; }

  /// How many steps `rank` comes after rank 0.
  KOKKOS_FUNCTION constexpr int position(int rank) const {
    int steps = 0;
    for (; rank != 0; rank = before(rank)) ++steps;
    return steps;
  }
};

/// Strides are taken in the order 1, -1, 2, -2 and so on, from those that visit every rank, and
/// repeat when they run out. Rings with different strides share no link in the same direction.
KOKKOS_INLINE_FUNCTION constexpr Ring nth_ring(int number, int size) {
  if (size <= 2) return {size, size - 1};
  for (int k = 0;; k = (k + 1) % (size - 1)) {
    const int stride = k % 2 == 0 ? 1 + k / 2 : size - 1 - k / 2;
    int divisor = size;
    for (int rest = stride; rest != 0;) {
      const int next = divisor % rest;
      divisor = rest;
      rest = next;
    }
    if (divisor == 1 && number-- == 0) return {size, stride};
  }
}

}  // namespace Irida::Impl
