#pragma once

#include <Kokkos_Core.hpp>

namespace Perf {

/// A kernel's argument, given either as a value or as an address on the device. It lets Irida's
/// version and MPI's run the same kernel.
template <class T>
struct Operand {
  const T* address = nullptr;
  T value = 0;

  KOKKOS_FUNCTION T operator()() const { return address != nullptr ? *address : value; }
};

/// A number that Irida's version keeps on the device, and MPI's on the host.
template <class T>
struct Scalar {
  Kokkos::View<T> on_device{"scalar"};
  T on_host = 0;
  bool is_on_device = false;  ///< which of the two was written last

  void set_on_host(T value) {
    on_host = value;
    is_on_device = false;
  }
  Operand<T> operand() const { return {is_on_device ? on_device.data() : nullptr, on_host}; }
};

}  // namespace Perf
