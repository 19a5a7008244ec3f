#pragma once

#include <Irida_Context.hpp>
#include <impl/heap/Irida_BlockReference.hpp>
#include <impl/runtime/Irida_Workspace.hpp>

#include <Kokkos_Core.hpp>

#include <cstddef>

namespace Irida {
namespace Impl {

/// Collective. Sets `space`, and returns the block that holds it.
Block* allocate_team_workspace(ContextState& state, int slots, std::size_t stage_bytes,
                               Workspace& workspace);

}  // namespace Impl

/// What teams need to make collective calls inside a kernel. Capture it by value.
///
/// A call is made together by the teams that use the same slot on all ranks, and a slot serves one
/// team at a time. It takes tiles of any size, and needs no reset between calls or kernels.
class TeamWorkspace {
 public:
  static constexpr std::size_t default_stage_bytes = 32 << 10;

  TeamWorkspace() = default;

  /// Collective; all ranks must be peers. Each slot takes a little over twice `stage_bytes` of the
  /// heap, and tiles that must be staged pass through it in pieces of that size.
  template <class MemorySpace>
  TeamWorkspace(const Context<MemorySpace>& ctx, int slots,
                std::size_t stage_bytes = default_stage_bytes) {
    Kokkos::fence("Irida::TeamWorkspace: finish with released memory");
    m_block = Impl::BlockReference(
        Impl::allocate_team_workspace(ctx.impl_state(), slots, stage_bytes, m_workspace));
  }

  KOKKOS_FUNCTION int slots() const { return m_workspace.channels; }

  /// One slot, chosen by the caller. A TeamWorkspace itself stands for slot league_rank().
  struct Slot {
    const Impl::Workspace& impl_workspace;
    int impl_index;
  };

  KOKKOS_FUNCTION Slot slot(int index) const { return {m_workspace, index}; }

 private:
  Impl::Workspace m_workspace{};
  Impl::BlockReference m_block;
};

}  // namespace Irida
