#include <Irida_TeamWorkspace.hpp>

#include <algorithm>
#include <array>

namespace Irida::Impl {

Block* allocate_team_workspace(ContextState& state, int slots, std::size_t stage_bytes,
                               Workspace& workspace) {
  constexpr std::size_t least_bytes = 1 << 10;
  constexpr std::size_t most_bytes = 1 << 30;
  workspace = lay_out_workspace(
      workspace_among_peers(state), state.platform().kind, slots,
      static_cast<std::int64_t>(std::clamp(stage_bytes, least_bytes, most_bytes)));
  const char* problem = nullptr;
  if (slots < 1) problem = "it needs at least one slot";
  if (stage_bytes < least_bytes || stage_bytes > most_bytes)
    problem = "stage_bytes must be from 1 KiB to 1 GiB";
  if (!state.all_are_peers()) {
    problem =
        "team collectives need all ranks to be peers; create the context on the ranks of one "
        "node, without max_peers or IRIDA_MAX_PEERS";
  }
  // A margin for each slot covers the one before the first.
  const std::array<std::int64_t, 2> extents{slots, workspace.channel_bytes + Workspace::margin};
  Block* block =
      state.allocate({"slots", "bytes", 1, Workspace::margin, "a TeamWorkspace", extents, problem},
                     "TeamWorkspace");
  workspace.base = block->data;
  return block;
}

}  // namespace Irida::Impl
