#include <collectives/Calls.hpp>

namespace Perf {

std::function<void()> prepare_on_reals(const Context& ctx, const Job& job,
                                       const Irida::CollectiveConfig& config) {
  switch (job.type) {
    case Type::Half:
      return prepare_call<Kokkos::Experimental::half_t>(ctx, job, config);
    case Type::BFloat16:
      return prepare_call<Kokkos::Experimental::bhalf_t>(ctx, job, config);
    case Type::Float:
      return prepare_call<float>(ctx, job, config);
    case Type::Double:
      return prepare_call<double>(ctx, job, config);
    case Type::Int8:
    case Type::Int32:
    case Type::Int64:
      break;
  }
  return {};
}

}  // namespace Perf
