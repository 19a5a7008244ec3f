#pragma once

// Which box goes where in a round of Irida_BoxLoop.hpp. It is arithmetic only.

#include <impl/dense/boxes/Irida_BoxGrid.hpp>

#include <cstdint>

namespace Irida::Impl {

/// A round first copies from the input, and after its handshake to the output.
enum class BoxHalf { Pack, Unpack };

/// The box that a rank reduces in a round.
struct OwnBox {
  const std::byte* in;  ///< in the input itself; null if it has been packed
  std::byte* out;       ///< in the output itself; null if it must be unpacked
  std::int32_t length;  ///< 0 if there is none
};

template <class Team, class PlanType>
struct BoxRoutes {
  const TeamChannel<Team>& channel;
  const PlanType& plan;
  const RankLayout& mine;
  const BoxGrid& grid;
  std::uint32_t flags;  ///< the OR of all ranks' LayoutFlags
  bool reduces;

  KOKKOS_FORCEINLINE_FUNCTION int me() const { return channel.rank(); }
  KOKKOS_FORCEINLINE_FUNCTION int size() const { return channel.size(); }

  KOKKOS_FORCEINLINE_FUNCTION bool is_direct() const {
    return can(LayoutFlag::cannot_pull) || can(LayoutFlag::cannot_push);
  }
  /// In TwoShot, a round has a box for each rank, which that rank reduces.
  KOKKOS_FORCEINLINE_FUNCTION bool shares() const { return reduces && plan.flow == Flow::Shared; }
  KOKKOS_FORCEINLINE_FUNCTION int boxes_per_round() const { return shares() ? size() : 1; }
  /// Of all channels together.
  KOKKOS_FORCEINLINE_FUNCTION int rounds() const {
    return static_cast<int>(divide_up<std::uint32_t>(grid.boxes, boxes_per_round()));
  }

  /// A staging buffer has a slot for each rank, or one for all. A reduction's result comes after.
  KOKKOS_FORCEINLINE_FUNCTION int slots() const { return has_slot_for_each() ? size() : 1; }
  KOKKOS_FORCEINLINE_FUNCTION int result_offset() const { return slots() * pitch(); }

  /// Whether the senders write into the slots of a receiver's buffer. Otherwise the receivers read
  /// from those of a sender's.
  KOKKOS_FORCEINLINE_FUNCTION bool pushes_to_slots() const {
    return has_slot_for_each() && channel.workspace().tuning.push;
  }
  KOKKOS_FORCEINLINE_FUNCTION int slot_offset(int rank) const {
    return has_slot_for_each() ? rank * pitch() : 0;
  }

  /// Whether the message is too long to stay in the cache.
  KOKKOS_FORCEINLINE_FUNCTION bool is_streamed() const {
    return message_bytes(plan, size()) >= channel.workspace().tuning.streaming_bytes;
  }

  /// The most elements in a box. Direct boxes are so large that a channel needs no more than
  /// `direct_rounds`, even if they come out a little smaller.
  KOKKOS_FORCEINLINE_FUNCTION std::int32_t capacity(int direct_rounds) const {
    constexpr std::int64_t max_bytes = 1 << 30;
    const Workspace& workspace = channel.workspace();
    // A patch of a transpose takes the whole team, so a box should fill one.
    const std::int64_t box_bytes =
        workspace.tuning.box_bytes * (BoxGrid::transposes(flags) ? 2 : 1);
    const std::int64_t share =
        divide_up<std::int64_t>(plan.count, plan.schedule.channels * boxes_per_round());
    std::int64_t room =
        min(box_bytes / slots(), workspace.staging_bytes / (slots() + 1) - Workspace::margin);
    if (is_direct())
      room = min(max(room, share * plan.element_bytes * 9 / 8 / direct_rounds), max_bytes);
    return static_cast<std::int32_t>(
        min(max<std::int64_t>(room / plan.element_bytes, 1), align_up(share, 32)));
  }

  /// Whether a rank copies boxes for, or from, most ranks.
  KOKKOS_FORCEINLINE_FUNCTION bool has_many_copies(BoxHalf half) const {
    if (is_direct()) return !plan.traits.from_root && !plan.traits.to_root;
    return half == BoxHalf::Unpack ? plan.traits.split_out || shares() : has_slot_for_each();
  }

