#pragma once

// How the threads of a GPU's parallel_reduce share the iterations of a policy. Neighbouring threads
// take neighbouring iterations, and each goes on in steps of the number of threads.

#include <impl/copy/Irida_Workers.hpp>

#include <Kokkos_Core.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace Irida::Impl {

template <class Policy>
concept IsRangePolicy = requires(const Policy& policy) { policy.end() - policy.begin(); };

/// Kokkos has no functions for the bounds of an MDRangePolicy, only these public members.
template <class Policy>
concept IsMDRangePolicy = requires(const Policy& policy) { policy.m_upper[0] - policy.m_lower[0]; };

template <class Policy, class Functor>
struct RangeIterations {
  using Index = typename Policy::index_type;

  RangeIterations(const Policy& policy, const Functor& body)
      : first(static_cast<std::int64_t>(policy.begin())),
        count(static_cast<std::int64_t>(policy.end()) - first),
        functor(body) {}

  template <class Results>
  KOKKOS_FORCEINLINE_FUNCTION void run(Workers<true> workers,
                                       typename Results::Values& values) const {
    const auto iterate = [&](std::int64_t i) {
      Results::template iterate<typename Policy::work_tag>(functor, values,
                                                           static_cast<Index>(first + i));
    };
    // Without a test between them, the loads of several iterations can be in flight together.
    constexpr int together = 4;
    const std::int64_t step = workers.count;
    std::int64_t i = workers.index;
    IRIDA_IMPL_UNROLL(1)
    for (; i + (together - 1) * step < count; i += together * step) {
      for (int n = 0; n < together; ++n) iterate(i + n * step);
    }
    IRIDA_IMPL_UNROLL(1)
    for (; i < count; i += step) iterate(i);
  }

  std::int64_t first;
  std::int64_t count;
  Functor functor;
};

template <class Policy, class Functor>
struct MDRangeIterations {
  using Index = typename Policy::index_type;
  static constexpr int rank = Policy::rank;

  MDRangeIterations(const Policy& policy, const Functor& body) : functor(body) {
    for (int d = 0; d < rank; ++d) {
      lower[d] = policy.m_lower[d];
      extent[d] = max<std::int64_t>(policy.m_upper[d] - lower[d], 0);
      count *= extent[d];
    }
  }

  template <class Results>
  KOKKOS_FORCEINLINE_FUNCTION void run(Workers<true> workers,
                                       typename Results::Values& values) const {
    if (workers.index >= count) return;
    // The position and the step are both written in the mixed radix of the extents. So going on is
    // an addition with carries, and takes no division.
    std::int64_t at[rank];
    std::int64_t step[rank];
    split(workers.index, at);
    split(workers.count, step);
    IRIDA_IMPL_UNROLL(1)
    for (std::int64_t i = workers.index; i < count; i += workers.count) {
      iterate<Results>(values, at, std::make_index_sequence<rank>{});
      bool carries = false;
      for (int n = 0; n < rank; ++n) {
        const int d = nth_fastest(n);
        at[d] += step[d] + (carries ? 1 : 0);
        carries = at[d] >= extent[d];
        if (carries) at[d] -= extent[d];
      }
    }
  }

  std::int64_t lower[rank] = {};
  std::int64_t extent[rank] = {};
  std::int64_t count = 1;
  Functor functor;

 private:
  KOKKOS_FORCEINLINE_FUNCTION static constexpr int nth_fastest(int n) {
    return Policy::inner_direction == Kokkos::Iterate::Left ? n : rank - 1 - n;
  }

  KOKKOS_FORCEINLINE_FUNCTION void split(std::uint32_t number, std::int64_t (&digits)[rank]) const {
    for (int n = 0; n < rank; ++n) {
      const int d = nth_fastest(n);
      const auto radix = static_cast<std::uint32_t>(min<std::int64_t>(extent[d], 1U << 31));
      digits[d] = number % radix;
      number /= radix;
    }
  }

  template <class Results, std::size_t... D>
  KOKKOS_FORCEINLINE_FUNCTION void iterate(typename Results::Values& values,
                                           const std::int64_t (&at)[rank],
                                           std::index_sequence<D...>) const {
    Results::template iterate<typename Policy::work_tag>(functor, values,
                                                         static_cast<Index>(lower[D] + at[D])...);
  }
};

/// Stands in for the iterations where a kernel of Kokkos's has already reduced them.
struct FinishedIterations {
  static constexpr std::int64_t count = 1;
  const std::byte* local_values = nullptr;

  template <class Results>
  KOKKOS_FORCEINLINE_FUNCTION void run(Workers<true> workers,
                                       typename Results::Values& values) const {
    if (workers.index == 0)
      values = *reinterpret_cast<const typename Results::Values*>(local_values);
  }
};

}  // namespace Irida::Impl
