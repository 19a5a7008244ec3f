#pragma once

// What a kernel asks of a rank that is not a peer, and how that rank carries it out.
//
// Every access is complete when the call that made it returns. So the accesses that are under way
// at one time come from threads that nothing orders, and they can travel together and be carried
// out in any order. Each is at least an acquire and a release, on both ranks.

#include <impl/copy/Irida_Copy.hpp>
#include <impl/copy/Irida_StridedArray.hpp>
#include <impl/sync/Irida_Atomic.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// Up to 16 bytes, in the order of memory.
struct AccessValue {
  std::uint64_t first;
  std::uint64_t second;
};

/// An access to one element.
struct alignas(32) Access {
  enum class Kind : std::uint8_t { Load, Store, AtomicLoad, Fetch, CompareExchange };
  enum class Number : std::uint8_t { Unsigned, Signed, Float };

  std::uint64_t offset;  ///< in the heap
  std::int32_t rank;
  Kind kind;
  std::uint8_t bytes;
  std::uint8_t operation;  ///< the AtomicOp of a Fetch
  Number number;
  /// The operand, followed by the expected value in a CompareExchange. The result replaces it.
  AccessValue value;
};

/// A put or a get of a part of an array, whose elements are packed in `order` on their way.
struct BulkAccess {
  StridedArray<max_view_rank> array;  ///< in the heap
  std::int64_t first_byte;            ///< of the packed elements
  std::int64_t bytes;
  Order order;
  std::int32_t rank;
  bool is_put;
};

template <class T>
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t combine_numbers(AtomicOp operation, std::uint64_t old,
                                                          std::uint64_t operand) {
  const auto a = Kokkos::bit_cast<T>(static_cast<Word<T>>(old));
  const auto b = Kokkos::bit_cast<T>(static_cast<Word<T>>(operand));
  T result = operation == AtomicOp::Min ? minimum(a, b) : maximum(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (operation == AtomicOp::Add) result = a + b;
  }
  return Kokkos::bit_cast<Word<T>>(result);
}

/// The bits that a Fetch leaves in memory.
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t updated_bits(const Access& access, std::uint64_t old) {
  const auto operation = static_cast<AtomicOp>(access.operation);
  const std::uint64_t operand = access.value.first;
  const bool is_wide = access.bytes == 8;
  if (operation == AtomicOp::Exchange) return operand;
  if (access.number == Access::Number::Float) {
    return is_wide ? combine_numbers<double>(operation, old, operand)
                   : combine_numbers<float>(operation, old, operand);
  }
  if (operation == AtomicOp::Add) return old + operand;
  if (operation == AtomicOp::And) return old & operand;
  if (operation == AtomicOp::Or) return old | operand;
  if (operation == AtomicOp::Xor) return old ^ operand;
  if (access.number == Access::Number::Unsigned)
    return combine_numbers<std::uint64_t>(operation, old, operand);
  return is_wide ? combine_numbers<std::int64_t>(operation, old, operand)
                 : combine_numbers<std::int32_t>(operation, old, operand);
}

template <class Bits>
KOKKOS_FORCEINLINE_FUNCTION Bits carry_out_atomic(Bits* at, const Access& access) {
  constexpr MemoryOrder order = MemoryOrder::SeqCst;
  constexpr MemoryScope scope = MemoryScope::System;
  if (access.kind == Access::Kind::AtomicLoad) return Arch::load(at, order, scope);
  if (access.kind == Access::Kind::CompareExchange)
    return Arch::compare_exchange(at, static_cast<Bits>(access.value.second),
                                  static_cast<Bits>(access.value.first), order, scope);
  return Impl::atomic_update(
      at, [&](Bits old) { return static_cast<Bits>(updated_bits(access, old)); }, order, scope);
}

