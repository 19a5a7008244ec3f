#pragma once

// The calls that Halo and Exchange share, and how they reach the library.

#include <Irida_Context.hpp>
#include <Irida_Operations.hpp>
#include <impl/neighbour/Irida_UnpackReduce.hpp>
#include <impl/runtime/Irida_Arguments.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <array>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace Irida::Impl {

class NeighbourPlan;

/// A field as the user passed it.
struct FieldView {
  StridedArray<max_view_rank> array;
  std::uint64_t type_hash;
  std::string_view type;
  LazyLabel label;
};

template <int Dimensions, class... Fields>
std::array<FieldView, sizeof...(Fields)> field_views(const Fields&... fields) {
  static_assert(sizeof...(Fields) >= 1 && sizeof...(Fields) <= max_fields,
                "Irida: a Halo or an Exchange takes from 1 to 24 fields");
  static_assert(((static_cast<int>(Fields::rank()) >= Dimensions) && ...),
                "Irida: a field needs a dimension for each axis, before those of its components");
  static_assert((!std::is_const_v<typename Fields::value_type> && ...),
                "Irida: a field must be writable");
  static_assert(((sizeof(typename Fields::value_type) <= max_cell_element_bytes) && ...),
                "Irida: the element of a field may have at most 32 KiB; make its parts components");
  return {FieldView{strided_array_of<max_view_rank>(fields), type_hash<typename Fields::value_type>,
                    name_of_type<typename Fields::value_type>, label_of(fields)}...};
}

enum class Part { Whole, Begin, End };

struct NeighbourRequest {
  Part part;
  std::span<const FieldView> fields;
  std::string_view operation = {};  ///< empty for a gather
  std::uint64_t operation_hash = 0;
  UnpackReduceRef unpack_reduce = {};
};

void run_neighbour_call(NeighbourPlan& plan, const Instance& instance,
                        const NeighbourRequest& request);

/// Every call is ordered on `exec`, and waits only for this rank's neighbours. Its fields need not
/// be those that the plan was made with, but must have their extents and no more bytes in a cell.
template <int Dimensions>
class NeighbourCalls {
 public:
  /// Fills the ghosts from their owners.
  template <class ExecutionSpace, class... Fields>
  void gather(const ExecutionSpace& exec, const Fields&... fields) const {
    run(exec, {Part::Whole, {}}, fields...);
  }

  /// The same in two parts. Between them, the ghosts are not yours; all other cells are.
  template <class ExecutionSpace, class... Fields>
  void gather_begin(const ExecutionSpace& exec, const Fields&... fields) const {
    run(exec, {Part::Begin, {}}, fields...);
  }
  template <class ExecutionSpace, class... Fields>
  void gather_end(const ExecutionSpace& exec, const Fields&... fields) const {
    run(exec, {Part::End, {}}, fields...);
  }

  /// Each owned cell becomes `op` over itself and all of its ghosts, which keep their values.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    fold(exec, Part::Whole, op, fields...);
  }

  /// The same in two parts. The first reads the ghosts, and the second changes the owned cells.
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_begin(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    fold(exec, Part::Begin, op, fields...);
  }
  template <class ExecutionSpace, class Op, class... Fields>
  void scatter_end(const ExecutionSpace& exec, const Op& op, const Fields&... fields) const {
    fold(exec, Part::End, op, fields...);
  }

 protected:
  NeighbourCalls() = default;
  explicit NeighbourCalls(std::shared_ptr<NeighbourPlan> plan) : m_plan(std::move(plan)) {}

 private:
  template <class ExecutionSpace, class Op, class... Fields>
  void fold(const ExecutionSpace& exec, Part part, const Op& op, const Fields&... fields) const {
    run(exec,
        {part,
         {},
         name_of_type<Op>,
         type_hash<Op>,
         unpack_reduce_ref<ExecutionBackend<ExecutionSpace>::is_gpu, Op,
                           typename Fields::non_const_value_type...>(op)},
        fields...);
  }

  template <class ExecutionSpace, class... Fields>
  void run(const ExecutionSpace& exec, NeighbourRequest request, const Fields&... fields) const {
    require_access<ExecutionSpace, typename Fields::memory_space...>();
    if (!m_plan) throw InvalidArgument("Irida: a Halo or an Exchange without a plan was used");
    const auto views = field_views<Dimensions>(fields...);
    request.fields = views;
    run_neighbour_call(*m_plan, instance_of(exec), request);
  }

  std::shared_ptr<NeighbourPlan> m_plan;
};

}  // namespace Irida::Impl
