#pragma once

#include <Irida_MemoryOrder.hpp>
#include <impl/Irida_ContextState.hpp>
#include <impl/copy/Irida_StridedCopy.hpp>
#include <impl/copy/Irida_Workers.hpp>
#include <impl/heap/Irida_Translate.hpp>
#include <impl/remote/Irida_RemoteCopy.hpp>
#include <impl/sync/Irida_Atomic.hpp>
#include <impl/sync/Irida_Wait.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <Kokkos_Core.hpp>

#include <cstdint>
#include <type_traits>

namespace Irida {

/// A kernel's access to its peers' memory. Capture it by value; it is valid while its Context is.
///
/// An address or a symmetric view that is passed in always names this rank's own copy, and `rank`
/// says whose copy to use instead.
///
/// Among peers, only wait_until() waits for another rank. A call that takes a team may also wait
/// for that team's threads.
///
/// With ContextOptions::progress_thread, every rank can stand where a peer is asked for below. A
/// call on a rank that is no peer returns once that rank's progress thread has carried it out. If
/// that rank has died, stopped or destroyed its context, the call breaks the context.
///
/// No member throws. A call that *fails* touches no memory and returns zero or false, and this
/// rank's next Context::fence or collective throws the first such failure. Every call that takes an
/// address or a symmetric view fails with InvalidArgument if:
/// - the rank is out of range, or is not a peer and there is no progress thread;
/// - the memory is not in this context's heap;
/// - host code makes the call, and the heap is in device memory.
class DeviceContext {
  template <class T>
  using Value = std::type_identity_t<T>;
  using Activity = Impl::Activity;
  using AtomicOp = Impl::AtomicOp;
  using Fault = Impl::Fault;
  using Kind = Impl::Access::Kind;

 public:
  /// A placeholder to assign to. Reaching memory through it ends the program.
  DeviceContext() = default;

  /// For Irida's own use; call Context::device().
  explicit DeviceContext(const Impl::ContextState& state)
      : m_heap(state.view_region()),
        m_peers(state.view_table()),
        m_status_page(state.status_page()),
        m_port(state.access_port()),
        m_rank(state.rank()),
        m_has_atomics(state.peers().has_atomics),
        m_is_coarse_grained(state.views_are_coarse_grained()),
        m_host_can_access(state.platform().kind != Impl::HeapKind::Device) {}

  /// \return This process's rank in the context.
  KOKKOS_FUNCTION int rank() const { return m_rank; }

  /// \return The number of ranks in the context.
  KOKKOS_FUNCTION int size() const { return m_peers.size; }

  /// \param rank Any integer. One that is out of range is not a peer.
  /// \return Whether the heap of `rank` is mapped here. A rank is its own peer.
  KOKKOS_FUNCTION bool is_peer(int rank) const {
    return Impl::offset_to(m_peers, rank) != Impl::PeerTable::unmapped;
  }

  // Plain loads and stores. They are not atomic and order nothing: between ranks, a signal, an
  // atomic or Irida::barrier has to order them.

  /// Reads an element on a peer.
  /// \param at The element's address in this rank's copy.
  /// \param rank The peer whose copy is used.
  /// \return The value, or zero if the call fails.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T load(const T* at, int rank) const {
    const auto [there, is_far] = reach(at, rank, Activity::Load);
    if (there != nullptr) return *there;
    T value = zero<T>();
    if (is_far) Impl::move_element<false>(port(), at, offset_of(at), rank, value);
    return value;
  }

