#include <collectives/calls/PrepareCall.hpp>

namespace Perf {

std::function<void()> prepare_on_bfloat16(const Context& ctx, const Job& job,
                                          const Irida::CollectiveConfig& config) {
  return prepare_call<Kokkos::Experimental::bhalf_t>(ctx, job, config);
}

}  // namespace Perf
