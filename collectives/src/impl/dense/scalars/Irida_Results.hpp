#pragma once

// The results of a parallel_reduce, in one form whatever Kokkos allows them to be: for each, how
// its values start and are joined, and where the last one goes.

#include <impl/util/Irida_Identity.hpp>

#include <Kokkos_Core.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

namespace Irida::Impl {

/// How a scalar or a View is reduced if nothing else is said.
template <class T>
struct DefaultSum {
  KOKKOS_FORCEINLINE_FUNCTION void init(T& value) const { value = T(); }
  KOKKOS_FORCEINLINE_FUNCTION void join(T& to, const T& from) const { to += from; }
};

// A functor's or a reducer's optional members. A functor's may take the policy's tag first.

template <class Owner, class Tag, class Value>
concept HasInit = requires(const Owner& owner, Value value) { owner.init(value); } ||
                  requires(const Owner& owner, Value value) { owner.init(Tag{}, value); };
template <class Owner, class Tag, class Value>
concept HasJoin = requires(const Owner& owner, Value value) { owner.join(value, value); } ||
                  requires(const Owner& owner, Value value) { owner.join(Tag{}, value, value); };
template <class Owner, class Tag, class Value>
concept HasFinal = requires(const Owner& owner, Value value) { owner.final(value); } ||
                   requires(const Owner& owner, Value value) { owner.final(Tag{}, value); };

/// Calls an Owner's init, join and final, or those of a sum where it has none. A value is given as
/// a reference, or in an array reduction as a pointer.
template <class Owner, class Tag = void>
struct Joiner {
  Owner owner;

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void init(T& value) const {
    if constexpr (requires { owner.init(Tag{}, value); }) {
      owner.init(Tag{}, value);
    } else if constexpr (HasInit<Owner, Tag, T&>) {
      owner.init(value);
    } else {
      DefaultSum<T>{}.init(value);
    }
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void join(T& to, const T& from) const {
    if constexpr (requires { owner.join(Tag{}, to, from); }) {
      owner.join(Tag{}, to, from);
    } else if constexpr (HasJoin<Owner, Tag, T&>) {
      owner.join(to, from);
    } else {
      DefaultSum<T>{}.join(to, from);
    }
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void finish([[maybe_unused]] T& value) const {
    if constexpr (requires { owner.final(Tag{}, value); }) {
      owner.final(Tag{}, value);
    } else if constexpr (HasFinal<Owner, Tag, T&>) {
      owner.final(value);
    }
  }
};

template <class T, class Owner, class Tag, class Space>
struct Result {
  using value_type = T;
  using owner_type = Owner;
  using memory_space = Space;

  Joiner<Owner, Tag> joiner;
  T* target;
  bool is_written_by_host;  ///< it is a scalar, or a View that the policy's kernels cannot access
};

/// Describes one of the arguments after the functor. Only if that is the `Only` one do the
/// functor's own init, join and final count, as in Kokkos.
template <class Policy, bool Only, class Functor, class Argument>
auto result_of([[maybe_unused]] const Functor& functor, Argument& argument) {
  using Plain = std::remove_const_t<Argument>;
  using Exec = typename Policy::execution_space;
  using Tag = typename Policy::work_tag;
  const auto with_default_joiner = [&]<class T, class Space>(T* target, Space, bool by_host) {
    if constexpr (Only && (HasInit<Functor, Tag, T&> || HasJoin<Functor, Tag, T&> ||
                           HasFinal<Functor, Tag, T&>)) {
      return Result<T, Functor, Tag, Space>{{functor}, target, by_host};
    } else {
      return Result<T, DefaultSum<T>, void, Space>{{}, target, by_host};
    }
  };
  if constexpr (Kokkos::is_reducer_v<Plain>) {
    using Space = typename Plain::result_view_type::memory_space;
    bool by_host = !Kokkos::SpaceAccessibility<Exec, Space>::accessible;
    if constexpr (requires { argument.references_scalar(); })
      by_host = by_host || argument.references_scalar();
    return Result<typename Plain::value_type, Plain, void, Space>{
        {argument}, argument.view().data(), by_host};
  } else if constexpr (requires { typename Plain::memory_space; }) {
    static_assert(Plain::rank() == 0,
                  "Irida::parallel_reduce: a View as a result must have rank 0");
    using Space = typename Plain::memory_space;
    return with_default_joiner(argument.data(), Space(),
                               !Kokkos::SpaceAccessibility<Exec, Space>::accessible);
  } else {
    return with_default_joiner(&argument, Kokkos::HostSpace(), true);
  }
}

/// A Kokkos reducer that joins as `Joined` does, and leaves this rank's value in `Space`.
template <class Joined, class Space>
struct LocalReducer {
  using reducer = LocalReducer;
  using value_type = typename Joined::value_type;
  using result_view_type = Kokkos::View<value_type, Space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  Joined result;
  value_type* target;

  KOKKOS_FUNCTION void init(value_type& value) const { result.joiner.init(value); }
  KOKKOS_FUNCTION void join(value_type& to, const value_type& from) const {
    result.joiner.join(to, from);
  }
  KOKKOS_FUNCTION value_type& reference() const { return *target; }
  KOKKOS_FUNCTION result_view_type view() const { return result_view_type(target); }
  KOKKOS_FUNCTION bool references_scalar() const {
    return std::is_same_v<Space, Kokkos::HostSpace>;
  }
};

/// One member of a tuple that can be copied as bytes, which a std::tuple cannot.
template <std::size_t Index, class T>
struct Indexed {
  T item;
};

template <std::size_t Index, class T>
KOKKOS_FORCEINLINE_FUNCTION T& item_at(Indexed<Index, T>& tuple) {
  return tuple.item;
}
template <std::size_t Index, class T>
KOKKOS_FORCEINLINE_FUNCTION const T& item_at(const Indexed<Index, T>& tuple) {
  return tuple.item;
}

template <class Indices, class... Each>
struct Results;

/// All results of one call.
template <std::size_t... I, class... Each>
struct Results<std::index_sequence<I...>, Each...> : Indexed<I, Each>... {
  /// A value for each, in whole words.
  struct alignas(std::max({sizeof(std::uint64_t), alignof(typename Each::value_type)...})) Values
      : Indexed<I, typename Each::value_type>... {};

  static constexpr std::uint64_t types = hash_combine(
      1, (type_hash<typename Each::value_type> + 3 * type_hash<typename Each::owner_type>)...);

  /// The result that stands for all in messages.
  using Named = std::tuple_element_t<0, std::tuple<Each...>>;

  /// Calls visit(result, its value in `values`, its value in `more`) for each result.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_each(const Visit& visit, Values& values,
                                            Values& more) const {
    (visit(item_at<I>(*this), item_at<I>(values), item_at<I>(more)), ...);
  }
  /// Calls visit(result, its value) for each result.
  template <class Visit>
  void for_each_on_host(const Visit& visit, const Values& values) const {
    (visit(item_at<I>(*this), item_at<I>(values)), ...);
  }

  /// Writes the results that kernels can reach.
  KOKKOS_FORCEINLINE_FUNCTION void write_in_kernel(const Values& values) const {
    ((item_at<I>(*this).is_written_by_host ? void()
                                           : void(*item_at<I>(*this).target = item_at<I>(values))),
     ...);
  }

  KOKKOS_FORCEINLINE_FUNCTION void init(Values& values) const {
    (item_at<I>(*this).joiner.init(item_at<I>(values)), ...);
  }
  KOKKOS_FORCEINLINE_FUNCTION void join(Values& to, const Values& from) const {
    (item_at<I>(*this).joiner.join(item_at<I>(to), item_at<I>(from)), ...);
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Values& values) const {
    (item_at<I>(*this).joiner.finish(item_at<I>(values)), ...);
  }

  /// One iteration of the user's loop.
  template <class Tag, class Functor, class... Indices>
  KOKKOS_FORCEINLINE_FUNCTION static void iterate(const Functor& functor, Values& values,
                                                  Indices... indices) {
    if constexpr (std::is_void_v<Tag>) {
      functor(indices..., item_at<I>(values)...);
    } else {
      functor(Tag{}, indices..., item_at<I>(values)...);
    }
  }

  /// Has Kokkos reduce this rank's iterations into `values`, which are in `Space`.
  template <class Space, class Policy, class Functor>
  void reduce_locally(const std::string& label, const Policy& policy, const Functor& functor,
                      Values& values) const {
    Kokkos::parallel_reduce(label, policy, functor,
                            LocalReducer<Each, Space>{item_at<I>(*this), &item_at<I>(values)}...);
  }

  bool any_is_written_by_host() const { return (item_at<I>(*this).is_written_by_host || ...); }
  bool all_have_memory() const { return ((item_at<I>(*this).target != nullptr) && ...); }
};

template <class... Each>
auto results_of(const Each&... each) {
  return Results<std::index_sequence_for<Each...>, Each...>{{each}...};
}

}  // namespace Irida::Impl
