#pragma once

// OneShot for short messages on a GPU, where a call's time is its count of instructions and fences.
//
// It is one handshake of the channel, under Irida_TeamChannel.hpp's rules, in which every word of
// data travels in a Packet, and so brings its own flag. A thread sends a few packets to one rank
// and receives as many from it. Packets have memory of their own, so no old data can pass for a
// flag. Headers go to the usual mailboxes, so a rank that is in another call is noticed whichever
// path it took.
//
// A packet holds 32 bits of the number of its round, and a place that only long messages use could
// lie idle until that number came again. So now and then a round also fills its idle places.
//
// Elements are always numbered with the last index fastest, which needs no agreement.

#include <impl/dense/Irida_Plan.hpp>

#include <cstdint>

namespace Irida::Impl {

/// A step that the low-latency protocol can stand in for.
template <class Step>
concept LowLatencyStep =
    requires(const Step& step) { step.combine_rows(Workers<true>{}, nullptr, 0, 0); };

/// A team's memory for what it has received: a row of words from each rank.
struct PacketRows {
  alignas(Workspace::margin) std::uint64_t words[Workspace::packets];
  RankBuffers rows[max_gpu_peers];
};

/// Up to 8 bytes of a block, from `offset` in the numbering of its elements. They are `Whole` if
/// they are known to be an aligned word of a view without gaps.
template <bool Whole, int MaxRank>
struct BlockWord {
  const Operand<MaxRank>& operand;
  int block;
  std::int64_t offset;
  int bytes;

