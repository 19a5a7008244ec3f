#pragma once

#include <impl/dense/Irida_Tile.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/sync/Irida_Atomic.hpp>

#include <bit>
#include <cstdint>
#include <type_traits>

namespace Irida::Impl {

/// A partial result, padded and aligned to a word that atomics can take where it fits in one.
template <class Partial>
struct alignas(sizeof(Partial) <= 8 ? max<std::size_t>(std::bit_ceil(sizeof(Partial)), 4)
                                    : alignof(Partial)) Cell {
  Partial value;
};

template <class Partial, class Op>
KOKKOS_FORCEINLINE_FUNCTION void combine_atomically(Cell<Partial>& cell, const Partial& value,
                                                    const Op& op) {
  constexpr MemoryOrder relaxed = MemoryOrder::Relaxed;
  if constexpr (std::is_same_v<Op, Sum> && AtomicNumber<Partial>) {
    atomic_fetch<AtomicOp::Add>(&cell.value, value, relaxed, MemoryScope::System);
  } else if constexpr (AtomicValue<Cell<Partial>>) {
    // On the word, since a copy of a Cell need not keep its padding.
    using Bits = Word<Cell<Partial>>;
    const auto update = [&](Bits bits) {
      Partial old;
      __builtin_memcpy(static_cast<void*>(&old), &bits, sizeof old);
      const Partial next = op(old, value);
      __builtin_memcpy(&bits, &next, sizeof next);
      return bits;
    };
    Impl::atomic_update(reinterpret_cast<Bits*>(&cell), update, relaxed, MemoryScope::System);
  }
}

/// All-reduce of a tile by Atomic or Spinlock, in three phases that each end with a handshake:
/// - Start: each rank fills the cells of its share from its own input, so `op` needs no identity.
/// - Combine: every other rank combines its input into those cells, in whatever order they come.
/// - Read: all ranks read the same cells, and so get the same bits.
template <class T, class Op, class Team, class PlanType>
KOKKOS_FORCEINLINE_FUNCTION bool accumulate_all_reduce(TeamChannel<Team>& channel,
                                                       const Tile<PlanType>& tile, const Op& op) {
  using Partial = Accumulator<T, Op>;
  enum Phase { Start, Combine, Read };
  const bool locks = tile.plan.schedule.algorithm == Algorithm::Spinlock;
  const std::int64_t each = tile.share(channel.size());
  auto* own_cells = reinterpret_cast<Cell<Partial>*>(channel.staging(1) + tile.partials_offset());

  for (int phase = Start; phase <= Read; ++phase) {
    for (int step = 0; step < channel.size(); ++step) {
      const int owner = channel.partner(step);
      const std::int64_t first = owner * each;
      const Phase skipped = owner == channel.rank() ? Combine : Start;
      if (first >= tile.length || phase == skipped) continue;
      const T* in = reinterpret_cast<const T*>(tile.in(0)) + first;
      T* out = reinterpret_cast<T*>(tile.out(0)) + first;
      Cell<Partial>* cells = channel.on(owner, own_cells);

      if (phase == Combine && locks && !channel.lock(owner)) return false;
      for_each(channel.workers(), min(each, tile.length - first), [=, &op](std::int64_t i) {
        if (phase == Start) {
          cells[i].value = as<Partial>(in[i]);
        } else if (phase == Read) {
          out[i] = as<T>(cells[i].value);
        } else if (locks) {
          combine_into(cells[i].value, cells[i].value, as<Partial>(in[i]), op);
        } else {
          combine_atomically(cells[i], as<Partial>(in[i]), op);
        }
      });
      if (phase == Combine && locks) channel.unlock(owner);
    }
    if (!channel.handshake()) return false;
  }
  return true;
}

}  // namespace Irida::Impl
