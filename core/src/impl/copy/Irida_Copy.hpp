#pragma once

// Copies of contiguous bytes, shared among workers. None of them contains a barrier.

#include <impl/copy/Irida_Workers.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// The widest load or store of a GPU thread.
struct __attribute__((aligned(16), may_alias)) Vec128 {
  std::uint64_t low;
  std::uint64_t high;
};

/// Compilers keep an array of Quads in registers only if it is copied member by member.
KOKKOS_FORCEINLINE_FUNCTION void assign(Vec128& to, const Vec128& from) {
  const std::uint64_t low = from.low;
  const std::uint64_t high = from.high;
  to.low = low;
  to.high = high;
}

template <class Unit>
KOKKOS_FORCEINLINE_FUNCTION void assign(Unit& to, const Unit& from) {
  to = from;
}

template <class Integer>
struct __attribute__((may_alias)) Raw {
  Integer bits;
};

KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// Each worker has several loads in flight before its first store.
template <class Unit, int InFlight, class Targets>
KOKKOS_FORCEINLINE_FUNCTION void copy_units(Workers<true> workers, const Targets& target,
                                            int targets, const std::byte* from, std::int64_t offset,
                                            std::int64_t units) {
  const auto* source = reinterpret_cast<const Unit*>(from + offset);
  const std::int64_t step = workers.count;
  IRIDA_IMPL_UNROLL(1)
  for (std::int64_t i = workers.index; i < units; i = Arch::opaque(i + InFlight * step)) {
    Unit held[InFlight] = {};
    for (int k = 0; k < InFlight; ++k) {
      if (i + k * step < units) assign(held[k], source[i + k * step]);
    }
    IRIDA_IMPL_UNROLL(1)
    for (int t = 0; t < targets; ++t) {
      std::byte* to = target(t);
      if (to == from) continue;
      for (int k = 0; k < InFlight; ++k) {
        if (i + k * step < units)
          assign(reinterpret_cast<Unit*>(to + offset)[i + k * step], held[k]);
      }
    }
  }
}

/// Copies to target(0) ... target(targets - 1), reading the source once. A target may be the source
/// itself, but may not overlap it otherwise.
template <class Targets>
KOKKOS_FORCEINLINE_FUNCTION void copy_to_each(Workers<true> workers, const Targets& target,
                                              int targets, const std::byte* from,
                                              std::int64_t bytes) {
  std::uintptr_t skew = 0;
  IRIDA_IMPL_UNROLL(1)
  for (int t = 0; t < targets; ++t) skew |= address_of(target(t)) - address_of(from);
  if (targets == 0 || skew == 0) return;

  // The widest unit to which all addresses are aligned at once, with single bytes at both ends.
  const int shift = skew % 16 == 0 ? 4 : skew % 4 == 0 ? 2 : 0;
  const std::int64_t head =
      min(bytes, static_cast<std::int64_t>((0 - address_of(from)) & ((1U << shift) - 1)));
  const std::int64_t units = (bytes - head) >> shift;
  if (shift == 4) {
    copy_units<Vec128, 8>(workers, target, targets, from, head, units);
  } else if (shift == 2) {
    copy_units<Raw<std::uint32_t>, 8>(workers, target, targets, from, head, units);
  } else {
    copy_units<std::byte, 4>(workers, target, targets, from, head, units);
  }
  const std::int64_t body = units << shift;
  for_each(workers, bytes - body, [&](std::int64_t i) {
    const std::int64_t at = i < head ? i : i + body;
    IRIDA_IMPL_UNROLL(1)
    for (int t = 0; t < targets; ++t) {
      if (target(t) != from) target(t)[at] = from[at];
    }
  });
}

template <class Targets>
KOKKOS_FORCEINLINE_FUNCTION void copy_to_each(Workers<false> workers, const Targets& target,
                                              int targets, const std::byte* from,
                                              std::int64_t bytes) {
  const Range run = run_of(workers, bytes, 64);
  // With several targets, steps that stay in the cache spare reading the source again.
  const std::int64_t step = targets > 1 ? 128 << 10 : bytes;
  for (std::int64_t at = run.first; at < run.last; at += step) {
    const auto length = static_cast<std::size_t>(min(step, run.last - at));
    IRIDA_IMPL_UNROLL(1)
    for (int t = 0; t < targets; ++t) {
      if (target(t) != from) __builtin_memcpy(target(t) + at, from + at, length);
    }
  }
}

template <bool Interleaved>
KOKKOS_FORCEINLINE_FUNCTION void copy_bytes(Workers<Interleaved> workers, std::byte* to,
                                            const std::byte* from, std::int64_t bytes) {
  copy_to_each(workers, [=](int) { return to; }, 1, from, bytes);
}

}  // namespace Irida::Impl
