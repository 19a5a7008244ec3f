#pragma once

#include <impl/runtime/Irida_ExactSum.hpp>

#include <Kokkos_Core.hpp>

namespace Irida {

/// A sum of doubles that does not depend on the order of its terms, or on how they are split among
/// threads, ranks and nodes. It keeps the exact sum, and rounds only in value(). So it has the same
/// bits on every back end and under any compiler flags, and no other double is closer to the true
/// sum.
///
/// Use it as the result of Irida::parallel_reduce or Kokkos::parallel_reduce, or with Irida::Sum as
/// a host value or the element of a View. It takes 352 bytes. Its members work on the host and in
/// kernels, and neither throw nor block.
class ReproducibleSum {
 public:
  /// Zero.
  ReproducibleSum() = default;
  /// A sum of one term.
  KOKKOS_FUNCTION ReproducibleSum(double term) { m_sum.add(term); }

  KOKKOS_FORCEINLINE_FUNCTION ReproducibleSum& operator+=(double term) {
    m_sum.add(term);
    return *this;
  }
  KOKKOS_FORCEINLINE_FUNCTION ReproducibleSum& operator-=(double term) { return *this += -term; }

  /// Adds all the terms of `other`.
  KOKKOS_FORCEINLINE_FUNCTION ReproducibleSum& operator+=(const ReproducibleSum& other) {
    m_sum.add(other.m_sum);
    return *this;
  }
  KOKKOS_FUNCTION friend ReproducibleSum operator+(ReproducibleSum a,
                                                   const ReproducibleSum& b) noexcept {
    return a += b;
  }

  /// \return The sum, rounded to the nearest double, with ties to even. Zero is +0. It is infinite
  ///   if a term is, or if the sum itself is too large; partial sums cannot overflow. It is a NaN
  ///   if a term is, or if there are infinities of both signs.
  KOKKOS_FUNCTION double value() const { return m_sum.rounded(); }

  /// For Irida's own use.
  KOKKOS_FORCEINLINE_FUNCTION Impl::ExactSum& impl_sum() { return m_sum; }

 private:
  Impl::ExactSum m_sum;
};

}  // namespace Irida

/// Lets Kokkos::Sum take it.
template <>
struct Kokkos::reduction_identity<Irida::ReproducibleSum> {
  KOKKOS_FUNCTION static Irida::ReproducibleSum sum() { return {}; }
};
