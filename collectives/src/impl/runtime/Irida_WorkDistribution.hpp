#pragma once

// Who works on what, and in which order, so that all links and XCDs are busy at once.

#include <Kokkos_Macros.hpp>

namespace Irida::Impl {

/// The rank that `rank`'s `team` deals with first; it goes on in rank order from there. At any
/// step no two ranks have the same partner, and a rank's teams have different ones.
KOKKOS_FORCEINLINE_FUNCTION constexpr int first_partner(int rank, int team, int size) {
  return (rank + 1 + team) % size;
}

/// The part of a message that `team` takes. An Instinct GPU assigns consecutive teams to its XCDs
/// in turn. This gives each XCD one run of neighbouring parts, which then share its L2 cache.
KOKKOS_FORCEINLINE_FUNCTION constexpr int part_of_team(int team, int teams, int xcds) {
  if (xcds == 1) return team;
  const int xcd = team % xcds;
  const int longer_runs = teams % xcds;
  return xcd * (teams / xcds) + (xcd < longer_runs ? xcd : longer_runs) + team / xcds;
}

}  // namespace Irida::Impl
