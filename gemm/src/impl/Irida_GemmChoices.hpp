#pragma once

// From a checked call to its pattern, tiles and teams. What steers the exchanges follows only from
// the call's signature and from what the ranks have told each other.

#include <impl/kernel/Irida_GemmPlan.hpp>

namespace Irida::Impl {

/// What all ranks know alike once their hosts have met.
struct GemmConsensus {
  int teams;             ///< the fewest that any rank can run, or asks for
  Order order;           ///< of rank 0's C, or of its A where that is gathered
  bool same_places;      ///< that matrix lies in the heap, in the same way on all ranks
  bool same_kernels;     ///< false if some ranks call on a GPU and others on the host
  bool slow_link;        ///< the heap is host memory and the kernels are a GPU's
  std::int64_t longest;  ///< the largest value of the extent that may differ between ranks
};

/// The three matrices with the ranks' blocks along the rows: C is made from x y^T.
struct GemmShape {
  Fusion fusion;
  Matrix c;
  Matrix x;
  Matrix y;
  bool transposed;
  std::int64_t rows;  ///< of this rank's product
  std::int64_t columns;
  int runs;  ///< blocks among those rows
};

GemmShape shape_of(const GemmRequest& request, int size);

/// Fills in the job's pattern, tiles and teams, but not its memory, and returns them as the user
/// would have to ask for them. `job.space` is set already.
GemmConfig choose_for(GemmJob& job, const GemmShape& shape, const GemmConfig& asked,
                      const GemmKernel& kernel, const GemmConsensus& consensus,
                      const ContextState& state);

}  // namespace Irida::Impl
