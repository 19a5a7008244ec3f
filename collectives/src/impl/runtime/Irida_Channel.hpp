#pragma once

#include <impl/heap/Irida_Translate.hpp>
#include <impl/runtime/Irida_Workspace.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <Kokkos_Macros.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

// Who works on what, and in which order, so that all links and XCDs are busy at once.

/// The rank that `rank`'s `team` deals with first; it goes on in rank order from there. At any
/// step no two ranks have the same partner, and a rank's teams have different ones.
KOKKOS_FORCEINLINE_FUNCTION constexpr int first_partner(int rank, int team, int size) {
  return (rank + 1 + team) % size;
}

/// The part of a message that `team` takes. An Instinct GPU assigns consecutive teams to its XCDs
/// in turn. This gives each XCD one run of neighbouring parts, which then share its L2 cache.
KOKKOS_FORCEINLINE_FUNCTION constexpr int part_of_team(int team, int teams, int xcds) {
  if (xcds == 1) return team;
  const int xcd = team % xcds;
  const int longer_runs = teams % xcds;
  return xcd * (teams / xcds) + (xcd < longer_runs ? xcd : longer_runs) + team / xcds;
}

/// Identifies a collective call.
struct CallId {
  std::uint64_t signature;  ///< equal on ranks that make the same call
  std::uint64_t number;     ///< as in Irida_Refusals.hpp; 0 inside a user's kernel
};

