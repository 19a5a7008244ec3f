#pragma once

// OCP's FP8 for matrix cores that do not read it. These functions take four values in a word.

#include <HIP/Irida_Targets.hpp>
#include <impl/Irida_ElementTypes.hpp>

namespace Irida::Impl {

/// gfx942 reads the same bits as FNUZ, whose bias is one larger, and so gets half of each value.
/// The exceptions are -0, which is FNUZ's NaN, and infinities and NaNs, which are finite there.
template <class T>
class FnuzFilter {
 public:
  /// What a sum of products must be multiplied by.
  static constexpr float scale = 4;

  /// Turns -0 into 0, which changes no sum that starts at 0, and notes any value that is not
  /// finite.
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t operator()(std::uint32_t values) {
    constexpr std::uint32_t first_not_finite = std::is_same_v<T, fp8_e4m3> ? 0x7F : 0x7C;
    // Each sum carries into a byte's highest bit, and no further.
    const std::uint32_t magnitudes = values & magnitude_bits;
    m_not_finite |= magnitudes + (0x80 - first_not_finite) * 0x01010101;
    return values & ((magnitudes + magnitude_bits) | magnitude_bits);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool all_were_finite() const {
    return (m_not_finite & ~magnitude_bits) == 0;
  }

 private:
  static constexpr std::uint32_t magnitude_bits = 0x7F7F7F7F;
  std::uint32_t m_not_finite = 0;
};

/// Converts every value exactly to bfloat16, by way of fp16. It cannot stop at fp16, since the
/// matrix cores of gfx90a flush its subnormal numbers to zero.
template <class T, class Wave>
class Fp8Widening {
  static constexpr bool is_e4m3 = std::is_same_v<T, fp8_e4m3>;

 public:
  /// What a sum of products must be multiplied by: the bias of E4M3 is 8 less than that of fp16.
  static constexpr float scale = is_e4m3 ? 0x1p16F : 1;

  /// The values come out in another order, which is the same for both operands.
  KOKKOS_FORCEINLINE_FUNCTION static Words<2> widen(std::uint32_t values) {
    return {widen_odd_bytes(values << 8), widen_odd_bytes(values)};
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION static std::uint32_t widen_odd_bytes(std::uint32_t values) {
    if constexpr (is_e4m3) {
      const std::uint32_t magnitudes = values >> 1 & 0x3F803F80;
      // Only NaN has all bits set. Its carry is the bit of the exponent that fp16 has in addition.
      const std::uint32_t is_nan = (magnitudes + 0x00800080) & 0x40004000;
      return Wave::halves_to_bfloats((values & 0x80008000) | is_nan | magnitudes);
    } else {
      return Wave::halves_to_bfloats(values & 0xFF00FF00);
    }
  }
};

}  // namespace Irida::Impl
