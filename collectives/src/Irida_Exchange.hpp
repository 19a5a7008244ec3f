#pragma once

// Ghost entries of unstructured meshes and sparse matrices; see docs/halo.md.

#include <Irida_Context.hpp>
#include <impl/neighbour/Irida_NeighbourCalls.hpp>

#include <cstdint>
#include <span>

namespace Irida {

/// This rank's entry `to` is a ghost of entry `from` on `rank`, which may be this rank.
struct Import {
  int rank;
  std::int64_t from;
  std::int64_t to;
};

namespace Impl {
std::shared_ptr<NeighbourPlan> plan_exchange(ContextState& state, std::span<const Import> imports,
                                             std::span<const FieldView> fields);
}

/// A Halo for lists of indices. The first dimension of a field counts its entries, owned ones and
/// ghosts in any order, and the others are components.
class Exchange : public Impl::NeighbourCalls<1> {
 public:
  /// Has no plan until one is assigned.
  Exchange() = default;

  /// Collective. Throws on all ranks or on none. It keeps neither `imports` nor the fields.
  template <class MemorySpace, class... Fields>
  Exchange(const Context<MemorySpace>& ctx, std::span<const Import> imports,
           const Fields&... fields)
      : NeighbourCalls(
            Impl::plan_exchange(ctx.impl_state(), imports, Impl::field_views<1>(fields...))) {}
};

}  // namespace Irida
