#pragma once

#include <impl/heap/Irida_Translate.hpp>
#include <impl/runtime/Irida_Workspace.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// Identifies a collective call.
struct CallId {
  std::uint64_t signature;  ///< equal on ranks that make the same call
  std::uint64_t number;     ///< counts host-level calls; 0 inside a user's kernel
};

/// Where a lane's parts are, and how its waits end.
class LaneSite {
 public:
  KOKKOS_FORCEINLINE_FUNCTION LaneSite(const Workspace& space, int index, CallId call)
      : m_space(space),
        m_memory(space.base + Workspace::margin + index * space.lane_bytes),
        m_call(call) {}

  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return m_space.rank; }
  KOKKOS_FORCEINLINE_FUNCTION int size() const { return m_space.peers.size; }
  KOKKOS_FORCEINLINE_FUNCTION const Workspace& space() const { return m_space; }
  KOKKOS_FORCEINLINE_FUNCTION std::byte* memory() const { return m_memory; }
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t signature() const { return m_call.signature; }
  KOKKOS_FORCEINLINE_FUNCTION LaneHead& head() const {
    return *reinterpret_cast<LaneHead*>(m_memory);
  }

  KOKKOS_FORCEINLINE_FUNCTION Header* mailbox(int sender, std::uint64_t exchange) const {
    return reinterpret_cast<Header*>(m_memory + m_space.mailboxes_offset) +
           2 * std::int64_t{sender} + (exchange & 1);
  }

  /// The same place on `rank`.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* on(int rank, T* local) const {
    return shifted(local, here(m_space.peers.offsets)[rank]);
  }

  /// After a failure the lanes are out of step, and calls that were already queued must not run.
  KOKKOS_FORCEINLINE_FUNCTION bool is_poisoned() const {
    return Arch::load(poison(), MemoryOrder::Relaxed, MemoryScope::Device) != 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool was_refused_by(int peer) const {
    return m_call.number != 0 && peek(status_of(m_space.board, peer).refused_call) == m_call.number;
  }

  /// Polls until read() gives a flag from `other` of at least `wanted`. False after failing.
  template <class Read>
  KOKKOS_FORCEINLINE_FUNCTION bool await(int other, std::uint64_t wanted, const Read& read) const {
    std::uint64_t seen = 0;
    const Outcome outcome = poll(
        m_space.board,
        [&] {
          seen = read();
          return seen >= wanted;
        },
        [&] { return was_refused_by(other); });
    if (outcome == Outcome::Arrived) [[likely]]
      return true;
    give_up(outcome, other, wanted, seen);
    return false;
  }

  /// Polls `source` until `packet` is the one from `other` with the number `wanted`. It belongs to
  /// `exchange`, or is its header. False after failing.
  KOKKOS_FORCEINLINE_FUNCTION bool await_packet(Packet& packet, const Packet* source, int other,
                                                std::uint64_t wanted,
                                                std::uint64_t exchange) const {
    const Outcome outcome = poll(
        m_space.board,
        [&] {
          packet = Arch::load_packet(source);
          return packet.has_number(wanted);
        },
        [&] {
          // A rank that is in another call may never send this packet. The thread that reads its
          // header cannot say so while it is this thread, or on an AMD GPU in this one's wavefront.
          const Packet header = Arch::load_packet(&mailbox(other, exchange)->call);
          if (header.has_number(exchange)) agrees(other, header.data());
          return was_refused_by(other);
        });
    if (outcome == Outcome::Arrived) [[likely]]
      return true;
    give_up(outcome, other, wanted, packet.number(wanted));
    return false;
  }

  /// Whether `other` is in this call too. False after failing.
  KOKKOS_FORCEINLINE_FUNCTION bool agrees(int other, std::uint64_t their_signature) const {
    if (their_signature == signature()) [[likely]]
      return true;
    fail(Fault::Disagreed, other, signature(), their_signature);
    return false;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t* poison() const {
    return reinterpret_cast<std::uint64_t*>(m_space.base);
  }

  KOKKOS_FORCEINLINE_FUNCTION void give_up(Outcome outcome, int other, std::uint64_t wanted,
                                           std::uint64_t seen) const {
    fail(outcome == Outcome::TimedOut   ? Fault::TimedOut
         : outcome == Outcome::Hopeless ? Fault::Refused
                                        : Fault::Abandoned,
         other, wanted, seen);
  }

  KOKKOS_FORCEINLINE_FUNCTION void fail(Fault fault, int other, std::uint64_t expected,
                                        std::uint64_t seen) const {
    const Activity activity = m_call.number != 0 ? Activity::Collective : Activity::TeamCollective;
    post_fatal_failure(m_space.board, {activity, fault, other, expected, seen, signature()});
    Arch::store(poison(), std::uint64_t{1}, MemoryOrder::Relaxed, MemoryScope::Device);
  }

  const Workspace& m_space;
  std::byte* m_memory;
  CallId m_call;
};

}  // namespace Irida::Impl
