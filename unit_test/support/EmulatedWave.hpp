#pragma once

// The instructions of gemm/src/HIP/Irida_Wave.hpp, for an emulated workgroup.
//
// Lanes run one after the other, from barrier to barrier. So they only note their matrix
// instructions and LDS accesses, and a wave's last lane deals with them at its next barrier. A load
// straight to the LDS spoils its destination at once, and arrives only when it is waited for.

#include <support/LdsBanks.hpp>
#include <support/Workgroup.hpp>

#include <impl/mainloop/Irida_BFloatBits.hpp>
#include <impl/mainloop/Irida_MainLoop.hpp>

#include <cmath>
#include <cstring>
#include <deque>
#include <limits>

namespace Test {

/// The value of an FP8 encoding, by OCP's specification or as gfx942 reads it.
inline double fp8_value(int exponent_bits, bool is_fnuz, int bits) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const int mantissa_bits = 7 - exponent_bits;
  const int exponent = bits % 128 >> mantissa_bits, mantissa = bits % (1 << mantissa_bits);
  const int bias = (1 << (exponent_bits - 1)) - (is_fnuz ? 0 : 1);
  const double sign = bits < 128 ? 1 : -1;
  if (is_fnuz ? bits == 128 : bits % 128 == 127) return nan;
  if (!is_fnuz && exponent == 31)
    return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : nan;
  return sign * std::ldexp(mantissa + (exponent == 0 ? 0 : 1 << mantissa_bits),
                           std::max(exponent, 1) - bias - mantissa_bits);
}

/// What the emulated waves have seen.
struct WaveCounts {
  int matrix_instructions = 0;
  int lds_instructions = 0;
  int bank_conflicts = 0;  ///< or accesses for which the model has no rule
  int unfinished_lds = 0;  ///< barriers before which a lane did not wait for its LDS accesses
  int stray_loads = 0;     ///< outside the operands
  int widely_stored = 0;   ///< elements
};

/// The state of all waves.
class EmulatedWaves {
 public:
  using Bytes = std::array<std::byte, 16>;

  static inline WaveCounts counts;
  static inline std::array<Irida::Impl::Matrix, 2> operands;

  static void reset() {
    counts = {};
    for (Lane& lane : all_lanes) lane.in_flight.clear();
  }

 protected:
  struct LdsAccess {
    std::uintptr_t address;
    int bytes;
    bool is_write;
  };

  struct Lane {
    std::vector<double> values;  ///< of A and then of B, for each matrix instruction
    std::vector<void*> sums;
    bool has_fp64_sums;
    std::vector<LdsAccess> accesses;
    bool has_unfinished_lds;
    std::deque<std::pair<std::byte*, Bytes>> in_flight;
  };

  static inline std::array<Lane, 512> all_lanes;

  static Lane& own_lane() { return all_lanes[Workgroup::thread()]; }

  [[gnu::noinline]] static Bytes fetch(const void* at, bool is_inside) {
    Bytes bytes{};
    if (!is_inside) return bytes;
    const auto holds_it = [&](const Irida::Impl::Matrix& operand) {
      const Irida::Impl::Matrix lines = Irida::Impl::lines_of(operand);
      const std::int64_t offset = static_cast<const std::byte*>(at) - lines.data;
      return offset >= 0 && offset % 16 == 0 && offset / lines.stride[0] < lines.extent[0] &&
             offset % lines.stride[0] < lines.extent[1] * lines.element_bytes;
    };
    if (std::ranges::any_of(operands, holds_it)) {
      std::memcpy(bytes.data(), at, bytes.size());
    } else {
      ++counts.stray_loads;
    }
    return bytes;
  }

  static Bytes fetch(const Irida::Impl::GlobalAddress& from) {
    return fetch(from.at, from.is_inside);
  }

  static Bytes fetch(const Irida::Impl::BufferAddress& from) {
    const std::uint64_t offset = std::uint64_t{from.wave_offset} + from.lane_offset;
    return fetch(static_cast<const std::byte*>(from.base) + offset,
                 offset < Irida::Impl::BufferAddress::range);
  }

