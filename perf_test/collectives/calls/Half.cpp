#include <collectives/calls/PrepareCall.hpp>

namespace Perf {

std::function<void()> prepare_on_half(const Context& ctx, const Job& job,
                                      const Irida::CollectiveConfig& config) {
  return prepare_call<Kokkos::Experimental::half_t>(ctx, job, config);
}

}  // namespace Perf
