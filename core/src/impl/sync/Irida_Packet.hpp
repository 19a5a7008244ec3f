#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Eight bytes of data with the number of the message that they belong to.
///
/// Every link between processors delivers an aligned 8-byte store in one piece, but not every link
/// does so for 16 bytes. Each half therefore holds 4 bytes of the data, and above them the low 4
/// bytes of the number. A reader that finds the number it expects in both halves has the data, and
/// neither side needs a fence.
struct alignas(16) Packet {
  std::uint64_t low;
  std::uint64_t high;

  KOKKOS_FORCEINLINE_FUNCTION static Packet of(std::uint64_t number, std::uint64_t data) {
    return {number << 32 | (data & data_bits), number << 32 | data >> 32};
  }

  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t data() const { return high << 32 | (low & data_bits); }

  /// Whether both halves belong to message `wanted`.
  KOKKOS_FORCEINLINE_FUNCTION bool has_number(std::uint64_t wanted) const {
    const auto bits = static_cast<std::uint32_t>(wanted);
    return ((static_cast<std::uint32_t>(low >> 32) ^ bits) |
            (static_cast<std::uint32_t>(high >> 32) ^ bits)) == 0;
  }

  /// The full message number of the older half. Only its low bits are stored, so it must be known
  /// to lie within 2^31 of `expected`.
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t number(std::uint64_t expected) const {
    const auto ahead_by = [&](std::uint64_t half) {
      return static_cast<std::int32_t>(static_cast<std::uint32_t>((half >> 32) - expected));
    };
    const std::int64_t ahead = ahead_by(low) < ahead_by(high) ? ahead_by(low) : ahead_by(high);
    return expected + static_cast<std::uint64_t>(ahead);
  }

 private:
  static constexpr std::uint64_t data_bits = 0xFFFF'FFFF;
};

}  // namespace Irida::Impl
