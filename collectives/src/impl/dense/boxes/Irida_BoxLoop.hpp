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
#include <impl/dense/boxes/Irida_BoxGrid.hpp>
#include <impl/dense/boxes/Irida_SingleCopy.hpp>

#include <cstdint>
#include <type_traits>

namespace Irida::Impl {

/// What a team's threads share.
struct BoxTables {
  RankLayout mine;
  BoxGrid grid;
};

/// The rounds of one channel.
template <class Team, class PlanType, class Step>
class BoxRounds {
 public:
  /// Includes a team barrier. `flags` is the OR of all ranks' LayoutFlags, and `patch` is for
  /// copy_box().
  KOKKOS_FORCEINLINE_FUNCTION BoxRounds(TeamChannel<Team>& channel, const PlanType& plan,
                                        BoxTables& tables, std::byte* patch, std::uint32_t flags)
      : m_channel(channel), m_plan(plan), m_tables(tables), m_patch(patch), m_flags(flags) {
    const Workspace& workspace = channel.workspace();
    const std::int64_t room = min(workspace.tuning.box_bytes / slots(),
                                  workspace.staging_bytes / (slots() + 1) - Workspace::margin);
    const std::int64_t even_share =
        divide_up<std::int64_t>(plan.count, plan.schedule.channels * boxes_per_round());
    const auto capacity = static_cast<std::int32_t>(
        min(max<std::int64_t>(room / plan.element_bytes, 1), align_up(even_share, 32)));
    m_pitch = static_cast<std::int32_t>(align_up(capacity * plan.element_bytes, Workspace::margin));
    if (channel.workers().index == 0)
      tables.grid.cut(plan.in.present ? plan.in.block : plan.out.block, flags, capacity);
    channel.team().team_barrier();
  }

