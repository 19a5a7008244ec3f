#include <collectives/Calls.hpp>

namespace Perf {

std::function<void()> prepare_on_integers(const Context& ctx, const Job& job,
                                          const Irida::CollectiveConfig& config) {
  switch (job.type) {
    case Type::Int8:
      return prepare_call<std::int8_t>(ctx, job, config);
    case Type::Int32:
      return prepare_call<std::int32_t>(ctx, job, config);
    case Type::Int64:
      return prepare_call<std::int64_t>(ctx, job, config);
    case Type::Half:
    case Type::BFloat16:
    case Type::Float:
    case Type::Double:
      break;
  }
  return {};
}

}  // namespace Perf
