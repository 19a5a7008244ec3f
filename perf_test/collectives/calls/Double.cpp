#include <collectives/calls/PrepareCall.hpp>

namespace Perf {

std::function<void()> prepare_on_double(const Context& ctx, const Job& job,
                                        const Irida::CollectiveConfig& config) {
  return prepare_call<double>(ctx, job, config);
}

}  // namespace Perf
