#pragma once

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Context.hpp>
#include <impl/dense/Irida_Dispatch.hpp>

#include <cstddef>

namespace Irida {

/// What a call with `config` does among peers: `config` with the algorithm, the teams and the tile
/// size filled in. `block_bytes` is the size of one block, or of the view if it is not split. This
/// is not collective.
template <class MemorySpace>
CollectiveConfig choose_config(const Context<MemorySpace>& ctx, Collective collective,
                               std::size_t block_bytes, const CollectiveConfig& config = {}) {
  return Impl::choose_config(ctx.impl_state(), collective, block_bytes, config);
}

}  // namespace Irida
