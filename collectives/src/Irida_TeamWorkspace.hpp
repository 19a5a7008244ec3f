#pragma once

#include <Irida_Context.hpp>
#include <impl/heap/Irida_Heap.hpp>
#include <impl/runtime/Irida_Workspace.hpp>

#include <Kokkos_Core.hpp>

#include <cstddef>

namespace Irida {
namespace Impl {

/// Collective. Sets `workspace`, and returns the block that holds it.
Block* allocate_team_workspace(ContextState& state, int slots, std::size_t stage_bytes,
                               Workspace& workspace);

}  // namespace Impl

/// What teams need to make collective calls inside a kernel. Capture it by value.
///
/// A call is made together by the teams that use the same slot on all ranks, and a slot serves one
/// team at a time. It takes tiles of any size, and needs no reset between calls or kernels.
///
/// Copies share one workspace, which keeps its context alive. Destroying the last is not
/// collective.
class TeamWorkspace {
 public:
  static constexpr std::size_t default_stage_bytes = 32 << 10;

  /// Has no slots, and must not be used until another is assigned to it.
  TeamWorkspace() = default;

  /// Collective: it fences, and blocks until all ranks have called it. It throws on all ranks or on
  /// none.
  /// \param ctx a context whose ranks are all peers
  /// \param slots how many teams of a rank can be in a call at the same time
  /// \param stage_bytes from 1 KiB to 1 GiB. A tile that must be staged goes in pieces of up to
  ///   this size, and each slot takes a little over twice this much of the heap.
  /// \throws InvalidArgument if an argument is out of range, or the ranks are not all peers
  /// \throws Disagreement if the ranks ask for different sizes
  /// \throws OutOfMemory if the heap has no room
  /// \throws Timeout if a rank does not arrive
  template <class MemorySpace>
  TeamWorkspace(const Context<MemorySpace>& ctx, int slots,
                std::size_t stage_bytes = default_stage_bytes) {
    m_block = Impl::BlockReference(
        Impl::allocate_team_workspace(ctx.impl_state(), slots, stage_bytes, m_workspace));
  }

  /// The number of slots. Like slot(), it neither throws nor blocks.
  KOKKOS_FUNCTION int slots() const { return m_workspace.channels; }

  /// One slot, chosen by the caller. A TeamWorkspace itself stands for slot league_rank(). A slot
  /// may be taken on the host and captured, and keeps its workspace alive.
  struct Slot {
    Impl::Workspace impl_workspace;
    Impl::BlockReference impl_block;
    int impl_index;
  };

  /// \param index from 0 to slots() - 1. Any other makes the collective that is given it fail.
  KOKKOS_FUNCTION Slot slot(int index) const { return {m_workspace, m_block, index}; }

  /// For Irida's own use.
  KOKKOS_FUNCTION const Impl::Workspace& impl_workspace() const { return m_workspace; }

 private:
  Impl::Workspace m_workspace{};
  Impl::BlockReference m_block;
};

}  // namespace Irida
