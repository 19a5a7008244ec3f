#pragma once

#include <impl/dense/Irida_Tile.hpp>
#include <impl/runtime/Irida_Combine.hpp>

#include <cstdint>

namespace Irida::Impl {

/// A ring in which rank r sends to rank r + stride, modulo `size`.
struct Ring {
  int size;
  int stride;

  KOKKOS_FUNCTION constexpr int before(int rank) const { return (rank + size - stride) % size; }

  /// How many steps `rank` comes after rank 0.
  KOKKOS_FUNCTION constexpr int position(int rank) const {
    int steps = 0;
    for (; rank != 0; rank = before(rank)) ++steps;
    return steps;
  }
};

/// Strides are taken in the order 1, -1, 2, -2 and so on, from those that visit every rank, and
/// repeat when they run out. Rings with different strides share no link in the same direction.
KOKKOS_INLINE_FUNCTION constexpr Ring nth_ring(int number, int size) {
  if (size <= 2) return {size, size - 1};
  for (int k = 0;; k = (k + 1) % (size - 1)) {
    const int stride = k % 2 == 0 ? 1 + k / 2 : size - 1 - k / 2;
    // A stride visits every rank if it has no divisor in common with `size`: Euclid's algorithm.
    int divisor = size;
    for (int rest = stride; rest != 0;) {
      const int next = divisor % rest;
      divisor = rest;
      rest = next;
    }
    if (divisor == 1 && number-- == 0) return {size, stride};
  }
}

/// All-reduce of a tile around a ring. Each share goes round once to be combined and once more to
/// be handed out, so a rank reads 2 (n - 1) / n of the tile from its neighbour, the least possible.
/// Partial results travel in the staging buffers, in the accumulator's type.
template <class T, class Op, class Team, class PlanType>
KOKKOS_FORCEINLINE_FUNCTION bool ring_all_reduce(TeamChannel<Team>& channel,
                                                 const Tile<PlanType>& tile, const Op& op) {
  using Partial = Accumulator<T, Op>;
  const int size = channel.size();
  // Consecutive tiles, and consecutive channels, take different rings.
  const std::int64_t number =
      channel.index() +
      tile.first % max<std::int64_t>(tile.plan.schedule.per_channel, 1) / tile.plan.schedule.tile;
  const Ring ring = nth_ring(static_cast<int>(number % tile.plan.rings), size);
  const int neighbour = ring.before(channel.rank());
  const std::int64_t each = tile.share(size);
  const int last_step = 2 * (size - 1);

  for (int step = 0, share = ring.position(channel.rank());;
       ++step, share = wrap(share + size - 1, size)) {
    const std::int64_t first = min(share * each, tile.length);
    const T* in = reinterpret_cast<const T*>(tile.in(0)) + first;
    T* out = reinterpret_cast<T*>(tile.out(0)) + first;
    const auto* received = reinterpret_cast<const Partial*>(
        channel.on(neighbour, channel.staging(0)) + tile.partials_offset());
    auto* sent = reinterpret_cast<Partial*>(channel.staging(1) + tile.partials_offset());

    for_each(channel.workers(), min(each, tile.length - first), [=, &op](std::int64_t i) {
      // Steps 1 to size - 1 combine, the last of which has the result, and the rest hand it on.
      if constexpr (is_kept_off_stack<T>) {
        T& value = step < last_step ? sent[i] : out[i];
        value = step == 0 ? in[i] : received[i];
        if (step > 0 && step < size) combine_into(value, value, in[i], op);
        if (step >= size - 1 && step < last_step) out[i] = value;
      } else {
        Partial value = step == 0 ? static_cast<Partial>(in[i]) : received[i];
        if (step > 0 && step < size) value = op(value, static_cast<Partial>(in[i]));
        if (step >= size - 1) out[i] = static_cast<T>(value);
        if (step < last_step) sent[i] = value;
      }
    });
    if (step == last_step) return true;
    if (!channel.handshake()) return false;
  }
}

}  // namespace Irida::Impl
