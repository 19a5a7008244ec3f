#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace Irida::Impl {

template <class Integer>
KOKKOS_FORCEINLINE_FUNCTION constexpr Integer divide_up(Integer value, Integer divisor) {
  return (value + divisor - 1) / divisor;
}

template <class Integer>
KOKKOS_FORCEINLINE_FUNCTION constexpr Integer round_up(Integer value, Integer multiple) {
  return divide_up(value, multiple) * multiple;
}

template <class Integer>
KOKKOS_FORCEINLINE_FUNCTION constexpr Integer round_down(Integer value, Integer multiple) {
  return value / multiple * multiple;
}

/// round_up() without a division, for a `multiple` that is a power of two.
KOKKOS_FORCEINLINE_FUNCTION constexpr std::int64_t align_up(std::int64_t value,
                                                            std::int64_t multiple) {
  return (value + multiple - 1) & -multiple;
}

/// Unlike std::min and std::max, these take their arguments by value. A kernel can therefore pass
/// them a constant that has no address on the GPU.
template <class Integer>
KOKKOS_FORCEINLINE_FUNCTION constexpr Integer min(Integer a, Integer b) {
  return b < a ? b : a;
}

template <class Integer>
KOKKOS_FORCEINLINE_FUNCTION constexpr Integer max(Integer a, Integer b) {
  return a < b ? b : a;
}

/// `value` modulo `size`, for a value from 0 to 2 * size - 1.
KOKKOS_FORCEINLINE_FUNCTION constexpr int wrap(int value, int size) {
  return value < size ? value : value - size;
}

}  // namespace Irida::Impl
