#pragma once

// The low-latency protocol: OneShot for short messages on a GPU, where the time of a call is that
// of its instructions and fences.
//
// Each 8-byte word of data travels in a Packet, which carries its own flag, so no fence is needed.
// A call is one handshake of the channel, under the rules in Irida_TeamChannel.hpp. Each rank has a
// row of packets on every other rank, and a thread sends a few words of one row and receives as
// many. The last word of a row is the header. It goes to the channel's usual header inbox, so that
// a rank in another call is noticed even if that call uses the tile loop.
//
// Packets have memory of their own, so old data can never pass for a flag. But a packet holds only
// 32 bits of the number of its round, and a place that only long messages use could keep an old
// number until that came up again. So now and then a round also renumbers the places it left idle.
//
// Elements are always numbered with the last index fastest, so the ranks need not agree on that.

#include <impl/dense/Irida_Plan.hpp>

#include <cstdint>

namespace Irida::Impl {

/// A step that the low-latency protocol can stand in for.
template <class Step>
concept LowLatencyStep =
    requires(const Step& step) { step.combine_rows(Workers<true>{}, nullptr, 0, 0); };

/// What a team has received, in shared memory or LDS: a row of words from each rank.
struct PacketRows {
  alignas(Workspace::margin) std::uint64_t words[Workspace::packets];
  RankBuffers rows[max_gpu_peers];
};

/// Up to 8 bytes of a block, at the byte `offset` that they would have if it had no gaps. `Whole`
/// says that they are known to be a whole, aligned word of a view without gaps.
template <bool Whole, int MaxRank>
struct BlockWord {
  const Operand<MaxRank>& operand;
  int block;
  std::int64_t offset;
  int bytes;

  /// Returns the word, or if `Write` stores `word` there.
  template <bool Write>
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t move(std::uint64_t word) const {
    std::byte* data = operand.block.data + block * operand.block_stride;
    if constexpr (Whole) {
      std::uint64_t& whole = reinterpret_cast<Raw<std::uint64_t>*>(data + offset)->bits;
      return Write ? whole = word : whole;
    } else {
      return move_parts<Write>(data, word);
    }
  }

 private:
  template <bool Write>
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t move_parts(std::byte* data, std::uint64_t word) const {
    const bool dense = operand.is_dense(Order::LastFastest);
    const bool halves = (operand.block.alignment_bits() | address_of(data)) % 4 == 0;
    const std::int64_t size = operand.block.element_bytes;
    IRIDA_IMPL_UNROLL(1)
    for (int b = 0; b < bytes; b += halves ? 4 : 1) {
      const std::int64_t at = offset + b;
      std::byte* part =
          data +
          (dense ? at : operand.block.row_at(at / size, Order::LastFastest).offset + at % size);
      word |= halves ? move_part<Write, std::uint32_t>(part, word, b)
                     : move_part<Write, std::uint8_t>(part, word, b);
    }
    return word;
  }

  /// GPUs are little-endian.
  template <bool Write, class Part>
  KOKKOS_FORCEINLINE_FUNCTION static std::uint64_t move_part(std::byte* at, std::uint64_t word,
                                                             int byte) {
    Part& part = reinterpret_cast<Raw<Part>*>(at)->bits;
    if (Write) part = static_cast<Part>(word >> (8 * byte));
    return Write ? 0 : std::uint64_t{part} << (8 * byte);
  }
};

/// One call on one channel. All threads of the team make one, and call run().
template <bool Whole, class Team, int MaxRank>
struct LowLatencyRound {
  const Team& team;
  const Channel& channel;
  const Plan<MaxRank>& plan;
  std::int64_t first;  ///< the first element of each block that falls to this channel
  PacketRows& shared;

  Workers<Arch::on_device> workers = workers_of(team);
  CollectiveTraits traits = plan.traits;
  int me = channel.rank();
  int length = static_cast<int>(min(plan.schedule.per_channel, plan.count - first));
  int bytes = length * static_cast<int>(plan.element_bytes);
  /// A row has room for 2^row_shift packets, of which this call uses 2^shift.
  int row_shift = channel.workspace().packet_shift;
  int shift = plan.schedule.packet_shift;
  int header_word = (1 << shift) - 1;
  /// `stride` threads share a row, and each takes every stride-th word of it. On a GPU these are
  /// real threads, and the loops over them run once. In tests, one CPU thread plays them all.
  int stride_shift = row_shift - Workspace::packets_per_thread_shift;
  int stride = 1 << stride_shift;
  int threads = channel.size() << stride_shift;

