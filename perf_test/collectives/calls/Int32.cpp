#include <collectives/calls/PrepareCall.hpp>

namespace Perf {

std::function<void()> prepare_on_int32(const Context& ctx, const Job& job,
                                       const Irida::CollectiveConfig& config) {
  return prepare_call<std::int32_t>(ctx, job, config);
}

}  // namespace Perf