/// A Load or a Store, in units of the given type.
template <class Bits>
KOKKOS_FORCEINLINE_FUNCTION AccessValue carry_out_plain(std::byte* at, const Access& access) {
  AccessValue loaded{0, 0};
  IRIDA_IMPL_UNROLL(1)
  for (int byte = 0; byte < access.bytes; byte += sizeof(Bits)) {
    Bits& unit = reinterpret_cast<Raw<Bits>*>(at + byte)->bits;
    const int shift = 8 * (byte % 8);
    if (access.kind == Access::Kind::Store) {
      unit = static_cast<Bits>((byte < 8 ? access.value.first : access.value.second) >> shift);
    } else {
      const std::uint64_t bits = std::uint64_t{unit} << shift;
      loaded = {loaded.first | (byte < 8 ? bits : 0), loaded.second | (byte < 8 ? 0 : bits)};
    }
  }
  return loaded;
}

/// Carries out an access on this rank's `heap`, and returns its result. The processor that does so
/// is the one on which this rank's own kernels run, so it is atomic with them and with the peers.
KOKKOS_FORCEINLINE_FUNCTION AccessValue carry_out(std::byte* heap, const Access& access) {
  std::byte* at = heap + access.offset;
  if (access.kind == Access::Kind::Load || access.kind == Access::Kind::Store) {
    return (access.offset | access.bytes) % 4 == 0 ? carry_out_plain<std::uint32_t>(at, access)
                                                   : carry_out_plain<std::uint8_t>(at, access);
  }
  return {access.bytes == 8 ? carry_out_atomic(reinterpret_cast<std::uint64_t*>(at), access)
                            : carry_out_atomic(reinterpret_cast<std::uint32_t*>(at), access),
          0};
}

/// Packs bytes `first` to `first + bytes` of an array's elements, or unpacks them. `packed` is
/// aligned to 16 bytes, and `first` is a multiple of that. Users' kernels contain this even if they
/// reach only peers, so on a GPU it takes fewer registers than copy_piece(), and more time.
template <bool Interleaved, int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void copy_packed_bytes(Workers<Interleaved> workers,
                                                   const StridedArray<MaxRank>& array, Order order,
                                                   std::int64_t first, std::int64_t bytes,
                                                   std::byte* packed, bool packs) {
  const bool is_dense = array.is_dense(order);
  const std::int64_t size = array.element_bytes;
  if constexpr (Interleaved) {
    const std::uintptr_t bits = is_dense ? address_of(array.data) | bytes : array.alignment_bits();
    const int shift = with_widest_unit<16, 4, 1>(
        bits, [](auto unit) { return Kokkos::countr_zero(sizeof(unit)); });
    for_each(workers, bytes >> shift, [&](std::int64_t i) {
      std::int64_t at = first + (i << shift);
      if (!is_dense) at = array.row_at(at / size, order).offset + at % size;
      std::byte* to = packs ? packed + (i << shift) : array.data + at;
      const std::byte* from = packs ? array.data + at : packed + (i << shift);
      with_widest_unit<16, 4, 1>(bits, [&](auto unit) {
        using Unit = decltype(unit);
        assign(*reinterpret_cast<Unit*>(to), *reinterpret_cast<const Unit*>(from));
      });
    });
  } else {
    const Range run = run_of(workers, bytes, 64);
    for (std::int64_t done = run.first; done < run.last;) {
      // The row that has the next byte, as runs of bytes without gaps.
      StridedRow row{first + done, 1, 0};
      std::int64_t skipped = 0;
      std::int64_t length = bytes;
      if (!is_dense) {
        row = array.row_at((first + done) / size, order);
        skipped = (first + done) % size;
        length = row.stride == size ? row.length * size : size;
        if (row.stride == size) row.length = 1;
      }
      for (std::int64_t i = 0; i < row.length && done < run.last; ++i) {
        std::byte* place = array.data + row.offset + i * row.stride + skipped;
        const std::int64_t count = min(length - skipped, run.last - done);
        __builtin_memcpy(packs ? packed + done : place, packs ? place : packed + done, count);
        done += count;
        skipped = 0;
      }
    }
  }
}

}  // namespace Irida::Impl
