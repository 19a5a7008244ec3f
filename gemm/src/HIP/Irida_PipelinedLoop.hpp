#pragma once

// The main loop for AMD's matrix cores, for all four element types.
//
// A team is two groups of four waves, and each SIMD holds one wave of each. A step is a memory
// stage and a matrix stage, each ended by a barrier. The second group takes one more barrier before
// the loop and the first one more after it, so while one group multiplies, the other moves data:
//
//   first group    memory 0 | matrix 0 | memory 1 | matrix 1 | ...
//   second group            | memory 0 | matrix 0 | memory 1 | ...
//
// Memory stage i reads panels i, stores panels i + 1 in the other buffer, and starts loading panels
// i + 2. Both groups' stores of panels i + 1 thus end before the first group reads them, and begin
// after the second has read panels i - 1. Barriers wait for no memory access: a stage waits for its
// LDS accesses at its end, and for its loads only where the next one stores them.
//
// `Wave` supplies the instructions, so that the tests can run this source on a CPU.

#include <impl/mainloop/Irida_PanelReader.hpp>

namespace Irida::Impl {

template <class T, class Wave>
struct PipelinedLoop {
  static constexpr int threads = 512;
  static constexpr int tile_rows = 128;
  static constexpr int tile_columns = 256;
  /// A panel has 64 bytes of each row, of which each quarter of a wave takes 16.
  static constexpr int row_bytes = 64;
  static constexpr int depth = row_bytes / sizeof(T);
  static constexpr int pair_bytes = (tile_rows + tile_columns) * row_bytes;
  static constexpr std::size_t memory_bytes = std::size_t{2} * pair_bytes;
  static constexpr bool has_feeder = false;

  std::byte* memory;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void multiply(const Team& team, const Product& product,
                                            std::int64_t top, std::int64_t left,
                                            const Matrix& out) const {
    const int thread = workers_of(team).index;
    const int wave = Wave::uniform(thread / 64);
    const int lane = thread % 64;
    const bool is_second = wave >= 4;
    // A wave has 64 by 64 elements. The rows of y follow those of x in a buffer.
    const int wave_top = wave / 4 * 64;
    const int wave_left = wave % 4 * 64;

    PanelReader<T, tile_rows, depth, threads> x(product.x, top, thread);
    PanelReader<T, tile_columns, depth, threads> y(product.y, left, thread);
    const auto pass_on = [&](int step) {
      x.template store<true>([&](int row, int k) { return place(step, row, k); });
      y.template store<true>([&](int row, int k) { return place(step, tile_rows + row, k); });
      x.load();
      y.load();
      Wave::wait_for_lds();
    };

    Sums sums[4][4] = {};
    x.load();
    y.load();
    pass_on(0);
    Wave::barrier();
    if (is_second) Wave::barrier();

    const int steps = divide_up(product.depth(), depth);
    IRIDA_IMPL_UNROLL(1)
    for (int step = 0; step < steps; ++step) {
      // Its few instructions go first, or they would queue behind the other group's products.
      Wave::template set_priority<1>();
      Vec128 a[4];
      Vec128 b[4];
      for (int i = 0; i < 4; ++i) {
        const auto read = [&](Vec128& to, int first_row) {
          const T* from = place(step, first_row + 16 * i + lane % 16, lane / 16 * width);
          assign(to, *reinterpret_cast<const Vec128*>(from));
        };
        read(a[i], wave_top);
        read(b[i], tile_rows + wave_left);
      }
      pass_on(step + 1);
      Wave::barrier();

      Wave::template set_priority<0>();
      add(sums, a, b);
      Wave::barrier();
    }
    if (!is_second) Wave::barrier();

    IRIDA_IMPL_UNROLL(64)
    for (int n = 0; n < 64; ++n) {
      const int i = n / 16, e = n / 4 % 4, j = n % 4;
      const int row = sizeof(T) == 8 ? 4 * e + lane / 16 : 4 * (lane / 16) + e;
      store_sum<T>(out, wave_top + 16 * i + row, wave_left + 16 * j + lane % 16, product.alpha,
                   sums[i][j][e]);
    }
  }

 private:
  static constexpr int width = 16 / sizeof(T);
  using Sums = typename Wave::template Sums<T>;
  /// What a lane gives one instruction.
  using Operand = Values<T, Wave::template operand_size<T>>;

  /// The quarters of a row change places with the row's number, against bank conflicts.
  KOKKOS_FORCEINLINE_FUNCTION T* place(int step, int row, int k) const {
    const int quarter = (k / width) ^ (row / 2 % 4);
    return reinterpret_cast<T*>(memory + (step & 1) * pair_bytes + row * row_bytes + quarter * 16) +
           k % width;
  }

  /// Which depth a lane's values stand for does not matter, as long as a and b agree on it.
  KOKKOS_FORCEINLINE_FUNCTION static void add(Sums (&sums)[4][4], const Vec128 (&a)[4],
                                              const Vec128 (&b)[4]) {
    constexpr int parts = 16 / sizeof(Operand);
    const auto part_of = [](const Vec128& quad, int part) {
      return Kokkos::bit_cast<Values<Operand, parts>>(Vec128{quad.low, quad.high}).at[part];
    };
    IRIDA_IMPL_UNROLL(64)
    for (int n = 0; n < 16 * parts; ++n) {
      const int part = n / 16, i = n / 4 % 4, j = n % 4;
      Wave::template mfma<T>(part_of(a[i], part), part_of(b[j], part), sums[i][j]);
    }
  }
};

}  // namespace Irida::Impl