  // These five loads do not depend on each other, so together they take the time of one.
  int first_partner = min(workers.index >> stride_shift, channel.size() - 1);
  std::uint64_t first_data = data_for(first_partner, workers.index&(stride - 1));
  std::ptrdiff_t first_distance = distance_to(first_partner);
  std::uint64_t handshake = channel.head().handshakes + 1;
  std::uint64_t round = channel.head().packet_rounds + 1;
  bool poisoned = channel.is_poisoned();

  /// Returns false if a wait has failed.
  template <class Step>
  KOKKOS_FORCEINLINE_FUNCTION bool run(const Step& step) const {
    send();
    receive();
    // Rounds alternate between two sets of packets, so two rounds in a row renumber.
    if (round % Workspace::rounds_per_renumbering < 2 && !poisoned) [[unlikely]]
      renumber_idle_places();
    team.team_barrier();

    std::uint32_t flags = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int other = 0; other < channel.size(); ++other) flags |= shared.rows[other].flags;
    if (flags != 0) return false;
    if (workers.index == 0) {
      channel.head().handshakes = handshake;
      channel.head().packet_rounds = round;
    }
    if (!plan.out.present) return true;
    if (traits.reduces) {
      step.combine_rows(workers, &shared.rows[0], channel.size(), length);  // into row 0
      team.team_barrier();
    }
    write_output();
    return true;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION BlockWord<Whole, MaxRank> word_of(const Operand<MaxRank>& operand,
                                                                int block, int word) const {
    return {operand, block, first * plan.element_bytes + 8 * word, min(bytes - 8 * word, 8)};
  }
  KOKKOS_FORCEINLINE_FUNCTION int words_between(int from, int to) const {
    return traits.sends(from, to, plan.root) ? (bytes + 7) >> 3 : 0;
  }
  /// Beyond the data comes the signature, which the header carries.
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t data_for(int other, int word) const {
    if (word >= words_between(me, other)) return channel.signature();
    return word_of(plan.in, other, word).template move<false>(0);
  }
  KOKKOS_FORCEINLINE_FUNCTION std::ptrdiff_t distance_to(int other) const {
    return pointer_here(channel.workspace().peers.offsets)[other];
  }
  /// Where this rank receives `word` of the row from `sender`, or that rank's header.
  KOKKOS_FORCEINLINE_FUNCTION Packet* place_of(int sender, int word, bool is_header) const {
    auto* packets =
        reinterpret_cast<Packet*>(channel.memory() + channel.workspace().packets_offset);
    Packet* row = packets + (round & 1) * Workspace::packets + (sender << row_shift);
    return is_header ? &channel.header_inbox(sender, handshake)->call : row + word;
  }

