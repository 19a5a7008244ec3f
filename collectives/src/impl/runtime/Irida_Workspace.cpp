#include <impl/runtime/Irida_Workspace.hpp>

#include <Irida_TeamWorkspace.hpp>
#include <impl/util/Irida_Arithmetic.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace Irida::Impl {

namespace {

/// A rank may use a pinned heap from the host, which does not run the low-latency protocol.
bool has_packets(HeapKind kind) {
  return kind == HeapKind::Device;
}

/// The packets take their room from the two staging buffers: a quarter of it at most.
Workspace lay_out_team_slots(const ContextState& state, int slots, std::size_t stage_bytes) {
  const HeapKind kind = state.platform().kind;
  std::size_t packets = 0;
  if (has_packets(kind))
    packets = std::min<std::size_t>(std::bit_floor(stage_bytes / 4 / sizeof(Packet)),
                                    Workspace::max_packets);
  Workspace workspace = lay_out_workspace(
      workspace_among_peers(state), kind, slots,
      static_cast<std::int64_t>(stage_bytes - packets * sizeof(Packet)), static_cast<int>(packets));
  workspace.tuning.max_channels = 1;  // a team's call stays on its slot
  return workspace;
}

}  // namespace

Workspace workspace_among_peers(const ContextState& state) {
  Workspace workspace{};
  workspace.heap = state.heap_region();
  workspace.peers = state.group_table();
  workspace.status_page = state.status_page();
  workspace.tuning = state.platform().tuning().collectives;
  workspace.rank = state.peers().index;
  workspace.xcds = state.peers().xcds;
  workspace.has_atomics = state.peers().has_atomics;
  workspace.in_device_memory = state.platform().kind == HeapKind::Device;
  if (!workspace.in_device_memory) workspace.tuning.discards = false;
  workspace.runs_one_program = state.runs_one_program();
  return workspace;
}

Workspace lay_out_workspace(Workspace workspace, HeapKind kind, int channels,
                            std::int64_t staging_bytes, int packets) {
  const auto for_each_rank = [&](std::size_t bytes) {
    return round_up(static_cast<std::int64_t>(bytes) * workspace.peers.size, Workspace::margin);
  };
  if (workspace.peers.size <= 2)
    workspace.tuning.one_shot_bytes = workspace.tuning.two_rank_one_shot_bytes;
  workspace.channels = channels;
  workspace.tuning.max_channels = std::min(workspace.tuning.max_channels, channels);
  workspace.header_in_staging = kind == HeapKind::Host;
  workspace.headers_offset = static_cast<std::int64_t>(sizeof(ChannelHead)) + Workspace::margin +
                             for_each_rank(sizeof(RankBuffers));
  workspace.packets_offset = workspace.headers_offset +
                             (workspace.header_in_staging ? 0 : for_each_rank(2 * sizeof(Header)));
  workspace.staging_offset = workspace.packets_offset;
  const auto row =
      static_cast<unsigned>(packets) / std::bit_ceil(static_cast<unsigned>(workspace.peers.size));
  if (row >= 4) {
    workspace.packet_shift = std::countr_zero(row);
    workspace.staging_offset += for_each_rank(2 * sizeof(Packet) * row);
  }
  workspace.staging_bytes = round_up(staging_bytes, Workspace::margin);
  workspace.channel_bytes =
      workspace.staging_offset + 2 * (Workspace::margin + workspace.staging_bytes);
  return workspace;
}

Workspace fit_workspace(const Workspace& blank, HeapKind kind, Region memory, int channels) {
  // Fewer channels are better than staging buffers below this size.
  constexpr std::int64_t useful_staging = 32 << 10;
  const int packets = has_packets(kind) ? Workspace::max_packets : 0;
  const std::int64_t room = static_cast<std::int64_t>(memory.bytes) - Workspace::margin;
  const std::int64_t overhead = lay_out_workspace(blank, kind, 1, 0, packets).channel_bytes;
  channels = static_cast<int>(
      std::clamp<std::int64_t>(room / (overhead + 2 * useful_staging), 1, channels));
  const std::int64_t staging_bytes =
      round_down((room / channels - overhead) / 2, Workspace::margin);
  Workspace workspace =
      lay_out_workspace(blank, kind, channels, std::max<std::int64_t>(staging_bytes, 0), packets);
  workspace.base = memory.data;
  return workspace;
}

Block* allocate_team_workspace(ContextState& state, int slots, std::size_t stage_bytes,
                               Workspace& workspace) {
  constexpr std::size_t min_bytes = 1 << 10;
  constexpr std::size_t max_bytes = 1 << 30;
  workspace = lay_out_team_slots(state, slots, std::clamp(stage_bytes, min_bytes, max_bytes));
  const auto check_arguments = [&] {
    if (!state.all_are_peers()) {
      throw InvalidArgument(
          "team collectives need all ranks to be peers; create the context on the ranks of one "
          "node, without max_peers or IRIDA_MAX_PEERS");
    }
    if (stage_bytes < min_bytes || stage_bytes > max_bytes)
      throw InvalidArgument("stage_bytes must be from 1 KiB to 1 GiB");
    if (slots < 1) throw InvalidArgument("it needs at least one slot");
  };
  // Each slot is a channel. Adding a margin to each makes room for the one before the first.
  const std::array<std::int64_t, 2> extents{slots, workspace.channel_bytes + Workspace::margin};
  Block* block = state.allocate(
      {"slots", "bytes", 1, Workspace::margin, "a TeamWorkspace", extents, check_arguments},
      "TeamWorkspace");
  block->keeps_alive = state.weak_from_this().lock();
  workspace.base = block->data;
  return block;
}

}  // namespace Irida::Impl
