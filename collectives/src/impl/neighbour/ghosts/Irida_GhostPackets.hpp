#pragma once

// The low-latency protocol of a small gather among GPUs, which would otherwise spend a third of its
// time on a release and the wait for its flag.
//
// Each 4 bytes of the message travel in a word that carries its own flag, as in Irida_Packet.hpp.
// So nothing is fenced, and a thread unpacks its cells as soon as they are there. A chunk's
// signature is a packet too, and stands in for its Signal.
//
// Packets have two inboxes of their own, of twice the usual size, and their own count of calls. The
// argument in Irida_GhostKernel.hpp thus holds for them, and old data can never pass for a flag.
// Only calls with the types that the plan was made with use them. So every word that is read was
// last written two such calls ago, and 32 bits of the count are enough.

#include <impl/neighbour/ghosts/Irida_GhostJob.hpp>

namespace Irida::Impl {

/// The packets of one direction of a chunk, in one call.
class ChunkPackets {
 public:
  /// `message` is the chunk's outbox or inbox.
  KOKKOS_FORCEINLINE_FUNCTION ChunkPackets(const Chunk& chunk, std::byte* message,
                                           std::uint64_t call)
      : m_chunk(chunk), m_message(message), m_call(call) {}

  KOKKOS_FORCEINLINE_FUNCTION void post_signature(std::uint64_t signature) const {
    Arch::store_packet(packet_of_signal(), Packet::of(m_call, signature));
  }

  /// Returns whether the signature came, and is that of the same call. `signals` is how many calls
  /// the chunk has made without packets.
  KOKKOS_FORCEINLINE_FUNCTION bool await_signature(const Channel& channel,
                                                   std::uint64_t signals) const {
    // A neighbour that is in another call posts a Signal instead.
    const Signal& instead = m_chunk.signal_in(m_message, signals + 1);
    std::uint64_t signature = 0;
    const bool arrived = await(channel, [&] {
      const bool has_signalled =
          load_relaxed(instead.flag) > signals && poll_flag(&instead.flag) > signals;
      if (has_signalled) acquire_after_polling();
      const Packet packet = Arch::load_packet(packet_of_signal());
      if (!packet.has_number(m_call) && !has_signalled) return false;
      signature = packet.has_number(m_call) ? packet.data() : instead.signature;
      return true;
    });
    return arrived && channel.agrees(m_chunk.other, signature);
  }

  /// Does a copy that was meant for the inbox of even calls, to packets or, if it `receives`, from
  /// them. Its cells must consist of aligned units of 4 bytes.
  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void copy(Workers<Interleaved> workers, const BoxCopy& box,
                                        const Channel& channel, bool receives) const {
    const int shift =
        (box.to.alignment_bits() | box.from.alignment_bits() | box.cell_bytes) % 8 == 0 ? 3 : 2;
    const std::uint32_t units_per_cell = box.cell_bytes >> shift;
    const std::uint32_t units = box.extent[0] * box.extent[1] * box.extent[2] * units_per_cell;
    IRIDA_IMPL_UNROLL(1)
    for (std::uint32_t unit = workers.index; unit < units; unit += workers.count) {
      const std::uint32_t cell = units_per_cell == 1 ? unit : unit / units_per_cell;
      const std::uint32_t row = cell / box.extent[2];
      const std::uint32_t i = row / box.extent[1];
      const auto place_in = [&](const CellLayout& side) {
        return side.data + side.offset(i, row - i * box.extent[1], 0) +
               side.listed_offset(cell - row * box.extent[2]) +
               ((unit - cell * units_per_cell) << shift);
      };
      std::byte* to = place_in(box.to);
      const std::byte* from = place_in(box.from);
      if (!receives) {
        send(packet_of(to), from, shift == 3);
      } else if (!receive(to, packet_of(from), shift == 3, channel)) {
        return;
      }
    }
  }

 private:
  /// For 4 bytes that are not aligned to 8, it is the second word of a packet.
  KOKKOS_FORCEINLINE_FUNCTION std::byte* packet_of(const std::byte* in_message) const {
    return m_message + 2 * ((1 + (m_call & 1)) * m_chunk.parity_bytes + (in_message - m_message));
  }
  KOKKOS_FORCEINLINE_FUNCTION Packet* packet_of_signal() const {
    return reinterpret_cast<Packet*>(packet_of(m_message + m_chunk.signal * sizeof(Signal)));
  }

  KOKKOS_FORCEINLINE_FUNCTION void send(std::byte* packet, const std::byte* from,
                                        bool is_whole) const {
    if (is_whole)
      return Arch::store_packet(
          reinterpret_cast<Packet*>(packet),
          Packet::of(m_call, reinterpret_cast<const Raw<std::uint64_t>*>(from)->bits));
    Arch::store(reinterpret_cast<std::uint64_t*>(packet),
                Packet::of(m_call, reinterpret_cast<const Raw<std::uint32_t>*>(from)->bits).low,
                MemoryOrder::Relaxed, MemoryScope::System);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool receive(std::byte* to, const std::byte* from, bool is_whole,
                                           const Channel& channel) const {
    Packet packet{};
    const bool arrived = await(channel, [&] {
      if (is_whole) {
        packet = Arch::load_packet(reinterpret_cast<const Packet*>(from));
      } else {
        packet.low = packet.high = load_relaxed(*reinterpret_cast<const std::uint64_t*>(from));
      }
      return packet.has_number(m_call);
    });
    if (is_whole) {
      reinterpret_cast<Raw<std::uint64_t>*>(to)->bits = packet.data();
    } else {
      reinterpret_cast<Raw<std::uint32_t>*>(to)->bits = static_cast<std::uint32_t>(packet.data());
    }
    return arrived;
  }

  template <class Arrived>
  KOKKOS_FORCEINLINE_FUNCTION bool await(const Channel& channel, const Arrived& arrived) const {
    return channel.await(m_chunk.other, m_call, [&] { return arrived() ? m_call : m_call - 1; });
  }

  const Chunk& m_chunk;
  std::byte* m_message;
  std::uint64_t m_call;
};

}  // namespace Irida::Impl
