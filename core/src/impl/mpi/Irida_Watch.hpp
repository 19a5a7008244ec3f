#pragma once

// What Communicator::test() is told about a request, and what it remembers between two calls.

#include <impl/sync/Irida_TimeOut.hpp>

#include <cstdint>

namespace Irida::Impl {

/// What a request waits for.
struct Awaited {
  int rank = -1;                     ///< the other end; negative in a collective
  bool is_partners_message = false;  ///< it receives from a partner, on the communicator itself
  bool needs_all_ranks = true;       ///< the operation cannot succeed once any rank has given up
  bool needs_receiver = false;       ///< it is a send that cannot end once `rank` has left
  bool counts_time = true;           ///< if not, the request is only tested
};

/// The wait for one request. It is ready for the next once that has finished.
struct Watch {
  std::uint64_t tests = 0;
  std::uint64_t began = 0;
  TimeOut time_out;
  bool has_timed_out = false;
  bool is_cancelling = false;
  int failed_rank = -1;
};

}  // namespace Irida::Impl
