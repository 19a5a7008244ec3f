#include <Irida_TeamWorkspace.hpp>

#include <algorithm>
#include <array>

namespace Irida::Impl {

Block* allocate_team_workspace(ContextState& state, int slots, std::size_t stage_bytes,
                               Workspace& workspace) {
  constexpr std::size_t min_bytes = 1 << 10;
  constexpr std::size_t max_bytes = 1 << 30;
  workspace =
      lay_out_workspace(workspace_among_peers(state), state.platform().kind, slots,
                        static_cast<std::int64_t>(std::clamp(stage_bytes, min_bytes, max_bytes)));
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
  workspace.base = block->data;
  return block;
}

}  // namespace Irida::Impl
