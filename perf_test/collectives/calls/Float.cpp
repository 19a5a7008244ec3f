#include <collectives/calls/PrepareCall.hpp>

namespace Perf {

std::function<void()> prepare_on_float(const Context& ctx, const Job& job,
                                       const Irida::CollectiveConfig& config) {
  return prepare_call<float>(ctx, job, config);
}

}  // namespace Perf
