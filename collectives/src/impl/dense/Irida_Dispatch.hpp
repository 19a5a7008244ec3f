#pragma once

// The library's entry points for host-level collectives.

#include <Irida_Context.hpp>
#include <impl/dense/Irida_Kernels.hpp>
#include <impl/runtime/Irida_Arguments.hpp>

#include <cstddef>
#include <span>
#include <string_view>

namespace Irida::Impl {

/// What a call has besides its request. Most is for error messages and descriptions of the call.
struct CallNames {
  std::string_view type = {};
  std::string_view operation = {};
  LazyLabel out = {};
  LazyLabel in = {};
  bool only_begins = false;  ///< it is an all_reduce_begin
  /// If set, the call takes this name, of the one that it is a part of.
  const std::string* outer_function = nullptr;
  /// If set, it takes that one's description.
  DescribeCall describe_outer = {};
  /// If set, the input does not exist yet. This makes the first `elements` of each block, numbered
  /// in `order`, on the call's instance. Only a call through MPI may have one.
  FunctionRef<void(Order order, std::int64_t elements)> producer = {};
  /// If set, the elements travel with their last index fastest, and this may be told, as they come,
  /// that the first `elements` of each block of the output are there for the call's instance.
  FunctionRef<void(std::int64_t elements)> consumer = {};
};

void run_collective(ContextState& state, const Instance& instance, const CallRequest& request,
                    const CallNames& names, const StepRef& step, const CombinerRef& combiner);

void run_movement(ContextState& state, const Instance& instance, const CallRequest& request,
                  const CallNames& names);

void run_barrier(ContextState& state, const Instance& instance, const CollectiveConfig& config);

/// The rows from each rank, which the call fills, and those for each. Either is empty if its view
/// is not split.
struct UnevenCounts {
  std::span<std::size_t> received = {};
  std::span<const std::size_t> sent = {};
};

/// Returns how many rows this rank receives.
std::size_t run_uneven(ContextState& state, const Instance& instance, const CallRequest& request,
                       const CallNames& names, const UnevenCounts& counts);

CollectiveConfig choose_config(ContextState& state, Collective collective, std::size_t block_bytes,
                               const CollectiveConfig& config);

template <class Out, class In>
CallNames names_of(const Out& out, const In& in) {
  return {name_of_type<typename In::non_const_value_type>, {}, label_of(out), label_of(in)};
}

}  // namespace Irida::Impl
