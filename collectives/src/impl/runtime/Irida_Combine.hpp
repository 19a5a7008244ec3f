#pragma once

// The arithmetic of reductions.

#include <Host/Irida_Threads.hpp>
#include <Irida_Operations.hpp>
#include <impl/copy/Irida_Copy.hpp>
#include <impl/runtime/Irida_Workspace.hpp>

#include <Kokkos_Core.hpp>

#include <cstdint>
#include <new>
#include <type_traits>

namespace Irida::Impl {

/// Kokkos's half_t and bhalf_t where they are not float, and the compilers' own, such as _Float16.
/// Before C++23 those have no trait, but they are the only 2-byte types of none of these kinds.
template <class T>
inline constexpr bool is_16_bit_float =
    sizeof(T) == 2 &&
    (std::is_same_v<T, Kokkos::Experimental::half_t> ||
     std::is_same_v<T, Kokkos::Experimental::bhalf_t> ||
     !(std::is_integral_v<T> || std::is_enum_v<T> || std::is_class_v<T> || std::is_union_v<T>));

template <class T, class Op>
struct WithInit;

template <class Op>
inline constexpr bool is_built_in = std::is_base_of_v<BuiltInOperation, Op>;
template <class T, class Op>
inline constexpr bool is_built_in<WithInit<T, Op>> = is_built_in<Op>;

/// The type of partial results. The built-in operations combine 16-bit numbers as floats, and round
/// only once.
template <class T, class Op>
using Accumulator = std::conditional_t<is_16_bit_float<T> && is_built_in<Op>, float, T>;

/// An operation whose result starts from `init`, as in an exclusive scan, and not from the first
/// input.
template <class T, class Op>
struct WithInit {
  using Partial = Accumulator<T, Op>;
  Op op;
  Partial init;

  KOKKOS_FORCEINLINE_FUNCTION Partial operator()(const Partial& a, const Partial& b) const
      noexcept(std::is_nothrow_invocable_v<const Op&, const Partial&, const Partial&>) {
    return static_cast<Partial>(op(a, b));
  }
};

template <class Op>
inline constexpr bool has_init = false;
template <class T, class Op>
inline constexpr bool has_init<WithInit<T, Op>> = true;

template <class Op, class T>
concept ReductionOf = std::is_default_constructible_v<T> && alignof(T) <= Workspace::margin &&
                      requires(const Op& op, const Accumulator<T, Op>& value) {
                        { op(value, value) } -> std::convertible_to<Accumulator<T, Op>>;
                      };

/// A worker thread's stack may be too small for a few copies of such an element.
template <class T>
inline constexpr bool is_kept_off_stack = !Arch::on_device && sizeof(T) > 4096;

/// `to = op(a, b)`, where `to` may be `a` or `b`.
template <class T, class Op>
KOKKOS_FORCEINLINE_FUNCTION void combine_into(T& to, const T& a, const T& b, const Op& op) {
  if constexpr (is_kept_off_stack<T>) {
    KOKKOS_IF_ON_HOST((to = *::new (thread_buffer(0, sizeof(T))) T(op(a, b));))
  } else {
    to = static_cast<T>(op(a, b));
  }
}

/// The value as another type; without a copy if it has that type already.
template <class To, class T>
KOKKOS_FORCEINLINE_FUNCTION decltype(auto) as(const T& value) {
  if constexpr (std::is_same_v<To, T>) {
    return value;
  } else {
    return static_cast<To>(value);
  }
}

/// `count` ranks, from `first` on and wrapping around after the last.
struct Receivers {
  int first;
  int count;

  /// A single receiver need not be one of the `size` ranks that contribute.
  KOKKOS_FORCEINLINE_FUNCTION int at(int index, int size) const {
    return index == 0 ? first : wrap(first + index, size);
  }
};

template <class T, int Width>
struct Values {
  T at[Width];
};

/// Elements on their way between memory and registers. A CPU's compiler vectorises these loops.
template <class T, int Width, bool AsVec128>
struct Pack {
  Values<T, Width> held;

