#pragma once

// The low-latency protocol, for short messages on a GPU, where the time of a call is that of its
// instructions and fences.
//
// Each 8-byte word of data travels in a Packet, which carries its own flag, so no fence is needed.
// Each rank has a row of packets on every other rank. A round is one handshake of the channel,
// under the rules in Irida_TeamChannel.hpp: every rank sends every other a header, and waits for
// theirs. So no rank gets two rounds ahead, and two sets of rows are enough. The header goes to the
// channel's usual inbox, so that a rank in another call is noticed whatever protocol that uses.
//
// Packets have memory of their own, so old data can never pass for a flag. But a packet holds only
// 32 bits of the number of its round, and a place that only long messages use could keep an old
// number until that came up again. So now and then a round also renumbers the places it left idle.

#include <impl/copy/Irida_Workers.hpp>
#include <impl/runtime/Irida_Channel.hpp>

#include <cstdint>

namespace Irida::Impl {

/// One round on one channel, for a team of any size. All of its threads make one, and call send(),
/// then any of the functions that receive, and then finish().
template <class Team>
class PacketRound {
 public:
  KOKKOS_FORCEINLINE_FUNCTION PacketRound(const Team& team, const Channel& channel)
      : m_team(team), m_channel(channel) {}

  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return m_channel.rank(); }
  KOKKOS_FORCEINLINE_FUNCTION int size() const { return m_channel.size(); }
  KOKKOS_FORCEINLINE_FUNCTION auto workers() const { return workers_of(m_team); }

  /// Sends `words` words to each other rank for which goes_to(other) is true; load(other, word)
  /// gives them. It ends with a team barrier, after which their source may be overwritten.
  /// A round without words is a barrier, which also releases and acquires earlier writes.
  template <class GoesTo, class Load>
  KOKKOS_FORCEINLINE_FUNCTION void send(int words, const GoesTo& goes_to, const Load& load) {
    m_is_barrier = words == 0;
    // A thread's first loads do not depend on each other, so together they take the time of one.
    const int shift = shift_for(words);
    int place = workers().index;
    IRIDA_IMPL_UNROLL(1)
    do {
      const int other = other_at(min(place >> shift, size() - 1));
      const int word = place & ((1 << shift) - 1);
      const bool sends = other != rank() && word < words && goes_to(other);
      const std::uint64_t data = sends ? load(other, word) : 0;
      const std::ptrdiff_t distance = pointer_here(m_channel.workspace().peers.offsets)[other];
      if (place == workers().index) read_counts();
      if (sends && m_ok)
        Arch::store_packet(add_bytes(inbox(rank(), word), distance), Packet::of(m_round, data));
      place += workers().count;
    } while (place < (size() - 1) << shift);
    for_each_header([&](int other) {
      Packet* target = m_channel.on(other, header(rank()));
      if (m_is_barrier) Arch::fence(MemoryOrder::Release, MemoryScope::System);
      if (m_ok) Arch::store_packet(target, Packet::of(m_handshake, m_channel.signature()));
    });
    // Rounds alternate between two sets of rows, so two rounds in a row renumber.
    if (m_round % Workspace::rounds_per_renumbering < 2 && m_ok) [[unlikely]] {
      for_each_place(
          1 << row_shift(), [](int) { return true; },
          [&](int other, int word) {
            if (word >= words || !goes_to(other))
              Arch::store_packet(m_channel.on(other, inbox(rank(), word)), Packet::of(m_round, 0));
          });
    }
    m_team.team_barrier();
    if (workers().index == 0) {
      m_channel.head().handshakes = m_handshake;
      m_channel.head().packet_rounds = m_round;
    }
  }

  /// Calls store(other, word, data) for each word from the other ranks that comes_from(other).
  template <class ComesFrom, class Store>
  KOKKOS_FORCEINLINE_FUNCTION void receive_each(int words, const ComesFrom& comes_from,
                                                const Store& store) {
    for_each_place(words, comes_from, [&](int other, int word) {
      Packet packet{};
      await(packet, inbox(other, word), other, m_round);
      if (m_ok) store(other, word, packet.data());
    });
  }

