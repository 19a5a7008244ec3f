#pragma once

// The inner loop of Irida_TransferPipeline.hpp: it stages one tile while it reads another from the
// other ranks. A team that only wrote would queue far more than a link carries, and that stalls the
// loads of the teams that multiply. Here each few writes wait for a read, which paces them.

#include <impl/kernel/Irida_GemmPlan.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_TeamChannel.hpp>

#include <type_traits>

namespace Irida::Impl {

/// Lines of 16-byte vectors.
struct VectorLines {
  std::byte* data;
  std::int64_t pitch;
};

/// A tile, or a piece of A, as the exchange sees it. In a staging buffer its vectors have no gaps.
struct VectorTile {
  int vectors = 0;
  int per_line = 1;
  VectorLines own{};      ///< this rank's
  VectorLines place{};    ///< where the sum goes, or else rank 0's tile
  std::int64_t slot = 0;  ///< its offset in a staging buffer
  /// With Algorithm::TwoShot, the rank that sums it. That one also stages the sum, and the others
  /// then read nothing else. Otherwise -1.
  int owner = -1;
};

/// Steps from one of a worker's vectors to the next, without dividing.
class VectorCursor {
 public:
  KOKKOS_FORCEINLINE_FUNCTION VectorCursor(int worker, int workers, int per_line)
      : m_line(worker / per_line),
        m_column(worker % per_line),
        m_line_step(workers / per_line),
        m_column_step(workers % per_line),
        m_per_line(per_line) {}

  KOKKOS_FORCEINLINE_FUNCTION std::byte* in(VectorLines lines) const {
    return add_bytes(lines.data, m_line * lines.pitch + m_column * std::int64_t{sizeof(Vec128)});
  }

  KOKKOS_FORCEINLINE_FUNCTION void advance() {
    m_column += m_column_step;
    const bool wraps = m_column >= m_per_line;
    m_line += wraps ? m_line_step + 1 : m_line_step;
    if (wraps) m_column -= m_per_line;
  }

 private:
  int m_line;
  int m_column;
  int m_line_step;
  int m_column_step;
  int m_per_line;
};

/// The vectors that a worker has in flight: number `first` of a tile, and each `step`th after it.
struct VectorsInFlight {
  static constexpr int depth = 4;

  int first;
  int step;
  int end;
  Vec128 held[depth] = {};

  /// address(d) says where each of them lies.
  template <class Address>
  KOKKOS_FORCEINLINE_FUNCTION void load(const Address& address) {
    for (int d = 0; d < depth; ++d) {
      if (first + d * step < end)
        assign(held[d], Arch::load_unit(reinterpret_cast<const Vec128*>(address(d))));
    }
  }

  template <class Address>
  KOKKOS_FORCEINLINE_FUNCTION void store(const Address& address) const {
    for (int d = 0; d < depth; ++d) {
      if (first + d * step < end) Arch::store_unit(reinterpret_cast<Vec128*>(address(d)), held[d]);
    }
  }

