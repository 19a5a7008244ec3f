#pragma once

// The loops behind Irida's copies: copy_items() for the threads of a GPU, and copy_rows() for a CPU
// thread. Neither contains a barrier.
//
// Both move bytes in *units*, which are single loads and stores of 1 to 16 bytes. A caller
// describes its data with these parameters:
//
// - `Sizes`: the unit sizes that are worth compiling for this caller, the widest first.
// - `alignment_bits`: the bitwise OR of all addresses, strides and sizes involved. A power of two
//   divides it only if it divides them all, so it decides which of `Sizes` is used.
// - `locate`: a function that says where a part of the data lies in the target and in the source.

#include <impl/copy/Irida_Workers.hpp>

#include <cstddef>
#include <cstdint>
#include <tuple>

namespace Irida::Impl {

/// The widest load or store of a GPU thread. It may alias any type.
struct __attribute__((aligned(16), may_alias)) Vec128 {
  std::uint64_t low;
  std::uint64_t high;
};

/// An integer through which memory of any type may be read and written.
template <class Integer>
struct __attribute__((may_alias)) Raw {
  Integer bits;
};

/// The type of a unit of 1, 2, 4, 8 or 16 bytes.
template <unsigned Size>
using UnitOfSize = std::tuple_element_t<Kokkos::countr_zero(Size),
                                        std::tuple<Raw<std::uint8_t>, Raw<std::uint16_t>,
                                                   Raw<std::uint32_t>, Raw<std::uint64_t>, Vec128>>;

/// `to = from`, member by member: only then do compilers keep an array of Vec128 in registers.
KOKKOS_FORCEINLINE_FUNCTION void assign(Vec128& to, const Vec128& from) {
  const std::uint64_t low = from.low;
  const std::uint64_t high = from.high;
  to.low = low;
  to.high = high;
}

template <class Unit>
KOKKOS_FORCEINLINE_FUNCTION void assign(Unit& to, const Unit& from) {
  to = from;
}

KOKKOS_FORCEINLINE_FUNCTION std::uintptr_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// Returns use(Unit{}) for the first of the sizes that divides `alignment_bits`. The last size is
/// taken without a test, so it must always fit.
template <unsigned Size, unsigned... Narrower, class Use>
KOKKOS_FORCEINLINE_FUNCTION auto with_widest_unit(std::uintptr_t alignment_bits, const Use& use) {
  if constexpr (sizeof...(Narrower) > 0) {
    if (alignment_bits % Size != 0) return with_widest_unit<Narrower...>(alignment_bits, use);
  }
  return use(UnitOfSize<Size>{});
}

/// What a GPU thread copies in one step: usually one unit. The offsets are in bytes from the start
/// of a target and of the source.
struct CopyItem {
  std::int64_t to_offset;
  std::int64_t from_offset;
  bool exists = true;  ///< false past the end of the data
};

/// The GPU's loop. A thread loads `InFlight` items before it stores the first, which hides the
/// latency of memory at the cost of registers. It reads the source once for all targets.
///
/// \param first,step,end This thread's items are numbered first, first + step, ... below `end`.
///   The type of `end` is that of the caller's index arithmetic.
/// \param for_each_target for_each_target(store) calls store(address) for each target.
/// \param locate locate(number) gives a CopyItem. It is called once for each of this thread's
///   items, in order, so it may step a position of its own instead of dividing `number`. It is
///   also called up to InFlight - 1 times past the end, where it gives an item that does not
///   exist, or repeats one of this thread's.
/// \param item_bytes is needed only if an item can be several consecutive units.
template <int InFlight, unsigned... Sizes, class Index, class ForEachTarget, class Locate>
KOKKOS_FORCEINLINE_FUNCTION void copy_items(int first, std::type_identity_t<Index> step, Index end,
                                            const ForEachTarget& for_each_target,
                                            const std::byte* from, std::uintptr_t alignment_bits,
                                            const Locate& locate, std::int64_t item_bytes = 1) {
  // opaque() keeps AMD's compiler from making a counter, in registers, for each access.
  IRIDA_IMPL_UNROLL(1)
  for (Index number = first; number < end; number = Arch::opaque(number + InFlight * step)) {
    CopyItem items[InFlight];
    for (int n = 0; n < InFlight; ++n) items[n] = locate(number + n * step);
    // The unit is chosen inside the loop, so that a kernel holds the index arithmetic only once.
    with_widest_unit<Sizes...>(alignment_bits, [&]<class Unit>(Unit) {
      // Only callers with one item in flight have items of several units, and their loop stays
      // rolled. For the others it runs once, and unrolling removes it.
      IRIDA_IMPL_UNROLL(InFlight)
      for (std::int64_t part = 0; part < item_bytes; part += sizeof(Unit)) {
        Unit loaded[InFlight] = {};
        for (int n = 0; n < InFlight; ++n) {
          if (items[n].exists)
            assign(loaded[n], *reinterpret_cast<const Unit*>(from + items[n].from_offset + part));
        }
        for_each_target([&](std::byte* to) {
          IRIDA_IMPL_UNROLL(InFlight)  // nvcc would keep the arrays in memory otherwise
          for (int n = 0; n < InFlight; ++n) {
            if (items[n].exists)
              assign(*reinterpret_cast<Unit*>(to + items[n].to_offset + part), loaded[n]);
          }
        });
      }
    });
  }
}

/// `length` elements, `stride` bytes apart, the first of them `offset` bytes into an array.
struct StridedRow {
  std::int64_t offset;
  std::int64_t length;
  std::int64_t stride;
};

/// The same elements in the target and in the source.
struct RowPair {
  StridedRow to;
  StridedRow from;
};

/// The CPU's loop. It copies the elements whose numbers are in `run`, a row at a time.
///
/// \param locate locate(number) gives the RowPair that starts at that element. It is called once
///   for each row, in order, so it may count the rows itself instead of dividing `number`.
/// \param min_memcpy_bytes is the size from which a row without gaps goes to memcpy.
template <unsigned... Sizes, class Locate>
KOKKOS_FORCEINLINE_FUNCTION void copy_rows(Range run, std::byte* to, const std::byte* from,
                                           std::uintptr_t alignment_bits, const Locate& locate,
                                           std::int64_t element_bytes,
                                           std::int64_t min_memcpy_bytes = 0) {
  with_widest_unit<Sizes...>(alignment_bits, [&]<class Unit>(Unit) {
    for (std::int64_t number = run.first; number < run.last;) {
      const RowPair rows = locate(number);
      const std::int64_t length = min(rows.to.length, run.last - number);
      number += length;
      std::byte* target = to + rows.to.offset;
      const std::byte* source = from + rows.from.offset;
      const bool contiguous = rows.to.stride == element_bytes && rows.from.stride == element_bytes;
      if (contiguous && length * element_bytes >= min_memcpy_bytes) {
        __builtin_memcpy(target, source, static_cast<std::size_t>(length * element_bytes));
        continue;
      }
      for (std::int64_t part = 0; part < element_bytes; part += sizeof(Unit)) {
        for (std::int64_t i = 0; i < length; ++i) {
          assign(*reinterpret_cast<Unit*>(target + part + i * rows.to.stride),
                 *reinterpret_cast<const Unit*>(source + part + i * rows.from.stride));
        }
      }
    }
  });
}

}  // namespace Irida::Impl
