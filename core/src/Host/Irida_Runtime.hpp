#pragma once

// How a host thread tells the time and waits.

#include <impl/mpi/Irida_Environment.hpp>

#include <cstdint>

namespace Irida::Impl {

/// A clock that never goes back, and that all processes of a node share.
std::uint64_t steady_nanoseconds();

/// How many of `wanted` threads OpenMP's limits allow the calling thread to start.
int allowed_threads(int wanted);

/// One round of a long wait, counted from 1. Early rounds yield the core and later ones sleep. Some
/// also let MPI make progress.
void idle(std::uint64_t round);

/// Waits, without a limit, for something that is bounded by other means. A short wait only spins.
template <class Condition>
void idle_until(const Condition& condition) {
  constexpr std::uint64_t spins = 500;
  for (std::uint64_t round = 1; !condition(); ++round) {
    if (round > spins) idle(round - spins);
  }
}

}  // namespace Irida::Impl
