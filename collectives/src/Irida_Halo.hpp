#pragma once

// Ghost cells of structured grids; see docs/halo.md.

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Context.hpp>
#include <Irida_Field.hpp>
#include <impl/neighbour/ghosts/Irida_GhostCalls.hpp>

#include <mpi.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace Irida {

/// Which axis of the grid runs fastest when its ranks are numbered.
enum class RankOrder {
  LastFastest,  ///< as in MPI_Cart_create
  FirstFastest
};

/// Names one axis of a Halo's grid, counted from 0.
struct Axis {
  int index;
};

/// The grid of ranks and the shape of the halo. All ranks pass the same values, except in `cells`.
template <int Dimensions>
struct HaloConfig {
  /// How many ranks lie along each axis.
  std::array<int, Dimensions> ranks = {};
  /// Whether each axis wraps around.
  std::array<bool, Dimensions> periodic = {};
  /// The layers of ghosts at each end of an axis.
  std::array<int, Dimensions> width = [] {
    std::array<int, Dimensions> ones{};
    ones.fill(1);
    return ones;
  }();
  /// Whether edges and corners are exchanged besides the faces.
  bool corners = false;
  /// The cells that this rank owns along each axis. A field that does not fit them is an error. If
  /// all are 0, they are taken from the fields, and a wrongly described field may go unnoticed.
  std::array<std::int64_t, Dimensions> cells = {};
  /// How the ranks are numbered.
  RankOrder rank_order = RankOrder::LastFastest;
};

namespace Impl {

struct HaloRequest {
  std::span<const int> ranks;
  std::span<const bool> periodic;
  std::span<const int> width;
  bool corners;
  std::span<const std::int64_t> cells;
  RankOrder rank_order;
  std::optional<MPI_Comm> cartesian;
  std::span<FieldView> fields;
};

std::shared_ptr<GhostPlan> plan_halo(ContextState& state, const HaloRequest& request);

}  // namespace Impl

/// A plan for exchanging the ghosts of fields. A field is a View or a SymmetricView with a
/// dimension for each axis, ghosts included. Those come first unless Irida::field says otherwise.
///
/// Copies share one plan, which keeps its context alive. Destroying the last is not collective.
template <int Dimensions>
class Halo {
  static_assert(Dimensions >= 1 && Dimensions <= 3, "Irida::Halo: a grid has 1, 2 or 3 axes");

 public:
  /// Has no plan until one is assigned.
  Halo() = default;

  /// Makes the plan. Collective: it fences, and blocks until all ranks have called it. It throws on
  /// all ranks or on none.
  /// \param ctx the context, whose heap holds the plan's inboxes
  /// \param config the grid of ranks, and the width of the ghosts
  /// \param fields all that will be exchanged in one call. Only their types and extents are used.
  /// \throws InvalidArgument if the grid does not have the context's size, the subdomain is thinner
  ///   than the halo, a field does not fit the cells, or the faces of two neighbours differ
  /// \throws Disagreement if the ranks' configurations or types of fields differ
  /// \throws OutOfMemory if the heap has no room for the inboxes, or any rank none for its tables
  /// \throws Timeout if a rank does not arrive
  template <class MemorySpace, class... Fields>
  Halo(const Context<MemorySpace>& ctx, const HaloConfig<Dimensions>& config,
       const Fields&... fields)
      : Halo(ctx.impl_state(), std::nullopt, config, Impl::field_views<Dimensions>(fields...)) {}

  /// The same, with `ranks`, `periodic` and each rank's place in the grid from a communicator.
  /// \param cartesian from MPI_Cart_create, with the context's processes and `Dimensions` axes
  /// \throws InvalidArgument also if it is not such a communicator, or `config` contradicts it
  template <class MemorySpace, class... Fields>
  Halo(const Context<MemorySpace>& ctx, MPI_Comm cartesian, const HaloConfig<Dimensions>& config,
       const Fields&... fields)
      : Halo(ctx.impl_state(), cartesian, config, Impl::field_views<Dimensions>(fields...)) {}

  /// Fills the ghosts of the fields from the cells that own them.
  ///
  /// It is ordered on `exec`, and waits only for this rank's neighbours, which must make the same
  /// call. With a GPU's instance it returns at once if all neighbours are peers. Otherwise it
  /// blocks until their messages have arrived.
  /// \param exec the execution space instance, which must be able to access the fields
  /// \param fields Views, results of Irida::field, or std::vectors of either. They need not be
  ///   those that the plan was made with, but must fit its cells, be staggered only along axes
  ///   where one of those was, and together have no more bytes in a cell.
  /// \throws InvalidArgument if there is no plan, a field does not fit it, or a call on it has
  ///   begun and not ended. Unless there is no plan, the neighbours are told.
  /// \throws Disagreement, Timeout if a neighbour makes another call, or none. A GPU's kernel
  ///   reports that at the next call or Context::fence. The context is then broken.
  template <class ExecutionSpace, class... Fields>
  void gather(const ExecutionSpace& exec, const Fields&... fields) const {
    Impl::gather_ghosts<Dimensions>({m_plan.get(), Impl::Part::Whole}, exec, fields...);
  }

