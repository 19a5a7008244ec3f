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
  bool all_have_vendor = false;  ///< every rank's GPU has a BLAS for these elements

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
  double alpha;
  Precision input;
  Precision output;
  bool conjugates_a;
  bool conjugates_b;
  bool b_is_expanded = false;  ///< see expand_on()
  /// The caller's C has blocks of columns. So `c` is its transpose, and `a` and `b` are swapped.
  bool transposed = false;
  std::int64_t rows = 0;  ///< of this rank's product
  std::int64_t columns = 0;
  int row_blocks = 1;  ///< how many ranks' blocks those rows consist of

  std::int64_t k() const { return b.extent[1]; }
  bool is_complex() const { return has_imaginary_part(input); }
  Product product() const { return {a, b, alpha, input, output, conjugates_a, conjugates_b}; }
};

GemmShape shape_of(const GemmRequest& request, int ranks);

/// False if the call runs in bulk whatever the GemmConsensus is. All ranks get the same answer.
bool may_overlap(const GemmShape& shape, const GemmConfig& asked, const GemmKernel& kernel,
                 const ContextState& state);

/// Fills in the plan's task, tiles and teams, but not its memory. `plan.workspace` must be set.
/// Returns the configuration with which a user would ask for the same. `vendor_is_ready` says that
/// the GPU's BLAS takes these elements, and can be called now.
GemmConfig choose_plan(GemmPlan& plan, const GemmShape& shape, const GemmConfig& asked,
                       const GemmKernel& kernel, const GemmConsensus& consensus,
                       const ContextState& state, bool vendor_is_ready);

/// The plan for a part of the product that `plan` multiplies in bulk. Its K is not split.
GemmPlan plan_for_strip(GemmPlan plan, const GemmShape& strip, const GemmConfig& asked,
                        const GemmKernel& kernel, const GemmConsensus& consensus,
                        const ContextState& state);

struct TeamSplit {
  int compute;
  int communication;
};

/// Each of ProducerConsumer's two kernels deals its teams to the XCDs in turn, from the first on.
/// Unless both have multiples of `xcds`, some XCD gets more teams than it holds. This is the
/// nearest such split of up to `teams`, or `wanted` if there are too few teams or channels for one.
TeamSplit split_among_xcds(TeamSplit wanted, int teams, int channels, int xcds);

/// Gives the plan its operands, which `shape` has where the product reads them.
void set_product(GemmPlan& plan, const GemmShape& shape);

}  // namespace Irida::Impl
