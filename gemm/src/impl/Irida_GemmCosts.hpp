#pragma once

// Estimates of how long the parts of a GEMM take on a GPU, from which Auto chooses. Each follows
// from what all ranks know alike, unless it says otherwise.

#include <impl/Irida_GemmChoices.hpp>

namespace Irida::Impl {

class GemmCosts {
 public:
  /// The kernel must be a GPU's.
  GemmCosts(const GemmShape& shape, const GemmKernel& kernel, const GemmConsensus& consensus,
            const ContextState& state);

  /// A condition for fusion_pays() that does not depend on the consensus.
  bool has_link_time_to_hide() const { return on_link() > m_tuning.transfers.launch_us; }

  /// Whether Irida's loop, with its communication hidden, is faster than the fastest product and
  /// the collective one after the other.
  bool fusion_pays(bool zero_copy) const;

  /// The part of all teams' time that communication takes in a fused kernel.
  double communication_share(bool zero_copy) const;

 private:
  /// Microseconds that a single team would need for all of it.
  double multiplying(std::int64_t rows, std::int64_t columns) const;
  double moving(bool zero_copy) const;
  /// Microseconds for which the link is busy.
  double on_link() const;

  const GemmShape& m_shape;
  const GemmKernel& m_kernel;
  const GpuGemmTuning& m_tuning;
  const GemmConsensus& m_consensus;
  const ContextState& m_state;
  FusionTraits m_traits;
  std::int64_t m_columns;  ///< these two are the largest of any rank
  std::int64_t m_k;
  double m_bytes;  ///< of this rank's product, or of its shard of A
};

/// Whether Irida's loop multiplies this rank's matrices faster than the vendor's library does.
bool own_loop_wins(const GemmShape& shape, const GpuGemmTuning& tuning);

}  // namespace Irida::Impl
