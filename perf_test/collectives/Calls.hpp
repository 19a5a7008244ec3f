#pragma once

// Irida's side of a Job, for each element type.

#include <collectives/Job.hpp>

#include <Irida.hpp>

#include <functional>

namespace Perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Context = Irida::Context<>;
using Bytes = Kokkos::View<std::byte*, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

/// Calls visit(T{}) with the type's C++ type.
template <class Visit>
KOKKOS_INLINE_FUNCTION void with_type(Type type, const Visit& visit) {
  switch (type) {
    case Type::Int8:
      return visit(std::int8_t{});
    case Type::Int32:
      return visit(std::int32_t{});
    case Type::Int64:
      return visit(std::int64_t{});
    case Type::Half:
      return visit(Kokkos::Experimental::half_t{});
    case Type::BFloat16:
      return visit(Kokkos::Experimental::bhalf_t{});
    case Type::Float:
      return visit(float{});
    case Type::Double:
      return visit(double{});
  }
}

/// Returns a function that starts the job's call once.
using PrepareCall = std::function<void()>(const Context& ctx, const Job& job,
                                          const Irida::CollectiveConfig& config);

// The kernels for one type take nvcc about a minute, so each of these has a source file in `calls`.
PrepareCall prepare_on_int8;
PrepareCall prepare_on_int32;
PrepareCall prepare_on_int64;
PrepareCall prepare_on_half;
PrepareCall prepare_on_bfloat16;
PrepareCall prepare_on_float;
PrepareCall prepare_on_double;

inline PrepareCall* prepare_for(Type type) {
  switch (type) {
    case Type::Int8:
      return prepare_on_int8;
    case Type::Int32:
      return prepare_on_int32;
    case Type::Int64:
      return prepare_on_int64;
    case Type::Half:
      return prepare_on_half;
    case Type::BFloat16:
      return prepare_on_bfloat16;
    case Type::Float:
      return prepare_on_float;
    case Type::Double:
      return prepare_on_double;
  }
  return nullptr;
}

}  // namespace Perf
