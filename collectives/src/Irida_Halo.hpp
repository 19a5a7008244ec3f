#pragma once

// Ghost cells of structured grids; see docs/halo.md.

#include <Irida_Context.hpp>
#include <impl/neighbour/Irida_NeighbourCalls.hpp>

#include <mpi.h>

#include <array>
#include <optional>
#include <span>

namespace Irida {

/// All ranks pass the same values.
template <int Dimensions>
struct HaloConfig {
  /// How many ranks lie along each axis. As in MPI_Cart_create, the last axis runs fastest.
  std::array<int, Dimensions> ranks = {};
  std::array<bool, Dimensions> periodic = {};
  /// The layers of ghosts at each end of an axis.
  std::array<int, Dimensions> width = [] {
    std::array<int, Dimensions> ones{};
    ones.fill(1);
    return ones;
  }();
  /// Whether edges and corners are exchanged besides the faces.
  bool corners = false;
};

namespace Impl {

struct HaloRequest {
  std::span<const int> ranks;
  std::span<const bool> periodic;
  std::span<const int> width;
  bool corners;
  std::optional<MPI_Comm> cartesian;
  std::span<const FieldView> fields;
};

std::shared_ptr<NeighbourPlan> plan_halo(ContextState& state, const HaloRequest& request);

}  // namespace Impl

/// A plan for exchanging the ghosts of fields. A field is a View or a SymmetricView whose first
/// dimensions are the axes, ghosts included, and whose others are components.
///
/// Copies share one plan, which keeps its context alive. Destroying the last is not collective.
template <int Dimensions>
class Halo : public Impl::NeighbourCalls<Dimensions> {
  static_assert(Dimensions >= 1 && Dimensions <= 3, "Irida::Halo: a grid has 1, 2 or 3 axes");

 public:
  /// Has no plan until one is assigned.
  Halo() = default;

  /// Collective. Throws on all ranks or on none. It looks only at the shapes of the fields.
  template <class MemorySpace, class... Fields>
  Halo(const Context<MemorySpace>& ctx, const HaloConfig<Dimensions>& config,
       const Fields&... fields)
      : Halo(ctx.impl_state(), std::nullopt, config, Impl::field_views<Dimensions>(fields...)) {}

  /// Takes `ranks`, `periodic` and each rank's place from a Cartesian communicator of the context's
  /// processes.
  template <class MemorySpace, class... Fields>
  Halo(const Context<MemorySpace>& ctx, MPI_Comm cartesian, const HaloConfig<Dimensions>& config,
       const Fields&... fields)
      : Halo(ctx.impl_state(), cartesian, config, Impl::field_views<Dimensions>(fields...)) {}

 private:
  Halo(Impl::ContextState& state, std::optional<MPI_Comm> cartesian,
       const HaloConfig<Dimensions>& config, std::span<const Impl::FieldView> fields)
      : Impl::NeighbourCalls<Dimensions>(
            Impl::plan_halo(state, Impl::HaloRequest{config.ranks, config.periodic, config.width,
                                                     config.corners, cartesian, fields})) {}
};

}  // namespace Irida