  template <bool>
  KOKKOS_FORCEINLINE_FUNCTION void load(const std::byte* from) {
    for (int j = 0; j < Width; ++j) held.at[j] = reinterpret_cast<const T*>(from)[j];
  }
  KOKKOS_FORCEINLINE_FUNCTION void store(std::byte* to) const {
    for (int j = 0; j < Width; ++j) reinterpret_cast<T*>(to)[j] = held.at[j];
  }
  KOKKOS_FORCEINLINE_FUNCTION Values<T, Width> values() const { return held; }
  KOKKOS_FORCEINLINE_FUNCTION void set(const Values<T, Width>& values) { held = values; }
};

/// A GPU moves 16 bytes with one instruction, and keeps small elements packed until they are used.
template <class T, int Width>
struct Pack<T, Width, true> {
  Vec128 held;

  template <bool IsGlobal>
  KOKKOS_FORCEINLINE_FUNCTION void load(const std::byte* from) {
    const auto* vector = reinterpret_cast<const Vec128*>(from);
    if constexpr (IsGlobal) {
      assign(held, Arch::load_unit(vector));
    } else {
      assign(held, *vector);
    }
  }
  KOKKOS_FORCEINLINE_FUNCTION void store(std::byte* to) const {
    assign(*reinterpret_cast<Vec128*>(to), held);
  }
  KOKKOS_FORCEINLINE_FUNCTION Values<T, Width> values() const {
    return Kokkos::bit_cast<Values<T, Width>>(Vec128{held.low, held.high});
  }
  KOKKOS_FORCEINLINE_FUNCTION void set(const Values<T, Width>& values) {
    assign(held, Kokkos::bit_cast<Vec128>(values));
  }
};

/// Combines the packs at `offset` of all `size` inputs, and stores the result to the receivers. It
/// does so for `packs` packs, at most `Depth`, that lie `step` bytes apart. A GPU thread stalls at
/// the first use of a load, so it starts the loads from `Ranks` inputs before it uses any.
template <class T, int Width, bool AsVec128, int Depth, int Ranks, bool IsGlobal = false, class Op,
          class Buffers>
KOKKOS_FORCEINLINE_FUNCTION void combine_at(const Op& op, Buffers buffers, int size,
                                            Receivers receivers, std::int64_t offset,
                                            std::int64_t step, int packs) {
  using Partial = Accumulator<T, Op>;
  Partial partial[Depth][Width];
  // Combines inputs `from` to `from + Ranks`. The first input of all starts the partial results.
  const auto take = [&](int from, auto starts) {
    Pack<T, Width, AsVec128> held[Ranks][Depth] = {};
    for (int k = 0; k < Ranks; ++k) {
      for (int d = 0; d < Depth; ++d) {
        if ((k == 0 || from + k < size) && (d == 0 || d < packs))
          held[k][d].template load<IsGlobal>(buffers[from + k].in + offset + d * step);
      }
    }
    for (int k = 0; k < Ranks; ++k) {
      if (k > 0 && from + k >= size) continue;
      for (int d = 0; d < Depth; ++d) {
        const Values<T, Width> values = held[k][d].values();
        for (int j = 0; j < Width; ++j) {
          const auto value = static_cast<Partial>(values.at[j]);
          if constexpr (has_init<Op>) {
            if (decltype(starts)::value && k == 0) partial[d][j] = op.init;
          }
          partial[d][j] = decltype(starts)::value && k == 0 && !has_init<Op>
                              ? value
                              : static_cast<Partial>(op(partial[d][j], value));
        }
      }
    }
  };
  take(0, std::true_type{});
  IRIDA_IMPL_UNROLL(1)
  for (int from = Ranks; from < size; from += Ranks) take(from, std::false_type{});

  Pack<T, Width, AsVec128> result[Depth];
  for (int d = 0; d < Depth; ++d) {
    Values<T, Width> values;
    for (int j = 0; j < Width; ++j) values.at[j] = static_cast<T>(partial[d][j]);
    result[d].set(values);
  }
  IRIDA_IMPL_UNROLL(1)
  for (int t = 0; t < receivers.count; ++t) {
    std::byte* to = buffers[receivers.at(t, size)].out + offset;
    for (int d = 0; d < Depth; ++d) {
      if (d == 0 || d < packs) result[d].store(to + d * step);
    }
  }
}

/// combine_at() for one element that is kept off the stack.
template <class T, class Op, class Buffers>
void combine_large_at(const Op& op, Buffers buffers, int size, Receivers receivers,
                      std::int64_t offset) {
  const auto input = [&](int rank) -> const T& {
    return *reinterpret_cast<const T*>(buffers[rank].in + offset);
  };
  T& partial = *::new (thread_buffer(1, sizeof(T))) T(input(0));
  if constexpr (has_init<Op>) combine_into(partial, op.init, partial, op);
  for (int rank = 1; rank < size; ++rank) combine_into(partial, partial, input(rank), op);
  for (int t = 0; t < receivers.count; ++t)
    *reinterpret_cast<T*>(buffers[receivers.at(t, size)].out + offset) = partial;
}

/// Combines `packs` packs of `Width` elements, from element `first` on.
template <class T, int Width, bool AsVec128, bool FewTeams = false, bool Interleaved, class Op,
          class Buffers>
KOKKOS_FORCEINLINE_FUNCTION void combine_packs(Workers<Interleaved> workers, const Op& op,
                                               Buffers buffers, int size, Receivers receivers,
                                               std::int64_t first, std::int64_t packs) {
  const auto offset = [=](std::int64_t pack) {
    return (first + pack * Width) * static_cast<std::int64_t>(sizeof(T));
  };
  if constexpr (has_init<Op>) {
    if (size == 0) {
      T* out = reinterpret_cast<T*>(buffers[receivers.first].out) + first;
      return for_each(workers, packs * Width, [&](std::int64_t i) { out[i] = as<T>(op.init); });
    }
  }
  if constexpr (is_kept_off_stack<T>) {
    KOKKOS_IF_ON_HOST((for_each(workers, packs, [&](std::int64_t i) {
                         combine_large_at<T>(op, buffers, size, receivers, offset(i));
                       });))
  } else if constexpr (AsVec128 && sizeof(T) > 1) {
    constexpr int depth = FewTeams ? 8 : 2;
    IRIDA_IMPL_UNROLL(1)
    for (std::int64_t i = workers.index; i < packs; i += depth * std::int64_t{workers.count}) {
      int mine = 1;
      for (int d = 1; d < depth; ++d) mine += i + d * std::int64_t{workers.count} < packs ? 1 : 0;
      combine_at<T, Width, true, depth, FewTeams ? 1 : 4, FewTeams>(
          op, buffers, size, receivers, offset(i), 16 * std::int64_t{workers.count}, mine);
    }
  } else {
    constexpr int ranks = Interleaved && sizeof(T) <= 16 ? 4 : 1;
    for_each(workers, packs, [&](std::int64_t i) {
      combine_at<T, Width, AsVec128, 1, ranks>(op, buffers, size, receivers, offset(i), 0, 1);
    });
  }
}

/// Combines elements `first` to `first + length` of all ranks' inputs, in rank order, into the
/// receivers' outputs; buffers[r] is a RankBuffers. An output may be an input: each element is read
/// before it is written.
///
/// FewTeams is for a GPU's teams that must keep a link busy by themselves, and have the registers
/// for many loads in flight. Their inputs must be in global memory.
template <class T, bool FewTeams = false, bool Interleaved, class Op, class Buffers>
KOKKOS_FORCEINLINE_FUNCTION void combine(Workers<Interleaved> workers, const Op& op,
                                         Buffers buffers, int size, Receivers receivers,
                                         std::int64_t first, std::int64_t length) {
  constexpr int pack_bytes = Interleaved ? 16 : 64;
  std::int64_t done = 0;
  if constexpr (pack_bytes % sizeof(T) == 0) {
    constexpr int width = pack_bytes / sizeof(T);
    std::uintptr_t misaligned = 0;
    if constexpr (Interleaved) {
      misaligned = static_cast<std::uintptr_t>(first) * sizeof(T);
      IRIDA_IMPL_UNROLL(1)
      for (int r = 0; r < size; ++r) misaligned |= address_of(buffers[r].in);
      IRIDA_IMPL_UNROLL(1)
      for (int t = 0; t < receivers.count; ++t)
        misaligned |= address_of(buffers[receivers.at(t, size)].out);
    }
    if (misaligned % 16 == 0) {
      combine_packs<T, width, Interleaved, FewTeams>(workers, op, buffers, size, receivers, first,
                                                     length / width);
      done = round_down<std::int64_t>(length, width);
    }
  }
  combine_packs<T, 1, false>(workers, op, buffers, size, receivers, first + done, length - done);
}

}  // namespace Irida::Impl
