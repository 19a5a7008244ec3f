#pragma once

// boxes/Irida_SingleCopy.hpp for the collectives with uneven blocks.

#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_UnevenPlan.hpp>

namespace Irida::Impl {

/// Collective among ranks that are all peers. Makes the whole call, if its blocks are long and all
/// ranks' views and settings suit the single copy. Otherwise, or if Linux refuses any rank, it
/// returns false on all ranks, with the inputs unchanged.
bool try_single_copy(const Call& call, const HostUnevenPlan& plan);

}  // namespace Irida::Impl
