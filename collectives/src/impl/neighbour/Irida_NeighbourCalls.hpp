#pragma once

// The part of a Halo's or an Exchange's calls that is compiled with the user's code.

#include <Irida_Operations.hpp>
#include <impl/neighbour/Irida_UnpackReduce.hpp>
#include <impl/runtime/Irida_Arguments.hpp>
#include <impl/runtime/Irida_OperationIdentity.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <array>
#include <span>
#include <string_view>

namespace Irida::Impl {

class NeighbourPlan;

/// A field as the user passed it.
struct FieldView {
  StridedArray<max_view_rank> array;
  std::uint64_t type_hash;
  std::string_view type;
  LazyLabel label;
};

template <int Dimensions, class... Fields>
std::array<FieldView, sizeof...(Fields)> field_views(const Fields&... fields) {
  static_assert(sizeof...(Fields) >= 1 && sizeof...(Fields) <= max_fields,
                "Irida: a Halo or an Exchange takes from 1 to 24 fields");
  static_assert(((rank_bound<Fields> >= Dimensions) && ...),
                "Irida: a field needs a dimension for each axis, before those of its components");
  static_assert((!std::is_const_v<typename Fields::value_type> && ...),
                "Irida: a field must be writable");
  static_assert(((sizeof(typename Fields::value_type) <= max_cell_element_bytes) && ...),
                "Irida: the element of a field may have at most 32 KiB; make its parts components");
  return {FieldView{strided_array_of<max_view_rank>(fields), type_hash<typename Fields::value_type>,
                    name_of_type<typename Fields::value_type>, label_of(fields)}...};
}

/// A call is made whole, or as a begin and an end.
enum class Part { Whole, Begin, End };

struct NeighbourRequest {
  Part part;
  std::span<const FieldView> fields;
  std::string_view operation = {};  ///< empty for a gather
  std::uint64_t operation_hash =
      0;  ///< of its type's name; for the next three see Irida_OperationIdentity.hpp
  std::uint64_t state_hash = 0;
  std::uint64_t target_hash = 0;
  std::uint64_t lambda_hash = 0;
  ReductionKernelRef<NeighbourJob> unpack_reduce = {};
};

/// `plan` is null if the Halo or Exchange was default-constructed.
void run_neighbour_call(NeighbourPlan* plan, const Instance& instance,
                        const NeighbourRequest& request);

template <int Dimensions, class ExecutionSpace, class... Fields>
void gather_ghosts(NeighbourPlan* plan, Part part, const ExecutionSpace& exec,
                   const Fields&... fields) {
  require_access<ExecutionSpace, typename Fields::memory_space...>();
  run_neighbour_call(plan, instance_of(exec), {part, field_views<Dimensions>(fields...)});
}

template <int Dimensions, class ExecutionSpace, class Op, class... Fields>
void scatter_ghosts(NeighbourPlan* plan, Part part, const ExecutionSpace& exec, const Op& op,
                    const Fields&... fields) {
  require_access<ExecutionSpace, typename Fields::memory_space...>();
  using Kernel = UnpackReduceKernel<Op, typename Fields::non_const_value_type...>;
  constexpr bool on_gpu = ExecutionBackend<ExecutionSpace>::is_gpu;
  run_neighbour_call(
      plan, instance_of(exec),
      {part, field_views<Dimensions>(fields...), name_of_type<Op>, type_hash<Op>, state_hash(op),
       target_hash(op), lambda_hash<Op>(), reduction_kernel_ref<on_gpu, Kernel, NeighbourJob>(op)});
}

}  // namespace Irida::Impl