  [[gnu::noinline]] static void note_access(const std::byte* at, int bytes, bool is_write) {
    own_lane().accesses.push_back({Irida::Impl::address_of(at), bytes, is_write});
    own_lane().has_unfinished_lds = true;
  }

  [[gnu::noinline]] static void land_all_but(std::size_t pending) {
    for (auto& loads = own_lane().in_flight; loads.size() > pending; loads.pop_front())
      std::ranges::copy(loads.front().second, loads.front().first);
  }

  [[gnu::noinline]] static void arrive(int lanes, const std::vector<BankRule>& rules) {
    if (own_lane().has_unfinished_lds) ++counts.unfinished_lds;
    if (Workgroup::thread() % lanes != lanes - 1) return;
    const std::span wave(&own_lane() + 1 - lanes, static_cast<std::size_t>(lanes));
    multiply(wave);
    check_banks(wave, rules);
    for (Lane& lane : wave) {
      lane.values.clear();
      lane.sums.clear();
      lane.accesses.clear();
    }
  }

 private:
  /// The layouts are those of AMD's Matrix Instruction Calculator. Lanes i, i + 16 and so on share
  /// row i of A, and likewise a column of B. With R results for each lane, D[i][j] is result i % R
  /// of lane 16 (i / R) + j, but for fp64 result i / 4 of lane 16 (i % 4) + j.
  static void multiply(std::span<Lane> wave) {
    const std::size_t instructions = wave[0].sums.size(), results = 256 / wave.size();
    for (std::size_t n = 0; n < instructions; ++n) {
      const std::size_t size = wave[0].values.size() / instructions / 2;
      std::array<std::array<double, 16>, 16> d{};
      for (std::size_t first = 0; first < wave.size(); first += 16) {
        for (std::size_t v = 2 * size * n; v < 2 * size * n + size; ++v) {
          std::array<double, 16> b;
          for (std::size_t j = 0; j < 16; ++j) b[j] = wave[first + j].values[v + size];
          for (std::size_t i = 0; i < 16; ++i) {
            const double a = wave[first + i].values[v];
            for (std::size_t j = 0; j < 16; ++j) d[i][j] += a * b[j];
          }
        }
      }
      for (std::size_t l = 0; l < wave.size(); ++l) {
        for (std::size_t r = 0; r < results; ++r) {
          if (wave[l].has_fp64_sums) {
            static_cast<double*>(wave[l].sums[n])[r] += d[4 * r + l / 16][l % 16];
          } else {
            static_cast<float*>(wave[l].sums[n])[r] +=
                static_cast<float>(d[l / 16 * results + r][l % 16]);
          }
        }
      }
      ++counts.matrix_instructions;
    }
  }

  static void check_banks(std::span<const Lane> wave, const std::vector<BankRule>& rules) {
    std::vector<std::uintptr_t> addresses(wave.size());
    for (std::size_t n = 0; n < wave[0].accesses.size(); ++n) {
      for (std::size_t l = 0; l < wave.size(); ++l) addresses[l] = wave[l].accesses.at(n).address;
      const LdsAccess access = wave[0].accesses[n];
      bool has_rule = false;
      for (const BankRule& rule : rules) {
        if (rule.bytes != access.bytes || rule.is_write != access.is_write) continue;
        has_rule = true;
        if (has_conflict(rule, addresses)) ++counts.bank_conflicts;
      }
      if (!has_rule) ++counts.bank_conflicts;
      ++counts.lds_instructions;
    }
  }
};

/// Something that a test breaks, to see that this is noticed.
enum class WaveFault { None, NoBarriers, LateLoads, OtherBanks };
inline WaveFault wave_fault = WaveFault::None;

template <class Target>
struct EmulatedWave : Target, private EmulatedWaves {
  template <int Count>
  using Words = Irida::Impl::Words<Count>;
  template <class Sum>
  using Results = std::array<Sum, 256 / Target::lanes>;

