#pragma once

// A parallel_reduce whose value is an array with a length that is known only at run time. It always
// goes through the host.

#include <impl/dense/scalars/Irida_Results.hpp>
#include <impl/dense/scalars/Irida_ThroughHost.hpp>

#include <Kokkos_Core.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace Irida::Impl {

/// A functor whose value is an array of value_count elements.
template <class Functor>
concept ReducesArray = std::is_unbounded_array_v<typename Functor::value_type>;

/// Hides a functor's final(), which must wait until the ranks' values have been joined.
template <class Functor>
struct WithoutFinal : Functor {
  KOKKOS_FUNCTION void final(std::remove_extent_t<typename Functor::value_type>*) const {}
};

/// `result` is a pointer, an array, or a View of rank 1 without gaps.
template <class Policy, class Functor, class Argument>
void reduce_array_over_ranks(const std::string& label, ContextState& state, const Policy& policy,
                             const Functor& functor, Argument& result) {
  using T = std::remove_extent_t<typename Functor::value_type>;
  using Tag = typename Policy::work_tag;
  using HostView = Kokkos::View<T*, Kokkos::HostSpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  const auto count = static_cast<std::size_t>(functor.value_count);
  const auto target = [&] {
    if constexpr (Kokkos::is_view_v<std::remove_const_t<Argument>>) {
      return result;
    } else {
      return HostView(&result[0], count);
    }
  }();
  const bool fits = target.size() == count && target.span_is_contiguous();
  const ValueCall call{
      .function = ValueFunction::ParallelReduce,
      .types =
          hash_combine(type_hash<T>, count, HasJoin<Functor, Tag, T*> ? type_hash<Functor> : 0),
      .type = name_of_type<T*>,
      .problem = fits ? nullptr : "the result must have value_count elements, without gaps"};

  std::vector<T> both(2 * count);
  T* values = both.data();
  T* theirs = values + count;
  if (fits)
    Kokkos::parallel_reduce(label, with_sure_threads(policy), WithoutFinal<Functor>{functor},
                            HostView(values, count));
  wait_for(policy.space());
  const Joiner<const Functor&, Tag> joiner{functor};
  join_over_ranks(state, call, std::span(values, count), std::span(theirs, count), [&] {
    if constexpr (HasJoin<Functor, Tag, T*>) {
      joiner.join(values, theirs);
    } else {
      for (std::size_t i = 0; i < count; ++i) values[i] += theirs[i];
    }
  });
  joiner.finish(values);
  write_from_host<typename decltype(target)::memory_space>(policy.space(), target.data(), values,
                                                           count);
}

}  // namespace Irida::Impl
