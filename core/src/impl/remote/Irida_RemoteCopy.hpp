#pragma once

// A put, a get or a copy in which at least one of the arrays is on a rank that is not a peer.

#include <impl/remote/Irida_AccessPort.hpp>

#include <cstdint>

namespace Irida::Impl {

/// An array that this rank can address, or its own copy of one on `rank`.
template <int MaxRank>
struct CopyEnd {
  static constexpr int here = -1;

  const StridedArray<MaxRank>& array;
  int rank;

  KOKKOS_FORCEINLINE_FUNCTION bool is_here() const { return rank == here; }
};

/// It goes part by part, each through one BulkSlot.
template <int MaxRank>
class RemoteCopy {
 public:
  KOKKOS_FORCEINLINE_FUNCTION RemoteCopy(const AccessPort* port, CopyEnd<MaxRank> to,
                                         CopyEnd<MaxRank> from)
      : m_port(port),
        m_to(to),
        m_from(from),
        m_order(to.is_here() ? from.array.natural_order() : to.array.natural_order()) {}

  /// Returns false if the context is broken.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION bool run(const Team& team) {
    constexpr std::int64_t min_unstaged_bytes = 16 << 10, max_unstaged_bytes = 1 << 30;
    const std::int64_t all_bytes = m_to.array.size() * m_to.array.element_bytes;
    m_is_staged = Arch::on_device || all_bytes < min_unstaged_bytes ||
                  m_to.is_here() == m_from.is_here() || !m_to.array.is_dense(m_order) ||
                  !m_from.array.is_dense(m_order);
    const std::int64_t step = m_is_staged ? BulkSlot::max_bytes : max_unstaged_bytes;
    IRIDA_IMPL_UNROLL(1)
    for (m_first = 0; m_first < all_bytes; m_first += step) {
      m_bytes = min(step, all_bytes - m_first);
      if (!copy_part(team)) return false;
    }
    return true;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION void describe(BulkAccess& access, const CopyEnd<MaxRank>& end,
                                            bool is_put) const {
    access.array.data = end.array.data;
    access.array.element_bytes = end.array.element_bytes;
    access.array.used = end.array.rank();
    for (int d = 0; d < end.array.rank(); ++d) {
      access.array.extent[d] = end.array.extent[d];
      access.array.stride[d] = end.array.stride[d];
    }
    access.first_byte = m_first;
    access.bytes = m_bytes;
    access.order = m_order;
    access.rank = end.rank;
    access.is_put = is_put;
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void fill(const Team& team, BulkSlot& slot) const {
    if (m_is_staged && m_from.is_here())
      copy_packed_bytes(workers_of(team), m_from.array, m_order, m_first, m_bytes, &slot.data[0],
                        true);
    if (workers_of(team).index != 0) return;
    int count = 0;
    if (!m_from.is_here()) describe(slot.accesses[count++], m_from, false);
    if (!m_to.is_here()) describe(slot.accesses[count++], m_to, true);
    slot.count = count;
    std::byte* here = m_to.is_here() ? m_to.array.data : m_from.array.data;
    slot.unstaged = m_is_staged ? nullptr : here + m_first;
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void take(const Team& team, BulkSlot& slot) const {
    if (m_is_staged && m_to.is_here())
      copy_packed_bytes(workers_of(team), m_to.array, m_order, m_first, m_bytes, &slot.data[0],
                        false);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool copy_part(const SingleThread& thread) const {
    return make_request(
        *m_port, m_port->copies, [&](const AccessTicket& ticket) { fill(thread, ticket.bulk()); },
        [&](const AccessTicket& ticket) { take(thread, ticket.bulk()); },
        [&](std::uint64_t polls) { help_other_nodes(m_port, polls); });
  }

  /// The team's first thread takes the steps of the queue, and all threads pack and unpack.
  template <TeamHandle Team>
  KOKKOS_FORCEINLINE_FUNCTION bool copy_part(const Team& team) const {
    constexpr std::uint64_t failed = ~std::uint64_t{0};
    const AccessQueue& queue = m_port->copies;
    std::uint64_t number = 0;
    // Both waits are one loop, so that their code is in the kernel only once.
    IRIDA_IMPL_UNROLL(1)
    for (int phase = 0; phase < 2; ++phase) {
      const bool posts = phase == 1;
      const std::uint64_t drawn = number;
      Kokkos::single(
          Kokkos::PerTeam(team),
          [&](std::uint64_t& result) {
            result = failed;
            if (m_port->is_broken()) return;
            const AccessTicket ticket =
                posts ? AccessTicket(queue, drawn) : AccessTicket::draw(queue);
            if (posts) ticket.post();
            const auto arrived = [&](std::uint64_t polls) {
              help_other_nodes(m_port, polls);
              return posts ? ticket.is_answered() : ticket.has_turn();
            };
            if (await_progress_thread(m_port->status_page, arrived)) result = ticket.number();
          },
          number);
      team.team_barrier();
      if (number == failed) return false;
      if (posts) {
        take(team, AccessTicket(queue, number).bulk());
      } else {
        fill(team, AccessTicket(queue, number).bulk());
      }
      barrier_before_release(team);
    }
    if (workers_of(team).index == 0) AccessTicket(queue, number).leave();
    return true;
  }

  const AccessPort* m_port;
  CopyEnd<MaxRank> m_to;
  CopyEnd<MaxRank> m_from;
  Order m_order;
  bool m_is_staged = true;
  std::int64_t m_first = 0;  ///< these two give the bytes of the present part
  std::int64_t m_bytes = 0;
};

/// The bytes of a value, for those of its accesses that fit in an AccessValue each.
template <class T>
struct AccessValues {
  static constexpr int count = (sizeof(T) + sizeof(AccessValue) - 1) / sizeof(AccessValue);
  /// A larger value is copied instead.
  static constexpr bool are_few = count <= 4;

  AccessValue parts[count];
};

/// A plain load into `value`, or a store from it. `at` is this rank's own copy, `offset` bytes into
/// its heap.
template <bool Stores, class T>
KOKKOS_FORCEINLINE_FUNCTION void move_element(const AccessPort* port, const T* at,
                                              std::uint64_t offset, int rank, T& value) {
  if constexpr (AccessValues<T>::are_few) {
    AccessValues<T> values{};
    if constexpr (Stores) __builtin_memcpy(&values, &value, sizeof(T));
    for (int i = 0; i < AccessValues<T>::count; ++i) {
      const std::size_t skipped = i * sizeof(AccessValue);
      values.parts[i] = request_access(
          port, {.offset = offset + skipped,
                 .rank = rank,
                 .kind = Stores ? Access::Kind::Store : Access::Kind::Load,
                 .bytes = static_cast<std::uint8_t>(min(sizeof(T) - skipped, sizeof(AccessValue))),
                 .operation = 0,
                 .number = Access::Number::Unsigned,
                 .value = values.parts[i]});
    }
    if constexpr (!Stores) __builtin_memcpy(static_cast<void*>(&value), &values, sizeof(T));
  } else {
    const auto array_at = [](const T* element) {
      return StridedArray<0>{
          reinterpret_cast<std::byte*>(const_cast<T*>(element)), sizeof(T), 0, {}, {}};
    };
    const StridedArray<0> own = array_at(&value), other = array_at(at);
    const CopyEnd<0> here{own, CopyEnd<0>::here}, there{other, rank};
    RemoteCopy<0>(port, Stores ? there : here, Stores ? here : there).run(SingleThread{});
  }
}

/// An atomic access, which returns the old value. `expected` is for a CompareExchange.
template <AtomicValue T>
KOKKOS_FORCEINLINE_FUNCTION T request_atomic(const AccessPort* port, std::uint64_t offset, int rank,
                                             Access::Kind kind, AtomicOp operation, T operand,
                                             T expected) {
  Access::Number number = std::is_signed_v<T> ? Access::Number::Signed : Access::Number::Unsigned;
  if (std::is_floating_point_v<T>) number = Access::Number::Float;
  const AccessValue result = request_access(
      port, {.offset = offset,
             .rank = rank,
             .kind = kind,
             .bytes = sizeof(T),
             .operation = static_cast<std::uint8_t>(operation),
             .number = number,
             .value = {Kokkos::bit_cast<Word<T>>(operand), Kokkos::bit_cast<Word<T>>(expected)}});
  return Kokkos::bit_cast<T>(static_cast<Word<T>>(result.first));
}

}  // namespace Irida::Impl