/// One channel of a Workspace during one call: where its parts are, and bounded waits on them. A
/// wait that fails posts the cause on the status page, which breaks the context, and returns false.
class Channel {
 public:
  KOKKOS_FORCEINLINE_FUNCTION Channel(const Workspace& workspace, int index, CallId call)
      : m_workspace(workspace),
        m_memory(workspace.base + Workspace::margin + index * workspace.channel_bytes),
        m_call(call) {}

  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return m_workspace.rank; }
  KOKKOS_FORCEINLINE_FUNCTION int size() const { return m_workspace.peers.size; }
  KOKKOS_FORCEINLINE_FUNCTION const Workspace& workspace() const { return m_workspace; }
  KOKKOS_FORCEINLINE_FUNCTION std::byte* memory() const { return m_memory; }
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t signature() const { return m_call.signature; }
  KOKKOS_FORCEINLINE_FUNCTION ChannelHead& head() const {
    return *reinterpret_cast<ChannelHead*>(m_memory);
  }

  /// Where a GPU receives the header of `sender`.
  KOKKOS_FORCEINLINE_FUNCTION Header* header_inbox(int sender, std::uint64_t handshake) const {
    return reinterpret_cast<Header*>(m_memory + m_workspace.headers_offset) +
           2 * std::int64_t{sender} + (handshake & 1);
  }

  /// The place on `rank` that corresponds to `local` on this rank.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* on(int rank, T* local) const {
    return add_bytes(local, pointer_here(m_workspace.peers.offsets)[rank]);
  }

  /// After a failure the ranks' counts of handshakes differ, so kernels that are already queued
  /// must do nothing. This flag tells them, from device memory, which is faster than the status
  /// page.
  KOKKOS_FORCEINLINE_FUNCTION bool is_poisoned() const {
    return Arch::load(poison(), MemoryOrder::Relaxed, MemoryScope::Device) != 0;
  }

  /// Whether `peer` has refused this call, or has destroyed its context.
  KOKKOS_FORCEINLINE_FUNCTION bool was_refused_by(int peer) const {
    const auto* refusals =
        reinterpret_cast<const std::uint64_t*>(&status_of(m_workspace.status_page, peer).refusals);
    return RefusedCalls::include(load_relaxed(refusals[m_call.number % refusal_slots]),
                                 m_call.number);
  }

  /// Breaks the context, since this rank's part has been cut short by an exception.
  KOKKOS_FORCEINLINE_FUNCTION void fail_for_exception() const {
    fail(Fault::OperationThrew, rank(), 0, 0);
  }

  /// Polls until read(), which loads a flag that `other` writes, returns at least `wanted`.
  template <class Read>
  KOKKOS_FORCEINLINE_FUNCTION bool await(int other, std::uint64_t wanted, const Read& read) const {
    std::uint64_t seen = 0;
    const Outcome outcome = poll(
        m_workspace.status_page,
        [&] {
          seen = read();
          return seen >= wanted;
        },
        [&] { return was_refused_by(other) || has_launched_instead(other); });
    if (outcome == Outcome::Arrived) [[likely]]
      return true;
    if (outcome == Outcome::WillNotArrive && has_launched_instead(other) &&
        !was_refused_by(other)) {
      const RankStatus& theirs = status_of(m_workspace.status_page, other);
      fail(Fault::Disagreed, other, signature(), load_relaxed(theirs.launched_signature));
      return false;
    }
    give_up(outcome, other, wanted, seen);
    return false;
  }

  /// Acquires a flag that another team of the same kernel raises to `wanted`.
  KOKKOS_FORCEINLINE_FUNCTION void acquire_own_flag(const std::uint64_t* flag,
                                                    std::uint64_t wanted) const {
    std::uint64_t seen = 0;
    const Outcome outcome = poll(
        m_workspace.status_page,
        [&] {
          seen = Arch::load(flag, Arch::poll_order, MemoryScope::Device);
          return seen >= wanted;
        },
        [] { return false; });
    if constexpr (Arch::poll_order == MemoryOrder::Relaxed)
      Arch::fence(MemoryOrder::Acquire, MemoryScope::Device);
    if (outcome != Outcome::Arrived) give_up(outcome, rank(), wanted, seen);
  }

  /// Polls `source` until it holds the packet from `other` with the number `wanted`, and leaves it
  /// in `packet`. `handshake` is the number of the handshake that the packet is a part of.
  KOKKOS_FORCEINLINE_FUNCTION bool await_packet(Packet& packet, const Packet* source, int other,
                                                std::uint64_t wanted,
                                                std::uint64_t handshake) const {
    const Outcome outcome = poll(
        m_workspace.status_page,
        [&] {
          packet = Arch::load_packet(source);
          return packet.has_number(wanted);
        },
        [&] {
          // A rank that is in another call may never send this packet, so its header is checked
          // here too. The thread that waits for that header may be unable to report it: it may be
          // this thread, or on an AMD GPU one in the same wavefront.
          const Packet header = Arch::load_packet(&header_inbox(other, handshake)->call);
          if (header.has_number(handshake)) agrees(other, header.data());
          return was_refused_by(other);
        });
    if (outcome == Outcome::Arrived) [[likely]]
      return true;
    give_up(outcome, other, wanted, packet.number(wanted));
    return false;
  }

  /// Whether `other` is in the same call. If not, that is a failure.
  KOKKOS_FORCEINLINE_FUNCTION bool agrees(int other, std::uint64_t their_signature) const {
    if (their_signature == signature()) [[likely]]
      return true;
    fail(Fault::Disagreed, other, signature(), their_signature);
    return false;
  }

  /// Posts why a wait for `other` has ended without success.
  KOKKOS_FORCEINLINE_FUNCTION void give_up(Outcome outcome, int other, std::uint64_t wanted,
                                           std::uint64_t seen) const {
    Fault fault = outcome == Outcome::TimedOut ? Fault::TimedOut : Fault::Abandoned;
    if (outcome == Outcome::WillNotArrive) fault = Fault::Refused;
    fail(fault, other, wanted, seen);
  }

 private:
  /// Whether `peer` is in a call whose handshakes are all in the kernels' workspace, while this one
  /// waits in the hosts'.
  KOKKOS_FORCEINLINE_FUNCTION bool has_launched_instead(int peer) const {
    return !Arch::on_device && m_workspace.is_hosts_only &&
           load_relaxed(status_of(m_workspace.status_page, peer).launched_number) >= m_call.number;
  }

  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t* poison() const {
    return reinterpret_cast<std::uint64_t*>(m_workspace.base);
  }

  KOKKOS_FORCEINLINE_FUNCTION void fail(Fault fault, int other, std::uint64_t expected,
                                        std::uint64_t seen) const {
    const Activity activity = m_call.number != 0 ? Activity::Collective : Activity::TeamCollective;
    post_fatal_failure(m_workspace.status_page,
                       {activity, fault, other, expected, seen, signature()});
    Arch::store(poison(), std::uint64_t{1}, MemoryOrder::Relaxed, MemoryScope::Device);
  }

  const Workspace& m_workspace;
  std::byte* m_memory;
  CallId m_call;
};

}  // namespace Irida::Impl
