#pragma once

// The loop for long messages whose views have gaps, differ in their layouts, or lie outside the
// heap. It cuts each block into boxes, which the channels take in turn, and so copies long rows
// whatever the layouts are. The ranks first tell each other their layouts, and then go one of three
// ways:
//
// - Direct, if all inputs or all outputs are in the heap: a box is copied once, from view to view.
//   A last handshake says that the peers have finished with this rank's views.
// - By Irida_SingleCopy.hpp, on a CPU.
// - Staged. A round packs a box for each rank into the staging buffer, makes one handshake, and
//   unpacks what the others have packed. A reduction combines those instead. It leaves the result
//   in the next round's buffer, from which it is unpacked after that round's handshake. So the
//   three stages of TwoShot work on different boxes at once, and share one handshake.
//
// A CPU packs into its own staging buffer. A GPU packs a box that has only one receiver into that
// rank's. Both keep the rules of Irida_TeamChannel.hpp. The buffers are small enough to stay in the
// cache.

#include <impl/copy/Irida_BoxCopies.hpp>
#include <impl/dense/boxes/Irida_BoxRoutes.hpp>
#include <impl/dense/boxes/Irida_SingleCopy.hpp>

#include <cstdint>
#include <type_traits>

namespace Irida::Impl {

/// What a team's threads share.
struct BoxTables {
  /// The most passes that are prepared at a time.
  static constexpr int max_passes = 16;
  /// A GPU's room for prepared copies. The end of it is a Patch, in a call that transposes.
  static constexpr std::size_t copies_bytes = 2 * max_gpu_box_ranks * sizeof(PreparedCopy);
  static constexpr std::size_t room_bytes = copies_bytes + Patch::shared_bytes;

  RankLayout mine;
  BoxGrid grid;
  /// Those that the passes pack, by their numbers. The pass after the last prepared one needs one
  /// too.
  static constexpr unsigned own_boxes = 2 * max_passes;
  OwnBox own[own_boxes];
};

/// The rounds of one channel, as a sequence of *passes*. A staged pass makes the handshake for what
/// the pass before has packed, combines that in a reduction, and then works through two lists of
/// copies: it unpacks a round and packs a later one. A direct pass is one list. A list has a copy
/// for each rank.
///
/// A GPU's threads prepare the copies of many passes at a time, one each, and where they can while
/// the first threads wait in a handshake.
template <class Team, class PlanType, class Step>
class BoxRounds {
 public:
  /// Includes a team barrier. `flags` is the OR of all ranks' LayoutFlags.
  KOKKOS_FORCEINLINE_FUNCTION BoxRounds(TeamChannel<Team>& channel, const PlanType& plan,
                                        BoxTables& tables, std::uint32_t flags)
      : m_channel(channel),
        m_tables(tables),
        m_routes{channel,     plan,  tables.mine,
                 tables.grid, flags, Step::box_form == BoxForm::Combines && plan.traits.reduces} {
    if (channel.workers().index == 0)
      tables.grid.cut(plan.in.present ? plan.in.block : plan.out.block, flags,
                      m_routes.capacity(passes_at_once()));
    channel.team().team_barrier();
  }

