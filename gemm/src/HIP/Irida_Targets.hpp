#pragma once

// What PipelinedLoop must know of each AMD architecture. A `Wave` derives from one of these, and
// adds the instructions: Irida_Wave.hpp for the GPU, and the tests for a CPU.

#include <cstdint>

namespace Irida::Impl {

/// The contents of some of a lane's registers.
template <int Count>
struct Words {
  std::uint32_t at[Count];
};

/// Where a buffer load reads 16 bytes. It gives zeros if `lane_offset` is `range`.
struct BufferAddress {
  static constexpr std::uint32_t range = 1U << 31;

  const void* base;           ///< the same in all lanes
  std::uint32_t wave_offset;  ///< likewise
  std::uint32_t lane_offset;
};

/// Where a load with a 64-bit address reads 16 bytes. It gives zeros unless `is_inside`.
struct GlobalAddress {
  const void* at;
  bool is_inside;
};

/// Which FP8 formats the matrix cores read.
enum class Fp8Support { None, Fnuz, Ocp };

/// The K of the matrix instructions, whose M and N are 16.
struct InstructionDepths {
  int fp8;
  int halves;
  int wider = 4;

  template <class T>
  constexpr int of() const {
    if (sizeof(T) == 1) return fp8;
    return sizeof(T) == 2 ? halves : wider;
  }
};

/// The registers of each operand that a lane gives one matrix instruction.
template <class Target, class T>
inline constexpr int operand_words =
    4 * Target::depths.template of<T>() * sizeof(T) / Target::lanes;

/// A team is two groups of waves. A group has one wave for each SIMD of a compute unit.
inline constexpr int group_waves = 4;
template <class Target>
inline constexpr int group_threads = group_waves * Target::lanes;

struct Gfx90a {
  static constexpr int lanes = 64;
  /// The bytes of one pass over all banks of the LDS.
  static constexpr int bank_row_bytes = 128;
  /// Whether a lane can load 16 bytes straight to the LDS, with zeros past an edge.
  static constexpr bool loads_to_lds = false;
  static constexpr Fp8Support fp8 = Fp8Support::None;
  static constexpr InstructionDepths depths{.fp8 = 0, .halves = 16};
};

struct Gfx942 : Gfx90a {
  static constexpr Fp8Support fp8 = Fp8Support::Fnuz;
  static constexpr InstructionDepths depths{.fp8 = 32, .halves = 16};
};

struct Gfx950 {
  static constexpr int lanes = 64;
  static constexpr int bank_row_bytes = 256;
  static constexpr bool loads_to_lds = true;
  static constexpr Fp8Support fp8 = Fp8Support::Ocp;
  static constexpr InstructionDepths depths{.fp8 = 128, .halves = 32};
};

/// It has no matrix instruction for fp64.
struct Gfx1250 {
  static constexpr int lanes = 32;
  static constexpr int bank_row_bytes = 256;
  static constexpr bool loads_to_lds = false;
  static constexpr Fp8Support fp8 = Fp8Support::Ocp;
  static constexpr InstructionDepths depths{.fp8 = 64, .halves = 32};
};

}  // namespace Irida::Impl
