#pragma once

// Counts what C++ code takes from operator new. MPI is left out that way: it takes memory from
// malloc, and its pools grow whenever more messages than before happen to be under way.

#include <cstdint>

namespace Test {

struct NewCount {
  std::int64_t calls;
  std::int64_t bytes_held;
};

/// So far, on all threads.
NewCount count_of_new();

/// Makes the calling thread's `nth` next call of operator new throw std::bad_alloc, counting
/// from 1. 0 takes that back. Returns whether the last such failure was still to come.
bool fail_new(int nth);

}  // namespace Test
