#pragma once

// The main loop for AMD's matrix cores.
//
// A team is two groups of waves, and each SIMD holds waves of both. They alternate between memory
// stages and matrix stages, each ended by a barrier. The second group takes one more barrier before
// the loop and the first one more after it, so while one group multiplies, the other moves data:
//
//   first group    memory 0 | matrix 0 | memory 1 | matrix 1 | ...
//   second group            | memory 0 | matrix 0 | memory 1 | ...
//
// A memory stage has the higher priority, or its few instructions would queue behind the other
// group's products. A step takes 128 bytes along K, which is a cache line, in two stages of each
// kind. The two pipelines differ in how the operands reach the LDS.
//
// `Wave` supplies the instructions, so that the tests can run this source on a CPU.

#include <HIP/Irida_DirectPipeline.hpp>
#include <HIP/Irida_RegisterPipeline.hpp>

namespace Irida::Impl {

template <class Types, class Wave>
struct PipelinedLoop {
  using Whole = TileShape<Types, Wave, TileKind::Whole>;
  using Thin = TileShape<Types, Wave, TileKind::Thin>;
  template <class Shape>
  using Pipeline =
      std::conditional_t<Wave::loads_to_lds, DirectPipeline<Shape>, RegisterPipeline<Shape>>;

  static constexpr int threads = 2 * group_threads<Wave>;
  static constexpr int tile_rows = Whole::rows;
  static constexpr int tile_columns = Whole::columns;
  static constexpr int thin_rows = Thin::rows;
  static constexpr std::size_t memory_bytes = Pipeline<Whole>::memory_bytes;
  static constexpr bool has_feeder = false;
  static constexpr bool needs_k_major = is_fp8<typename Types::Input>;

  std::byte* memory;

  /// What a whole tile cannot do is done as several thin ones.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void multiply(const Team& team, const Product& product,
                                            std::int64_t top, std::int64_t left,
                                            const Matrix& out) const {
    const int rows = Wave::uniform(static_cast<int>(out.extent[0]));
    if (rows > thin_rows && suits_buffer_loads(product.a) && suits_buffer_loads(product.b) &&
        try_tile<Whole>(team, product, top, left, out)) {
      return;
    }
    IRIDA_IMPL_UNROLL(1)
    for (int row = 0; row < rows; row += thin_rows) {
      try_tile<Thin>(team, product, top + row, left,
                     part_of(out, {row, 0, min(rows - row, int{thin_rows}), out.extent[1]}));
    }
  }

 private:
  /// Returns false, and stores nothing, if the matrix cores have misread a value.
  template <class Shape, class Team>
  KOKKOS_FORCEINLINE_FUNCTION bool try_tile(const Team& team, const Product& product,
                                            std::int64_t top, std::int64_t left,
                                            const Matrix& out) const {
    WaveSums<Shape> sums;
    if (!Pipeline<Shape>::run(Shape(workers_of(team).index), memory, product, top, left, sums))
      return false;
    // Asking for the thread's index again frees registers during the loop.
    sums.store(Shape(workers_of(team).index), product, out);
    return true;
  }
};

}  // namespace Irida::Impl
