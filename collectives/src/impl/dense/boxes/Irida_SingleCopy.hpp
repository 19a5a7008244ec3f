#pragma once

// A CPU's copy of long blocks without gaps straight between the ranks' ordinary memory, by Linux.

#include <impl/dense/boxes/Irida_Layouts.hpp>

#include <cstdint>

namespace Irida::Impl {

/// False if it is not wanted for blocks of this size, and once any peer has noted a refusal.
bool single_copy_may_work(const ContextState& state, std::int64_t block_bytes);
void note_refusal_of_single_copy(const Workspace& workspace);

/// The part of a call that stays on its rank. The two places may be the same.
void copy_own_block(std::byte* to, const std::byte* from, std::size_t bytes);

/// Copies bytes `range` of every block, right after the handshake in which the ranks offered their
/// RankLayouts, and ends with another. Returns false if that failed, or if Linux refused any rank;
/// the inputs are then unchanged.
bool copy_once(TeamChannel<SingleThread>& channel, const CollectiveTraits& traits, int root,
               Range range);

}  // namespace Irida::Impl
