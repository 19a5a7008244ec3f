#pragma once

// Moves a global array from one division among the ranks to another; see docs/redistribution.md.

#include <Irida_Context.hpp>
#include <Irida_Field.hpp>
#include <impl/neighbour/Irida_FieldView.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

namespace Irida {

/// The global indices from `begin` up to, but not including, `end` along each axis. It is empty if
/// the two are equal along any.
template <int Dimensions>
struct Box {
  std::array<std::int64_t, Dimensions> begin = {};
  std::array<std::int64_t, Dimensions> end = {};
};

namespace Impl {

class RedistributionPlan;

/// A box, and the fields that hold it.
struct BoxFields {
  std::span<const std::int64_t> begin;
  std::span<const std::int64_t> end;
  std::span<FieldView> fields;
};

std::shared_ptr<RedistributionPlan> plan_redistribution(ContextState& state, const BoxFields& want,
                                                        const BoxFields& have);

enum class Direction { Forward, Backward };

/// `plan` is null if the Redistribution was default-constructed.
void redistribute(RedistributionPlan* plan, const Instance& instance, Direction direction,
                  std::span<FieldView> target, std::span<FieldView> source);

}  // namespace Impl

/// A plan for giving each rank the box that it wants, from the boxes that the ranks have. A field
/// holds a box: it has the box's extents along the axes, which come first unless Irida::field says
/// otherwise. Its other dimensions are components, and its layout is free.
///
/// Copies share one plan, which keeps its context alive. Destroying the last is not collective.
template <int Dimensions>
class Redistribution {
  static_assert(Dimensions >= 1 && Dimensions <= Impl::max_view_rank,
                "Irida::Redistribution: a box has 1 to 8 axes");

 public:
  /// Has no plan until one is assigned.
  Redistribution() = default;

  /// Makes the plan. Collective: it fences, and blocks until all ranks have called it. It throws on
  /// all ranks or on none.
  /// \param ctx the context, whose heap holds the plan's buffers
  /// \param want the box that this rank gets. Those of several ranks may overlap.
  /// \param have the box that this rank gives
  /// \param out,in fields that hold `want` and `have`, or two std::vectors of as many. Only their
  ///   types, extents and layouts are used.
  /// \throws InvalidArgument if a box ends before it begins, the boxes that ranks have overlap or
  ///   do not cover one that is wanted, or a field does not fit its box
  /// \throws Disagreement if the ranks' element types or components differ
  /// \throws OutOfMemory if there is no room for the buffers
  /// \throws Timeout if a rank does not arrive
  template <class MemorySpace, class Out, class In>
  Redistribution(const Context<MemorySpace>& ctx, const Box<Dimensions>& want,
                 const Box<Dimensions>& have, const Out& out, const In& in) {
    auto outs = Impl::field_views<Dimensions>(out);
    auto ins = Impl::field_views<Dimensions>(in);
    m_plan =
        Impl::plan_redistribution(ctx.impl_state(), Impl::BoxFields{want.begin, want.end, outs},
                                  Impl::BoxFields{have.begin, have.end, ins});
  }

  /// Fills `out` from the ranks' `in`. Peers write straight into an `out` that is a SymmetricView,
  /// or a part of one.
  ///
  /// It is ordered on `exec`, and waits only for the ranks whose boxes meet this rank's, which must
  /// make the same call. With a GPU's instance it returns at once if they are all peers,
  /// or there is a progress thread.
  /// \param exec the execution space instance, which must be able to access the fields
  /// \param out,in fields that hold the two boxes, or two std::vectors of as many. They need not be
  ///   the plan's, but must have its components and no larger elements.
  /// \throws InvalidArgument if there is no plan, a field does not fit it, or two overlap. Unless
  ///   there is no plan, the other ranks are told.
  /// \throws Disagreement, Timeout if one of those makes another call, or none. A GPU's kernel
  ///   reports that at the next call or Context::fence. The context is then broken.
  template <class ExecutionSpace, class Out, class In>
  void forward(const ExecutionSpace& exec, const Out& out, const In& in) const {
    run(Impl::Direction::Forward, exec, out, in);
  }

  /// The reverse of forward(): fills `in` from the ranks' `out`. Entries that no rank wants keep
  /// their values. It takes the same fields, and blocks and throws in the same way.
  /// \throws InvalidArgument also, on all ranks, if the wanted boxes overlap
  template <class ExecutionSpace, class In, class Out>
  void backward(const ExecutionSpace& exec, const In& in, const Out& out) const {
    run(Impl::Direction::Backward, exec, in, out);
  }

 private:
  template <class ExecutionSpace, class Target, class Source>
  void run(Impl::Direction direction, const ExecutionSpace& exec, const Target& target,
           const Source& source) const {
    Impl::require_writable_fields<ExecutionSpace, Target>();
    Impl::require_access<ExecutionSpace, typename Impl::ViewOf<Source>::memory_space>();
    static_assert(std::is_same_v<typename Impl::ViewOf<Target>::value_type,
                                 std::remove_const_t<typename Impl::ViewOf<Source>::value_type>>,
                  "Irida::Redistribution: both fields must have one element type");
    auto targets = Impl::field_views<Dimensions>(target);
    auto sources = Impl::field_views<Dimensions>(source);
    Impl::redistribute(m_plan.get(), Impl::instance_of(exec), direction, targets, sources);
  }

  std::shared_ptr<Impl::RedistributionPlan> m_plan;
};

}  // namespace Irida
