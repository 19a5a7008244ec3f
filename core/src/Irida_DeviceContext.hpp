#pragma once

#include <Irida_MemoryOrder.hpp>
#include <impl/Irida_ContextState.hpp>
#include <impl/copy/Irida_StridedCopy.hpp>
#include <impl/copy/Irida_Workers.hpp>
#include <impl/heap/Irida_Translate.hpp>
#include <impl/sync/Irida_Atomic.hpp>
#include <impl/sync/Irida_Wait.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <Kokkos_Core.hpp>

#include <cstdint>
#include <type_traits>

namespace Irida {

/// A kernel's access to its peers' memory. Capture it by value; it is valid while its Context is.
///
/// An address or a symmetric view always names this rank's own copy, and `rank` says whose copy to
/// use instead. A call that cannot be made (a rank that is no peer, an address outside the heap)
/// touches nothing, gives zero or false, and makes the next Context::fence or collective throw.
class DeviceContext {
  template <class T>
  using Value = std::type_identity_t<T>;
  using Activity = Impl::Activity;
  using AtomicOp = Impl::AtomicOp;
  using Fault = Impl::Fault;

 public:
  DeviceContext() = default;

  explicit DeviceContext(const Impl::ContextState& state)
      : m_heap(state.view_region()),
        m_peers(state.view_table()),
        m_status_page(state.status_page()),
        m_rank(state.rank()),
        m_has_atomics(state.peers().has_atomics),
        m_is_coarse_grained(state.views_are_coarse_grained()),
        m_host_can_access(state.platform().kind != Impl::HeapKind::Device) {}

  KOKKOS_FUNCTION int rank() const { return m_rank; }
  KOKKOS_FUNCTION int size() const { return m_peers.size; }
  KOKKOS_FUNCTION bool is_peer(int rank) const {
    return Impl::offset_to(m_peers, rank) != Impl::PeerTable::unmapped;
  }

  // Plain loads and stores. Signals, atomics and collectives order them between ranks.

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T load(const T* at, int rank) const {
    const T* there = reach(at, rank, Activity::Load);
    return there != nullptr ? *there : zero<T>();
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void store(T* at, const Value<T>& value, int rank) const {
    if (T* there = reach(at, rank, Activity::Store)) *there = value;
  }

  // Atomics on types of 4 and 8 bytes. Those that modify return the old value.

  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_load(const T* at, int rank,
                                            MemoryOrder order = MemoryOrder::Acquire,
                                            MemoryScope scope = MemoryScope::System) const {
    const T* there = reach_to_synchronize(at, rank, scope, Activity::Atomic);
    return there != nullptr ? Impl::atomic_load(there, order, scope) : zero<T>();
  }

  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION void atomic_store(T* at, Value<T> value, int rank,
                                                MemoryOrder order = MemoryOrder::Release,
                                                MemoryScope scope = MemoryScope::System) const {
    if (T* there = reach_to_synchronize(at, rank, scope, Activity::Atomic))
      Impl::atomic_store(there, value, order, scope);
  }

  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_add(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Add>(at, value, rank, order, scope);
  }

  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_sub(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    if constexpr (std::is_integral_v<T>) {
      // Unsigned, since the lowest signed value has no negative.
      const auto negative = static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(value));
      return fetch<AtomicOp::Add>(at, negative, rank, order, scope);
    } else {
      return fetch<AtomicOp::Add, T>(at, -value, rank, order, scope);
    }
  }

  template <Impl::AtomicInteger T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_and(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::And>(at, value, rank, order, scope);
  }

  template <Impl::AtomicInteger T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_or(T* at, Value<T> value, int rank,
                                                MemoryOrder order = MemoryOrder::AcqRel,
                                                MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Or>(at, value, rank, order, scope);
  }

  template <Impl::AtomicInteger T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_xor(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Xor>(at, value, rank, order, scope);
  }

