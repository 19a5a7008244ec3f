#include <impl/runtime/Irida_Workspace.hpp>

#include <impl/Irida_ContextState.hpp>
#include <impl/util/Irida_Arithmetic.hpp>

#include <algorithm>
#include <bit>
#include <limits>

namespace Irida::Impl {

// docs/performance.md says how these were measured.
Tuning tuning_for(HeapKind kind, int size) {
  constexpr std::int64_t kibibyte = 1024;
  if (kind == HeapKind::Host) {
    return {.eager = kibibyte,
            .one_shot = size <= 2 ? kibibyte : 512,
            .grain = 128 * kibibyte,
            .stage = 128 * kibibyte,
            .lanes = std::numeric_limits<int>::max(),
            .push = false};
  }
  return {.eager = 1024 * kibibyte,
          .one_shot = 256 * kibibyte,
          .grain = 8 * kibibyte,
          .stage = 256 * kibibyte,
          .lanes = 64,  // they fill any link, and leave half of an H100 to other kernels
          .push = true};
}

Workspace workspace_among_peers(const ContextState& state) {
  Workspace space{};
  space.heap = state.heap_region();
  space.peers = state.group_table();
  space.board = state.board();
  space.rank = state.peers().index;
  space.dies = state.peers().dies;
  space.has_atomics = state.peers().has_atomics;
  space.in_device_memory = state.platform().kind == HeapKind::Device;
  return space;
}

Workspace lay_out_workspace(Workspace space, HeapKind kind, int lanes, std::int64_t slot_bytes,
                            bool with_packets) {
  const auto for_each_rank = [&](std::size_t bytes) {
    return round_up(static_cast<std::int64_t>(bytes) * space.peers.size, Workspace::margin);
  };
  space.tuning = tuning_for(kind, space.peers.size);
  space.lanes = lanes;
  space.tuning.lanes = std::min(space.tuning.lanes, lanes);
  space.posts_in_slot = kind == HeapKind::Host;
  space.mailboxes_offset =
      static_cast<std::int64_t>(sizeof(LaneHead)) + Workspace::margin + for_each_rank(sizeof(Peer));
  space.packets_offset =
      space.mailboxes_offset + (space.posts_in_slot ? 0 : for_each_rank(2 * sizeof(Header)));
  space.slots_offset = space.packets_offset;
  if (with_packets) {
    space.packet_shift = std::countr_zero(Workspace::packets /
                                          std::bit_ceil(static_cast<unsigned>(space.peers.size)));
    space.slots_offset +=
        std::int64_t{2} * Workspace::packets * static_cast<std::int64_t>(sizeof(Packet));
  }
  space.slot_bytes = round_up(slot_bytes, Workspace::margin);
  space.lane_bytes = space.slots_offset + 2 * (Workspace::margin + space.slot_bytes);
  return space;
}

Workspace fit_workspace(const Workspace& blank, HeapKind kind, Region memory, int lanes) {
  constexpr std::int64_t useful_slot = 32 << 10;
  // A rank may use a pinned heap from the host, which runs no packet kernel.
  const bool with_packets = kind == HeapKind::Device;
  const std::int64_t room = static_cast<std::int64_t>(memory.bytes) - Workspace::margin;
  const std::int64_t overhead = lay_out_workspace(blank, kind, 1, 0, with_packets).lane_bytes;
  lanes = static_cast<int>(std::clamp<std::int64_t>(room / (overhead + 2 * useful_slot), 1, lanes));
  const std::int64_t slot_bytes = round_down((room / lanes - overhead) / 2, Workspace::margin);
  Workspace space =
      lay_out_workspace(blank, kind, lanes, std::max<std::int64_t>(slot_bytes, 0), with_packets);
  space.base = memory.data;
  return space;
}

}  // namespace Irida::Impl
