#include <collectives/Calls.hpp>

namespace Perf {

std::function<void()> prepare_on_integers(const Context& ctx, const Job& job,
                                          const Irida::CollectiveConfig& config) {
  if (job.type == Type::Int8) return prepare<std::int8_t>(ctx, job, config);
  if (job.type == Type::Int32) return prepare<std::int32_t>(ctx, job, config);
  return prepare<std::int64_t>(ctx, job, config);
}

}  // namespace Perf
