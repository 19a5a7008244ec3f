#pragma once

// Checks and names of the Views that an operation is given.

#include <impl/copy/Irida_StridedArray.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <Kokkos_Core.hpp>

#include <string>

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

/// Whether two arrays have a byte in common. The answer is exact for parts of one View. For arrays
/// that interleave in a way that takes too long to work out, it is yes.
bool overlap(const StridedArray<max_view_rank>& a, const StridedArray<max_view_rank>& b);

}  // namespace Irida::Impl
