#pragma once

// Copies of contiguous bytes, shared among workers. None of them contains a barrier.

#include <impl/copy/Irida_CopyEngine.hpp>

namespace Irida::Impl {

/// Copies `bytes` bytes to the addresses target(0) ... target(targets - 1), and reads the source
/// from memory once. A target may be the source itself, which is skipped, but may not overlap it
/// otherwise.
template <bool Interleaved, class Targets>
KOKKOS_FORCEINLINE_FUNCTION void copy_to_each(Workers<Interleaved> workers, const Targets& target,
                                              int targets, const std::byte* from,
                                              std::int64_t bytes) {
  const auto for_each_target = [&](const auto& visit) {
    IRIDA_IMPL_UNROLL(1)
    for (int t = 0; t < targets; ++t) {
      if (std::byte* to = target(t); to != from) visit(to);
    }
  };
  if constexpr (Interleaved) {
    // A unit fits if all targets are a multiple of it away from the source: a head of single bytes
    // then aligns them all at once.
    std::uintptr_t distance_bits = 0;
    for_each_target([&](std::byte* to) { distance_bits |= address_of(to) - address_of(from); });
    if (distance_bits == 0) return;

    const std::int64_t mask =
        with_widest_unit<16, 4, 1>(distance_bits, [](auto unit) { return sizeof(unit) - 1; });
    const std::int64_t head = min<std::int64_t>(bytes, (0 - address_of(from)) & mask);
    const std::int64_t body = (bytes - head) & ~mask;
    // The single bytes before and after the body.
    for_each(workers, bytes - body, [&](std::int64_t i) {
      const std::int64_t at = i < head ? i : i + body;
      for_each_target([&](std::byte* to) { to[at] = from[at]; });
    });
    // The units of the body are numbered by their offsets in bytes.
    const auto locate = [&](std::int64_t at) { return CopyItem{at, at, at < head + body}; };
    with_widest_unit<16, 4, 1>(distance_bits, [&](auto unit) {
      constexpr int size = sizeof(unit);
      copy_items<size == 1 ? 4 : 8, size>(head + workers.index * size, workers.count * size,
                                          head + body, for_each_target, from, size, locate);
    });
  } else {
    const Range run = run_of(workers, bytes, 64);
    // With several targets, a block of 128 KiB stays in the cache from one target to the next.
    const std::int64_t block = targets > 1 ? 128 << 10 : bytes;
    for (std::int64_t at = run.first; at < run.last; at += block) {
      const auto length = static_cast<std::size_t>(min(block, run.last - at));
      for_each_target([&](std::byte* to) { __builtin_memcpy(to + at, from + at, length); });
    }
  }
}

/// A memcpy that the workers share. It does nothing if `to` is `from`.
template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION void copy_bytes(Workers<Interleaved> workers, std::byte* to,
                                            const std::byte* from, std::int64_t bytes) {
  copy_to_each(workers, [=](int) { return to; }, 1, from, bytes);
}

}  // namespace Irida::Impl
