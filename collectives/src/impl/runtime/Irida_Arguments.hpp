#pragma once

// Checks and names of the Views that an operation is given.

#include <impl/copy/Irida_StridedArray.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <Kokkos_Core.hpp>

#include <string>
#include <string_view>

namespace Irida::Impl {

template <class ExecutionSpace, class... MemorySpaces>
constexpr void require_access() {
  static_assert(Kokkos::is_execution_space_v<ExecutionSpace>,
                "Irida: the first argument of a collective is an execution space instance");
  static_assert(
      (Kokkos::SpaceAccessibility<ExecutionSpace, MemorySpaces>::accessible && ...),
      "Irida: the execution space must be able to access the context's heap and both views");
}

/// Fetches a View's label. That allocates, so it is put off until an error message needs it.
using LazyLabel = FunctionRef<std::string()>;

template <class View>
LazyLabel label_of(const View& view) {
  return {view, [](const View& labelled) -> std::string { return labelled.label(); }};
}

/// Appends " with Irida::Sum". An operation_identity() other than 0 adds a number, since the name
/// alone may be that of another operation.
void describe_operation(std::string& description, std::string_view name, std::uint64_t identity);

/// Whether two arrays have a byte in common. For arrays that interleave so irregularly that
/// millions of steps do not settle it, the answer is yes.
bool overlap(const StridedArray<max_view_rank>& a, const StridedArray<max_view_rank>& b);

}  // namespace Irida::Impl
