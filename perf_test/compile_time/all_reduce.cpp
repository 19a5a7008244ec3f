// For measure.sh: the collective that instantiates the most code.

#include <Irida.hpp>

void sum(const Irida::Context<>& ctx, const Kokkos::View<double*>& out,
         const Kokkos::View<double*>& in) {
  Irida::all_reduce(Kokkos::DefaultExecutionSpace(), ctx, out, in, Irida::Sum{});
}
