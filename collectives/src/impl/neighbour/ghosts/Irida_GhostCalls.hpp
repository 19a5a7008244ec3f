#pragma once

// The part of a Halo's or an Exchange's calls that is compiled with the user's code.

#include <Irida_Operations.hpp>
#include <impl/neighbour/Irida_FieldView.hpp>
#include <impl/neighbour/ghosts/Irida_UnpackReduce.hpp>
#include <impl/runtime/Irida_OperationIdentity.hpp>

#include <optional>
#include <span>
#include <string_view>

namespace Irida::Impl {

class GhostPlan;

/// A call is made whole, or as a begin and an end.
enum class Part { Whole, Begin, End };

/// Which of a plan's calls is made.
struct GhostCallKind {
  GhostPlan* plan;  ///< null if the Halo or Exchange was default-constructed
  Part part;
  std::optional<int> axis = std::nullopt;
};

struct GhostRequest {
  GhostCallKind kind;
  std::span<FieldView> fields;
  std::string_view operation = {};  ///< empty for a gather
  /// Of its type's name. For the next three, see Irida_OperationIdentity.hpp.
  std::uint64_t operation_hash = 0;
  std::uint64_t state_hash = 0;
  std::uint64_t target_hash = 0;
  std::uint64_t lambda_hash = 0;
  ReductionKernelRef<GhostJob> unpack_reduce = {};
};

void run_ghost_call(const Instance& instance, const GhostRequest& request);

bool ghosts_are_ready(GhostPlan* plan);

template <int Dimensions, class ExecutionSpace, class... Fields>
void gather_ghosts(const GhostCallKind& kind, const ExecutionSpace& exec, const Fields&... fields) {
  require_writable_fields<ExecutionSpace, Fields...>();
  auto views = field_views<Dimensions>(fields...);
  run_ghost_call(instance_of(exec), {kind, views});
}

template <int Dimensions, class ExecutionSpace, class Op, class... Fields>
void scatter_ghosts(const GhostCallKind& kind, const ExecutionSpace& exec, const Op& op,
                    const Fields&... fields) {
  require_writable_fields<ExecutionSpace, Fields...>();
  using Kernel = UnpackReduceKernel<Op, typename ViewOf<Fields>::non_const_value_type...>;
  constexpr bool on_gpu = ExecutionBackend<ExecutionSpace>::is_gpu;
  auto views = field_views<Dimensions>(fields...);
  run_ghost_call(instance_of(exec),
                 {kind, views, name_of_type<Op>, type_hash<Op>, state_hash(op), target_hash(op),
                  lambda_hash<Op>(), reduction_kernel_ref<on_gpu, Kernel, GhostJob>(op)});
}

}  // namespace Irida::Impl
