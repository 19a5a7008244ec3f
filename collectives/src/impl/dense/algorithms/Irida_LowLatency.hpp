#pragma once

// OneShot in the low-latency protocol of Irida_PacketRound.hpp. Data goes from the input through
// registers into packets, and from those into the output. Elements are always numbered with the
// last index fastest, so the ranks need not agree on that.

#include <impl/dense/Irida_Plan.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_PacketRound.hpp>

#include <cstdint>
#include <optional>

namespace Irida::Impl {

/// A step that has a form for the low-latency protocol.
template <class Step>
concept LowLatencyStep = Step::has_packet_form;

/// Up to 8 bytes of a block, at the byte `offset` that they would have if it had no gaps.
template <int MaxRank>
struct BlockWord {
  const Operand<MaxRank>& operand;
  int block;
  std::int64_t offset;
  int bytes;

  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t load() const { return move<false>(0); }
  KOKKOS_FORCEINLINE_FUNCTION void store(std::uint64_t word) const { move<true>(word); }

 private:
  template <bool Write>
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t move(std::uint64_t word) const {
    std::byte* data = operand.block.data + block * operand.block_stride;
    const bool dense = operand.is_dense(Order::LastFastest);
    const std::uintptr_t bits = (address_of(data) + offset) | bytes;
    if (dense && bits % 8 == 0) [[likely]]
      return move_part<Write, std::uint64_t>(data + offset, word, 0);

    const bool halves = (dense ? bits : bits | operand.block.alignment_bits()) % 4 == 0;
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

/// The usual short message, whose kernel has little to read and few cases: its blocks have no gaps,
/// are aligned to words, and end on a word or half of one.
struct PlainPlan {
  struct Blocks {
    std::byte* data;
    std::int64_t block_stride;
    bool present;
  };

  CallId call;
  Blocks in;
  Blocks out;
  int count;
  int per_channel;
  int element_bytes;
  int root;
  CollectiveTraits traits;
  bool in_place;

  template <int MaxRank>
  static std::optional<PlainPlan> of(const Plan<MaxRank>& plan) {
    const std::int64_t size = plan.element_bytes;
    auto bits =
        static_cast<std::uintptr_t>(2 * plan.count * size | plan.schedule.per_channel * size);
    for (const Operand<MaxRank>* view : {&plan.in, &plan.out}) {
      if (view->present && !view->is_dense(Order::LastFastest)) return std::nullopt;
      if (view->present)
        bits |= address_of(view->block.data) | static_cast<std::uintptr_t>(view->block_stride);
    }
    if (bits % 8 != 0 || (size % 8 != 0 && 8 % size != 0)) return std::nullopt;
    return PlainPlan{plan.call,
                     {plan.in.block.data, plan.in.block_stride, plan.in.present},
                     {plan.out.block.data, plan.out.block_stride, plan.out.present},
                     static_cast<int>(plan.count),
                     static_cast<int>(plan.schedule.per_channel),
                     static_cast<int>(size),
                     plan.root,
                     plan.traits,
                     plan.in_place};
  }
};

/// The BlockWord of a PlainPlan.
struct PlainWord {
  std::byte* at;
  bool is_whole;

  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t load() const {
    return is_whole ? reinterpret_cast<Raw<std::uint64_t>*>(at)->bits
                    : reinterpret_cast<Raw<std::uint32_t>*>(at)->bits;
  }
  KOKKOS_FORCEINLINE_FUNCTION void store(std::uint64_t word) const {
    if (is_whole) {
      reinterpret_cast<Raw<std::uint64_t>*>(at)->bits = word;
    } else {
      reinterpret_cast<Raw<std::uint32_t>*>(at)->bits = static_cast<std::uint32_t>(word);
    }
  }
};

template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION BlockWord<MaxRank> word_at(const Operand<MaxRank>& view, int block,
                                                       std::int64_t offset, int bytes) {
  return {view, block, offset, bytes};
}
KOKKOS_FORCEINLINE_FUNCTION PlainWord word_at(const PlainPlan::Blocks& view, int block,
                                              std::int64_t offset, int bytes) {
  return {view.data + block * view.block_stride + offset, bytes == 8};
}

/// Copies `length` elements of every block, from element `first` on.
template <class Team, class PlanType>
KOKKOS_FORCEINLINE_FUNCTION void move_in_packets(PacketRound<Team>& round, const PlanType& plan,
                                                 std::int64_t first, int length) {
  const int me = round.rank();
  const int bytes = length * static_cast<int>(plan.element_bytes);
  const int words = (bytes + 7) >> 3;
  const auto word_of = [&](const auto& operand, int block, int word) {
    return word_at(operand, block, first * plan.element_bytes + 8 * word, min(bytes - 8 * word, 8));
  };
  round.send(
      words, [&](int to) { return plan.traits.sends(me, to, plan.root); },
      [&](int to, int word) { return word_of(plan.in, to, word).load(); });
  if (plan.in.present && plan.out.present && !plan.in_place) {
    IRIDA_IMPL_UNROLL(1)
    for (int word = round.workers().index; word < words; word += round.workers().count)
      word_of(plan.out, me, word).store(word_of(plan.in, me, word).load());
  }
  round.receive_each(
      words, [&](int from) { return plan.traits.sends(from, me, plan.root); },
      [&](int from, int word, std::uint64_t data) {
        // Between nodes, a broadcast within the group may have receivers that need no copy.
        if (plan.out.present) word_of(plan.out, from, word).store(data);
      });
}

/// The same for a reduction. A thread combines one *unit* of all ranks: a word that holds whole
/// elements, or else one element in as many words as it needs.
template <class T, class Team, class PlanType, class Op>
KOKKOS_FORCEINLINE_FUNCTION void reduce_in_packets(PacketRound<Team>& round, const PlanType& plan,
                                                   std::int64_t first, int length, const Op& op) {
  using Partial = Accumulator<T, Op>;
  constexpr int size = sizeof(T);
  constexpr int unit_elements = 8 % size == 0 ? 8 / size : 1;
  constexpr int unit_bytes = unit_elements * size;
  constexpr int unit_words = divide_up(size, 8);
  constexpr int ranks_at_once = 4 / unit_words;
  const int me = round.rank();
  const int units = divide_up(length, unit_elements);
  const auto word_of = [&](const auto& operand, int block, int unit, int word) {
    const int at = unit * unit_bytes + 8 * word;
    return word_at(operand, block, first * size + at,
                   min(min(length * size - at, unit_bytes - 8 * word), 8));
  };
  round.send(
      units * unit_words, [&](int to) { return plan.traits.sends(me, to, plan.root); },
      [&](int to, int word) {
        return word_of(plan.in, to, word / unit_words, word % unit_words).load();
      });
  if (!plan.out.present) return;

  const int senders = plan.traits.contributors(me, round.size());
  IRIDA_IMPL_UNROLL(1)
  for (int unit = round.workers().index; unit < units; unit += round.workers().count) {
    std::uint64_t own[unit_words];
    for (int w = 0; w < unit_words; ++w) own[w] = word_of(plan.in, me, unit, w).load();
    Partial partial[unit_elements] = {};
    if constexpr (has_init<Op>) {
      for (Partial& value : partial) value = op.init;
    }
    IRIDA_IMPL_UNROLL(1)
    for (int from = 0; from < senders; from += ranks_at_once) {
      std::uint64_t words[ranks_at_once][unit_words];
      if (!round.receive(words, from, senders, unit * unit_words)) return;
      for (int k = 0; k < ranks_at_once; ++k) {
        for (int w = 0; w < unit_words; ++w) words[k][w] = from + k == me ? own[w] : words[k][w];
        Values<T, unit_elements> values;
        __builtin_memcpy(static_cast<void*>(&values), &words[k], sizeof values);
        for (int j = 0; j < unit_elements; ++j) {
          if (from + k >= senders || unit * unit_elements + j >= length) continue;
          const auto value = static_cast<Partial>(values.at[j]);
          partial[j] =
              !has_init<Op> && from + k == 0 ? value : static_cast<Partial>(op(partial[j], value));
        }
      }
    }
    Values<T, unit_elements> result;
    for (int j = 0; j < unit_elements; ++j) result.at[j] = static_cast<T>(partial[j]);
    __builtin_memcpy(&own, &result, sizeof result);
    for (int w = 0; w < unit_words; ++w) word_of(plan.out, me, unit, w).store(own[w]);
  }
}

/// Runs one channel's part of a call, from element `first` on. It ends with a team barrier, and
/// returns false if a wait has failed.
template <class Team, int MaxRank, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_low_latency(const Team& team, int track,
                                                 const Channel& channel, const Plan<MaxRank>& plan,
                                                 std::int64_t first, const Step& step) {
  PacketRound<Team> round(team, channel);
  const auto length = static_cast<int>(min(plan.schedule.per_channel, plan.count - first));
  const StatusPageHandle& status_page = channel.workspace().status_page;
  begin_span(status_page, team, track, SpanName::Transfer, TraceMark::no_peer,
             length * plan.element_bytes);
  step.in_packets(round, plan, first, length);
  const bool succeeded = round.finish();
  end_span(status_page, team, track, SpanName::Transfer);
  return succeeded;
}

/// Runs channels `team_index`, `team_index + teams` and so on of a host-level call.
template <class Team, int MaxRank, class Step>
KOKKOS_FORCEINLINE_FUNCTION void run_low_latency_channels(const Team& team, int team_index,
                                                          int teams, const Workspace& workspace,
                                                          const Plan<MaxRank>& plan,
                                                          const Step& step) {
  for (int index = team_index; index < plan.schedule.channels; index += teams) {
    if (!run_low_latency(team, team_index, Channel(workspace, index, plan.call), plan,
                         index * plan.schedule.per_channel, step))
      return;
  }
}

}  // namespace Irida::Impl
