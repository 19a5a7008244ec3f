#pragma once

#include <Kokkos_Core.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The upper half of a float, which holds every FP8 value exactly. It exists in every build, which
/// Kokkos's bhalf_t does not.
struct BFloatBits {
  std::uint16_t bits;

  BFloatBits() = default;
  /// Drops the lower half, without rounding.
  KOKKOS_FORCEINLINE_FUNCTION explicit BFloatBits(float value)
      : bits(static_cast<std::uint16_t>(Kokkos::bit_cast<std::uint32_t>(value) >> 16)) {}
  KOKKOS_FORCEINLINE_FUNCTION explicit operator float() const {
    return Kokkos::bit_cast<float>(std::uint32_t{bits} << 16);
  }
};

}  // namespace Irida::Impl
