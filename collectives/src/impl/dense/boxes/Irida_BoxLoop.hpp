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
// A rank writes only its own staging buffers, and keeps the rules of Irida_TeamChannel.hpp. The
// buffers are small enough to stay in the cache.

#include <impl/copy/Irida_Transpose.hpp>
#include <impl/dense/boxes/Irida_BoxRoutes.hpp>
#include <impl/dense/boxes/Irida_SingleCopy.hpp>

#include <cstdint>
#include <type_traits>

namespace Irida::Impl {

/// What a team's threads share.
struct BoxTables {
  static constexpr int max_copies = 2 * max_gpu_box_ranks;

  RankLayout mine;
  BoxGrid grid;
  OwnBox own[2];  ///< of two rounds in a row
  /// A GPU's next copies, in lists with one for each rank.
  PreparedCopy copies[Arch::on_device ? max_copies : 1];
};

/// The rounds of one channel. A few of a GPU's threads prepare the next copies, for a staged round
/// while the first threads are in the handshake.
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
                      m_routes.capacity(max_lists()));
    channel.team().team_barrier();
  }

  /// False if a handshake has failed. Loops with few iterations keep each kind of copy, and its
  /// preparation, in one place of a kernel's code.
  KOKKOS_FORCEINLINE_FUNCTION bool run(const Step& step) {
    const int channels = m_routes.plan.schedule.channels;
    const bool is_direct = m_routes.is_direct();
    const int delay = m_routes.reduces ? channels : 0;
    const int end = m_routes.rounds() + delay;
    // A pass unpacks one round, and then packs the next. Direct copies take the place of packing.
    const int stride = is_direct ? channels * max_lists() : channels;
    int parity = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int next = m_channel.index(); next < end + (is_direct ? 0 : stride); next += stride) {
      const bool meets = !is_direct && next != m_channel.index();
      const Pass pass{next, meets ? next - channels - delay : -1, is_direct ? max_lists() : 2};
      parity ^= 1;
      if (!meet_and_prepare(meets, pass, parity, step)) return false;
      IRIDA_IMPL_UNROLL(1)
      for (int list = 0; list < pass.lists; ++list) copy(pass, list);
    }
    return !is_direct || m_channel.handshake();
  }

 private:
  /// What comes between two handshakes: lists of copies, each with one for every rank.
  struct Pass {
    int packed_round;
    int unpacked_round;
    int lists;
  };

  KOKKOS_FORCEINLINE_FUNCTION int max_lists() const {
    return max(BoxTables::max_copies / m_channel.size(), 1);
  }
  /// A staged pass unpacks first, while what the others have packed is still in the cache.
  KOKKOS_FORCEINLINE_FUNCTION BoxHalf half_of(int list) const {
    return list == 1 || m_routes.is_direct() ? BoxHalf::Pack : BoxHalf::Unpack;
  }
  KOKKOS_FORCEINLINE_FUNCTION int round_of(const Pass& pass, int list) const {
    if (m_routes.is_direct()) return pass.packed_round + list * m_routes.plan.schedule.channels;
    return half_of(list) == BoxHalf::Pack ? pass.packed_round : pass.unpacked_round;
  }

  /// The team's last threads do this, since its first ones wait in a handshake.
  KOKKOS_FORCEINLINE_FUNCTION void prepare(const Pass& pass, int parity) const {
    const auto workers = m_channel.workers();
    const int from_end = workers.count - 1 - workers.index;
    if (from_end == min(2 * BoxTables::max_copies, workers.count - 1))
      m_tables.own[parity] = m_routes.own_box(pass.packed_round);
    if constexpr (Arch::on_device) {
      const int size = m_channel.size();
      if (from_end >= pass.lists * size) return;
      const int list = from_end / size, other = from_end % size;
      const BoxHalf half = half_of(list);
      const int groups = m_routes.has_many_copies(half) ? groups_for(size, workers.count) : 1;
      PreparedCopy& prepared = m_tables.copies[from_end];
      prepared.way = PreparedCopy::Way::Nothing;
      if (m_routes.has_copy(half, round_of(pass, list), other))
        prepared.prepare(m_routes.copy(half, round_of(pass, list), other),
                         BoxGrid::transposes(m_routes.flags), workers.count / groups);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void copy(const Pass& pass, int list) const {
    const int size = m_channel.size();
    const BoxHalf half = half_of(list);
    const bool transposes = BoxGrid::transposes(m_routes.flags);
    if constexpr (Arch::on_device) {
      const PreparedCopy* copies = &m_tables.copies[list * size];
      for_each_in_groups(m_channel.workers(), size, m_routes.has_many_copies(half),
                         m_channel.partner(0),
                         [&](auto workers, int other) { copies[other].copy_in_group(workers); });
      std::byte* patch = Arch::team_shared_memory<Patch::shared_bytes>(nullptr);
      IRIDA_IMPL_UNROLL(1)
      for (int step = 0; transposes && step < size; ++step)
        copies[m_channel.partner(step)].copy_in_team(m_channel.team(), patch);
    } else {
      for (int step = 0; step < size; ++step) {
        const int other = m_channel.partner(step);
        if (m_routes.has_copy(half, round_of(pass, list), other))
          copy_box(m_routes.copy(half, round_of(pass, list), other), transposes);
      }
    }
  }

  /// If `meets`, makes the handshake for what the last pass has packed, and combines that in a
  /// reduction.
  KOKKOS_FORCEINLINE_FUNCTION bool meet_and_prepare(bool meets, const Pass& pass, int parity,
                                                    [[maybe_unused]] const Step& step) {
    const int me = m_channel.rank();
    std::byte* staged = m_channel.staging(1);
    const OwnBox& own = m_tables.own[parity ^ 1];
    // The result goes to the `out` of this rank's entry and, if it has two places, of the next one.
    const auto point_at_my_slot = [&](int other, RankBuffers& theirs) {
      theirs.in += m_routes.slot_offset(me);
      theirs.out = m_channel.staging(1) + m_routes.result_offset();
      if (other == me && own.in != nullptr) theirs.in = own.in;
      if (other == me && own.out != nullptr) theirs.out = own.out;
    };
    if (meets) {
      m_channel.post({staged, staged, 0});
    } else {
      m_channel.team().team_barrier();
    }
    prepare(pass, parity);
    if (!meets) {
      m_channel.team().team_barrier();
      return true;
    }
    if ((m_channel.wait({staged, staged, 0}, 0, point_at_my_slot) & HandshakeFlag::failed) != 0)
      return false;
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
    const bool copies_once =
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
