#pragma once

// A model of the banks of AMD's LDS. An instruction takes several phases, each for a fixed set of
// lanes. Lanes of one phase conflict if they want different words of one bank.
//
// The phases for gfx90a and gfx942 are those in Composable Kernel's documentation, and the ones for
// gfx950 were measured by the authors of HipKittens. For gfx1250 they are an assumption: 64 banks,
// and as many consecutive lanes as fill them.

#include <HIP/Irida_Targets.hpp>

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

namespace Test {

struct BankRule {
  int bytes;  ///< for each lane
  bool is_write;
  int banks;
  /// The phase of each four lanes among 32. The next 32 lanes have phases of their own.
  std::array<int, 8> phases;
};

/// An access must keep all rules of its kind. There are two for 8 bytes where the instruction for
/// a pair of such reads, which the compiler may choose, has other phases.
template <class Target>
std::vector<BankRule> bank_rules() {
  constexpr std::array by_8{0, 0, 1, 1, 2, 2, 3, 3}, by_16{0, 0, 0, 0, 1, 1, 1, 1};
  constexpr std::array by_32{0, 0, 0, 0, 0, 0, 0, 0};
  if constexpr (std::is_same_v<Target, Irida::Impl::Gfx1250>) {
    return {{4, false, 64, by_32},
            {8, false, 64, by_32},
            {16, false, 64, by_16},
            {16, true, 64, by_16}};
  } else if constexpr (std::is_same_v<Target, Irida::Impl::Gfx950>) {
    return {{4, false, 32, by_32},
            {8, false, 64, by_32},
            {8, false, 32, by_16},
            {16, false, 64, {0, 1, 1, 0, 1, 0, 0, 1}},
            {16, true, 32, by_8}};
  } else {
    return {{4, false, 32, by_32},
            {8, false, 32, by_16},
            {16, false, 32, {0, 1, 2, 3, 1, 0, 3, 2}},
            {16, true, 32, by_8}};
  }
}

/// Whether one instruction, with an address for each lane, has a conflict.
inline bool has_conflict(const BankRule& rule, std::span<const std::uintptr_t> addresses) {
  constexpr std::uintptr_t unused = 0;
  std::array<std::array<std::uintptr_t, 64>, 8> word_in_bank{};
  for (std::size_t lane = 0; lane < addresses.size(); ++lane) {
    auto& phase = word_in_bank[lane / 32 * 4 + rule.phases[lane % 32 / 4]];
    for (int w = 0; w < rule.bytes / 4; ++w) {
      const std::uintptr_t word = addresses[lane] / 4 + w;
      std::uintptr_t& wanted = phase[word % rule.banks];
      if (wanted != unused && wanted != word) return true;
      wanted = word;
    }
  }
  return false;
}

}  // namespace Test
