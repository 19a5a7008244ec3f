#pragma once

// How a rank tells its peers, in one word that kernels can read, which calls it will not make.
//
// A context's collectives form one sequence of calls, and the calls on each plan form another,
// since only neighbours make those together. Each sequence has a slot on the status page. The word
// there names the latest run of consecutive calls that the rank refused. Earlier refusals need no
// word: the rank has made a call since then, and that call's signature gives it away.

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The number of a call is its place in its sequence times this, plus the sequence's slot.
inline constexpr std::uint64_t refusal_slots = 64;

struct RefusedCalls {
  /// The word of a rank that has destroyed its context.
  static constexpr std::uint64_t all = ~std::uint64_t{0};

  /// The low bits of a word hold the length of the run, and the others the place of its first call.
  static constexpr int length_bits = 16;
  static constexpr std::uint64_t length_mask = (1 << length_bits) - 1;

  /// The word after the call `number` has been refused too.
  static constexpr std::uint64_t with(std::uint64_t word, std::uint64_t number) {
    const std::uint64_t length = word & length_mask;
    const bool continues =
        length > 0 && length + 1 < length_mask && distance(word, number) == length;
    return continues ? word + 1 : number / refusal_slots << length_bits | 1;
  }

  KOKKOS_FORCEINLINE_FUNCTION static constexpr bool include(std::uint64_t word,
                                                            std::uint64_t number) {
    return word == all || distance(word, number) < (word & length_mask);
  }

 private:
  /// From the first call of the run to the call `number`.
  KOKKOS_FORCEINLINE_FUNCTION static constexpr std::uint64_t distance(std::uint64_t word,
                                                                      std::uint64_t number) {
    return ((number / refusal_slots << length_bits | length_mask) - word) >> length_bits;
  }
};

}  // namespace Irida::Impl
