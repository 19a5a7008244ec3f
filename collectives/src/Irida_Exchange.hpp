#pragma once

// Ghost entries of unstructured meshes and sparse matrices; see docs/halo.md.

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Context.hpp>
#include <Irida_Field.hpp>
#include <impl/neighbour/ghosts/Irida_GhostCalls.hpp>

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>

namespace Irida {

/// This rank's entry `to` is a ghost of entry `from` on `rank`, which may be this rank.
struct Import {
  int rank;
  std::int64_t from;
  std::int64_t to;
};

/// This rank's entry `from` has the ghost `to` on `rank`, which may be this rank.
struct Export {
  std::int64_t from;
  int rank;
  std::int64_t to;
};

namespace Impl {

/// At most one of the two lists has entries.
struct ExchangeRequest {
  std::span<const Import> imports;
  std::span<const Export> exports;
  std::span<FieldView> fields;
};

std::shared_ptr<GhostPlan> plan_exchange(ContextState& state, const ExchangeRequest& request);

}  // namespace Impl

/// A Halo for lists of indices. A field has one axis, by default its first dimension, which
/// counts its entries: owned ones and ghosts, in any order.
///
/// Copies share one plan, which keeps its context alive. Destroying the last is not collective.
class Exchange {
 public:
  /// Has no plan until one is assigned.
  Exchange() = default;

  /// Makes the plan. Collective: it fences, and blocks until all ranks have called it. It throws on
  /// all ranks or on none.
  /// \param ctx the context, whose heap holds the plan's inboxes
  /// \param imports this rank's ghosts and their owners. The list is not kept.
  /// \param fields all that will be exchanged in one call. Only their types and extents are used.
  /// \throws InvalidArgument if a rank or an entry is out of range, two imports go to one entry, or
  ///   an import is from a ghost
  /// \throws Disagreement if the ranks' types of fields differ
  /// \throws OutOfMemory if the heap has no room for the inboxes, or any rank none for its tables
  /// \throws Timeout if a rank does not arrive
  template <class MemorySpace, class... Fields>
  Exchange(const Context<MemorySpace>& ctx, std::span<const Import> imports,
           const Fields&... fields) {
    auto views = Impl::field_views<1>(fields...);
    m_plan = Impl::plan_exchange(ctx.impl_state(), Impl::ExchangeRequest{imports, {}, views});
  }

  /// The same from the owners' side. Some ranks may list exports where others list imports.
  /// \param exports a std::vector, an array or a span of the ghosts that this rank's entries have
  template <class MemorySpace, std::convertible_to<std::span<const Export>> Exports,
            class... Fields>
  Exchange(const Context<MemorySpace>& ctx, const Exports& exports, const Fields&... fields) {
    auto views = Impl::field_views<1>(fields...);
    m_plan = Impl::plan_exchange(ctx.impl_state(), Impl::ExchangeRequest{{}, exports, views});
  }

  /// Fills the ghosts of the fields from the entries that own them.
  ///
  /// It is ordered on `exec`, and waits only for this rank's neighbours, which must make the same
  /// call. With a GPU's instance it returns at once if all neighbours are peers. Otherwise it
  /// blocks until their messages have arrived.
  /// \param exec the execution space instance, which must be able to access the fields
  /// \param fields Views, results of Irida::field, or std::vectors of either. They must reach every
  ///   index of the plan, and together have no more bytes in an entry than the plan was made with.
  /// \throws InvalidArgument if there is no plan, a field does not fit it, or a call on it has
  ///   begun and not ended. Unless there is no plan, the neighbours are told.
  /// \throws Disagreement, Timeout if a neighbour makes another call, or none. A GPU's kernel
  ///   reports that at the next call or Context::fence. The context is then broken.
  template <class ExecutionSpace, class... Fields>
  void gather(const ExecutionSpace& exec, const Fields&... fields) const {
    Impl::gather_ghosts<1>({m_plan.get(), Impl::Part::Whole}, exec, fields...);
  }

  /// Starts a gather(), with its parameters and errors, by sending. Until the end, do not use the
  /// ghosts; all other entries may be read and written. It waits for no other rank, but blocks
  /// until `exec` is idle if a neighbour is not a peer and there is no progress thread.
  template <class ExecutionSpace, class... Fields>
  void gather_begin(const ExecutionSpace& exec, const Fields&... fields) const {
    Impl::gather_ghosts<1>({m_plan.get(), Impl::Part::Begin}, exec, fields...);
  }

  /// Finishes a gather_begin() with the same fields, and blocks as gather() does.
  /// \throws InvalidArgument if no call has begun, or it had other fields. The right end
  ///   can still be made. Otherwise it throws as gather() does.
  template <class ExecutionSpace, class... Fields>
  void gather_end(const ExecutionSpace& exec, const Fields&... fields) const {
    Impl::gather_ghosts<1>({m_plan.get(), Impl::Part::End}, exec, fields...);
  }

  /// Combines each ghost into the entry that owns it, in a fixed order. The ghosts keep their
  /// values. It takes `exec` and `fields`, blocks and throws as gather() does.
  /// \param op a reduction such as Irida::Sum{}, called as op(entry, ghost)
  /// \throws InvalidArgument also if two fields overlap
  /// \throws OutOfMemory if there is no room for the tables that a plan's first scatter makes
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    Impl::scatter_ghosts<1>({m_plan.get(), Impl::Part::Whole}, exec, op, fields...);
  }

  /// Starts a scatter(), with its parameters and errors, by reading the ghosts and sending them. It
  /// blocks as gather_begin() does.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_begin(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    Impl::scatter_ghosts<1>({m_plan.get(), Impl::Part::Begin}, exec, op, fields...);
  }

  /// Finishes a scatter_begin() with the same operation and fields, by updating the owned entries.
  /// It blocks and throws as gather_end() does.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_end(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    Impl::scatter_ghosts<1>({m_plan.get(), Impl::Part::End}, exec, op, fields...);
  }

  /// Whether the end of the call that has begun would return at once. It does not block, and lets
  /// MPI make progress. With a GPU's instance, an end does not wait for peers, so only the other
  /// neighbours count. It is also true if the end would throw, and once it has been asked in vain
  /// for as long as the time-out.
  /// \throws InvalidArgument if no call has begun
  bool ready() const { return Impl::ghosts_are_ready(m_plan.get()); }

 private:
  std::shared_ptr<Impl::GhostPlan> m_plan;
};

}  // namespace Irida
