#pragma once

// What the ranks tell each other about their views before they go in boxes.

#include <impl/dense/Irida_TileLoop.hpp>
#include <impl/os/Irida_ProcessMemory.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// These join the HandshakeFlags, of which they use last_fastest and first_fastest, for the natural
/// orders of both views. Each is an objection, so the OR over all ranks says what is left.
struct LayoutFlag {
  static constexpr std::uint32_t cannot_pull = 1 << 8;  ///< peers must not read its input in place
  static constexpr std::uint32_t cannot_push = 1 << 9;  ///< or must not write its output
  static constexpr std::uint32_t no_single_copy = 1 << 10;
  /// Set by the receiver of a header that came from the tile loop, and so without a layout.
  static constexpr std::uint32_t no_layout = 1 << 11;

  /// Dimension `d` has the smallest stride of a view.
  KOKKOS_FORCEINLINE_FUNCTION static constexpr std::uint32_t fastest(int d) {
    return 1U << (16 + d);
  }
  static constexpr std::uint32_t any_fastest = 0xFFU << 16;
  /// In a view, dimension `d` does not go on where the one before it in the natural order ends.
  KOKKOS_FORCEINLINE_FUNCTION static constexpr std::uint32_t gap_before(int d) {
    return 1U << (24 + d);
  }
};

/// A GPU's team keeps two copies for each rank in shared memory, so it goes in boxes only among
/// this many.
inline constexpr int max_gpu_box_ranks = 16;

struct ViewLayout {
  std::byte* data;  ///< as its own rank maps it
  std::int64_t block_stride;
  std::int64_t stride[max_view_rank];
};

/// It lies in its rank's staging buffer.
struct RankLayout {
  ViewLayout in;
  ViewLayout out;
  std::byte* workspace_base;  ///< as its own rank maps it
  Process process;            ///< on a CPU
  std::uint32_t flags;
};

template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void describe_view(ViewLayout& layout, const Operand<MaxRank>& view) {
  layout.data = view.block.data;
  layout.block_stride = view.block_stride;
  IRIDA_IMPL_UNROLL(1)
  for (int d = 0; d < view.block.rank(); ++d) layout.stride[d] = view.block.stride[d];
}

/// The flags for a view's order, its fastest dimension and its gaps.
template <int MaxRank>
std::uint32_t shape_flags(const StridedArray<MaxRank>& block) {
  const bool backwards = block.natural_order() == Order::LastFastest;
  std::uint32_t flags = backwards ? HandshakeFlag::last_fastest : HandshakeFlag::first_fastest;
  int fastest = -1;
  int previous = -1;
  for (int n = 0; n < block.rank(); ++n) {
    const int d = backwards ? block.rank() - 1 - n : n;
    if (block.extent[d] == 1) continue;
    if (fastest < 0 || block.stride[d] < block.stride[fastest]) fastest = d;
    if (previous >= 0 && block.stride[d] != block.stride[previous] * block.extent[previous])
      flags |= LayoutFlag::gap_before(d);
    previous = d;
  }
  return fastest < 0 ? flags : flags | LayoutFlag::fastest(fastest);
}

/// The bytes of a rank's input or output, whichever has more.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION std::int64_t message_bytes(const Plan<MaxRank>& plan, int ranks) {
  return plan.count * plan.element_bytes * (plan.traits.is_split() ? ranks : 1);
}

/// Says in the plan of a host-level call among peers whether it may go in boxes, and whether this
/// rank asks for that.
template <int MaxRank>
void plan_boxes(Plan<MaxRank>& plan, const CollectiveConfig& config, const Workspace& workspace,
                bool allows_single_copy) {
  const CollectiveTuning& tuning = workspace.tuning;
  const int ranks = workspace.peers.size;
  const std::int64_t bytes = message_bytes(plan, ranks);
  // A tile or an ownership that the user has chosen is for the tile loop.
  plan.may_use_boxes =
      bytes >= tuning.min_box_bytes && !plan.schedule.in_packets && plan.flow != Flow::Private &&
      (workspace.header_in_staging || ranks <= max_gpu_box_ranks) && config.tile_bytes == 0 &&
      config.ownership == Ownership::Block && plan.element_bytes <= max_box_element_bytes &&
      workspace.staging_bytes >= (ranks + 1) * 16 * max_box_element_bytes;
  if (!plan.may_use_boxes) return;

  const bool overwrites = plan.in_place && plan.traits.overwrites_input;
  std::uint32_t flags = 0;
  bool is_dense = true;
  for (const bool input : {true, false}) {
    const Operand<MaxRank>& view = input ? plan.in : plan.out;
    if (!view.present) continue;
    flags |= shape_flags(view.block);
    is_dense = is_dense && view.is_dense(plan.order);
    const std::int64_t span = view.block.span_bytes() + (ranks - 1) * view.block_stride;
    if (overwrites || !contains(workspace.heap, view.block.data, span))
      flags |= input ? LayoutFlag::cannot_pull : LayoutFlag::cannot_push;
  }
  if (!allows_single_copy || !is_dense || overwrites ||
      plan.count * plan.element_bytes < tuning.single_copy_bytes)
    flags |= LayoutFlag::no_single_copy;
  plan.layout_flags = flags;

  const Staging staging(plan, plan.order, workspace.rank, ranks);
  const bool stages = staging.in_staged || staging.out_staged;
  plan.wants_boxes = !is_dense || (stages && bytes >= tuning.min_dense_box_bytes);
}

}  // namespace Irida::Impl
