// The soak's collectives on host values, and its parallel_reduce.

#include <soak/Mix.hpp>

#include <Irida_HostValues.hpp>
#include <Irida_ParallelReduce.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <numeric>

namespace Soak {
namespace {

using Range = Kokkos::RangePolicy<Exec>;
using Scalar = Kokkos::View<float, Memory, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

/// Queues a kernel that puts a host's result where the batch checks it.
void store(const Piece& piece, float value) {
  const Strided<float*> view = piece.view;
  Kokkos::parallel_for("soak::store", Range(0, 1), KOKKOS_LAMBDA(int) { view(0) = value; });
}

struct SumAndMaximum {
  Strided<float*> in;

  KOKKOS_FUNCTION void operator()(int i, Irida::ReproducibleSum& sum, float& maximum) const {
    sum += in(i);
    (*this)(i, maximum);
  }
  KOKKOS_FUNCTION void operator()(int i, float& maximum) const {
    maximum = Kokkos::max(maximum, in(i));
  }
};

}  // namespace

void host_value(Mix& mix) {
  enum Kind { AllReduce, InclusiveScan, ExclusiveScan, Broadcast, Kinds };
  const int kind = mix.pick(Kinds);
  const int root = mix.pick(mix.ctx.size());
  mix.describe(Irida::Impl::text("kind ", kind, " with root ", root));
  const auto mine = static_cast<float>(1 + mix.pick_alone(1000));
  const Piece out = mix.batch.take(1, mix.pick_place());
  float result = 0;
  mix.make_call([&] {
    if (kind == AllReduce) result = Irida::all_reduce(mix.ctx, mine);
    if (kind == InclusiveScan) result = Irida::inclusive_scan(mix.ctx, mine);
    if (kind == ExclusiveScan) result = Irida::exclusive_scan(mix.ctx, mine, 0);
    if (kind == Broadcast) result = Irida::broadcast(mix.ctx, mine, root);
  });
  store(out, result);
  mix.batch.expect(out, [&mix, kind, root, mine] {
    const Values all = mix.all_gathered({mine});
    if (kind == Broadcast) return Values{all[root]};
    const int end =
        kind == AllReduce ? mix.ctx.size() : mix.ctx.rank() + (kind == InclusiveScan ? 1 : 0);
    return Values{std::accumulate(all.begin(), all.begin() + end, 0.0F)};
  });
}

void reduction_kernel(Mix& mix) {
  const std::int64_t count = 1 + mix.pick_count(mix.largest() - 1);
  const bool sums_for_host = mix.pick(2) == 0;
  mix.describe(
      Irida::Impl::text("up to ", count, " floats", sums_for_host ? ", also for the host" : ""));
  const Piece in = mix.batch.take(count, mix.pick_place());
  const Piece maximum = mix.batch.take(1, mix.pick_place());
  const Range range(0, mix.ctx.rank() == 0 ? count : mix.pick_alone(count + 1));
  const Kokkos::Max<float, Memory> in_view{Scalar(maximum.view.data())};
  Irida::ReproducibleSum sum;
  mix.batch.fill(in);
  mix.make_call([&] {
    if (sums_for_host)
      return Irida::parallel_reduce("soak::reduce", mix.ctx, range, SumAndMaximum{in.view}, sum,
                                    in_view);
    Irida::parallel_reduce("soak::reduce", mix.ctx, range, SumAndMaximum{in.view}, in_view);
  });
  mix.batch.spoil(in);
  mix.batch.expect(maximum, [&mix, in, end = range.end(), sums_for_host, found = sum.value()] {
    Values values = mix.batch.values(in);
    values.resize(end);
    double expected = std::accumulate(values.begin(), values.end(), 0.0);
    float largest = values.empty() ? 0 : std::ranges::max(values);
    MPI_Allreduce(MPI_IN_PLACE, &expected, 1, MPI_DOUBLE, MPI_SUM, mix.comm);
    MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_FLOAT, MPI_MAX, mix.comm);
    // No element is ever -1, so a wrong sum shows as a wrong result.
    return Values{sums_for_host && found != expected ? -1 : largest};
  });
}

}  // namespace Soak
