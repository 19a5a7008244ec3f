#pragma once

// Estimates of how long the parts of a GEMM take on a GPU, from which Auto chooses. Each follows
// from what all ranks know alike, unless it says otherwise.

#include <impl/Irida_GemmChoices.hpp>

namespace Irida::Impl {

/// How a team that only communicates moves its data.
enum class Route {
  ZeroCopy,         ///< between the ranks' views
  Pipeline,         ///< see Irida_TransferPipeline.hpp
  TwoShotPipeline,  ///< the same with Algorithm::TwoShot
  TileByTile        ///< through the staging buffers, with an algorithm that has no pipeline
};

constexpr bool is_pipeline(Route route) {
  return route == Route::Pipeline || route == Route::TwoShotPipeline;
}

/// A condition for GemmCosts::fusion_pays() that does not depend on the consensus.
bool has_link_time_to_hide(const GemmShape& shape, const GpuGemmTuning& tuning,
                           const ContextState& state);

class GemmCosts {
 public:
  /// The kernel must be a GPU's.
  GemmCosts(const GemmShape& shape, const GemmKernel& kernel, const GemmConsensus& consensus,
            const ContextState& state);

  /// Whether Irida's loop, with its communication hidden, is faster than the fastest product and
  /// the collective one after the other.
  bool fusion_pays(Route route) const;

  /// How many of a fused kernel's teams keep pace with the product, or with the link if that is
  /// slower.
  double communication_teams(Route route) const;

 private:
  /// Microseconds that a single team would need for all of it.
  double multiplying(std::int64_t rows, std::int64_t columns) const;
  double moving(Route route) const;

  const GemmShape& m_shape;
  const GemmKernel& m_kernel;
  const GpuGemmTuning& m_tuning;
  const GemmConsensus& m_consensus;
  const ContextState& m_state;
  FusionTraits m_traits;
  std::int64_t m_columns;  ///< these two are the largest of any rank
  std::int64_t m_k;
};

/// Whether Irida's loop multiplies this rank's matrices faster than the vendor's library does.
bool own_loop_wins(const GemmShape& shape, const GpuGemmTuning& tuning, int ranks);

}  // namespace Irida::Impl
