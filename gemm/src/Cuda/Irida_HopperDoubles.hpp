#pragma once

// The main loop for doubles, with the fp64 matrix instruction. A warp has 64 by 32 elements, as 4
// by 4 results of mma.m16n8k8. In a thin tile, the first four warps have half as many rows.

#include <Cuda/Irida_HopperRing.hpp>

namespace Irida::Impl::Hopper {

/// Blocks is the number of 16 rows that a warp has.
template <int Blocks>
class DoubleAccumulators {
 public:
  template <bool AAcrossK, bool BAcrossK>
  __device__ __forceinline__ void add(StageRing& ring, int steps) {
    // Any order of K will do if A and B agree on it. In this one, a warp's loads meet in no
    // bank in either layout.
    const int first_k = 4 * member() + member() / 2 * 2 + member() % 2;
    for_each_stage(ring, steps, [&](std::uint32_t stage) {
#pragma unroll
      for (int half = 0; half < 4; half += 2) {
        const auto a = [&](int row, int k) {
          return load_beyond<double, AAcrossK>(
              stage + offset_in_stage<double, AAcrossK>(top() + group(), first_k ^ (half + k)), row,
              0);
        };
        const auto b = [&](int row, int k) {
          return load_beyond<double, BAcrossK>(
              stage + b_offset +
                  offset_in_stage<double, BAcrossK>(left() + group(), first_k ^ (half + k)),
              row, 0);
        };
#pragma unroll
        for (int i = 0; i < Blocks; ++i) {
#pragma unroll
          for (int j = 0; j < 4; ++j) {
            double* d = m_accumulators[i][j];
            asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
                "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
                : "d"(a(16 * i, 0)), "d"(a(16 * i + 8, 0)), "d"(a(16 * i, 1)),
                  "d"(a(16 * i + 8, 1)), "d"(b(8 * j, 0)), "d"(b(8 * j, 1)));
          }
        }
      }
    });
  }

  __device__ __forceinline__ void store(const Product& product, const Matrix& out) const {
#pragma unroll
    for (int n = 0; n < 16 * Blocks; ++n) {
      const int i = n / 16, j = n / 4 % 4, e = n % 4;
      store_result<double>(out, top() + 16 * i + group() + e / 2 * 8,
                           left() + 8 * j + 2 * member() + e % 2, product.alpha,
                           m_accumulators[i][j][e]);
    }
  }

 private:
  __device__ static int top() { return static_cast<int>(threadIdx.x / 128 * 64); }
  __device__ static int left() { return static_cast<int>(threadIdx.x / 32 % 4 * 32); }
  __device__ static int group() { return static_cast<int>(threadIdx.x % 32 / 4); }
  __device__ static int member() { return static_cast<int>(threadIdx.x % 4); }

  double m_accumulators[Blocks][4][4] = {};
};

struct DoubleLoop {
  __device__ __forceinline__ static void multiply(StageRing& ring, int steps,
                                                  const Product& product, const Matrix& out) {
    const auto run = [&](auto accumulators) {
      with_layouts(product, [&]<bool AAcrossK, bool BAcrossK>() {
        accumulators.template add<AAcrossK, BAcrossK>(ring, steps);
      });
      accumulators.store(product, out);
    };
    if (!is_thin<double>(out.extent[0])) return run(DoubleAccumulators<4>());
    warp_group() == 0 ? run(DoubleAccumulators<thin_rows<double> / 16>())
                      : skip_stages(ring, steps);
  }
};

}  // namespace Irida::Impl::Hopper
