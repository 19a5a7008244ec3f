#pragma once

// A time-out counts only the time during which this process runs, so that a job can be suspended
// and resumed. It is divided into ticks, and any pause, however long, counts as one tick at most.
//
// A waiting host thread counts the ticks itself. A GPU's kernel goes on while its process is
// stopped, so it reads the count that a Ticker keeps on the host.

#include <Kokkos_Macros.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace Irida::Impl {

inline constexpr std::uint64_t ticks_per_timeout = 16;

inline std::uint64_t timeout_in_nanoseconds(double seconds) {
  constexpr double longest = 1e18;  // adding the clock to it does not overflow
  return static_cast<std::uint64_t>(std::min(std::ceil(seconds * 1e9), longest));
}

/// The time-out of one wait. It starts with the first question.
class TimeOut {
 public:
  /// For a host thread, given its clock. A time-out of 0 never passes.
  KOKKOS_FORCEINLINE_FUNCTION bool has_passed(std::uint64_t now,
                                              std::uint64_t timeout_nanoseconds) {
    if (now > m_next_tick) {
      ++m_ticks;
      m_next_tick = now + timeout_nanoseconds / ticks_per_timeout;
    }
    return timeout_nanoseconds != 0 && m_ticks > ticks_per_timeout;
  }

  /// For a GPU, given the Ticker's count. The tick that is under way does not count.
  KOKKOS_FORCEINLINE_FUNCTION bool has_passed_at_tick(std::uint64_t tick) {
    if (m_ticks == 0) m_ticks = tick + ticks_per_timeout + 1;
    return tick >= m_ticks;
  }

 private:
  std::uint64_t m_ticks = 0;  ///< those counted so far; on a GPU, the one that ends the wait
  std::uint64_t m_next_tick = 0;
};

}  // namespace Irida::Impl
