#pragma once

// Collectives among ranks that are not all peers.
//
// A message goes tile by tile through three steps: up, across and down. Where peers can combine or
// share data, they reduce or gather a tile to one of them, which takes it across on its rail and
// hands the result down; consecutive tiles take different rails. Otherwise each rank is a group by
// itself, and up and down only pack what MPI cannot take in place.
//
// Several tiles are in flight, and every rank takes the steps in the same order, each of which
// waits only for steps that come before it.

#include <impl/dense/Irida_AllToAllVPlan.hpp>
#include <impl/dense/Irida_Call.hpp>

namespace Irida::Impl {

/// Throws on all ranks unless they are in the same call, and settles the order of the elements.
/// Returns whether MPI can take every rank's views in place.
bool agree_through_mpi(Call& call);

void run_through_mpi(Call& call, bool all_in_place, const StepRef& step,
                     const CombinerRef& combiner);
void run_through_mpi(Call& call, bool all_in_place, const HostAllToAllVPlan& plan);

}  // namespace Irida::Impl
