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

template <class Types, class Wave>
struct PipelinedLoop {
  using T = typename Types::Input;
  static constexpr int threads = 512;
  static constexpr int tile_rows = 128;
  static constexpr int tile_columns = 256;
  /// A panel has 64 bytes of each row, of which each quarter of a wave takes 16.
  static constexpr int row_bytes = 64;
  static constexpr int panel_k = row_bytes / sizeof(T);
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
    // A wave has 64 by 64 elements. The rows of B follow those of A in a buffer.
    const int wave_top = wave / 4 * 64;
    const int wave_left = wave % 4 * 64;

    PanelReader<T, tile_rows, panel_k, threads> a_reader(product.a, top, thread);
    PanelReader<T, tile_columns, panel_k, threads> b_reader(product.b, left, thread);
    const auto store_and_reload = [&](int step) {
      a_reader.template store<true>([&](int row, int k) { return place(step, row, k); });
      b_reader.template store<true>(
          [&](int row, int k) { return place(step, tile_rows + row, k); });
      a_reader.load();
      b_reader.load();
      Wave::wait_for_lds();
    };

    Accumulators accumulators[4][4] = {};
    a_reader.load();
    b_reader.load();
    store_and_reload(0);
    Wave::barrier();
    if (is_second) Wave::barrier();

    const int steps = divide_up(product.k(), panel_k);
    IRIDA_IMPL_UNROLL(1)
    for (int step = 0; step < steps; ++step) {
      // Its few instructions go first, or they would queue behind the other group's products.
      Wave::template set_priority<1>();
      Vec128 a[4];
      Vec128 b[4];
      for (int i = 0; i < 4; ++i) {
        const auto read = [&](Vec128& to, int first_row) {
          // Rows that are 16 apart have their quarters in the same order, so one address serves all
          // i.
          const T* from = place(step, first_row + lane % 16, lane / 16 * width) + 16 * i * panel_k;
          assign(to, *reinterpret_cast<const Vec128*>(from));
        };
        read(a[i], wave_top);
        read(b[i], tile_rows + wave_left);
      }
      store_and_reload(step + 1);
      Wave::barrier();

      Wave::template set_priority<0>();
      add(accumulators, a, b);
      Wave::barrier();
    }
    if (!is_second) Wave::barrier();

    // Asking for the thread's index again frees a register during the loop. fp64 has none to spare.
    const int out_lane = workers_of(team).index % 64;
    IRIDA_IMPL_UNROLL(64)
    for (int n = 0; n < 64; ++n) {
      const int i = n / 16, e = n / 4 % 4, j = n % 4;
      const int row = is_fp64 ? 4 * e + out_lane / 16 : 4 * (out_lane / 16) + e;
      store_result<typename Types::Output>(out, wave_top + 16 * i + row,
                                           wave_left + 16 * j + out_lane % 16, product.alpha,
                                           accumulators[i][j][e]);
    }
  }

 private:
  /// The fp64 instruction deals the rows of its result to the lanes differently.
  static constexpr bool is_fp64 = std::is_same_v<typename Types::Accumulator, double>;
  static constexpr int width = 16 / sizeof(T);
  using Accumulators = typename Wave::template Accumulators<Types>;
  /// What a lane gives one instruction.
  using Operand = Values<T, Wave::template operand_size<Types>>;

  /// The quarters of a row change places with the row's number, against bank conflicts.
  KOKKOS_FORCEINLINE_FUNCTION T* place(int step, int row, int k) const {
    const int quarter = (k / width) ^ (row / 2 % 4);
    return reinterpret_cast<T*>(memory + (step & 1) * pair_bytes + row * row_bytes + quarter * 16) +
           k % width;
  }

  /// Which k a lane's values stand for does not matter, as long as a and b agree on it.
  KOKKOS_FORCEINLINE_FUNCTION static void add(Accumulators (&accumulators)[4][4],
                                              const Vec128 (&a)[4], const Vec128 (&b)[4]) {
    constexpr int parts = 16 / sizeof(Operand);
    const auto part_of = [](const Vec128& vector, int part) {
      return Kokkos::bit_cast<Values<Operand, parts>>(Vec128{vector.low, vector.high}).at[part];
    };
    IRIDA_IMPL_UNROLL(64)
    for (int n = 0; n < 16 * parts; ++n) {
      const int part = n / 16, i = n / 4 % 4, j = n % 4;
      Wave::template mfma<Types>(part_of(a[i], part), part_of(b[j], part), accumulators[i][j]);
    }
  }
};

}  // namespace Irida::Impl
