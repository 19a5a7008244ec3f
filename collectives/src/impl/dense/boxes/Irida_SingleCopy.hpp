#pragma once

// A CPU's copy of long blocks without gaps straight between the ranks' ordinary memory, by Linux.

#include <impl/dense/boxes/Irida_Layouts.hpp>

#include <cstdint>

namespace Irida::Impl {

/// False if it is not wanted, and once Linux has refused it to any peer.
bool single_copy_may_work(const ContextState& state);

/// Copies bytes `range` of every block, right after the handshake in which the ranks offered their
/// RankLayouts, and ends with another. Returns false if that failed, or if Linux refused any rank;
/// the inputs are then unchanged.
bool copy_once(TeamChannel<SingleThread>& channel, const CollectiveTraits& traits, int root,
               Range range);

}  // namespace Irida::Impl
