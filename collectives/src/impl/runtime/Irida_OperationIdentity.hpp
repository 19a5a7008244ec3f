#pragma once

// What tells two reduction operations apart whose types have the same name, so that ranks notice
// when they reduce with different ones.

#include <impl/os/Irida_Program.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <Kokkos_Macros.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace Irida::Impl {

template <std::size_t Size>
struct RawBytes {
  unsigned char at[Size];
};

/// Fills an Op with bytes of 1, and reads one of them back. By the rules of bit_cast, that is a
/// constant expression only if Op holds no pointer, reference or union, and the byte is no padding.
template <class Op>
constexpr unsigned char byte_read_back(std::size_t index) {
  RawBytes<sizeof(Op)> ones{};
  for (unsigned char& byte : ones.at) byte = 1;
  return __builtin_bit_cast(RawBytes<sizeof(Op)>, __builtin_bit_cast(Op, ones)).at[index];
}

template <class Op, std::size_t Index>
concept HasValueInByte =
    std::is_class_v<Op> && !std::is_empty_v<Op> && std::is_trivially_copyable_v<Op> &&
    Index < sizeof(Op) &&
    requires { requires std::bool_constant<byte_read_back<Op>(Index) == 1>::value; };

template <class Op, std::size_t... Indices>
constexpr std::uint64_t find_value_bytes(std::index_sequence<Indices...>) {
  return ((std::uint64_t{HasValueInByte<Op, Indices>} << Indices) | ...);
}

template <class Op>
inline constexpr std::size_t compared_bytes = sizeof(Op) < 64 ? sizeof(Op) : 64;

/// A bit for each of an Op's first 64 bytes that must be the same on all ranks. Addresses need not
/// be, and there is no telling which bytes hold them, so an Op with any address has no such bytes.
template <class Op>
inline constexpr std::uint64_t value_bytes =
    find_value_bytes<Op>(std::make_index_sequence<compared_bytes<Op>>{});

/// A hash of a functor's members or a lambda's captures; 0 if they cannot be compared.
template <class Op>
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t state_hash([[maybe_unused]] const Op& op) {
  std::uint64_t hash = 0;
  if constexpr (value_bytes<Op> != 0) {
    for (std::size_t i = 0; i < compared_bytes<Op>; ++i) {
      if ((value_bytes<Op> >> i & 1) != 0)
        hash = hash_combine(hash + 1, reinterpret_cast<const unsigned char*>(&op)[i]);
    }
  }
  return hash;
}

// The next two are the same on two ranks only if those run the same program.

/// A hash of the function that a pointer or a std::function leads to; otherwise 0.
template <class Op>
std::uint64_t target_hash([[maybe_unused]] const Op& op) {
  if constexpr (std::is_pointer_v<Op>) return function_identity(reinterpret_cast<const void*>(op));
  return 0;
}

#if defined(__cpp_rtti)
template <class Signature>
std::uint64_t target_hash(const std::function<Signature>& op) {
  const auto* pointer = op.template target<Signature*>();
  return pointer != nullptr ? target_hash(*pointer) : hash_of(op.target_type().name());
}
#endif

/// GCC and nvcc give all lambdas of one function and signature the same name, but not the same
/// mangled name. For any other type, this is 0.
template <class Op>
std::uint64_t lambda_hash() {
#if defined(__cpp_rtti)
  if constexpr (name_of_type<Op>.find("lambda") != std::string_view::npos) {
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): host code, where this is thread-safe
    static const std::uint64_t hash = hash_of(typeid(Op).name());
    return hash;
  }
#endif
  return 0;
}

/// All of the above that can be known here; 0 for an operation that its type's name identifies.
template <class Op>
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t operation_identity(
    const Op& op, [[maybe_unused]] bool runs_one_program) {
  std::uint64_t hash = state_hash(op);
  KOKKOS_IF_ON_HOST(
      (if (runs_one_program) hash = hash_combine(hash, target_hash(op), lambda_hash<Op>());))
  return hash;
}

}  // namespace Irida::Impl
