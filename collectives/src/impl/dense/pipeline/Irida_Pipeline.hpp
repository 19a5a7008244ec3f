#pragma once

// Dense collectives among ranks that are not all peers.
//
// A message is cut into tiles, and each tile goes through three steps:
//
// 1. Intra-node: the peers of each group reduce or gather the tile to one of them, its leader.
// 2. Inter-node: the leaders exchange it through MPI.
// 3. Intra-node: each leader hands the result to its peers.
//
// Consecutive tiles have different leaders, which spreads the work over the ranks and the network
// cards. Where peers have nothing to combine or share, each rank is a group by itself, and steps 1
// and 3 only pack and unpack what MPI cannot use zero-copy.
//
// Several tiles are in flight. It cannot deadlock, since every rank takes the steps in the same
// order, and a step waits only for steps that come before it.

#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_UnevenPlan.hpp>
#include <impl/dense/pipeline/Irida_PipelineShape.hpp>

namespace Irida::Impl {

/// Makes a call with even blocks: in the pipeline, or as in Irida_ShortCall.hpp.
void run_through_mpi(Call& call, const StepRef& step, const CombinerRef& combiner);

// The steps of a call in the pipeline, in their order.

/// Refuses the call if there is no memory for it.
void prepare_pipeline(Call& call);

/// Throws on all ranks unless they are in the same call, or has the progress thread check that.
/// Sets the plan's order to one that all share. Returns whether MPI can use every rank's views
/// zero-copy. Only a call with uneven blocks, which always waits for the answer, may have cargo.
bool agree_through_mpi(Call& call, const Cargo& cargo = {});

/// `uneven` is null unless the blocks are uneven.
void run_pipeline(Call& call, const PipelineShape& shape, const StepRef& step,
                  const CombinerRef& combiner, const HostUnevenPlan* uneven = nullptr);

}  // namespace Irida::Impl