  /// Whether this rank has a box to copy for or from `other`, in this half of a round.
  KOKKOS_FORCEINLINE_FUNCTION bool has_copy(BoxHalf half, int round, int other) const {
    if (round < 0 || box_of(round, other) >= grid.boxes) return false;
    const bool is_own = other == me();
    const bool unpacks = half == BoxHalf::Unpack;
    if (reduces && unpacks) return plan.out.present && (is_own ? !is_flat(mine.out) : shares());
    if (reduces) {
      const bool is_only_for_me =
          has_slot_for_each() || plan.traits.keeps_input_to_itself(me(), plan.root, size());
      return is_own ? !is_only_for_me || !is_flat(mine.in) : has_slot_for_each();
    }
    if (is_own) return !unpacks && plan.in.present && plan.out.present && !plan.in_place;
    if (unpacks || (is_direct() && !pushes()))
      return plan.out.present && plan.traits.sends(other, me(), plan.root);
    if (is_direct() || has_slot_for_each())
      return plan.in.present && plan.traits.sends(me(), other, plan.root);
    // One box serves all receivers.
    const int receiver = plan.traits.to_root ? plan.root : wrap(me() + 1, size());
    return plan.in.present && other == receiver;
  }

  /// That copy, to be made after `ahead` more handshakes. It packs into the staging buffer of the
  /// handshake after those, and unpacks from that of the last.
  KOKKOS_FORCEINLINE_FUNCTION BoxCopy copy(BoxHalf half, int round, int other, int ahead) const {
    const GridBox box = grid.box(box_of(round, other));
    const bool unpacks = half == BoxHalf::Unpack;
    const bool packs = !unpacks && !is_direct() && (other != me() || reduces);
    const bool is_remote = is_direct() && other != me();
    const bool is_result = unpacks && reduces;
    const bool is_in_theirs = is_result || unpacks != pushes_to_slots();
    std::byte* slot =
        channel.on(is_in_theirs ? other : me(), channel.staging(unpacks ? ahead : ahead + 1)) +
        (is_result ? result_offset() : slot_offset(is_in_theirs ? me() : other));
    const CellLayout staged = box.packed(slot, plan.element_bytes);
    return {packs ? staged : in_view(box, false, other, is_remote && pushes()),
            unpacks ? staged : in_view(box, true, other, is_remote && !pushes()),
            {box.extent[0], box.extent[1], box.extent[2]},
            static_cast<std::int32_t>(plan.element_bytes)};
  }

  KOKKOS_FORCEINLINE_FUNCTION OwnBox own_box(int round) const {
    if (!reduces || box_of(round, me()) >= grid.boxes) return {};
    const GridBox box = grid.box(box_of(round, me()));
    // A flat view has one dimension, which is a box's last axis.
    const std::int64_t offset = box.start[2] * plan.element_bytes;
    return {is_flat(mine.in) ? mine.in.data + me() * mine.in.block_stride + offset : nullptr,
            plan.out.present && is_flat(mine.out) ? mine.out.data + offset : nullptr, box.size()};
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION bool can(std::uint32_t objection) const {
    return !reduces && (flags & objection) == 0;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool pushes() const {
    return can(LayoutFlag::cannot_push) &&
           (plan.direct_flow == Flow::Push || !can(LayoutFlag::cannot_pull));
  }
  KOKKOS_FORCEINLINE_FUNCTION bool has_slot_for_each() const {
    return plan.traits.split_in || shares();
  }
  KOKKOS_FORCEINLINE_FUNCTION int pitch() const {
    return static_cast<int>(align_up(grid.capacity * plan.element_bytes, Workspace::margin));
  }
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t box_of(int round, int rank) const {
    return shares() ? round * size() + rank : round;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool is_flat(const ViewLayout& view) const {
    return grid.is_flat_in(view, plan.element_bytes);
  }

  /// The box in the block for `other` of this rank's view, or in that for this rank of `other`'s.
  KOKKOS_FORCEINLINE_FUNCTION CellLayout in_view(const GridBox& box, bool is_input, int other,
                                                 bool is_theirs) const {
    const RankLayout& owner =
        is_theirs ? *reinterpret_cast<const RankLayout*>(channel.buffers()[other].in) : mine;
    const ViewLayout& view = is_input ? owner.in : owner.out;
    const auto from_base =
        static_cast<std::ptrdiff_t>(address_of(view.data) - address_of(owner.workspace_base));
    std::byte* base = channel.on(is_theirs ? other : me(), channel.workspace().base);
    CellLayout layout = grid.place(box, view, add_bytes(base, from_base), is_theirs ? me() : other);
    layout.is_used_once = is_streamed();
    return layout;
  }
};

}  // namespace Irida::Impl