  template <Impl::AtomicNumber T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_min(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Min>(at, value, rank, order, scope);
  }

  template <Impl::AtomicNumber T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_max(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Max>(at, value, rank, order, scope);
  }

  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_exchange(T* at, Value<T> value, int rank,
                                                MemoryOrder order = MemoryOrder::AcqRel,
                                                MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Exchange>(at, value, rank, order, scope);
  }

  /// Stores `desired` if the bits found are those of `expected`.
  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_compare_exchange(
      T* at, Value<T> expected, Value<T> desired, int rank, MemoryOrder order = MemoryOrder::AcqRel,
      MemoryScope scope = MemoryScope::System) const {
    T* there = reach_to_modify(at, rank, scope, Activity::Atomic);
    if (there == nullptr) return zero<T>();
    return Impl::atomic_compare_exchange(there, expected, desired, order, scope);
  }

  KOKKOS_FORCEINLINE_FUNCTION void fence(MemoryOrder order = MemoryOrder::AcqRel,
                                         MemoryScope scope = MemoryScope::System) const {
    Impl::Arch::fence(order, scope);
  }

  // Copies between views of the same extents and any layouts. With a team, all of its threads make
  // the call, which begins and ends with a team barrier. Without one, the calling thread copies.

  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void put(const Team& team, const Dst& symmetric_dst, const Src& src,
                           int rank) const {
    transfer<true, false>(team, symmetric_dst, rank, src, m_rank, Activity::Put);
  }

  template <class Dst, class Src>
  KOKKOS_FUNCTION void put(const Dst& symmetric_dst, const Src& src, int rank) const {
    transfer<true, false>(Impl::SingleThread{}, symmetric_dst, rank, src, m_rank, Activity::Put);
  }

  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void get(const Team& team, const Dst& dst, const Src& symmetric_src,
                           int rank) const {
    transfer<false, true>(team, dst, m_rank, symmetric_src, rank, Activity::Get);
  }

  template <class Dst, class Src>
  KOKKOS_FUNCTION void get(const Dst& dst, const Src& symmetric_src, int rank) const {
    transfer<false, true>(Impl::SingleThread{}, dst, m_rank, symmetric_src, rank, Activity::Get);
  }

  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void copy(const Team& team, const Dst& symmetric_dst, int to,
                            const Src& symmetric_src, int from) const {
    transfer<true, true>(team, symmetric_dst, to, symmetric_src, from, Activity::Copy);
  }

  template <class Dst, class Src>
  KOKKOS_FUNCTION void copy(const Dst& symmetric_dst, int to, const Src& symmetric_src,
                            int from) const {
    transfer<true, true>(Impl::SingleThread{}, symmetric_dst, to, symmetric_src, from,
                         Activity::Copy);
  }

  // Signals. Whoever sees the value in a wait also sees what the signalling thread or team wrote
  // before it.

  KOKKOS_FORCEINLINE_FUNCTION void signal(std::uint64_t* flag, std::uint64_t value,
                                          int rank) const {
    if (auto* there = reach_to_synchronize(flag, rank, MemoryScope::System, Activity::Signal))
      Impl::store_release(*there, value);
  }

  template <Impl::TeamHandle Team>
  KOKKOS_FUNCTION void signal(const Team& team, std::uint64_t* flag, std::uint64_t value,
                              int rank) const {
    Impl::barrier_before_release(team);
    if (Impl::workers_of(team).index == 0) signal(flag, value, rank);
  }

  /// A put that fails sends no signal.
  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void put_signal(const Team& team, const Dst& symmetric_dst, const Src& src,
                                  std::uint64_t* flag, std::uint64_t value, int rank) const {
    if (can_synchronize(rank, MemoryScope::System, Activity::Signal) &&
        transfer<true, false>(team, symmetric_dst, rank, src, m_rank, Activity::Put)) {
      signal(team, flag, value, rank);
    }
  }

