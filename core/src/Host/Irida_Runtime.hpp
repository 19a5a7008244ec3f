#pragma once

// How a host thread tells the time and waits.

#include <impl/mpi/Irida_Environment.hpp>

#include <cstdint>

namespace Irida::Impl {

/// A clock that never goes back, and that all processes of a node share.
std::uint64_t steady_nanoseconds();

/// One round of a long wait, counted from 1. Early rounds yield the core and later ones sleep. Some
/// also let MPI make progress.
void idle(std::uint64_t round);

}  // namespace Irida::Impl