  /// False if a handshake has failed.
  KOKKOS_FORCEINLINE_FUNCTION bool run(const Step& step) {
    const int channels = m_plan.schedule.channels;
    const auto rounds = static_cast<int>(divide_up<std::uint32_t>(grid().boxes, boxes_per_round()));
    const int delay = reduces() ? channels : 0;
    IRIDA_IMPL_UNROLL(1)
    for (int round = m_channel.index(); round < rounds + delay; round += channels) {
      // A loop, so that a kernel holds the code of the copies only once.
      IRIDA_IMPL_UNROLL(1)
      for (int half = 0; half < (is_direct() ? 1 : 2); ++half) {
        const bool unpacks = half == 1;
        if (unpacks && !meet(round, step)) return false;
        const int copied = unpacks ? round - delay : round;
        if (copied < 0 || copied >= rounds) continue;
        for_each_in_groups(m_channel.workers(), size(), has_parallel_copies(unpacks),
                           m_channel.partner(0),
                           [&](auto workers, int other) { copy(workers, unpacks, copied, other); });
      }
    }
    return !is_direct() || m_channel.handshake();
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION int me() const { return m_channel.rank(); }
  KOKKOS_FORCEINLINE_FUNCTION int size() const { return m_channel.size(); }
  KOKKOS_FORCEINLINE_FUNCTION const BoxGrid& grid() const { return m_tables.grid; }
  KOKKOS_FORCEINLINE_FUNCTION const RankLayout& mine() const { return m_tables.mine; }
  KOKKOS_FORCEINLINE_FUNCTION bool reduces() const {
    return Step::box_form == BoxForm::Combines && m_plan.traits.reduces;
  }
  /// In TwoShot, a round has a box for each rank, which that rank reduces.
  KOKKOS_FORCEINLINE_FUNCTION bool shares() const {
    return reduces() && m_plan.flow == Flow::Shared;
  }
  KOKKOS_FORCEINLINE_FUNCTION int boxes_per_round() const { return shares() ? size() : 1; }
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t box_of(int round, int rank) const {
    return shares() ? round * size() + rank : round;
  }
  /// A staging buffer has a slot for each rank, or one for all. A reduction's result comes after.
  KOKKOS_FORCEINLINE_FUNCTION bool has_slot_for_each() const {
    return m_plan.traits.split_in || shares();
  }
  KOKKOS_FORCEINLINE_FUNCTION int slots() const { return has_slot_for_each() ? size() : 1; }
  KOKKOS_FORCEINLINE_FUNCTION int slot_offset(int rank) const {
    return has_slot_for_each() ? rank * m_pitch : 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool can(std::uint32_t objection) const {
    return !reduces() && (m_flags & objection) == 0;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool is_direct() const {
    return can(LayoutFlag::cannot_pull) || can(LayoutFlag::cannot_push);
  }
  KOKKOS_FORCEINLINE_FUNCTION bool pushes() const {
    return can(LayoutFlag::cannot_push) &&
           (m_plan.direct_flow == Flow::Push || !can(LayoutFlag::cannot_pull));
  }
  /// A reduction reads and writes its own box in the view itself, if that is flat.
  KOKKOS_FORCEINLINE_FUNCTION bool is_used_in_place(const ViewLayout& view) const {
    return reduces() && grid().is_flat_in(view, m_plan.element_bytes);
  }

  /// Whether a rank copies boxes for, or from, most ranks, and needs no barriers for that.
  KOKKOS_FORCEINLINE_FUNCTION bool has_parallel_copies(bool unpacks) const {
    if (BoxGrid::transposes(m_flags)) return false;
    if (is_direct()) return !m_plan.traits.from_root && !m_plan.traits.to_root;
    return unpacks ? m_plan.traits.split_out || shares() : has_slot_for_each();
  }

  /// The handshake of a staged round, and what a reduction combines in it.
  KOKKOS_FORCEINLINE_FUNCTION bool meet(int round, [[maybe_unused]] const Step& step) {
    std::byte* staged = m_channel.staging(1);
    const bool combines = reduces() && box_of(round, me()) < grid().boxes;
    const GridBox box = combines ? grid().box(box_of(round, me())) : GridBox{};
    // The result goes to the outputs of this rank's entry and, if it has two places, the next
    // one's.
    const bool keeps = m_plan.out.present && is_used_in_place(mine().out);
    const bool stages = !keeps || (shares() && size() > 1 && !m_plan.traits.to_root);
    std::byte* result = m_channel.staging(2) + slots() * m_pitch;
    const auto point_at_my_slot = [&](int other, RankBuffers& theirs) {
      theirs.in += slot_offset(me());
      theirs.out = result;
      if (other != me() || !combines) return;
      if (is_used_in_place(mine().in))
        theirs.in = grid().place(box, mine().in, mine().in.data, me()).data;
      if (keeps) theirs.out = grid().place(box, mine().out, mine().out.data, 0).data;
    };
    if ((m_channel.handshake({staged, staged, 0}, 0, point_at_my_slot) & HandshakeFlag::failed) !=
        0)
      return false;
    if constexpr (Step::box_form == BoxForm::Combines) {
      const int receivers = shares() || m_plan.out.present ? int{keeps} + int{stages} : 0;
      const Tile<PlanType> tile{m_plan,  m_plan.order, Flow::Pull, 0,        box.size(),
                                m_pitch, staged,       result,     receivers};
      if (combines) return run_step(m_channel, tile, step);
    }
    return true;
  }

  /// Whether this rank has a box to copy for or from `other`, in this half of a round.
  KOKKOS_FORCEINLINE_FUNCTION bool has_copy(bool unpacks, int other) const {
    const bool is_own = other == me();
    if (reduces() && unpacks)
      return m_plan.out.present && (is_own ? !is_used_in_place(mine().out) : shares());
    if (reduces()) {
      const bool is_only_for_me =
          has_slot_for_each() || (m_plan.traits.to_root && m_plan.out.present);
      return is_own ? !is_only_for_me || !is_used_in_place(mine().in) : has_slot_for_each();
    }
    if (is_own) return !unpacks && m_plan.in.present && m_plan.out.present && !m_plan.in_place;
    if (unpacks || (is_direct() && !pushes()))
      return m_plan.out.present && m_plan.traits.sends(other, me(), m_plan.root);
    if (is_direct() || has_slot_for_each())
      return m_plan.in.present && m_plan.traits.sends(me(), other, m_plan.root);
    // One box serves all receivers.
    const int receiver = m_plan.traits.to_root ? m_plan.root : wrap(me() + 1, size());
    return m_plan.in.present && other == receiver;
  }

  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void copy(Workers<Interleaved> workers, bool unpacks, int round,
                                        int other) const {
    if (!has_copy(unpacks, other) || box_of(round, other) >= grid().boxes) return;
    const GridBox box = grid().box(box_of(round, other));
    const bool is_remote = is_direct() && other != me();
    const bool packs = !unpacks && !is_direct() && (other != me() || reduces());
    const bool streams =
        message_bytes(m_plan, size()) >= m_channel.workspace().tuning.streaming_bytes;

    // A side is a slot of a staging buffer, a view of this rank, or one of the other's.
    const auto side = [&](bool is_target) {
      if (is_target ? packs : unpacks) {
        std::byte* slot = m_channel.staging(1) + slot_offset(other);
        if (unpacks)
          slot = m_channel.on(other, m_channel.staging(0)) +
                 (reduces() ? slots() * m_pitch : slot_offset(me()));
        return box.packed(slot, m_plan.element_bytes);
      }
      const bool is_theirs = is_remote && is_target == pushes();
      const RankLayout& owner =
          is_theirs ? *reinterpret_cast<const RankLayout*>(m_channel.buffers()[other].in) : mine();
      const ViewLayout& view = is_target ? owner.out : owner.in;
      std::byte* data = view.data;
      if (is_theirs)
        data = add_bytes(
            m_channel.on(other, m_channel.workspace().base),
            static_cast<std::ptrdiff_t>(address_of(data) - address_of(owner.workspace_base)));
      CellLayout layout = grid().place(box, view, data, is_theirs ? me() : other);
      layout.is_used_once = streams;
      return layout;
    };
    copy_box(m_channel.team(), workers,
             {side(true),
              side(false),
              {box.extent[0], box.extent[1], box.extent[2]},
              static_cast<std::int32_t>(m_plan.element_bytes)},
             BoxGrid::transposes(m_flags), m_patch);
  }

  TeamChannel<Team>& m_channel;
  const PlanType& m_plan;
  BoxTables& m_tables;
  std::byte* m_patch;
  std::uint32_t m_flags;
  std::int32_t m_pitch = 0;  ///< from one slot to the next
};

/// Tells the ranks this one's layout. Afterwards channel.buffers()[r].in points at rank r's.
/// Returns the OR of all ranks' flags.
template <class Team, class PlanType>
KOKKOS_FORCEINLINE_FUNCTION std::uint32_t exchange_layouts(TeamChannel<Team>& channel,
                                                           const PlanType& plan, RankLayout& mine) {
  std::byte* posted = channel.staging(1);
  if (channel.workers().index == 0) {
    describe_view(mine.in, plan.in);
    describe_view(mine.out, plan.out);
    mine.workspace_base = channel.workspace().base;
    mine.flags = plan.layout_flags;
    KOKKOS_IF_ON_HOST((mine.process = Process::self();))
  }
  channel.team().team_barrier();
  for_each(channel.workers(), sizeof(RankLayout) / sizeof(std::uint64_t), [&](std::int64_t word) {
    using Word = Raw<std::uint64_t>;
    reinterpret_cast<Word*>(posted)[word] = reinterpret_cast<const Word*>(&mine)[word];
  });
  return channel.handshake({posted, posted, 0}, 0, [](int, RankBuffers& theirs) {
    if (theirs.flags == 0) theirs.flags = reinterpret_cast<const RankLayout*>(theirs.in)->flags;
  });
}

/// Runs one channel's part of a call. `range` is the part that it would have in the tile loop.
template <class Team, class PlanType, class Step>
KOKKOS_FORCEINLINE_FUNCTION bool run_boxes(TeamChannel<Team>& channel, const PlanType& plan,
                                           [[maybe_unused]] Range range, const Step& step) {
  [[maybe_unused]] std::conditional_t<Arch::on_device, char, BoxTables> on_stack{};
  auto& tables = *reinterpret_cast<BoxTables*>(
      Arch::team_shared_memory<sizeof(BoxTables)>(reinterpret_cast<std::byte*>(&on_stack)));
  const std::uint32_t flags = exchange_layouts(channel, plan, tables.mine);
  const auto some_rank = [](std::uint32_t all, std::uint32_t wanted) {
    return (all & wanted) == wanted;
  };
  if (some_rank(flags, HandshakeFlag::failed)) return false;

  if constexpr (std::is_same_v<Team, SingleThread>) {
    const bool copies_once =
        !plan.traits.reduces && !some_rank(flags, LayoutFlag::no_single_copy) &&
        some_rank(flags, LayoutFlag::cannot_pull | LayoutFlag::cannot_push) &&
        !some_rank(flags, HandshakeFlag::first_fastest | HandshakeFlag::last_fastest);
    KOKKOS_IF_ON_HOST((if (copies_once) {
      const Range bytes{range.first * plan.element_bytes, range.last * plan.element_bytes};
      if (copy_once(channel, plan.traits, plan.root, bytes)) return true;
      if (some_rank(channel.flags(), HandshakeFlag::failed)) return false;
    }))
  }
  std::byte* patch = Arch::team_shared_memory<Patch::shared_bytes>(nullptr);
  return BoxRounds<Team, PlanType, Step>(channel, plan, tables, patch, flags).run(step);
}

}  // namespace Irida::Impl