  template <class Dst, class Src>
  KOKKOS_FUNCTION void put_signal(const Dst& symmetric_dst, const Src& src, std::uint64_t* flag,
                                  std::uint64_t value, int rank) const {
    if (can_synchronize(rank, MemoryScope::System, Activity::Signal) &&
        transfer<true, false>(Impl::SingleThread{}, symmetric_dst, rank, src, m_rank,
                              Activity::Put)) {
      signal(flag, value, rank);
    }
  }

  /// Waits until this rank's flag compares with `value` as asked. False after the time-out, and
  /// sooner once another call has failed.
  KOKKOS_FUNCTION bool wait_until(const std::uint64_t* flag, Compare compare,
                                  std::uint64_t value) const {
    if (reach_to_synchronize(flag, m_rank, MemoryScope::System, Activity::Wait) == nullptr)
      return false;
    std::uint64_t seen = 0;
    const Impl::Outcome outcome = Impl::poll(
        m_status_page,
        [&] {
          seen = Impl::poll_flag(flag);
          return satisfies(seen, compare, value);
        },
        [&] {
          return Impl::load_relaxed(
                     Impl::status_of(m_status_page, m_status_page.index).access.state) != 0;
        });
    Impl::acquire_after_polling();
    if (outcome == Impl::Outcome::TimedOut)
      fail(Activity::Wait, Fault::TimedOut, m_rank, value, seen);
    if (outcome == Impl::Outcome::Abandoned) fail(Activity::Wait, Fault::Abandoned, m_rank);
    return outcome == Impl::Outcome::Arrived;
  }

  /// One thread waits for the whole team, and all get the result.
  template <Impl::TeamHandle Team>
  KOKKOS_FUNCTION bool wait_until(const Team& team, const std::uint64_t* flag, Compare compare,
                                  std::uint64_t value) const {
    int arrived = 0;
    Impl::begin_span(m_status_page, team, team.league_rank(), Impl::SpanName::Wait);
    Kokkos::single(
        Kokkos::PerTeam(team),
        [&](int& result) { result = wait_until(flag, compare, value) ? 1 : 0; }, arrived);
    team.team_barrier();
    Impl::end_span(m_status_page, team, team.league_rank(), Impl::SpanName::Wait);
    return arrived != 0;
  }

 private:
  template <class T>
  KOKKOS_FUNCTION static T zero() {
    struct Bytes {
      unsigned char values[sizeof(T)];
    };
    return Kokkos::bit_cast<T>(Bytes{});
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool satisfies(std::uint64_t flag, Compare compare,
                                                    std::uint64_t value) {
    switch (compare) {
      case Compare::Equal:
        return flag == value;
      case Compare::NotEqual:
        return flag != value;
      case Compare::Greater:
        return flag > value;
      case Compare::GreaterEqual:
        return flag >= value;
      case Compare::Less:
        return flag < value;
      default:
        return flag <= value;
    }
  }

  KOKKOS_FUNCTION void fail(Activity activity, Fault fault, int rank, std::uint64_t expected = 0,
                            std::uint64_t seen = 0) const {
    Impl::require_status_page(m_status_page);
    Impl::post_access_failure(m_status_page, {activity, fault, rank, expected, seen, 0});
  }

  /// Where `bytes` from `at` are on `rank`, or null after posting why they cannot be reached.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* reach(T* at, int rank, Activity activity,
                                       std::size_t bytes = sizeof(T)) const {
    const std::ptrdiff_t offset = Impl::offset_to(m_peers, rank);
    const bool accessible = Impl::Arch::on_device || m_host_can_access;
    if (offset != Impl::PeerTable::unmapped && accessible && Impl::contains(m_heap, at, bytes))
        [[likely]] {
      return Impl::add_bytes(at, offset);
    }
    fail(activity,
         offset == Impl::PeerTable::unmapped ? Fault::Unreachable
         : accessible                        ? Fault::NotSymmetric
                                             : Fault::NotOnHost,
         rank);
    return nullptr;
  }

