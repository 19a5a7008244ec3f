#pragma once

// The exact sum of doubles, as a fixed-point number that covers their whole range: a "long
// accumulator". Only integer arithmetic touches it, so neither the order of the terms nor the
// compiler's treatment of floating point can change it.

#include <Kokkos_BitManipulation.hpp>
#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The sum is that of digits[i] * 2^(52 i - 1074). A double's 53 bits thus fall in two digits. A
/// digit has a sign and 11 bits to spare, so carries can wait for about a thousand terms.
struct ExactSum {
  static constexpr int digit_bits = 52;
  static constexpr int digit_count = 42;  ///< the last takes only carries
  static constexpr std::int64_t max_load = 1024;

  // Bits of `used` that record terms which are not finite.
  static constexpr std::uint64_t plus_infinity = std::uint64_t{1} << 62;
  static constexpr std::uint64_t minus_infinity = std::uint64_t{1} << 63;
  static constexpr std::uint64_t not_a_number = plus_infinity | minus_infinity;

  std::uint64_t used = 0;  ///< bit i is set if digit i may be other than 0
  std::int64_t load = 0;   ///< no digit's magnitude is more than this times 2^52; below max_load
  std::int64_t digits[digit_count] = {};

  /// The digits from first_used() to end_used() - 1 include all that are not 0.
  KOKKOS_FORCEINLINE_FUNCTION static int first_used(std::uint64_t bits) {
    return Kokkos::Experimental::countr_zero_builtin(bits);
  }
  KOKKOS_FORCEINLINE_FUNCTION static int end_used(std::uint64_t bits) {
    return Kokkos::Experimental::bit_width_builtin(bits & ~not_a_number);
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(double term) {
    const auto bits = Kokkos::bit_cast<std::uint64_t>(term);
    const auto exponent = static_cast<unsigned>(bits >> digit_bits) & 0x7FFU;
    const bool is_negative = bits >> 63 != 0;
    std::uint64_t significand = bits & digit_mask;
    if (exponent == 0x7FF) [[unlikely]] {
      used |= is_negative ? minus_infinity : plus_infinity;
      if (significand != 0) used |= not_a_number;
      return;
    }
    if (exponent != 0) significand |= digit_mask + 1;
    if (significand == 0) return;  // which would only make digit 0 count as used
    const unsigned position = exponent == 0 ? 0 : exponent - 1;
    const unsigned index = position / digit_bits;
    const unsigned shift = position % digit_bits;
    const auto low = static_cast<std::int64_t>(significand << shift & digit_mask);
    const auto high = static_cast<std::int64_t>(significand >> (digit_bits - shift));
    digits[index] += is_negative ? -low : low;
    digits[index + 1] += is_negative ? -high : high;
    used |= std::uint64_t{3} << index;
    if (++load == max_load) [[unlikely]]
      carry();
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(const ExactSum& other) {
    const int end = end_used(other.used);
    for (int i = first_used(other.used); i < end; ++i) digits[i] += other.digits[i];
    used |= other.used;
    load += other.load;
    if (load >= max_load) carry();
  }

  /// Brings the load down to 1. Digits keep their signs, so that a negative sum does not fill the
  /// digits above it.
  KOKKOS_FORCEINLINE_FUNCTION void carry() {
    for (int i = first_used(used); i < end_used(used) && i + 1 < digit_count; ++i) {
      const std::int64_t carried = (digits[i] + base / 2) >> digit_bits;
      digits[i] -= carried * base;
      digits[i + 1] += carried;
      if (carried != 0) used |= std::uint64_t{2} << i;
    }
    load = 1;
  }

  /// The nearest double, with ties to even.
  KOKKOS_FUNCTION double rounded() const {
    constexpr std::uint64_t sign = std::uint64_t{1} << 63;
    constexpr std::uint64_t quiet_nan = infinity | base / 2;
    if ((used & not_a_number) == not_a_number) return Kokkos::bit_cast<double>(quiet_nan);
    if ((used & not_a_number) != 0)
      return Kokkos::bit_cast<double>((used & minus_infinity) != 0 ? sign | infinity : infinity);
    Magnitude magnitude{};
    const bool is_negative = !normalise(magnitude, 1);
    if (is_negative) normalise(magnitude, -1);
    return Kokkos::bit_cast<double>(round(magnitude) | (is_negative ? sign : 0));
  }

 private:
  static constexpr std::int64_t base = std::int64_t{1} << digit_bits;
  static constexpr std::uint64_t digit_mask = base - 1;
  static constexpr std::uint64_t infinity = std::uint64_t{0x7FF} << digit_bits;

  /// Digits from 0 to base - 1, with two more at the top.
  using Magnitude = std::uint64_t[digit_count + 2];

  /// Writes the sum times `factor`. Returns false if that is negative.
  KOKKOS_FUNCTION bool normalise(Magnitude& magnitude, int factor) const {
    std::int64_t carried = 0;
    for (int i = 0; i <= digit_count; ++i) {
      const std::int64_t digit = carried + (i < digit_count ? factor * digits[i] : 0);
      magnitude[i] = static_cast<std::uint64_t>(digit) & digit_mask;
      carried = digit >> digit_bits;
    }
    return carried == 0;
  }

  /// The bits of the nearest double.
  KOKKOS_FUNCTION static std::uint64_t round(const Magnitude& magnitude) {
    int top = digit_count;
    while (top > 0 && magnitude[top] == 0) --top;
    const int length = digit_bits * top + Kokkos::Experimental::bit_width_builtin(magnitude[top]);
    // Up to 53 bits, the number is its own encoding.
    if (length <= digit_bits + 1) return magnitude[0] | magnitude[1] << digit_bits;

    // The 53 bits of the significand and the one below them start at `position`, and lie in two
    // digits, or in three if they start at the top of the first.
    const int position = length - digit_bits - 2;
    const int index = position / digit_bits;
    const int shift = position % digit_bits;
    std::uint64_t kept = magnitude[index] >> shift | magnitude[index + 1] << (digit_bits - shift);
    if (shift == digit_bits - 1) kept |= magnitude[index + 2] << (digit_bits + 1);
    std::uint64_t dropped = magnitude[index] & ((std::uint64_t{1} << shift) - 1);
    for (int i = 0; i < index; ++i) dropped |= magnitude[i];
    const bool rounds_up = (kept & 1) != 0 && (dropped != 0 || (kept & 2) != 0);
    // The significand's leading bit adds one to the exponent, as does a carry out of it.
    const std::uint64_t bits = (static_cast<std::uint64_t>(position + 1) << digit_bits) +
                               (kept >> 1) + (rounds_up ? 1 : 0);
    return bits < infinity ? bits : infinity;
  }
};

}  // namespace Irida::Impl
