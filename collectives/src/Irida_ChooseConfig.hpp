#pragma once

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Context.hpp>
#include <impl/dense/Irida_Dispatch.hpp>

#include <cstddef>

namespace Irida {

/// Says how a call would run among peers. It is not collective, and does not block.
/// \param ctx the context of the call
/// \param collective which call
/// \param block_bytes the size of one rank's block, or of the whole view if it has no blocks
/// \param config what the call would be given
/// \return `config` with the algorithm, the number of teams and the tile size filled in
/// \throws InvalidArgument if `collective` does not have the algorithm, or `config` is invalid
template <class MemorySpace>
CollectiveConfig choose_config(const Context<MemorySpace>& ctx, Collective collective,
                               std::size_t block_bytes, const CollectiveConfig& config = {}) {
  return Impl::choose_config(ctx.impl_state(), collective, block_bytes, config);
}

}  // namespace Irida