  /// False after posting that other ranks would not see this heap in time.
  KOKKOS_FORCEINLINE_FUNCTION bool can_synchronize(int rank, MemoryScope scope,
                                                   Activity activity) const {
    if (!m_is_coarse_grained || scope != MemoryScope::System) [[likely]]
      return true;
    fail(activity, Fault::CoarseGrained, rank);
    return false;
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* reach_to_synchronize(T* at, int rank, MemoryScope scope,
                                                      Activity activity) const {
    return can_synchronize(rank, scope, activity) ? reach(at, rank, activity) : nullptr;
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* reach_to_modify(T* at, int rank, MemoryScope scope,
                                                 Activity activity) const {
    if (Impl::Arch::on_device && !m_has_atomics && scope == MemoryScope::System) {
      fail(activity, Fault::NoAtomics, rank);
      return nullptr;
    }
    return reach_to_synchronize(at, rank, scope, activity);
  }

  template <AtomicOp Op, class T>
  KOKKOS_FORCEINLINE_FUNCTION T fetch(T* at, T value, int rank, MemoryOrder order,
                                      MemoryScope scope) const {
    T* there = reach_to_modify(at, rank, scope, Activity::Atomic);
    return there != nullptr ? Impl::atomic_fetch<Op>(there, value, order, scope) : zero<T>();
  }

  /// Every thread of the team takes the same branches, so all of them meet the same barriers.
  template <bool RemoteDst, bool RemoteSrc, class Team, class Dst, class Src>
  KOKKOS_FORCEINLINE_FUNCTION bool transfer(const Team& team, const Dst& dst, int dst_rank,
                                            const Src& src, int src_rank, Activity activity) const {
    static_assert(std::is_same_v<typename Dst::value_type, typename Src::non_const_value_type>,
                  "Irida: a copy needs a writable destination of the source's element type");
    static_assert(Dst::rank() == Src::rank(), "Irida: a copy needs views of the same rank");
    constexpr int dimensions = Dst::rank();
    auto to = Impl::strided_array_of<dimensions>(dst);
    auto from = Impl::strided_array_of<dimensions>(src);
    for (int d = 0; d < dimensions; ++d) {
      if (to.extent[d] == from.extent[d]) continue;
      fail(activity, Fault::Extents, dst_rank, from.extent[d], to.extent[d]);
      return false;
    }
    team.team_barrier();
    if (to.size() == 0) return true;
    if constexpr (RemoteDst) to.data = reach(to.data, dst_rank, activity, to.span_bytes());
    if constexpr (RemoteSrc) from.data = reach(from.data, src_rank, activity, from.span_bytes());
    if (to.data == nullptr || from.data == nullptr) return false;
    if (to.data == from.data && Impl::same_strides(to, from)) return true;
    if (Impl::plainly_overlap(to, from)) {
      fail(activity, Fault::Overlap, dst_rank);
      return false;
    }
    if constexpr (Impl::TeamHandle<Team>) {
      Impl::begin_span(m_status_page, team, team.league_rank(), Impl::SpanName::Transfer,
                       RemoteDst ? dst_rank : src_rank, to.size() * to.element_bytes);
    }
    Impl::copy_strided(Impl::workers_of(team), to, from);
    Impl::barrier_before_release(team);
    if constexpr (Impl::TeamHandle<Team>)
      Impl::end_span(m_status_page, team, team.league_rank(), Impl::SpanName::Transfer);
    return true;
  }

  Impl::Region m_heap;
  Impl::PeerTable m_peers;
  Impl::StatusPageHandle m_status_page;
  int m_rank = 0;
  bool m_has_atomics = true;
  bool m_is_coarse_grained = false;
  bool m_host_can_access = true;
};

}  // namespace Irida