  /// Writes an element on a peer.
  /// \param at The element's address in this rank's copy.
  /// \param value What to write.
  /// \param rank The peer whose copy is used.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void store(T* at, const Value<T>& value, int rank) const {
    const auto [there, is_far] = reach(at, rank, Activity::Store);
    if (there != nullptr) {
      *there = value;
    } else if (is_far) {
      T copy = value;
      Impl::move_element<true>(port(), at, offset_of(at), rank, copy);
    }
  }

  // Atomics, on types of 4 and 8 bytes that are aligned to their size. `order` is as in C++, among
  // the threads that `scope` names, and only MemoryScope::System includes other ranks. At that
  // scope:
  // - Each of them fails with InvalidArgument on a coarse-grained heap.
  // - On a GPU, all but atomic_load and atomic_store fail with Error if the links between the peers
  //   carry no atomics.

  /// Reads an element on a peer atomically. The release half of `order` is ignored.
  /// \param at The element's address in this rank's copy.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The value, or zero if the call fails.
  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_load(const T* at, int rank,
                                            MemoryOrder order = MemoryOrder::Acquire,
                                            MemoryScope scope = MemoryScope::System) const {
    const auto [there, is_far] = reach_to_synchronize(at, rank, scope, Activity::Atomic);
    if (there != nullptr) return Impl::atomic_load(there, order, scope);
    return is_far ? request<Kind::AtomicLoad>(at, rank, zero<T>()) : zero<T>();
  }

  /// Writes an element on a peer atomically. The acquire half of `order` is ignored.
  /// \param at The element's address in this rank's copy.
  /// \param value What to write.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION void atomic_store(T* at, Value<T> value, int rank,
                                                MemoryOrder order = MemoryOrder::Release,
                                                MemoryScope scope = MemoryScope::System) const {
    const auto [there, is_far] = reach_to_synchronize(at, rank, scope, Activity::Atomic);
    if (there != nullptr) return Impl::atomic_store(there, value, order, scope);
    if (is_far) request<Kind::Fetch>(at, rank, value);
  }

  /// Adds to an element on a peer atomically.
  /// \param at The element's address in this rank's copy.
  /// \param value What to add.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_add(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Add>(at, value, rank, order, scope);
  }

  /// Subtracts from an element on a peer atomically.
  /// \param at The element's address in this rank's copy.
  /// \param value What to subtract.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_sub(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    if constexpr (std::is_integral_v<T>) {
      // Negated as an unsigned value, since negating the lowest signed one would overflow.
      const auto negative = static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(value));
      return fetch<AtomicOp::Add>(at, negative, rank, order, scope);
    } else {
      return fetch<AtomicOp::Add, T>(at, -value, rank, order, scope);
    }
  }

  /// Atomically replaces an integer on a peer by its bitwise AND with `value`.
  /// \param at The element's address in this rank's copy.
  /// \param value The other operand.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicInteger T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_and(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::And>(at, value, rank, order, scope);
  }

  /// Atomically replaces an integer on a peer by its bitwise OR with `value`.
  /// \param at The element's address in this rank's copy.
  /// \param value The other operand.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicInteger T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_or(T* at, Value<T> value, int rank,
                                                MemoryOrder order = MemoryOrder::AcqRel,
                                                MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Or>(at, value, rank, order, scope);
  }

  /// Atomically replaces an integer on a peer by its bitwise XOR with `value`.
  /// \param at The element's address in this rank's copy.
  /// \param value The other operand.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicInteger T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_xor(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Xor>(at, value, rank, order, scope);
  }

  /// Atomically replaces a number on a peer by the smaller of it and `value`. If either is a NaN,
  /// so is the result.
  /// \param at The element's address in this rank's copy.
  /// \param value The other operand.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicNumber T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_min(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Min>(at, value, rank, order, scope);
  }

  /// Atomically replaces a number on a peer by the larger of it and `value`. If either is a NaN, so
  /// is the result.
  /// \param at The element's address in this rank's copy.
  /// \param value The other operand.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicNumber T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch_max(T* at, Value<T> value, int rank,
                                                 MemoryOrder order = MemoryOrder::AcqRel,
                                                 MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Max>(at, value, rank, order, scope);
  }

  /// Replaces an element on a peer atomically.
  /// \param at The element's address in this rank's copy.
  /// \param value The new value.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The old value, or zero if the call fails.
  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_exchange(T* at, Value<T> value, int rank,
                                                MemoryOrder order = MemoryOrder::AcqRel,
                                                MemoryScope scope = MemoryScope::System) const {
    return fetch<AtomicOp::Exchange>(at, value, rank, order, scope);
  }

  /// Atomically replaces an element on a peer if it has the expected bits. It never fails
  /// spuriously. If the bits differ, it is only a load, without the release half of `order`.
  /// \param at The element's address in this rank's copy.
  /// \param expected The value to compare with, bit by bit.
  /// \param desired The new value.
  /// \param rank The peer whose copy is used.
  /// \param order,scope The memory order, and the threads for which it holds.
  /// \return The value found, or zero if the call fails.
  template <Impl::AtomicValue T>
  KOKKOS_FORCEINLINE_FUNCTION T atomic_compare_exchange(
      T* at, Value<T> expected, Value<T> desired, int rank, MemoryOrder order = MemoryOrder::AcqRel,
      MemoryScope scope = MemoryScope::System) const {
    const auto [there, is_far] = reach_to_modify(at, rank, scope);
    if (there != nullptr)
      return Impl::atomic_compare_exchange(there, expected, desired, order, scope);
    return is_far ? request<Kind::CompareExchange>(at, rank, desired, expected) : zero<T>();
  }

  /// Orders the calling thread's accesses, as std::atomic_thread_fence does. It waits for no other
  /// thread, and cannot fail.
  /// \param order,scope The memory order, and the threads for which it holds.
  KOKKOS_FORCEINLINE_FUNCTION void fence(MemoryOrder order = MemoryOrder::AcqRel,
                                         MemoryScope scope = MemoryScope::System) const {
    Impl::Arch::fence(order, scope);
  }

  // Copies between views of the same extents and element type, in any layouts. They are made of
  // plain loads and stores, and return once they have made them all. Another rank is sure to see
  // the data only after a later signal, releasing atomic or Irida::barrier.
  //
  // With a team, all of its threads make the call with the same arguments and share the work, which
  // begins and ends with a team barrier. Without a team, the calling thread copies alone.
  //
  // A copy fails with InvalidArgument if the extents differ, if a view is not allocated, or if the
  // views overlap without being the same. Overlap is detected only if they start at the same
  // address, or neither has gaps. A copy of empty views does nothing, and does not check the rank.

  /// Copies to a peer, with a team.
  /// \param team The calling team.
  /// \param symmetric_dst A SymmetricView, or a View of a part of this rank's copy of one, to
  ///   write.
  /// \param src Any view that the kernel can read, team scratch included.
  /// \param rank The peer whose copy is written.
  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void put(const Team& team, const Dst& symmetric_dst, const Src& src,
                           int rank) const {
    transfer<true, false>(team, symmetric_dst, rank, src, m_rank, Activity::Put);
  }

  /// Copies to a peer, with the calling thread alone.
  /// \param symmetric_dst A SymmetricView, or a View of a part of this rank's copy of one, to
  ///   write.
  /// \param src Any view that the kernel can read, team scratch included.
  /// \param rank The peer whose copy is written.
  template <class Dst, class Src>
  KOKKOS_FUNCTION void put(const Dst& symmetric_dst, const Src& src, int rank) const {
    transfer<true, false>(Impl::SingleThread{}, symmetric_dst, rank, src, m_rank, Activity::Put);
  }

  /// Copies from a peer, with a team.
  /// \param team The calling team.
  /// \param dst Any view that the kernel can write, team scratch included.
  /// \param symmetric_src A SymmetricView, or a View of a part of this rank's copy of one, to read.
  /// \param rank The peer whose copy is read.
  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void get(const Team& team, const Dst& dst, const Src& symmetric_src,
                           int rank) const {
    transfer<false, true>(team, dst, m_rank, symmetric_src, rank, Activity::Get);
  }

  /// Copies from a peer, with the calling thread alone.
  /// \param dst Any view that the kernel can write, team scratch included.
  /// \param symmetric_src A SymmetricView, or a View of a part of this rank's copy of one, to read.
  /// \param rank The peer whose copy is read.
  template <class Dst, class Src>
  KOKKOS_FUNCTION void get(const Dst& dst, const Src& symmetric_src, int rank) const {
    transfer<false, true>(Impl::SingleThread{}, dst, m_rank, symmetric_src, rank, Activity::Get);
  }

  /// Copies between any two peers, with a team.
  /// \param team The calling team.
  /// \param symmetric_dst A SymmetricView, or a View of a part of this rank's copy of one, to
  ///   write.
  /// \param to The peer whose copy is written.
  /// \param symmetric_src A SymmetricView, or a View of a part of this rank's copy of one, to read.
  /// \param from The peer whose copy is read.
  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void copy(const Team& team, const Dst& symmetric_dst, int to,
                            const Src& symmetric_src, int from) const {
    transfer<true, true>(team, symmetric_dst, to, symmetric_src, from, Activity::Copy);
  }

  /// Copies between any two peers, with the calling thread alone.
  /// \param symmetric_dst A SymmetricView, or a View of a part of this rank's copy of one, to
  ///   write.
  /// \param to The peer whose copy is written.
  /// \param symmetric_src A SymmetricView, or a View of a part of this rank's copy of one, to read.
  /// \param from The peer whose copy is read.
  template <class Dst, class Src>
  KOKKOS_FUNCTION void copy(const Dst& symmetric_dst, int to, const Src& symmetric_src,
                            int from) const {
    transfer<true, true>(Impl::SingleThread{}, symmetric_dst, to, symmetric_src, from,
                         Activity::Copy);
  }

  // Signals and waits. A signal is a release and a wait an acquire, both at system scope: whoever
  // sees the value in a wait also sees what the signalling thread or team wrote before the signal.
  // Give each flag one writer and let it only grow, so that no value can be missed. On a
  // coarse-grained heap all of these fail with InvalidArgument.

  /// Sets a flag on a peer. This releases the calling thread's earlier accesses.
  /// \param flag The flag's address in this rank's copy of a SymmetricView.
  /// \param value What to store in it.
  /// \param rank The peer whose flag is set.
  KOKKOS_FORCEINLINE_FUNCTION void signal(std::uint64_t* flag, std::uint64_t value,
                                          int rank) const {
    const auto [there, is_far] =
        reach_to_synchronize(flag, rank, MemoryScope::System, Activity::Signal);
    if (there != nullptr) return Impl::store_release(*there, value);
    if (is_far) request<Kind::Fetch>(flag, rank, value);
  }

  /// Sets a flag on a peer, for a team. All of its threads make the call. After a team barrier one
  /// of them stores, which releases the earlier accesses of all. No barrier follows the store.
  /// \param team The calling team.
  /// \param flag The flag's address in this rank's copy of a SymmetricView.
  /// \param value What to store in it.
  /// \param rank The peer whose flag is set.
  template <Impl::TeamHandle Team>
  KOKKOS_FUNCTION void signal(const Team& team, std::uint64_t* flag, std::uint64_t value,
                              int rank) const {
    Impl::barrier_before_release(team);
    if (Impl::workers_of(team).index == 0) signal(flag, value, rank);
  }

  /// A put() and then a signal(), with a team. The signal releases the data, and the team's earlier
  /// accesses. A put that fails sends no signal. If only the flag's address is wrong, the data is
  /// still copied.
  /// \param team The calling team.
  /// \param symmetric_dst A SymmetricView, or a View of a part of this rank's copy of one, to
  ///   write.
  /// \param src Any view that the kernel can read, team scratch included.
  /// \param flag The flag's address in this rank's copy of a SymmetricView.
  /// \param value What to store in it.
  /// \param rank The peer that gets the data and the signal.
  template <Impl::TeamHandle Team, class Dst, class Src>
  KOKKOS_FUNCTION void put_signal(const Team& team, const Dst& symmetric_dst, const Src& src,
                                  std::uint64_t* flag, std::uint64_t value, int rank) const {
    if (can_synchronize(rank, MemoryScope::System, Activity::Signal) &&
        transfer<true, false>(team, symmetric_dst, rank, src, m_rank, Activity::Put)) {
      signal(team, flag, value, rank);
    }
  }

  /// A put() and then a signal(), with the calling thread alone. The signal releases the data, and
  /// the thread's earlier accesses. Failures are as with a team.
  /// \param symmetric_dst A SymmetricView, or a View of a part of this rank's copy of one, to
  ///   write.
  /// \param src Any view that the kernel can read, team scratch included.
  /// \param flag The flag's address in this rank's copy of a SymmetricView.
  /// \param value What to store in it.
  /// \param rank The peer that gets the data and the signal.
  template <class Dst, class Src>
  KOKKOS_FUNCTION void put_signal(const Dst& symmetric_dst, const Src& src, std::uint64_t* flag,
                                  std::uint64_t value, int rank) const {
    if (can_synchronize(rank, MemoryScope::System, Activity::Signal) &&
        transfer<true, false>(Impl::SingleThread{}, symmetric_dst, rank, src, m_rank,
                              Activity::Put)) {
      signal(flag, value, rank);
    }
  }

  /// Blocks the calling thread until this rank's own flag meets a condition, and acquires what was
  /// released with the value that it saw.
  ///
  /// It fails with Timeout after the context's time-out. It gives up sooner if the context is
  /// broken, if another call of this rank has failed and that has not been thrown yet, or if all
  /// other peers have destroyed their contexts and an exception made one of them do so.
  /// \param flag The flag's address in this rank's copy of a SymmetricView.
  /// \param compare The condition, with the flag on its left.
  /// \param value The right side of the condition.
  /// \return True if the condition was met; false if the call failed or gave up.
  KOKKOS_FUNCTION bool wait_until(const std::uint64_t* flag, Compare compare,
                                  std::uint64_t value) const {
    if (reach_to_synchronize(flag, m_rank, MemoryScope::System, Activity::Wait).there == nullptr)
      return false;
    std::uint64_t seen = 0;
    std::uint64_t polls = 0;
    const auto has_arrived = [&] {
      Impl::help_other_nodes(port(), ++polls);
      seen = Impl::poll_flag(flag);
      return satisfies(seen, compare, value);
    };
    const auto is_deserted = [&] {
      // With a port, the signal may come from another node.
      return port() == nullptr &&
             Impl::load_relaxed(Impl::pointer_here(m_status_page.header)->deserted) != 0;
    };
    const auto is_in_vain = [&] {
      const Impl::RankStatus& status = Impl::status_of(m_status_page, m_status_page.index);
      return Impl::load_relaxed(status.access.state) != Impl::FailureRecord::empty || is_deserted();
    };
    const Impl::Outcome outcome = Impl::poll(m_status_page, has_arrived, is_in_vain);
    Impl::acquire_after_polling();
    if (outcome == Impl::Outcome::Arrived) return true;
    Fault fault = outcome == Impl::Outcome::TimedOut ? Fault::TimedOut : Fault::Abandoned;
    if (outcome == Impl::Outcome::WillNotArrive) {
      if (!is_deserted()) return false;  // the other call's failure is the one to report
      fault = Fault::Deserted;
    }
    fail(Activity::Wait, fault, m_rank, value, seen);
    return false;
  }

  /// Blocks a team until this rank's own flag meets a condition. All of its threads make the call.
  /// One of them waits, and fails, as above. A team barrier follows, so the acquire holds for all.
  /// \param team The calling team.
  /// \param flag The flag's address in this rank's copy of a SymmetricView.
  /// \param compare The condition, with the flag on its left.
  /// \param value The right side of the condition.
  /// \return On every thread, true if the condition was met; false if the call failed or gave up.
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

  /// For Irida's own use: fails as GlobalView does for a `row` that is not below `rows`.
  KOKKOS_FUNCTION void impl_fail_for_row(std::int64_t row, std::int64_t rows) const {
    fail(Activity::GlobalView, Fault::NoRow, m_rank, static_cast<std::uint64_t>(rows),
         static_cast<std::uint64_t>(row));
  }

 private:
  /// Where an access goes: to an address here, through the progress thread, or nowhere.
  template <class T>
  struct Place {
    T* there = nullptr;
    bool is_far = false;
  };

  /// A T whose bytes are all zero, even if it has no default constructor.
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
      case Compare::LessEqual:
        break;
    }
    return flag <= value;
  }

  /// Posts a failure on the status page, for the next Context::fence or collective to throw.
  KOKKOS_FUNCTION void fail(Activity activity, Fault fault, int rank, std::uint64_t expected = 0,
                            std::uint64_t seen = 0) const {
    Impl::require_status_page(m_status_page);
    Impl::post_access_failure(m_status_page, {.activity = activity,
                                              .fault = fault,
                                              .rank = rank,
                                              .expected = expected,
                                              .seen = seen,
                                              .signature = 0});
  }

  KOKKOS_FORCEINLINE_FUNCTION const Impl::AccessPort* port() const {
    return Impl::pointer_here(m_port);
  }

  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t offset_of(const void* at) const {
    return Impl::address_of(at) - Impl::address_of(m_heap.data);
  }

  /// An atomic on a rank that is not a peer.
  template <Kind What, AtomicOp Op = AtomicOp::Exchange, class T>
  KOKKOS_FORCEINLINE_FUNCTION T request(const T* at, int rank, T operand,
                                        T expected = zero<T>()) const {
    return Impl::request_atomic(port(), offset_of(at), rank, What, Op, operand, expected);
  }

  /// Translates `at` into the heap of `rank`. If the `bytes` that start there cannot be reached, it
  /// posts the reason.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION Place<T> reach(T* at, int rank, Activity activity,
                                             std::size_t bytes = sizeof(T)) const {
    const std::ptrdiff_t offset = Impl::offset_to(m_peers, rank);
    const bool accessible = Impl::Arch::on_device || m_host_can_access;
    const bool is_valid = accessible && Impl::contains(m_heap, at, bytes);
    if (offset != Impl::PeerTable::unmapped && is_valid) [[likely]]
      return {.there = Impl::add_bytes(at, offset)};
    const bool has_route =
        offset != Impl::PeerTable::unmapped || (port() != nullptr && rank >= 0 && rank < size());
    if (has_route && is_valid) return {.is_far = true};
    const Fault fault = accessible ? Fault::NotSymmetric : Fault::NotOnHost;
    fail(activity, has_route ? fault : Fault::Unreachable, rank);
    return {};
  }

  /// Posts a failure and returns false if this would synchronise ranks through a coarse-grained
  /// heap, which they see only between kernels.
  KOKKOS_FORCEINLINE_FUNCTION bool can_synchronize(int rank, MemoryScope scope,
                                                   Activity activity) const {
    if (!m_is_coarse_grained || scope != MemoryScope::System) [[likely]]
      return true;
    fail(activity, Fault::CoarseGrained, rank);
    return false;
  }

  /// reach() for a signal, a wait or an atomic.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION Place<T> reach_to_synchronize(T* at, int rank, MemoryScope scope,
                                                            Activity activity) const {
    return can_synchronize(rank, scope, activity) ? reach(at, rank, activity) : Place<T>{};
  }

  /// reach() for an atomic that reads and writes, which the links between the peers must carry.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION Place<T> reach_to_modify(T* at, int rank, MemoryScope scope) const {
    if (Impl::Arch::on_device && !m_has_atomics && scope == MemoryScope::System) {
      fail(Activity::Atomic, Fault::NoAtomics, rank);
      return {};
    }
    return reach_to_synchronize(at, rank, scope, Activity::Atomic);
  }

  template <AtomicOp Op, class T>
  KOKKOS_FORCEINLINE_FUNCTION T fetch(T* at, T value, int rank, MemoryOrder order,
                                      MemoryScope scope) const {
    const auto [there, is_far] = reach_to_modify(at, rank, scope);
    if (there != nullptr) return Impl::atomic_fetch<Op>(there, value, order, scope);
    return is_far ? request<Kind::Fetch, Op>(at, rank, value) : zero<T>();
  }

  /// Makes a put, a get or a copy, and returns false if it fails. RemoteDst and RemoteSrc say which
  /// views are symmetric, and so have to be translated to their rank. Every thread of the team
  /// takes the same branches, so all of them meet the same barriers.
  template <bool RemoteDst, bool RemoteSrc, class Team, class Dst, class Src>
  KOKKOS_FORCEINLINE_FUNCTION bool transfer(const Team& team, const Dst& dst, int dst_rank,
                                            const Src& src, int src_rank, Activity activity) const {
    static_assert(std::is_same_v<typename Dst::value_type, typename Src::non_const_value_type>,
                  "Irida: a copy needs a writable destination of the source's element type");
    constexpr int dimensions = Impl::max(Impl::rank_bound<Dst>, Impl::rank_bound<Src>);
    static_assert(
        Impl::rank_bound<Dst> == Impl::rank_bound<Src> || dimensions == Impl::max_view_rank,
        "Irida: a copy needs views of the same rank");
    auto to = Impl::strided_array_of<dimensions>(dst);
    auto from = Impl::strided_array_of<dimensions>(src);
    if constexpr (dimensions == Impl::max_view_rank) {
      while (to.rank() < from.rank()) Impl::insert_dimension(to, to.rank());
      while (from.rank() < to.rank()) Impl::insert_dimension(from, from.rank());
    }
    for (int d = 0; d < to.rank(); ++d) {
      if (to.extent[d] == from.extent[d]) continue;
      fail(activity, Fault::Extents, dst_rank, from.extent[d], to.extent[d]);
      return false;
    }
    team.team_barrier();
    if (to.size() == 0) return true;
    if ((!RemoteDst && to.data == nullptr) || (!RemoteSrc && from.data == nullptr)) {
      fail(activity, Fault::Unallocated, dst_rank);
      return false;
    }
    using End = Impl::CopyEnd<dimensions>;
    End to_end{to, End::here};
    End from_end{from, End::here};
    const auto translate = [&](auto& array, End& end, int rank) {
      const auto [there, is_far] = reach(array.data, rank, activity, array.span_bytes());
      if (is_far) end.rank = rank;
      if (!is_far) array.data = there;
    };
    if constexpr (RemoteDst) translate(to, to_end, dst_rank);
    if constexpr (RemoteSrc) translate(from, from_end, src_rank);
    if (to.data == nullptr || from.data == nullptr) return false;
    const bool can_meet = to_end.rank == from_end.rank;
    if (can_meet && to.data == from.data && Impl::same_strides(to, from)) return true;
    if (can_meet && Impl::plainly_overlap(to, from)) {
      fail(activity, Fault::Overlap, dst_rank);
      return false;
    }
    if constexpr (Impl::TeamHandle<Team>) {
      Impl::begin_span(m_status_page, team, team.league_rank(), Impl::SpanName::Transfer,
                       RemoteDst ? dst_rank : src_rank, to.size() * to.element_bytes);
    }
    bool has_copied = true;
    if (to_end.is_here() && from_end.is_here()) [[likely]] {
      Impl::copy_strided(Impl::workers_of(team), to, from);
    } else {
      has_copied = Impl::RemoteCopy<dimensions>(port(), to_end, from_end).run(team);
    }
    Impl::barrier_before_release(team);
    if constexpr (Impl::TeamHandle<Team>)
      Impl::end_span(m_status_page, team, team.league_rank(), Impl::SpanName::Transfer);
    return has_copied;
  }

  Impl::Region m_heap;
  Impl::PeerTable m_peers;
  Impl::StatusPageHandle m_status_page;
  Impl::HostDevicePointer<const Impl::AccessPort> m_port;
  int m_rank = 0;
  bool m_has_atomics = true;
  bool m_is_coarse_grained = false;
  bool m_host_can_access = true;
};

}  // namespace Irida
