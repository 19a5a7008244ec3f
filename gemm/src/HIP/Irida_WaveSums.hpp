#pragma once

// A wave's part of a tile: summed on the matrix cores, and stored in runs that are contiguous in C.

#include <HIP/Irida_Fp8Operands.hpp>
#include <HIP/Irida_TileShape.hpp>
#include <impl/mainloop/Irida_BFloatBits.hpp>
#include <impl/runtime/Irida_Combine.hpp>

namespace Irida::Impl {

template <class Shape>
class WaveSums {
  using Types = typename Shape::Types;
  using Wave = typename Shape::Wave;
  using T = typename Types::Input;
  using Sum = typename Types::Accumulator;
  static constexpr int a_fragments = Shape::a_fragments;
  static constexpr int b_fragments = Shape::b_fragments;

 public:
  /// Adds the products of all fragments of A with fragment `j` of B.
  template <int Size>
  KOKKOS_FORCEINLINE_FUNCTION void add(const Words<Size> (&a)[a_fragments], const Words<Size>& b,
                                       int j) {
    using Multiplied = std::conditional_t<Shape::widens, BFloatBits, T>;
    constexpr int step = Shape::widens ? 1 : operand_words<Wave, Multiplied>;
    IRIDA_IMPL_UNROLL(4)
    for (int word = 0; word < Size; word += step) {
      IRIDA_IMPL_UNROLL(4)
      for (int i = 0; i < a_fragments; ++i)
        Wave::template multiply_add<Multiplied>(operand(a[i], word), operand(b, word),
                                                m_sums[i][j]);
    }
    // Otherwise all of B would be converted first, for which there are no registers.
    if constexpr (Shape::widens) Wave::keep_order();
  }

  /// A run lies along a row of `out` if its rows are contiguous, and otherwise down a column, which
  /// in a complex matrix is two columns of the product.
  KOKKOS_FORCEINLINE_FUNCTION void store(const Shape& place, const Product& product,
                                         const Matrix& out) const {
    const bool is_complex = !Types::is_mixed_precision && out.element_bytes > int{sizeof(Sum)};
    const int parts = is_complex ? 2 : 1;
    const bool is_down = out.stride[1] != out.element_bytes;
    const bool is_contiguous = !is_down || out.stride[0] == out.element_bytes;
    const int width = Wave::uniform(is_down ? parts : run_size);
    const int width_bits = Kokkos::countr_zero(static_cast<unsigned>(width));
    const auto alpha = static_cast<Sum>(Wave::opaque(product.alpha));
    const int first_column =
        place.group * Shape::b_panel_rows + place.left + place.lane % 16 * b_fragments;

    IRIDA_IMPL_UNROLL(1)
    for (int n = 0; n < runs; ++n) {
      Run run{};
      if (width == run_size) {
        run = pick<run_size>(n, alpha);
      } else if (Types::is_mixed_precision || width == 1) {
        run = pick<1>(n, alpha);
      } else {
        run = pick<2>(n, alpha);
      }
      const int row = place.top + row_of(place.lane, run.row);
      const int column = first_column + run.column;
      const bool is_whole = is_contiguous && row + (run_size >> width_bits) <= out.extent[0] &&
                            column + width <= out.extent[1] * parts;
      const auto store_as = [&]<class Output>(std::type_identity<Output>) {
        if (is_whole) {
          Values<Output, run_size> rounded;
          for (int e = 0; e < run_size; ++e) rounded.at[e] = static_cast<Output>(run.at[e]);
          Wave::store(&element_at<Output>(out, row, column >> (parts - 1)), rounded);
          return;
        }
        IRIDA_IMPL_UNROLL(8)
        for (int e = 0; e < run_size; ++e)
          store_result<Output>(out, row + (e >> width_bits), column + (e & (width - 1)), 1,
                               run.at[e]);
      };
      with_real_type(typename Types::Outputs(), product.output, store_as);
    }
  }

 private:
  static constexpr int results = 256 / Wave::lanes;
  static constexpr int lane_rows = results * a_fragments;
  /// The fp64 instruction deals out the rows of its result to the lanes one by one.
  static constexpr bool has_scattered_results = std::is_same_v<Sum, double>;
  static constexpr int run_size = min(b_fragments, has_scattered_results ? a_fragments : lane_rows);
  static constexpr int runs = lane_rows * b_fragments / run_size;

  struct Run {
    int row;  ///< this and the next count only the lane's own
    int column;
    Sum at[run_size];
  };

  template <int Size>
  KOKKOS_FORCEINLINE_FUNCTION static auto operand(const Words<Size>& fragment, int word) {
    if constexpr (Shape::widens) {
      return Fp8Widening<T, Wave>::widen(fragment.at[word]);
    } else {
      Words<operand_words<Wave, T>> part;
      for (int w = 0; w < operand_words<Wave, T>; ++w) part.at[w] = fragment.at[word + w];
      return part;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static int row_of(int lane, int own_row) {
    const int result = own_row / a_fragments;
    const int slot = has_scattered_results ? 4 * result + lane / 16 : lane / 16 * results + result;
    return slot * a_fragments + own_row % a_fragments;
  }

  KOKKOS_FORCEINLINE_FUNCTION static constexpr Sum scale() {
    if constexpr (Shape::widens) return Fp8Widening<T, Wave>::scale;
    if constexpr (Shape::reads_as_fnuz) return FnuzFilter<T>::scale;
    return 1;
  }

  /// Run `n` of those that have Width columns, times alpha. Registers cannot be indexed, so it
  /// takes a branch for each, which is far less code than a store for each run, layout and type.
  template <int Width>
  KOKKOS_FORCEINLINE_FUNCTION Run pick(int n, Sum alpha) const {
    constexpr int across = b_fragments / Width;
    const auto corner_of = [](int index) {
      return Run{index / across * (run_size / Width), index % across * Width, {}};
    };
    Run run = corner_of(n);
    IRIDA_IMPL_UNROLL(32)
    for (int candidate = 0; candidate < runs; ++candidate) {
      if (candidate != n) continue;
      // Otherwise the compiler scales and regroups all runs ahead, for which it has no registers.
      const Sum factor = Wave::opaque(alpha);
      const Run corner = corner_of(candidate);
      IRIDA_IMPL_UNROLL(8)
      for (int e = 0; e < run_size; ++e) {
        const int row = corner.row + e / Width;
        const Sum sum = m_sums[row % a_fragments][corner.column + e % Width][row / a_fragments];
        run.at[e] = Wave::opaque(factor * (sum * scale()));
      }
    }
    return run;
  }

  typename Wave::template Results<Sum> m_sums[a_fragments][b_fragments] = {};
};

}  // namespace Irida::Impl
