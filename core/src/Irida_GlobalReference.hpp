#pragma once

#include <Irida_DeviceContext.hpp>

#include <type_traits>

namespace Irida {

/// An element of a GlobalView, on whichever rank it is. It is valid while that view is, so read its
/// value into a T, and not into `auto`.
///
/// Reading and assigning are DeviceContext::load and store. The compound assignments are relaxed
/// atomics at system scope, for types of 4 and 8 bytes. All wait and fail as DeviceContext does.
template <class T>
class GlobalReference {
  static constexpr MemoryOrder order = MemoryOrder::Relaxed;

 public:
  /// For Irida's own use. With a null `at`, the access has failed already.
  KOKKOS_FORCEINLINE_FUNCTION GlobalReference(const DeviceContext& device, T* at, int rank)
      : m_device(device), m_at(at), m_rank(rank) {}
  GlobalReference(const GlobalReference&) = default;
  ~GlobalReference() = default;

  /// \return The element's value, or zero if the access fails.
  KOKKOS_FORCEINLINE_FUNCTION T get() const { return m_device.load(m_at, m_rank); }
  /// \return get()
  KOKKOS_FORCEINLINE_FUNCTION operator T() const { return get(); }

  // NOLINTBEGIN(misc-unconventional-assign-operator,bugprone-unhandled-self-assignment,cert-oop54-cpp)
  /// \param value What to write to the element.
  /// \return This reference.
  KOKKOS_FORCEINLINE_FUNCTION const GlobalReference& operator=(const T& value) const {
    m_device.store(m_at, value, m_rank);
    return *this;
  }
  /// \param other The element whose value is written to this one.
  /// \return This reference.
  KOKKOS_FORCEINLINE_FUNCTION const GlobalReference& operator=(const GlobalReference& other) const {
    return *this = other.get();
  }
  // NOLINTEND(misc-unconventional-assign-operator,bugprone-unhandled-self-assignment,cert-oop54-cpp)

  // Each of these updates the element atomically with `value`.
  KOKKOS_FORCEINLINE_FUNCTION void operator+=(const T& value) const { add(value); }
  KOKKOS_FORCEINLINE_FUNCTION void operator-=(const T& value) const { subtract(value); }
  KOKKOS_FORCEINLINE_FUNCTION void operator&=(const T& value) const {
    m_device.atomic_fetch_and(m_at, value, m_rank, order);
  }
  KOKKOS_FORCEINLINE_FUNCTION void operator|=(const T& value) const {
    m_device.atomic_fetch_or(m_at, value, m_rank, order);
  }
  KOKKOS_FORCEINLINE_FUNCTION void operator^=(const T& value) const {
    m_device.atomic_fetch_xor(m_at, value, m_rank, order);
  }

  // These are atomic too, and return the new or the old value, as for a number.
  KOKKOS_FORCEINLINE_FUNCTION T operator++() const { return add(1) + 1; }
  KOKKOS_FORCEINLINE_FUNCTION T operator--() const { return subtract(1) - 1; }
  KOKKOS_FORCEINLINE_FUNCTION T operator++(int) const { return add(1); }
  KOKKOS_FORCEINLINE_FUNCTION T operator--(int) const { return subtract(1); }

  /// \return The element's address in this rank's part, for the members of DeviceContext.
  KOKKOS_FORCEINLINE_FUNCTION T* address() const { return m_at; }
  /// \return The rank to give them with it.
  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return m_rank; }

 private:
  KOKKOS_FORCEINLINE_FUNCTION T add(const T& value) const {
    return m_device.atomic_fetch_add(m_at, value, m_rank, order);
  }
  KOKKOS_FORCEINLINE_FUNCTION T subtract(const T& value) const {
    return m_device.atomic_fetch_sub(m_at, value, m_rank, order);
  }

  const DeviceContext& m_device;
  T* m_at;
  int m_rank;
};

}  // namespace Irida