  /// False if a handshake has failed.
  KOKKOS_FORCEINLINE_FUNCTION bool run(const Step& step) {
    const bool is_direct = m_routes.is_direct();
    const int end = m_routes.rounds() + (is_direct ? 0 : lag());
    const int at_once = passes_at_once();
    if (!is_direct) stagger();
    int pass = at_once;  // among those that have been prepared
    int number = 0;      // among all
    IRIDA_IMPL_UNROLL(1)
    for (int round = m_channel.index(); round < end; round += channels(), ++pass, ++number) {
      const bool meets = !is_direct && number > 0;
      if (meets) {
        m_channel.post_staging();
      } else if (pass == at_once) {
        m_channel.team().team_barrier();
      }
      if (pass == at_once) {
        prepare(round, number, at_once);
        pass = 0;
      }
      if (meets) {
        if (!wait_and_combine(number, step)) return false;
      } else if (pass == 0) {
        m_channel.team().team_barrier();
      }
      // A loop, so that a kernel holds the code of the copies only once.
      IRIDA_IMPL_UNROLL(1)
      for (int list = 0; list < lists(); ++list) {
        // A reduction has used the slots by now, and other calls have after unpacking.
        if (meets && list == (m_routes.reduces ? 0 : 1)) discard_slots();
        copy(round, pass, list);
      }
    }
    return !is_direct || m_channel.handshake();
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION int channels() const { return m_routes.plan.schedule.channels; }
  KOKKOS_FORCEINLINE_FUNCTION int lists() const { return m_routes.is_direct() ? 1 : 2; }
  KOKKOS_FORCEINLINE_FUNCTION bool transposes() const {
    return BoxGrid::transposes(m_routes.flags);
  }
  /// From the round that a pass unpacks to the one that it packs.
  KOKKOS_FORCEINLINE_FUNCTION int lag() const { return (m_routes.reduces ? 2 : 1) * channels(); }

  /// Channels that start together stay in step. Then all read the memory at once, all write it, and
  /// all leave it idle in their handshakes. So for a long message they start one after the other,
  /// within about the time of a pass. The last ones have the fewest rounds.
  KOKKOS_FORCEINLINE_FUNCTION void stagger() const {
    constexpr int min_rounds = 6;
    constexpr std::uint64_t usual_clock_khz = 100'000;  // the delay need not be exact
    const int spread = m_channel.workspace().tuning.stagger_nanoseconds;
    if (spread == 0 || m_routes.rounds() < min_rounds * channels()) return;
    const auto delay = static_cast<std::uint64_t>(spread / channels()) * m_channel.index();
    const std::uint64_t start = Arch::nanoseconds(usual_clock_khz);
    while (Arch::nanoseconds(usual_clock_khz) - start < delay) Arch::pause(0);
  }

  /// Unpacking comes first, while what the others have packed is still in the cache.
  KOKKOS_FORCEINLINE_FUNCTION BoxHalf half_of(int list) const {
    return list + 1 == lists() ? BoxHalf::Pack : BoxHalf::Unpack;
  }
  KOKKOS_FORCEINLINE_FUNCTION int round_of(int list, int packed_round) const {
    return half_of(list) == BoxHalf::Pack ? packed_round : packed_round - lag();
  }

  KOKKOS_FORCEINLINE_FUNCTION int passes_at_once() const {
    if (!Arch::on_device) return 1;
    const std::size_t bytes = transposes() ? BoxTables::copies_bytes : BoxTables::room_bytes;
    return min<int>(static_cast<int>(bytes / sizeof(PreparedCopy)) / (lists() * m_channel.size()),
                    BoxTables::max_passes);
  }
  KOKKOS_FORCEINLINE_FUNCTION static std::byte* room() {
    return Arch::team_shared_memory<BoxTables::room_bytes>(nullptr);
  }

  /// For `passes` passes, of which the first has the number `first` and packs `round`. It is called
  /// after that one's post(). The team's last threads take the copies, and some others the own
  /// boxes.
  KOKKOS_FORCEINLINE_FUNCTION void prepare(int round, int first, int passes) const {
    const auto workers = m_channel.workers();
    const int number = workers.count - 1 - workers.index;
    const int own = workers.index - workers.count / 4;
    if (own >= 0 && own < passes)
      m_tables.own[(first + own) % BoxTables::own_boxes] =
          m_routes.own_box(round + own * channels());
    if constexpr (Arch::on_device) {
      const int size = m_channel.size();
      if (number >= passes * lists() * size) return;
      const int other = number % size, list = number / size % lists(),
                pass = number / size / lists();
      const BoxHalf half = half_of(list);
      const int copied = round_of(list, round + pass * channels());
      const int groups = m_routes.has_many_copies(half) ? groups_for(size, workers.count) : 1;
      PreparedCopy& prepared = reinterpret_cast<PreparedCopy*>(room())[number];
      prepared.way = PreparedCopy::Way::Nothing;
      if (m_routes.has_copy(half, copied, other))
        prepared.prepare(m_routes.copy(half, copied, other, pass), transposes(),
                         workers.count / groups);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void copy([[maybe_unused]] int round, [[maybe_unused]] int pass,
                                        int list) const {
    const int size = m_channel.size();
    const BoxHalf half = half_of(list);
    if constexpr (Arch::on_device) {
      const PreparedCopy* copies =
          reinterpret_cast<PreparedCopy*>(room()) + (pass * lists() + list) * size;
      for_each_in_groups(m_channel.workers(), size, m_routes.has_many_copies(half),
                         m_channel.partner(0),
                         [&](auto workers, int other) { copies[other].copy_in_group(workers); });
      IRIDA_IMPL_UNROLL(1)
      for (int step = 0; transposes() && step < size; ++step)
        copies[m_channel.partner(step)].copy_in_team(m_channel.team(),
                                                     room() + BoxTables::copies_bytes);
    } else {
      for (int step = 0; step < size; ++step) {
        const int other = m_channel.partner(step);
        if (m_routes.has_copy(half, round_of(list, round), other))
          copy_box(m_routes.copy(half, round_of(list, round), other, 0), transposes());
      }
    }
  }

  /// Otherwise the cache would write the used slots back to memory, to make room for the views.
  KOKKOS_FORCEINLINE_FUNCTION void discard_slots() const {
    static_assert(Workspace::margin % discarded_line_bytes == 0, "slots are whole lines");
    if (!m_channel.workspace().tuning.discards || !m_routes.pushes_to_slots() ||
        !m_routes.is_streamed())
      return;
    m_channel.team().team_barrier();
    std::byte* slots = m_channel.staging(0);
    for_each(m_channel.workers(), m_routes.result_offset() / discarded_line_bytes,
             [&](std::int64_t line) { Arch::discard_line(slots + line * discarded_line_bytes); });
  }

  /// Ends a handshake. A reduction then combines the boxes that all ranks have packed for this one.
  KOKKOS_FORCEINLINE_FUNCTION bool wait_and_combine(int number, [[maybe_unused]] const Step& step) {
    const int me = m_channel.rank();
    const OwnBox& own = m_tables.own[(number - 1) % BoxTables::own_boxes];
    // The result goes to the `out` of this rank's entry and, if it has two places, of the next one.
    const auto point_at_my_slot = [&](int other, RankBuffers& theirs) {
      if (!m_routes.reduces) return;
      theirs.in = m_routes.pushes_to_slots() ? m_channel.staging(0) + m_routes.slot_offset(other)
                                             : theirs.in + m_routes.slot_offset(me);
      theirs.out = m_channel.staging(1) + m_routes.result_offset();
      if (other == me && own.in != nullptr) theirs.in = own.in;
      if (other == me && own.out != nullptr) theirs.out = own.out;
    };
    if (!m_channel.wait_for_staging(point_at_my_slot)) return false;
    if constexpr (Step::box_form == BoxForm::Combines) {
      const PlanType& plan = m_routes.plan;
      if (own.length == 0 || !(m_routes.shares() || plan.out.present)) return true;
      const bool has_two_places =
          own.out != nullptr && m_routes.shares() && !plan.traits.to_root && m_channel.size() > 1;
      const Tile<PlanType> tile{
          plan, plan.order, Flow::Pull, 0, own.length, 0, nullptr, nullptr, has_two_places ? 2 : 1};
      return run_step(m_channel, tile, step);
    }
    return true;
  }

  TeamChannel<Team>& m_channel;
  BoxTables& m_tables;
  BoxRoutes<Team, PlanType> m_routes;
};

/// Tells the ranks this one's layout, again if some were still in the tile loop the first time.
/// Afterwards channel.buffers()[r].in points at rank r's. Returns the OR of all ranks' flags.
template <class Team, class PlanType>
KOKKOS_FORCEINLINE_FUNCTION std::uint32_t exchange_layouts(TeamChannel<Team>& channel,
                                                           const PlanType& plan, RankLayout& mine) {
  if (channel.workers().index == 0) {
    describe_view(mine.in, plan.in);
    describe_view(mine.out, plan.out);
    mine.workspace_base = channel.workspace().base;
    mine.flags = plan.layout_flags;
    KOKKOS_IF_ON_HOST((mine.process = Process::self();))
  }
  channel.team().team_barrier();
  const auto read_flags = [](int, RankBuffers& theirs) {
    if (theirs.flags == HandshakeFlag::wants_boxes) {
      theirs.flags = reinterpret_cast<const RankLayout*>(theirs.in)->flags;
    } else {
      theirs.flags |= LayoutFlag::no_layout;
    }
  };
  for (;;) {
    using Word = Raw<std::uint64_t>;
    std::byte* posted = channel.staging(1);
    for_each(channel.workers(), sizeof(RankLayout) / sizeof(Word), [&](std::int64_t word) {
      reinterpret_cast<Word*>(posted)[word] = reinterpret_cast<const Word*>(&mine)[word];
    });
    const std::uint32_t flags =
        channel.handshake({posted, posted, HandshakeFlag::wants_boxes}, 0, read_flags);
    if ((flags & (LayoutFlag::no_layout | HandshakeFlag::failed)) != LayoutFlag::no_layout)
      return flags;
  }
}

/// Runs one channel's part of a call. `range` is the part that it would have in the tile loop.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_boxes(TeamChannel<Team>& channel, const PlanType& plan,
                                           [[maybe_unused]] Range range, const Step& step) {
  [[maybe_unused]] std::conditional_t<Arch::on_device, char, BoxTables> on_stack{};
  auto& tables = *reinterpret_cast<BoxTables*>(
      Arch::team_shared_memory<sizeof(BoxTables)>(reinterpret_cast<std::byte*>(&on_stack)));
  const std::uint32_t flags = exchange_layouts(channel, plan, tables.mine);
  const auto has_all = [](std::uint32_t all, std::uint32_t wanted) {
    return (all & wanted) == wanted;
  };
  if (has_all(flags, HandshakeFlag::failed)) return false;

  if constexpr (std::is_same_v<Team, SingleThread>) {
    [[maybe_unused]] const bool copies_once =
        !plan.traits.reduces && !has_all(flags, LayoutFlag::no_single_copy) &&
        has_all(flags, LayoutFlag::cannot_pull | LayoutFlag::cannot_push) &&
        !has_all(flags, HandshakeFlag::first_fastest | HandshakeFlag::last_fastest);
    KOKKOS_IF_ON_HOST((if (copies_once) {
      const Range bytes{range.first * plan.element_bytes, range.last * plan.element_bytes};
      if (copy_once(channel, plan.traits, plan.root, bytes)) return true;
      if (has_all(channel.flags(), HandshakeFlag::failed)) return false;
    }))
  }
  return BoxRounds<Team, PlanType, Step>(channel, plan, tables, flags).run(step);
}

}  // namespace Irida::Impl
