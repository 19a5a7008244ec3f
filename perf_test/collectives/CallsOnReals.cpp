#include <collectives/Calls.hpp>

namespace Perf {

std::function<void()> prepare_on_reals(const Context& ctx, const Job& job,
                                       const Irida::CollectiveConfig& config) {
  if (job.type == Type::Half) return prepare<Kokkos::Experimental::half_t>(ctx, job, config);
  if (job.type == Type::BFloat16) return prepare<Kokkos::Experimental::bhalf_t>(ctx, job, config);
  if (job.type == Type::Float) return prepare<float>(ctx, job, config);
  return prepare<double>(ctx, job, config);
}

}  // namespace Perf
