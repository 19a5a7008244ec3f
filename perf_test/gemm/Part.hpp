#pragma once

// The elements of the whole A and B, and the parts of the matrices that one rank holds.

#include <Irida.hpp>

#include <cmath>

namespace Perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Irida::Impl::ComplexDouble;

template <class T>
using AccumulatorOf = typename Irida::Impl::TypesOf<T>::Accumulator;

/// Element (i, j) of the whole A, or B. Its parts are from -1 to 1.
template <class T>
KOKKOS_INLINE_FUNCTION T element(int which, std::int64_t i, std::int64_t j) {
  using Irida::Impl::hash_combine;
  const std::uint64_t bits = hash_combine(hash_combine(hash_combine(1, which), i), j);
  const auto from = [](std::uint64_t noise) {
    return static_cast<Irida::Impl::RealOf<AccumulatorOf<T>>>(
        static_cast<double>(noise >> 11) * 0x1p-52 - 1);
  };
  if constexpr (Irida::Impl::is_complex<T>) {
    return {from(bits), from(hash_combine(bits, 1))};
  } else {
    return static_cast<T>(from(bits));
  }
}

template <class T>
KOKKOS_INLINE_FUNCTION ComplexDouble exactly(const T& value) {
  return ComplexDouble(static_cast<AccumulatorOf<T>>(value));
}

/// A part of the whole A, B or C, which starts at (top, left) in it.
template <class T>
struct Part {
  Kokkos::View<T**, Kokkos::LayoutStride, Kokkos::MemoryTraits<Kokkos::Unmanaged>> view;
  std::int64_t top = 0;
  std::int64_t left = 0;

  Irida::Impl::Matrix matrix() const { return Irida::Impl::strided_array_of<2>(view); }

  void fill(int which) const {
    const bool by_rows = view.stride(1) == 1;
    const auto length = static_cast<std::int64_t>(view.extent(by_rows ? 1 : 0));
    Kokkos::parallel_for(
        "fill", Kokkos::RangePolicy<Exec>(0, view.size()), KOKKOS_CLASS_LAMBDA(std::int64_t n) {
          const std::int64_t i = by_rows ? n / length : n % length;
          const std::int64_t j = by_rows ? n % length : n / length;
          view(i, j) = element<T>(which, top + i, left + j);
        });
  }

  /// For a part of C: the relative error of a sample of its elements, against sums of doubles.
  template <class Input>
  double error(std::int64_t depth) const {
    using Team = Kokkos::TeamPolicy<Exec>::member_type;
    ComplexDouble squares;  // of the differences, and of the expected values
    Kokkos::parallel_reduce(
        "check", Kokkos::TeamPolicy<Exec>(512, Kokkos::AUTO),
        KOKKOS_CLASS_LAMBDA(const Team& team, ComplexDouble& sums) {
          const std::uint64_t bits =
              Irida::Impl::hash_combine(Irida::Impl::hash_combine(1, 2), team.league_rank());
          const auto i = static_cast<std::int64_t>(bits % view.extent(0));
          const auto j = static_cast<std::int64_t>((bits >> 32) % view.extent(1));
          ComplexDouble expected;
          Kokkos::parallel_reduce(
              Kokkos::TeamThreadRange(team, depth),
              [&](std::int64_t k, ComplexDouble& sum) {
                sum += exactly(element<Input>(0, top + i, k)) *
                       exactly(element<Input>(1, k, left + j));
              },
              expected);
          const double off = Kokkos::abs(exactly(view(i, j)) - expected);
          const double size = Kokkos::abs(expected);
          if (team.team_rank() == 0) sums += ComplexDouble(off * off, size * size);
        },
        squares);
    return std::sqrt(squares.real() / squares.imag());
  }
};

}  // namespace Perf