  /// The calling thread receives the words from `first_word` on of the ranks from `first_rank` on,
  /// as far as those are other ranks below `end_rank`. It polls all of these places at once, since
  /// one after the other they would each take a trip to the cache. False if the round has failed.
  template <int Ranks, int Words>
  KOKKOS_FORCEINLINE_FUNCTION bool receive(std::uint64_t (&data)[Ranks][Words], int first_rank,
                                           int end_rank, int first_word) {
    const auto is_sender = [&](int other) { return other < end_rank && other != rank(); };
    for (unsigned polls = 1; m_ok; ++polls) {
      Packet packets[Ranks][Words];
      for (int k = 0; k < Ranks; ++k) {
        for (int w = 0; w < Words; ++w) {
          packets[k][w] = Packet::of(m_round, 0);
          if (is_sender(first_rank + k))
            packets[k][w] = Arch::load_packet(inbox(first_rank + k, first_word + w));
        }
      }
      bool arrived = true;
      for (int k = 0; k < Ranks; ++k) {
        for (int w = 0; w < Words; ++w) {
          arrived &= packets[k][w].has_number(m_round);
          data[k][w] = packets[k][w].data();
        }
      }
      if (arrived) break;
      if (polls < Arch::quick_polls) continue;
      // A longer wait must be a bounded one.
      IRIDA_IMPL_UNROLL(1)
      for (int place = 0; place < Ranks * Words; ++place) {
        const int other = first_rank + place / Words;
        Packet packet{};
        if (is_sender(other))
          await(packet, inbox(other, first_word + place % Words), other, m_round);
      }
    }
    return m_ok;
  }

  /// Waits for all headers. It ends with a team barrier, and tells all threads alike whether the
  /// round has succeeded.
  KOKKOS_FORCEINLINE_FUNCTION bool finish() {
    for_each_header([&](int other) {
      Packet packet{};
      await(packet, header(other), other, m_handshake);
      m_ok = m_ok && m_channel.agrees(other, packet.data());
      if (m_is_barrier)
        static_cast<void>(
            Arch::load(&header(other)->low, MemoryOrder::Acquire, MemoryScope::System));
    });
    return all_in_team(m_team, m_ok);
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION int row_shift() const { return m_channel.workspace().packet_shift; }

  KOKKOS_FORCEINLINE_FUNCTION void read_counts() {
    m_handshake = m_channel.head().handshakes + 1;
    m_round = m_channel.head().packet_rounds + 1;
    m_ok = !m_channel.is_poisoned();
  }

  /// The threads share *places*, of which each rank has 2 to this power, the next rank's first.
  KOKKOS_FORCEINLINE_FUNCTION static int shift_for(int words) {
    return Kokkos::Experimental::bit_width_builtin(static_cast<unsigned>(max(words - 1, 0)));
  }
  KOKKOS_FORCEINLINE_FUNCTION int other_at(int step) const {
    return wrap(rank() + 1 + step, size());
  }

  /// Where this rank receives a word, or the header, of `sender`.
  KOKKOS_FORCEINLINE_FUNCTION Packet* inbox(int sender, int word) const {
    auto* rows =
        reinterpret_cast<Packet*>(m_channel.memory() + m_channel.workspace().packets_offset);
    return rows + (((2 * sender + static_cast<int>(m_round & 1)) << row_shift()) + word);
  }
  KOKKOS_FORCEINLINE_FUNCTION Packet* header(int sender) const {
    return &m_channel.header_inbox(sender, m_handshake)->call;
  }

  /// Shares out the calls of visit(other, word), for the other ranks that takes_part(other).
  template <class TakesPart, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_place(int words, const TakesPart& takes_part,
                                                  const Visit& visit) const {
    const int shift = shift_for(words);
    IRIDA_IMPL_UNROLL(1)
    for (int place = workers().index; place < (size() - 1) << shift; place += workers().count) {
      const int other = other_at(place >> shift);
      const int word = place & ((1 << shift) - 1);
      if (word < words && takes_part(other)) visit(other, word);
    }
  }

  /// The team's last threads take the headers, since its first ones take the data.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_header(const Visit& visit) const {
    IRIDA_IMPL_UNROLL(1)
    for (int other = workers().count - 1 - workers().index; other < size();
         other += workers().count) {
      if (other != rank()) visit(other);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void await(Packet& packet, const Packet* source, int other,
                                         std::uint64_t number) {
    m_ok = m_ok && m_channel.await_packet(packet, source, other, number, m_handshake);
  }

  const Team& m_team;
  const Channel& m_channel;
  std::uint64_t m_handshake = 0;
  std::uint64_t m_round = 0;
  bool m_ok = true;  ///< false once this thread knows of a failure
  bool m_is_barrier = false;
};

}  // namespace Irida::Impl
