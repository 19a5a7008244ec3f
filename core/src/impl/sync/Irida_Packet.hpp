#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Eight bytes of data with the number of the message that they belong to.
///
/// Every link carries an aligned 8-byte store whole, but not every link carries 16 bytes so. Each
/// half therefore holds 4 bytes of the data beside the low 4 bytes of the number. A reader that
/// finds its number in both halves has the data, and neither side needs a fence.
struct alignas(16) Packet {
  std::uint64_t low;
  std::uint64_t high;

  KOKKOS_FORCEINLINE_FUNCTION static Packet of(std::uint64_t number, std::uint64_t data) {
    return {number << 32 | (data & data_bits), number << 32 | data >> 32};
  }

  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t data() const { return high << 32 | (low & data_bits); }

  /// Whether both halves belong to that message.
  KOKKOS_FORCEINLINE_FUNCTION bool has_number(std::uint64_t wanted) const {
    const auto bits = static_cast<std::uint32_t>(wanted);
    return ((static_cast<std::uint32_t>(low >> 32) ^ bits) |
            (static_cast<std::uint32_t>(high >> 32) ^ bits)) == 0;
  }

  /// The number of the older half. It must be known to lie within 2^31 of `expected`.
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t number(std::uint64_t expected) const {
    const auto lead_of = [&](std::uint64_t half) {
      return static_cast<std::int32_t>(static_cast<std::uint32_t>((half >> 32) - expected));
    };
    const std::int64_t lead = lead_of(low) < lead_of(high) ? lead_of(low) : lead_of(high);
    return expected + static_cast<std::uint64_t>(lead);
  }

 private:
  static constexpr std::uint64_t data_bits = 0xFFFF'FFFF;
};

}  // namespace Irida::Impl