  /// Reads the word, or writes `word`.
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

/// Gives the number `round` to the places in this rank's rows on the others that the round leaves
/// idle. words_to(rank) is how many it uses there.
template <class Workers, class WordsTo>
KOKKOS_FORCEINLINE_FUNCTION void renumber_idle_places(Workers workers, const Channel& channel,
                                                      Packet* my_row, std::uint64_t round,
                                                      const WordsTo& words_to) {
  const int row_shift = channel.workspace().packet_shift;
  IRIDA_IMPL_UNROLL(1)
  for (int place = workers.index; place < channel.size() << row_shift; place += workers.count) {
    const int other = place >> row_shift;
    const int word = place - (other << row_shift);
    if (other != channel.rank() && word >= words_to(other))
      Arch::store_packet(channel.on(other, my_row + word), Packet::of(round, 0));
  }
}

/// Runs one channel. `fallback` is the team's memory on a CPU.
template <bool Whole, class Team, int MaxRank, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_low_latency(const Team& team, const Channel& channel,
                                                 const Plan<MaxRank>& plan, std::int64_t first,
                                                 const Step& step, PacketRows* fallback) {
  auto& shared = *reinterpret_cast<PacketRows*>(
      Arch::team_shared_memory<sizeof(PacketRows)>(reinterpret_cast<std::byte*>(fallback)));
  const auto workers = workers_of(team);
  const CollectiveTraits traits = plan.traits;
  const int me = channel.rank();
  const int shift = plan.schedule.packet_shift;
  const int header_word = (1 << shift) - 1;
  const int row_shift = channel.workspace().packet_shift;
  // A thread takes every stride-th word of one rank's row. On a GPU, each is a real thread, so the
  // loops over them run once. They repeat only in the tests, where one CPU thread plays a team.
  const int stride_shift = row_shift - Workspace::packets_per_thread_shift;
  const int stride = 1 << stride_shift;
  const int threads = channel.size() << stride_shift;
  const auto length = static_cast<int>(min(plan.schedule.per_channel, plan.count - first));
  const int bytes = length * static_cast<int>(plan.element_bytes);
  const auto word_of = [&](const Operand<MaxRank>& operand, int block, int word) {
    return BlockWord<Whole, MaxRank>{operand, block, first * plan.element_bytes + 8 * word,
                                     min(bytes - 8 * word, 8)};
  };
  const auto words_between = [&](int from, int to) {
    return traits.sends(from, to, plan.root) ? (bytes + 7) >> 3 : 0;
  };
  const auto words_to = [&](int other) { return words_between(me, other); };
  const auto data_for = [&](int other, int word) {
    return word < words_to(other) ? word_of(plan.in, other, word).template move<false>(0)
                                  : channel.signature();
  };

  // These loads do not depend on each other, and so take the time of one.
  const int first_other = min(workers.index >> stride_shift, channel.size() - 1);
  std::uint64_t data = data_for(first_other, workers.index & (stride - 1));
  std::ptrdiff_t distance = pointer_here(channel.workspace().peers.offsets)[first_other];
  const std::uint64_t handshake = channel.head().handshakes + 1;
  const std::uint64_t round = channel.head().packet_rounds + 1;
  const bool poisoned = channel.is_poisoned();

  auto* packets = reinterpret_cast<Packet*>(channel.memory() + channel.workspace().packets_offset) +
                  (round & 1) * Workspace::packets;
  const auto row_from = [&](int sender) { return packets + (sender << row_shift); };
  const auto header_from = [&](int sender) {
    return &channel.header_inbox(sender, handshake)->call;
  };

  IRIDA_IMPL_UNROLL(1)
  for (int thread = workers.index; thread < threads; thread += workers.count) {
    IRIDA_IMPL_ASSUME_ON_GPU(thread + workers.count >= threads);
    const int other = thread >> stride_shift;
    int word = thread & (stride - 1);
    if (thread != workers.index) {
      data = data_for(other, word);
      distance = pointer_here(channel.workspace().peers.offsets)[other];
    }
    const int words = words_to(other);
    IRIDA_IMPL_UNROLL(1)
    while (true) {
      const bool is_header = word == header_word;
      if (other == me) {
        shared.words[(other << shift) + word] = data;
      } else if (!poisoned && (is_header || word < words)) {
        if (plan.count == 0) Arch::fence(MemoryOrder::Release, MemoryScope::System);  // a barrier
        Arch::store_packet(add_bytes(is_header ? header_from(me) : row_from(me) + word, distance),
                           Packet::of(is_header ? handshake : round, data));
      }
      word += stride;
      if (word > header_word) break;
      data = data_for(other, word);
    }
  }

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
      const Packet* source = is_header ? header_from(other) : row_from(other) + word;
      Packet packet{};
      arrived =
          channel.await_packet(packet, source, other, is_header ? handshake : round, handshake) &&
          (!is_header || channel.agrees(other, packet.data()));
      received[word] = packet.data();
      if (plan.count == 0)
        static_cast<void>(Arch::load(&source->low, MemoryOrder::Acquire, MemoryScope::System));
    }
    if (first_word == stride - 1) {  // the header was its last
      auto* row = reinterpret_cast<std::byte*>(received);
      shared.rows[other] = {row, row, arrived ? 0 : HandshakeFlag::failed};
    }
  }
  if (round % Workspace::rounds_per_renumbering < 2 && !poisoned) [[unlikely]]  // each parity
    renumber_idle_places(workers, channel, row_from(me), round, words_to);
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
    step.combine_rows(workers, &shared.rows[0], channel.size(), length);
    team.team_barrier();
  }
  const int places = (traits.reduces ? 1 : channel.size()) << shift;
  IRIDA_IMPL_UNROLL(1)
  for (int place = workers.index; place < places; place += workers.count) {
    const int row = place >> shift;
    const int word = place & header_word;
    if (8 * word < bytes && (traits.reduces || traits.sends(row, me, plan.root))) {
      word_of(plan.out, row, word).template move<true>(shared.words[place]);
    }
  }
  return true;
}

/// Whether every word that this rank moves is whole, which keeps the kernel short.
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

template <bool Whole, class Team, int MaxRank, class Step>
KOKKOS_FORCEINLINE_FUNCTION void run_low_latency_channels(const Team& team, int team_index,
                                                          int teams, const Workspace& workspace,
                                                          const Plan<MaxRank>& plan,
                                                          const Step& step, PacketRows* fallback) {
  for (int index = team_index; index < plan.schedule.channels; index += teams) {
    if (index != team_index)
      team.team_barrier();  // all threads are done with the last channel's rows
    const std::int64_t first = index * plan.schedule.per_channel;
    begin_span(workspace.status_page, team, team_index, SpanName::Transfer, TraceMark::no_peer,
               min(plan.schedule.per_channel, plan.count - first) * plan.element_bytes);
    const bool done = run_low_latency<Whole>(team, Channel(workspace, index, plan.call), plan,
                                             first, step, fallback);
    end_span(workspace.status_page, team, team_index, SpanName::Transfer);
    if (!done) return;
  }
}

}  // namespace Irida::Impl