  KOKKOS_FORCEINLINE_FUNCTION void send() const {
    IRIDA_IMPL_UNROLL(1)
    for (int thread = workers.index; thread < threads; thread += workers.count) {
      IRIDA_IMPL_ASSUME_ON_GPU(thread + workers.count >= threads);
      const int other = thread >> stride_shift;
      const int words = words_between(me, other);
      int word = thread & (stride - 1);
      std::uint64_t data = thread == workers.index ? first_data : data_for(other, word);
      const std::ptrdiff_t distance = thread == workers.index ? first_distance : distance_to(other);
      IRIDA_IMPL_UNROLL(1)
      while (true) {
        const bool is_header = word == header_word;
        if (other == me) {
          shared.words[(other << shift) + word] = data;
        } else if (!poisoned && (is_header || word < words)) {
          // A call without data is a barrier, which must also release and acquire earlier writes.
          if (plan.count == 0) Arch::fence(MemoryOrder::Release, MemoryScope::System);
          Arch::store_packet(add_bytes(place_of(me, word, is_header), distance),
                             Packet::of(is_header ? handshake : round, data));
        }
        word += stride;
        if (word > header_word) break;
        data = data_for(other, word);
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void receive() const {
    IRIDA_IMPL_UNROLL(1)
    for (int thread = workers.index; thread < threads; thread += workers.count) {
      IRIDA_IMPL_ASSUME_ON_GPU(thread + workers.count >= threads);
      const int other = thread >> stride_shift;
      const int first_word = thread & (stride - 1);
      const int words = words_between(other, me);
      std::uint64_t* received = &shared.words[other << shift];
      bool arrived = !poisoned;
      IRIDA_IMPL_UNROLL(1)
      for (int word = first_word; arrived && other != me && word <= header_word; word += stride) {
        const bool is_header = word == header_word;
        if (!is_header && word >= words) continue;
        const Packet* source = place_of(other, word, is_header);
        Packet packet{};
        arrived =
            channel.await_packet(packet, source, other, is_header ? handshake : round, handshake) &&
            (!is_header || channel.agrees(other, packet.data()));
        received[word] = packet.data();
        if (plan.count == 0)
          static_cast<void>(Arch::load(&source->low, MemoryOrder::Acquire, MemoryScope::System));
      }
      if (first_word == stride - 1) {  // this thread took the header, and reports for the row
        auto* row = reinterpret_cast<std::byte*>(received);
        shared.rows[other] = {row, row, arrived ? 0 : HandshakeFlag::failed};
      }
    }
  }

  /// Sends this round's number to the places of this rank's rows that the round has not used.
  KOKKOS_FORCEINLINE_FUNCTION void renumber_idle_places() const {
    IRIDA_IMPL_UNROLL(1)
    for (int place = workers.index; place < channel.size() << row_shift; place += workers.count) {
      const int other = place >> row_shift;
      const int word = place - (other << row_shift);
      if (other != me && word >= words_between(me, other))
        Arch::store_packet(channel.on(other, place_of(me, word, false)), Packet::of(round, 0));
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void write_output() const {
    const int places = (traits.reduces ? 1 : channel.size()) << shift;
    IRIDA_IMPL_UNROLL(1)
    for (int place = workers.index; place < places; place += workers.count) {
      const int row = place >> shift;
      const int word = place & header_word;
      if (8 * word < bytes && (traits.reduces || traits.sends(row, me, plan.root)))
        word_of(plan.out, row, word).template move<true>(shared.words[place]);
    }
  }
};

/// Whether all that this rank moves is whole, aligned words, for which the kernel has a short path.
template <int MaxRank>
bool has_whole_words(const Plan<MaxRank>& plan) {
  auto bits = static_cast<std::uintptr_t>((plan.count * plan.element_bytes) |
                                          (plan.schedule.per_channel * plan.element_bytes));
  for (const Operand<MaxRank>* operand : {&plan.in, &plan.out}) {
    if (!operand->present) continue;
    if (!operand->is_dense(Order::LastFastest)) return false;
    bits |= address_of(operand->block.data) | static_cast<std::uintptr_t>(operand->block_stride);
  }
  return bits % 8 == 0;
}

/// Runs channels `team_index`, `team_index + teams` and so on. `fallback` stands in for shared
/// memory on a CPU.
template <bool Whole, class Team, int MaxRank, class Step>
KOKKOS_FORCEINLINE_FUNCTION void run_low_latency_channels(const Team& team, int team_index,
                                                          int teams, const Workspace& workspace,
                                                          const Plan<MaxRank>& plan,
                                                          const Step& step, PacketRows* fallback) {
  auto& shared = *reinterpret_cast<PacketRows*>(
      Arch::team_shared_memory<sizeof(PacketRows)>(reinterpret_cast<std::byte*>(fallback)));
  for (int index = team_index; index < plan.schedule.channels; index += teams) {
    // The barrier lets all threads finish with the rows of the previous channel.
    if (index != team_index) team.team_barrier();
    const std::int64_t first = index * plan.schedule.per_channel;
    begin_span(workspace.status_page, team, team_index, SpanName::Transfer, TraceMark::no_peer,
               min(plan.schedule.per_channel, plan.count - first) * plan.element_bytes);
    const Channel channel(workspace, index, plan.call);
    const bool done =
        LowLatencyRound<Whole, Team, MaxRank>{team, channel, plan, first, shared}.run(step);
    end_span(workspace.status_page, team, team_index, SpanName::Transfer);
    if (!done) return;
  }
}

}  // namespace Irida::Impl