  /// Starts a gather(), with its parameters and errors, by sending. Until the end, do not use the
  /// ghosts; all other cells may be read and written. It waits for no other rank, but blocks
  /// until `exec` is idle if a neighbour is not a peer and there is no progress thread.
  template <class ExecutionSpace, class... Fields>
  void gather_begin(const ExecutionSpace& exec, const Fields&... fields) const {
    Impl::gather_ghosts<Dimensions>({m_plan.get(), Impl::Part::Begin}, exec, fields...);
  }

  /// Finishes a gather_begin() with the same fields, and blocks as gather() does.
  /// \throws InvalidArgument if no call has begun, or it had other fields. The right end
  ///   can still be made. Otherwise it throws as gather() does.
  template <class ExecutionSpace, class... Fields>
  void gather_end(const ExecutionSpace& exec, const Fields&... fields) const {
    Impl::gather_ghosts<Dimensions>({m_plan.get(), Impl::Part::End}, exec, fields...);
  }

  /// Combines each ghost into the cell that owns it, in a fixed order. The ghosts keep their
  /// values. It takes `exec` and `fields`, blocks and throws as gather() does.
  /// \param op a reduction such as Irida::Sum{}, called as op(cell, ghost)
  /// \throws InvalidArgument also if two fields overlap
  /// \throws OutOfMemory if there is no room for the tables that a plan's first scatter makes
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    Impl::scatter_ghosts<Dimensions>({m_plan.get(), Impl::Part::Whole}, exec, op, fields...);
  }

  /// Starts a scatter(), with its parameters and errors, by reading the ghosts and sending them. It
  /// blocks as gather_begin() does.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_begin(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    Impl::scatter_ghosts<Dimensions>({m_plan.get(), Impl::Part::Begin}, exec, op, fields...);
  }

  /// Finishes a scatter_begin() with the same operation and fields, by updating the owned cells. It
  /// blocks and throws as gather_end() does.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_end(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    Impl::scatter_ghosts<Dimensions>({m_plan.get(), Impl::Part::End}, exec, op, fields...);
  }

  /// A gather() along one axis alone. It spans the whole of the other axes, their ghosts included,
  /// so a call for each axis in turn fills the edges and corners too.
  /// \param axis which one. All ranks must name the same.
  /// \throws InvalidArgument also if the grid has no such axis
  /// \throws OutOfMemory if the heap had room only for the ghosts themselves when the plan was made
  template <class ExecutionSpace, class... Fields>
  void gather(const ExecutionSpace& exec, Axis axis, const Fields&... fields) const {
    Impl::gather_ghosts<Dimensions>({m_plan.get(), Impl::Part::Whole, axis.index}, exec, fields...);
  }

  /// gather_begin() along one axis.
  template <class ExecutionSpace, class... Fields>
  void gather_begin(const ExecutionSpace& exec, Axis axis, const Fields&... fields) const {
    Impl::gather_ghosts<Dimensions>({m_plan.get(), Impl::Part::Begin, axis.index}, exec, fields...);
  }

  /// gather_end() along one axis.
  template <class ExecutionSpace, class... Fields>
  void gather_end(const ExecutionSpace& exec, Axis axis, const Fields&... fields) const {
    Impl::gather_ghosts<Dimensions>({m_plan.get(), Impl::Part::End, axis.index}, exec, fields...);
  }

  /// scatter() along one axis, which is the reverse of that gather.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter(const ExecutionSpace& exec, Axis axis, const Op& op, const Fields&... fields) const {
    Impl::scatter_ghosts<Dimensions>({m_plan.get(), Impl::Part::Whole, axis.index}, exec, op,
                                     fields...);
  }

  /// scatter_begin() along one axis.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_begin(const ExecutionSpace& exec, Axis axis, const Op& op,
                     const Fields&... fields) const {
    Impl::scatter_ghosts<Dimensions>({m_plan.get(), Impl::Part::Begin, axis.index}, exec, op,
                                     fields...);
  }

  /// scatter_end() along one axis.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_end(const ExecutionSpace& exec, Axis axis, const Op& op,
                   const Fields&... fields) const {
    Impl::scatter_ghosts<Dimensions>({m_plan.get(), Impl::Part::End, axis.index}, exec, op,
                                     fields...);
  }

  /// Whether the end of the call that has begun would return at once. It does not block, and lets
  /// MPI make progress. With a GPU's instance, an end does not wait for peers, so only the other
  /// neighbours count. It is also true if the end would throw, and once it has been asked in vain
  /// for as long as the time-out.
  /// \throws InvalidArgument if no call has begun
  bool ready() const { return Impl::ghosts_are_ready(m_plan.get()); }

 private:
  template <class FieldViews>
  Halo(Impl::ContextState& state, std::optional<MPI_Comm> cartesian,
       const HaloConfig<Dimensions>& config, FieldViews fields)
      : m_plan(Impl::plan_halo(
            state, Impl::HaloRequest{config.ranks, config.periodic, config.width, config.corners,
                                     config.cells, config.rank_order, cartesian, fields})) {}

  std::shared_ptr<Impl::GhostPlan> m_plan;
};

}  // namespace Irida