  template <class T, int Count, class Sums>
  [[gnu::noinline]] static void multiply_add(const Words<Count>& a, const Words<Count>& b,
                                             Sums& sums) {
    static_assert(Target::lanes / 16 * sizeof a == Target::depths.template of<T>() * sizeof(T));
    Lane& lane = own_lane();
    for (const Words<Count>& operand : {a, b}) {
      for (const T value : std::bit_cast<std::array<T, sizeof a / sizeof(T)>>(operand))
        lane.values.push_back(value_of(value));
    }
    lane.sums.push_back(sums.data());
    lane.has_fp64_sums = std::is_same_v<T, double>;
  }

  [[gnu::noinline]] static std::uint32_t halves_to_bfloats(std::uint32_t pair) {
    const auto halves = std::bit_cast<std::array<Irida::Impl::Half, 2>>(pair);
    return upper_halves(std::bit_cast<std::uint32_t>(static_cast<float>(halves[0])),
                        std::bit_cast<std::uint32_t>(static_cast<float>(halves[1])));
  }
  static std::uint32_t lower_halves(std::uint32_t first, std::uint32_t second) {
    return (first & 0xFFFF) | second << 16;
  }
  static std::uint32_t upper_halves(std::uint32_t first, std::uint32_t second) {
    return first >> 16 | (second & 0xFFFF0000);
  }

  template <class Address>
  static Words<4> load(const Address& from) {
    return std::bit_cast<Words<4>>(fetch(from));
  }

  template <class T, class Run>
  static void store(T* to, const Run& run) {
    std::memcpy(to, &run, sizeof run);
    counts.widely_stored += static_cast<int>(std::size(run.at));
  }

  template <class Address>
  [[gnu::noinline]] static void load_to_lds(std::byte* to, const Address& from) {
    std::byte* mine = to + 16 * (Workgroup::thread() % Target::lanes);
    std::memset(mine, 0xFF, 16);
    own_lane().in_flight.emplace_back(mine, fetch(from));
  }

  template <int Pending>
  static void wait_for_loads_to_lds() {
    land_all_but(Pending + (wave_fault == WaveFault::LateLoads ? 1 : 0));
  }

  template <int Count>
  static Words<Count> read_lds(const std::byte* at) {
    note_access(at, 4 * Count, false);
    Words<Count> words;
    std::memcpy(&words, at, sizeof words);
    return words;
  }

  static void write_lds(std::byte* at, const Words<4>& words) {
    note_access(at, sizeof words, true);
    std::memcpy(at, &words, sizeof words);
  }

  static void wait_for_lds() { own_lane().has_unfinished_lds = false; }

  static void signal_barrier() {}
  static void wait_at_barrier() { barrier(); }
  [[gnu::noinline]] static void barrier() {
    static const std::vector<BankRule> own = bank_rules<Target>();
    static const std::vector<BankRule> other = bank_rules<Irida::Impl::Gfx1250>();
    arrive(Target::lanes, wave_fault == WaveFault::OtherBanks ? other : own);
    if (wave_fault == WaveFault::NoBarriers) return Workgroup::meet_wave();
    Workgroup::barrier();
  }

  static bool all_in_team(bool condition) {
    static bool all = true;
    all = all && condition;
    barrier();
    const bool result = all;
    barrier();
    all = true;
    return result;
  }

  template <int>
  static void set_priority() {}
  static void keep_order() {}
  static int uniform(int value) { return value; }
  template <class T>
  static T opaque(T value) {
    return value;
  }

 private:
  template <int ExponentBits>
  static double value_of(Irida::Fp8<ExponentBits> value) {
    static_assert(Target::fp8 != Irida::Impl::Fp8Support::None);
    static const std::array<double, 256> table = [] {
      std::array<double, 256> values{};
      for (int bits = 0; bits < 256; ++bits)
        values[bits] = fp8_value(ExponentBits, Target::fp8 == Irida::Impl::Fp8Support::Fnuz, bits);
      return values;
    }();
    return table[value.bits()];
  }
  static double value_of(Irida::Impl::BFloatBits value) { return static_cast<float>(value); }
  static double value_of(double value) { return value; }
};

}  // namespace Test
