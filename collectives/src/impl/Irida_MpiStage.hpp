#pragma once

// Collectives among ranks that are not all peers. Each tile is packed into host memory, moved by
// MPI and unpacked, with the host waiting throughout. Reductions gather each share on one rank and
// combine it there in rank order, so they give the bits that peers would get.

#include <impl/Irida_Call.hpp>
#include <impl/Irida_RaggedPlan.hpp>

namespace Irida::Impl {

/// Throws on all ranks unless they are in the same call, and settles the order of the elements.
void agree_through_mpi(Call& call);

void run_through_mpi(Call& call, const CallPlan& plan, const AnyCombiner& combiner);
void run_through_mpi(Call& call, const HostRaggedPlan& plan);

}  // namespace Irida::Impl
