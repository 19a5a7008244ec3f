#pragma once

#include <impl/dense/Irida_Call.hpp>
#include <impl/internode/Irida_Network.hpp>

#include <cstdint>

namespace Irida::Impl {

/// How the pipeline cuts a call into tiles, and moves them. It is the same on all ranks.
struct PipelineShape {
  /// With `all_zero_copy`, MPI can use every rank's views as they are. No rank sends to, or
  /// receives from, more than `partners` ranks, itself included.
  PipelineShape(Call& call, const CombinerRef& combiner, bool all_zero_copy, int partners);

  bool has_shares() const {
    return scheme == LeaderScheme::BroadcastInShares || scheme == LeaderScheme::ReduceInShares;
  }
  /// The most that one group has for another, of a tile with `length` elements in each block.
  std::int64_t part_bytes(std::int64_t length) const {
    if (has_shares()) return divide_up<std::int64_t>(length, groups.count()) * element_bytes;
    return length * element_bytes * (is_split ? groups.largest : 1);
  }

  const Groups& groups;
  std::int64_t element_bytes;
  bool is_split;
  LeaderScheme scheme;
  std::int64_t tile_length;  ///< in elements of each block
  bool relays;               ///< see Irida_Patterns.hpp
  bool avoids_host;          ///< see Impl::avoids_host()
  bool is_fused;  ///< a GEMM makes the input, or uses the output, while other tiles travel
};

}  // namespace Irida::Impl
