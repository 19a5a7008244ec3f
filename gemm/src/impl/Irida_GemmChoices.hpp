#pragma once

// Chooses a valid call's pattern, tiles and teams. Whatever affects the handshakes between ranks
// follows only from the call's signature and from the GemmConsensus, so all ranks choose it alike.

#include <impl/Irida_GemmDispatch.hpp>
#include <impl/kernel/Irida_GemmPlan.hpp>

namespace Irida::Impl {

/// What all ranks know alike once their hosts have told each other about the call.
struct GemmConsensus {
  int teams = 0;                     ///< the fewest that any rank can run, or asks for
  Order order = Order::LastFastest;  ///< of rank 0's C, or of its A where that is gathered
  bool is_symmetric = true;  ///< that matrix has the same offset and strides in every rank's heap
  bool same_kernels = true;  ///< false if some ranks call on a GPU and others on the host

  /// The largest value of the extent that may differ between ranks: N if A is gathered, else K.
  std::int64_t max_free_extent = 0;
};

/// The call's matrices in the form that the kernels take: `a` and `b` as in Product, and the ranks'
/// blocks of C made of rows.
struct GemmShape {
  Fusion fusion;
  Matrix c;
  Matrix a;
  Matrix b;
  /// The caller's C has blocks of columns. So `c` is its transpose, and `a` and `b` are swapped.
  bool transposed = false;
  std::int64_t rows = 0;  ///< of this rank's product
  std::int64_t columns = 0;
  int row_blocks = 1;  ///< how many ranks' blocks those rows consist of
};

GemmShape shape_of(const GemmRequest& request, int ranks);

/// Fills in the plan's task, tiles and teams, but not its memory. `plan.workspace` must be set.
/// Returns the configuration with which a user would ask for the same.
GemmConfig choose_plan(GemmPlan& plan, const GemmShape& shape, const GemmConfig& asked,
                       const GemmKernel& kernel, const GemmConsensus& consensus,
                       const ContextState& state);

}  // namespace Irida::Impl
