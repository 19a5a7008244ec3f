#pragma once

// Moves rows, such as particles, to the ranks that now own them; see docs/particles.md.

#include <Irida_Context.hpp>
#include <Irida_Field.hpp>
#include <impl/neighbour/Irida_FieldView.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>

namespace Irida {

namespace Impl {

class MigrationPlan;

std::shared_ptr<MigrationPlan> plan_migration(ContextState& state, std::span<const int> neighbours,
                                              std::int64_t capacity, std::span<FieldView> fields);

struct MoveRequest {
  StridedArray<max_view_rank> count;
  std::optional<StridedArray<max_view_rank>> destination;  ///< none to finish a move
  std::span<FieldView> fields;
};

// In these two, `plan` is null if the Migration was default-constructed.
void run_move(MigrationPlan* plan, const Instance& instance, const MoveRequest& request);
std::int64_t rows_needed(const MigrationPlan* plan);

template <class View, std::size_t... Sizes>
inline constexpr bool holds_signed_integers =
    std::is_integral_v<typename View::value_type> && std::is_signed_v<typename View::value_type> &&
    ((sizeof(typename View::value_type) == Sizes) || ...);

}  // namespace Impl

/// A plan for moving rows of fields between neighbouring ranks. A field has one axis, by default
/// its first dimension, which counts the rows. Its extent is the room that there is for them.
///
/// Copies share one plan, which keeps its context alive. Destroying the last is not collective.
class Migration {
 public:
  /// Has no plan until one is assigned.
  Migration() = default;

  /// Makes the plan. Collective: it fences, and blocks until all ranks have called it. It throws on
  /// all ranks or on none.
  /// \param ctx the context, whose heap holds the rows that are on their way
  /// \param neighbours the ranks that this one may send to. Repeats, this rank and MPI_PROC_NULL
  ///   are ignored. They need not list this rank in turn.
  /// \param capacity the most rows that one move may send to each of them
  /// \param fields all that a row consists of. Only their types and components are used.
  /// \throws InvalidArgument if a rank is out of range, or `capacity` is not from 0 to 2^31 - 1
  /// \throws Disagreement if the ranks' types of fields differ
  /// \throws OutOfMemory if the heap has no room for the rows
  /// \throws Timeout if a rank does not arrive
  template <class MemorySpace, class... Fields>
  Migration(const Context<MemorySpace>& ctx, std::span<const int> neighbours, std::int64_t capacity,
            const Fields&... fields) {
    auto views = Impl::field_views<1>(fields...);
    m_plan = Impl::plan_migration(ctx.impl_state(), neighbours, capacity, views);
  }

  /// The same with a list of neighbours in braces.
  template <class MemorySpace, class... Fields>
  Migration(const Context<MemorySpace>& ctx, std::initializer_list<int> neighbours,
            std::int64_t capacity, const Fields&... fields)
      : Migration(ctx, std::span(neighbours.begin(), neighbours.size()), capacity, fields...) {}

  /// Sends each row to its destination. Afterwards the rows that stayed come first, in their order,
  /// and then the arrivals, by sender and by their index there.
  ///
  /// It is ordered on `exec`, and waits only for the ranks that this one sends to or receives from,
  /// which must make the same call. With a GPU's instance it returns at once if they are all peers,
  /// or there is a progress thread.
  /// A GPU's kernels report their errors at the next call or Context::fence.
  ///
  /// Right after a move that has been left unfinished, it does what finish() does.
  /// \param exec the execution space instance, which must be able to access all the Views
  /// \param count a View of one std::int64_t: how many rows are in use, before and after
  /// \param destination a View with a signed integer of 4 or 8 bytes for each of those rows: a
  ///   neighbour, this rank, or -1 to drop the row
  /// \param fields Views, results of Irida::field, or std::vectors of either. They may have any
  ///   number of rows, but together no more bytes in a row than the plan was made with.
  /// \throws InvalidArgument if there is no plan, or a field does not fit it or overlaps another.
  ///   Unless there is no plan, the neighbours are told.
  /// \throws InvalidArgument if the count or a destination is out of range, and OutOfMemory if more
  ///   rows go to a neighbour than the capacity. All rows have then stayed, and the arrivals
  ///   follow.
  /// \throws OutOfMemory if the fields have no room for the arrivals. The move is then unfinished.
  /// \throws Disagreement, Timeout if a neighbour makes another call, or none. The context is then
  ///   broken.
  template <class ExecutionSpace, class Count, class Destination, class... Fields>
  void move(const ExecutionSpace& exec, const Count& count, const Destination& destination,
            const Fields&... fields) const {
    Impl::require_access<ExecutionSpace, typename Destination::memory_space>();
    static_assert(Impl::holds_signed_integers<Destination, 4, 8>,
                  "Irida::Migration: a destination is a signed integer of 4 or 8 bytes");
    run(exec, count, Impl::strided_array_of<Impl::max_view_rank>(destination), fields...);
  }

  /// \return How many rows the fields need, once an error has said that a move is unfinished, and
  ///   until it is finished. Otherwise 0. It does not block.
  std::int64_t rows_needed() const { return Impl::rows_needed(m_plan.get()); }

  /// Appends the arrivals of an unfinished move. Only this rank calls it, and it waits for no
  /// other. It fences `exec` first.
  /// \param exec,count as in move(). `count` has the rows that stayed, and is updated.
  /// \param fields those of the move with their contents, but with at least rows_needed() rows
  /// \throws InvalidArgument if no move is unfinished, or the types of the fields are not its own
  /// \throws OutOfMemory as move() does, if there is still no room
  template <class ExecutionSpace, class Count, class... Fields>
  void finish(const ExecutionSpace& exec, const Count& count, const Fields&... fields) const {
    run(exec, count, std::nullopt, fields...);
  }

 private:
  template <class ExecutionSpace, class Count, class... Fields>
  void run(const ExecutionSpace& exec, const Count& count,
           const std::optional<Impl::StridedArray<Impl::max_view_rank>>& destination,
           const Fields&... fields) const {
    Impl::require_writable_fields<ExecutionSpace, Count, Fields...>();
    static_assert(Impl::holds_signed_integers<Count, 8>,
                  "Irida::Migration: the count is a View of one std::int64_t");
    auto views = Impl::field_views<1>(fields...);
    Impl::run_move(m_plan.get(), Impl::instance_of(exec),
                   {Impl::strided_array_of<Impl::max_view_rank>(count), destination, views});
  }

  std::shared_ptr<Impl::MigrationPlan> m_plan;
};

}  // namespace Irida
