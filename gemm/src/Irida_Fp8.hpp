#pragma once

// The two formats of the OCP 8-bit Floating Point Specification, as elements of A and B in a GEMM.
// They hold the same bits on every back end. Nothing here blocks or throws.

#include <Kokkos_Core.hpp>

#include <cstdint>

namespace Irida {

/// A sign, ExponentBits of exponent, and the rest of a byte as mantissa. Use the two aliases below.
template <int ExponentBits>
class Fp8 {
  static_assert(ExponentBits == 4 || ExponentBits == 5, "Irida: OCP defines E4M3 and E5M2");

 public:
  Fp8() = default;

  /// Rounds to the nearest value, and a tie to the even one. What rounds to more than the largest
  /// finite value becomes infinity in E5M2, and NaN in E4M3, which has no infinity.
  /// \param value any number, or NaN
  KOKKOS_FUNCTION Fp8(double value) : m_bits(encode(value, largest + 1)) {}

  /// The same rounding, but infinity and all that is too large become the largest finite value.
  /// \param value any number, or NaN
  /// \return the rounded value, with the sign of `value`
  KOKKOS_FUNCTION static Fp8 saturated(double value) { return from_bits(encode(value, largest)); }

  /// \param bits any byte, with the sign in its highest bit
  /// \return the value that it encodes
  KOKKOS_FUNCTION static Fp8 from_bits(std::uint8_t bits) {
    Fp8 value;
    value.m_bits = bits;
    return value;
  }

  /// \return the byte that encodes this value
  KOKKOS_FUNCTION std::uint8_t bits() const { return m_bits; }

  /// \return this value, exactly
  KOKKOS_FORCEINLINE_FUNCTION operator float() const {
    constexpr float subnormal_step = 1.0F / (1 << (bias + mantissa_bits - 1));
    const std::uint32_t magnitude = m_bits & 0x7FU;
    std::uint32_t wide = (magnitude << (23 - mantissa_bits)) + ((127U - bias) << 23);
    if (magnitude >> mantissa_bits == 0)
      wide = Kokkos::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * subnormal_step);
    if (magnitude > largest) wide = magnitude == infinity ? 0x7F800000U : 0x7FC00000U;
    return Kokkos::bit_cast<float>(wide | (m_bits & 0x80U) << 24);
  }

 private:
  static constexpr int mantissa_bits = 7 - ExponentBits;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  // Encodings without their sign. No finite value of E4M3 is followed by an infinity.
  static constexpr std::uint32_t largest = ExponentBits == 4 ? 0x7E : 0x7B;
  static constexpr std::uint32_t infinity = 0x7C;
  static constexpr std::uint32_t not_a_number = 0x7F;

  /// `limit` is the encoding for a magnitude that is too large.
  KOKKOS_FUNCTION static std::uint8_t encode(double value, std::uint32_t limit) {
    constexpr std::uint64_t one = 1;
    const auto wide = Kokkos::bit_cast<std::uint64_t>(value);
    const std::uint64_t sign = wide >> 63 << 7;
    const std::uint64_t magnitude = wide << 1 >> 1;
    if (magnitude > std::uint64_t{0x7FF} << 52)
      return static_cast<std::uint8_t>(sign | not_a_number);

    // A subnormal result has the exponent of the smallest normal one, and drops more bits.
    const int exponent = static_cast<int>(magnitude >> 52) - 1023 + bias;
    const int dropped = Kokkos::min(52 - mantissa_bits + Kokkos::max(1 - exponent, 0), 63);
    const std::uint64_t significand = magnitude % (one << 52) + (one << 52);
    const std::uint64_t is_odd = significand >> dropped & 1;
    const std::uint64_t rounded = (significand + (one << (dropped - 1)) - 1 + is_odd) >> dropped;
    // The significand's leading bit, and any carry from rounding, add to the exponent.
    const std::uint64_t encoded =
        rounded + (static_cast<std::uint64_t>(Kokkos::max(exponent - 1, 0)) << mantissa_bits);
    return static_cast<std::uint8_t>(sign | Kokkos::min(encoded, std::uint64_t{limit}));
  }

  std::uint8_t m_bits;
};

/// Up to 448, with three bits of mantissa and no infinity.
using fp8_e4m3 = Fp8<4>;
/// Up to 57,344, with two bits of mantissa.
using fp8_e5m2 = Fp8<5>;

}  // namespace Irida
