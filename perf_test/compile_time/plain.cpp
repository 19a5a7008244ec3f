// What measure.sh compares with: one plain team kernel.

#include <Kokkos_Core.hpp>

void scale(const Kokkos::View<double*>& out, const Kokkos::View<double*>& in) {
  Kokkos::parallel_for(
      "scale", Kokkos::TeamPolicy<>(1, Kokkos::AUTO),
      KOKKOS_LAMBDA(const Kokkos::TeamPolicy<>::member_type& team) {
        Kokkos::parallel_for(Kokkos::TeamVectorRange(team, in.extent_int(0)),
                             [&](int i) { out(i) = 2 * in(i); });
      });
}
