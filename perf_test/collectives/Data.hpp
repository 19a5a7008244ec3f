#pragma once

#include <collectives/Job.hpp>

#include <cstdint>

namespace Perf {

/// The size of an element; without a GPU, Kokkos's half and bfloat16 are float.
std::size_t bytes_of(Type type);

/// Fills the input with values that depend on the rank, the position and `round`, and the output
/// with junk.
void fill(const Job& job, int rank, int round);

/// Copies bytes on the default instance, with as little overhead as it allows.
void copy(std::byte* to, std::byte* from, std::size_t bytes);

/// How many elements of this rank's output are not what the inputs of `round` should give.
std::int64_t count_wrong(const Job& job, int rank, int size, int round);

}  // namespace Perf
