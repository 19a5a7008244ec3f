#pragma once

// The main loop for floats, with plain multiply-adds, since the matrix instructions would round to
// TF32. A warp's threads are 4 by 8, and each has 8 by 8 elements: with more, the compiler has too
// few registers to load ahead. In a thin tile, each has 4 by 4.

#include <Cuda/Irida_HopperRing.hpp>

namespace Irida::Impl::Hopper {

template <int Side>
class FloatAccumulators {
 public:
  /// A function of its own for each pair of layouts, since each wants its accumulators in other
  /// banks of registers.
  template <bool AAcrossK, bool BAcrossK>
  __device__ __noinline__ static StageRing multiply(StageRing ring, int steps, double alpha,
                                                    Matrix out) {
    FloatAccumulators accumulators;
    accumulators.add<AAcrossK, BAcrossK>(ring, steps);
#pragma unroll
    for (int n = 0; n < Side * Side; ++n)
      store_result<float>(out, row(AAcrossK, n / Side), column(BAcrossK, n % Side), alpha,
                          accumulators.m_accumulators[n / Side][n % Side]);
    return ring;
  }

 private:
  static constexpr int warps_across = tile_columns<float> / (8 * Side);

  template <bool AAcrossK, bool BAcrossK>
  __device__ __forceinline__ void add(StageRing& ring, int steps) {
    for_each_stage(ring, steps, [&](std::uint32_t stage) {
#pragma unroll 2
      for (int eight = 0; eight < box<float>; eight += 8) {
        const std::uint32_t a = stage + offset_in_stage<float, AAcrossK>(row(AAcrossK, 0), eight);
        const std::uint32_t b =
            stage + b_offset + offset_in_stage<float, BAcrossK>(column(BAcrossK, 0), eight);
#pragma unroll
        for (int four = 0; four < 8; four += 4) {
          float a_values[Side][4];
#pragma unroll
          for (int i = 0; i < Side; i += 4) read<AAcrossK, 4>(a_values + i, a, i, four);
#pragma unroll
          for (int j = 0; j < Side; j += 4) {
            float b_values[4][4];
            read<BAcrossK, 8>(b_values, b, j, four);
#pragma unroll
            for (int n = 0; n < 16 * Side; ++n) {
              const int k = n / Side / 4, e = n / Side % 4,
                        i = e % 2 == 0 ? n % Side : Side - 1 - n % Side;
              m_accumulators[i][j + e] += a_values[i][k] * b_values[e][k];
            }
          }
        }
      }
    });
  }

  /// A thread's `n`th row of an operand. So that one load takes 16 bytes and meets no other in a
  /// bank, its rows are in runs of 4 where lines run across K, and else dealt one by one.
  template <int Threads>
  __device__ static int dealt(bool across, unsigned thread, int n) {
    return static_cast<int>(across ? n / 4 * 4 * Threads + 4 * thread + n % 4
                                   : n * Threads + thread);
  }
  /// Shared memory serves a load in half the time if pairs of threads read the same address.
  __device__ static int row(bool across, int n) {
    return static_cast<int>(threadIdx.x / 32 / warps_across * 4 * Side) +
           dealt<4>(across, threadIdx.x % 32 / 16 * 2 + threadIdx.x % 2, n);
  }
  __device__ static int column(bool across, int n) {
    return static_cast<int>(threadIdx.x / 32 % warps_across * 8 * Side) +
           dealt<8>(across, threadIdx.x / 2 % 8, n);
  }

  /// values[n][k]: four of the thread's rows from its `first` on, at four values of k from `k` on.
  template <bool AcrossK, int Threads>
  __device__ __forceinline__ static void read(float (*values)[4], std::uint32_t place, int first,
                                              int k) {
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const auto loaded = load_beyond<float, AcrossK, float4>(
          place, dealt<Threads>(AcrossK, 0, first + (AcrossK ? 0 : n)), k + (AcrossK ? n : 0));
      const float lanes[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
      for (int e = 0; e < 4; ++e) (AcrossK ? values[e][n] : values[n][e]) = lanes[e];
    }
  }

  float m_accumulators[Side][Side] = {};
};

struct FloatLoop {
  __device__ __forceinline__ static void multiply(StageRing& ring, int steps,
                                                  const Product& product, const Matrix& out) {
    with_layouts(product, [&]<bool AAcrossK, bool BAcrossK>() {
      ring =
          is_thin<float>(out.extent[0])
              ? FloatAccumulators<4>::multiply<AAcrossK, BAcrossK>(ring, steps, product.alpha, out)
              : FloatAccumulators<8>::multiply<AAcrossK, BAcrossK>(ring, steps, product.alpha, out);
    });
  }
};

}  // namespace Irida::Impl::Hopper