  /// Their addresses in a tile without gaps.
  template <class Byte>
  KOKKOS_FORCEINLINE_FUNCTION auto packed_at(Byte* tile) const {
    return [from = tile + first * std::int64_t{sizeof(Vec128)},
            bytes = step * std::int64_t{sizeof(Vec128)}](int d) { return from + d * bytes; };
  }
};

/// The sums of such vectors, which hold elements of type T. They round as combine() does.
template <class T>
class VectorSums {
 public:
  KOKKOS_FORCEINLINE_FUNCTION VectorSums() {
    // Adding a negative zero changes no number, not even a zero.
    for (int i = 0; i < VectorsInFlight::depth * width; ++i) m_sums[i] = -Partial{0};
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(const VectorsInFlight& terms) {
    for (int d = 0; d < VectorsInFlight::depth; ++d) {
      Pack<T, width, true> pack;
      assign(pack.held, terms.held[d]);
      const Values<T, width> values = pack.values();
      for (int j = 0; j < width; ++j) m_sums[d * width + j] += static_cast<Partial>(values.at[j]);
    }
  }

  /// In so large a kernel, clang would otherwise call the conversion to bfloat16, with a stack.
  __attribute__((flatten)) KOKKOS_FORCEINLINE_FUNCTION void round_into(
      VectorsInFlight& result) const {
    for (int d = 0; d < VectorsInFlight::depth; ++d) {
      Values<T, width> values;
      for (int j = 0; j < width; ++j) values.at[j] = static_cast<T>(m_sums[d * width + j]);
      assign(result.held[d], Kokkos::bit_cast<Vec128>(values));
    }
  }

 private:
  using Partial = Accumulator<T, Sum>;
  static constexpr int width = sizeof(Vec128) / sizeof(T);

  Partial m_sums[VectorsInFlight::depth * width];
};

/// In place of VectorSums, where the ranks' tiles are put side by side.
struct NoSums {};

/// Stages `out` for the channel's next handshake, and takes the other ranks' `in` from its last.
/// With Sums, those and this rank's are added in rank order. With NoSums, each goes to its rank's
/// block, and so does this rank's `out`. There must be at least two ranks. It contains no barrier.
template <class Sums, class Team>
KOKKOS_FORCEINLINE_FUNCTION void exchange_vectors(const TeamChannel<Team>& channel,
                                                  const GemmPlan& plan, const VectorTile& out,
                                                  const VectorTile& in) {
  constexpr bool sums = !std::is_same_v<Sums, NoSums>;
  constexpr int depth = VectorsInFlight::depth;
  const auto workers = channel.workers();
  const int rank = channel.rank();
  const int others = channel.size() - 1;
  // With a push, each sender has its own part of the receiver's slot.
  const std::int64_t per_sender = plan.push ? plan.pipeline.tile_bytes : 0;
  std::byte* staging = channel.staging(1) + out.slot + rank * per_sender;
  const bool takes_sum = in.owner >= 0 && in.owner != rank;
  const int first = takes_sum ? in.owner - (in.owner > rank ? 1 : 0) : 0;
  const int end = takes_sum ? first + 1 : others;
  VectorCursor out_at(workers.index, workers.count, out.per_line);
  VectorCursor in_at(workers.index, workers.count, in.per_line);

  IRIDA_IMPL_UNROLL(1)
  for (int i = workers.index; i < max(out.vectors, in.vectors); i += depth * workers.count) {
    std::byte *sources[depth], *out_places[depth], *in_places[depth];
    for (int d = 0; d < depth; ++d, out_at.advance(), in_at.advance()) {
      sources[d] = out_at.in(out.own);
      out_places[d] = out_at.in(out.place);
      in_places[d] = in_at.in(in.place);
    }
    VectorsInFlight sent{i, workers.count, out.vectors};
    VectorsInFlight own{i, workers.count, in.vectors};
    sent.load([&](int d) { return sources[d]; });
    if (sums && !takes_sum) own.load(own.packed_at(in.own.data));

    [[maybe_unused]] Sums sum;
    IRIDA_IMPL_UNROLL(1)
    for (int j = first; j < end; ++j) {  // the ranks but this one
      const int other = j < rank ? j : j + 1;
      VectorsInFlight theirs{i, workers.count, in.vectors};
      const std::byte* inbox = plan.push ? channel.staging(0) : channel.buffers()[other].in;
      if (i < in.vectors) theirs.load(theirs.packed_at(inbox + in.slot + other * per_sender));
      if (plan.push || j == first)
        sent.store(sent.packed_at(plan.push ? channel.on(other, staging) : staging));
      if constexpr (sums) {
        if (j == rank && !takes_sum) sum.add(own);
        sum.add(theirs);
      } else {
        theirs.store([&](int d) { return in_places[d] + other * plan.block_bytes(); });
      }
    }
    if constexpr (sums) {
      if (rank == others && !takes_sum) sum.add(own);
      sum.round_into(own);
      own.store([&](int d) { return in_places[d]; });
      if (in.owner == rank) own.store(own.packed_at(channel.staging(1) + in.slot));
    } else {
      sent.store([&](int d) { return out_places[d] + rank * plan.block_bytes(); });
    }
  }
}

}  // namespace Irida::Impl
