#pragma once

// Collectives on one value that each rank's host holds. All are an all-gather, after which each
// rank combines what it needs, in rank order. They use no instance, and wait for no kernel.

#include <impl/Irida_ContextState.hpp>
#include <impl/runtime/Irida_Combine.hpp>
#include <impl/runtime/Irida_OperationIdentity.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace Irida::Impl {

enum class ValueFunction { AllReduce, InclusiveScan, ExclusiveScan, Broadcast, ParallelReduce };

/// What the ranks must agree on in a call on values.
struct ValueCall {
  ValueFunction function;
  std::uint64_t types;  ///< a hash of the value's type and the operation
  std::string_view type;
  std::string_view operation = {};
  std::uint64_t identity = 0;  ///< the operation_identity()
  int root = 0;
  const char* problem = nullptr;  ///< why this rank refuses the call, if it does

  /// As in "Irida::all_reduce".
  const std::string& label() const;
  std::uint64_t hash() const;
  /// Appends the call in words, for another rank's error message.
  void describe(std::string& description) const;
};

/// Calls use(all) with the values of all ranks, one after the other and at any alignment. In a
/// broadcast there is only the root's.
void share_values(ContextState& state, const ValueCall& call, std::span<const std::byte> mine,
                  FunctionRef<void(const std::byte* all)> use);

template <class T>
std::span<const std::byte> bytes_of_value(const T& value) {
  return {reinterpret_cast<const std::byte*>(&value), sizeof(T)};
}

/// Sets `value` to that of `rank`, from what share_values() gives.
template <class T>
void read_value(T& value, const std::byte* all, int rank) {
  __builtin_memcpy(static_cast<void*>(&value), all + rank * sizeof(T), sizeof(T));
}

/// Combines the values of the ranks below `end`, after `init` if that is not null.
template <class T, class Op>
T combine_values(ContextState& state, ValueFunction function, const T& mine, const Op& op, int end,
                 const T* init = nullptr) {
  static_assert(std::is_trivially_copyable_v<T>,
                "Irida: a host value must be trivially copyable. For a View, pass an execution "
                "space instance as the first argument");
  using Partial = Accumulator<T, Op>;
  const ValueCall call{.function = function,
                       .types = hash_combine(type_hash<T>, type_hash<Op>),
                       .type = name_of_type<T>,
                       .operation = name_of_type<Op>,
                       .identity = operation_identity(op, state.runs_one_program())};
  T value = init != nullptr ? *init : mine;
  share_values(state, call, bytes_of_value(mine), [&](const std::byte* all) {
    int rank = 0;
    if (init == nullptr) read_value(value, all, rank++);
    auto partial = static_cast<Partial>(value);
    for (; rank < end; ++rank) {
      read_value(value, all, rank);
      partial = static_cast<Partial>(op(partial, as<Partial>(value)));
    }
    value = static_cast<T>(partial);
  });
  return value;
}

}  // namespace Irida::Impl
