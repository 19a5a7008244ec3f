// Instantiates the kernels of parallel_reduce, for scripts/check-gpu. It is compiled, never run.
//
// They are apart from Kernels.cpp because, under nvcc's --Ofast-compile=max, the shared memory of
// all kernels in a file counts against each of them.

#include <Irida.hpp>

namespace GpuCheck {

struct Dot {
  Kokkos::View<double*> x;

  template <class Sum>
  KOKKOS_FUNCTION void operator()(int i, Sum& sum) const {
    sum += x(i) * x(i);
  }
  KOKKOS_FUNCTION void operator()(int i, int j, double& sum, float& largest) const {
    sum += x(i) * x(j);
    largest = Kokkos::max(largest, static_cast<float>(x(i)));
  }
};

void scalars(const Irida::Context<>& ctx, const Dot& dot, const Kokkos::View<double>& in_view) {
  Irida::ReproducibleSum exact;
  float largest = 0;
  Irida::parallel_reduce(ctx, 1, dot, in_view);
  Irida::parallel_reduce(ctx, 1, dot, exact);
  Irida::parallel_reduce(ctx, Kokkos::MDRangePolicy<Kokkos::Rank<2>>({0, 0}, {1, 1}), dot, in_view,
                         Kokkos::Max<float>(largest));
}

}  // namespace GpuCheck
