#pragma once

// Joins the values of a GPU team's threads, through shared memory and in a fixed order.

#include <Irida_ReproducibleSum.hpp>
#include <impl/copy/Irida_Workers.hpp>
#include <impl/dense/scalars/Irida_Results.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// For a team of `Threads` threads, a power of two, that may use `RoomBytes` at `room`.
template <class Team, int Threads, std::size_t RoomBytes>
struct TeamJoin {
  const Team& team;
  std::byte* room;

  /// All threads call it with their `value`, which it may change. `total` is in shared memory, and
  /// is complete after the next team barrier.
  template <class Joined, class T>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Joined& result, T& value, T& total) const {
    if constexpr (std::is_same_v<typename Joined::owner_type, DefaultSum<ReproducibleSum>>) {
      add_digits(value.impl_sum(), total.impl_sum());
    } else {
      const T& all = tree(value, [&](T& to, const T& from) { result.joiner.join(to, from); });
      if (workers_of(team).index == 0) total = all;
    }
  }

 private:
  /// The result is in `room`, for all threads to read until they call this again.
  template <class T, class Join>
  KOKKOS_FORCEINLINE_FUNCTION const T& tree(const T& value, const Join& join) const {
    constexpr int width = min<int>(Threads, Kokkos::bit_floor(RoomBytes / sizeof(T)));
    T* places = reinterpret_cast<T*>(room);
    const int index = workers_of(team).index;
    team.team_barrier();
    if (index < width) places[index] = value;
    team.team_barrier();
    // If the room does not hold a value for each thread, the others join theirs in turns.
    IRIDA_IMPL_UNROLL(1)
    for (int first = width; first < Threads; first += width) {
      if (index >= first && index < first + width) join(places[index - first], value);
      team.team_barrier();
    }
    IRIDA_IMPL_UNROLL(1)
    for (int half = width / 2; half > 0; half /= 2) {
      if (index < half) join(places[index], places[index + half]);
      team.team_barrier();
    }
    return places[0];
  }

  /// An exact sum is long, but few of its digits are in use. So only those go through the tree.
  KOKKOS_FORCEINLINE_FUNCTION void add_digits(ExactSum& mine, ExactSum& total) const {
    static_assert(Threads < ExactSum::max_load);
    constexpr int together = 4;
    struct Digits {
      std::int64_t at[together];
    };
    const int index = workers_of(team).index;
    mine.carry();
    const std::uint64_t used = tree(mine.used, [](auto& to, auto from) { to |= from; });
    if (index < ExactSum::digit_count) total.digits[index] = 0;
    if (index == 0) {
      total.used = used;
      total.load = Threads;
    }
    IRIDA_IMPL_UNROLL(1)
    for (int first = ExactSum::first_used(used); first < ExactSum::end_used(used);
         first += together) {
      const int count = min(ExactSum::digit_count - first, together);
      Digits digits;
      for (int d = 0; d < together; ++d) digits.at[d] = d < count ? mine.digits[first + d] : 0;
      const Digits& sums = tree(digits, [](Digits& to, const Digits& from) {
        for (int d = 0; d < together; ++d) to.at[d] += from.at[d];
      });
      if (index < count) total.digits[first + index] = sums.at[index];
    }
  }
};

}  // namespace Irida::Impl
