#pragma once

// The portable main loop for a CPU, for one thread. It takes any strides.

#include <impl/mainloop/Irida_MainLoop.hpp>

#include <algorithm>

namespace Irida::Impl {

template <class Types>
class BlockedLoop {
 public:
  static void multiply(const Product& product, const Matrix& out) {
    for (std::int64_t i = 0; i < out.extent[0]; i += side) {
      for (std::int64_t j = 0; j < out.extent[1]; j += side) {
        multiply_block(product, i, j,
                       part_of(out, {i, j, std::min<std::int64_t>(side, out.extent[0] - i),
                                     std::min<std::int64_t>(side, out.extent[1] - j)}));
      }
    }
  }

 private:
  using Accumulator = typename Types::Accumulator;

  /// Three blocks fill no more than half of a small L2 cache, and little of a thread's stack.
  static constexpr int side = sizeof(Accumulator) > 8 ? 32 : 64;
  /// The accumulators that stay in eight vector registers of 16 bytes.
  static constexpr int rows = 4;
  static constexpr int columns = 32 / sizeof(Accumulator);
  using Block = Accumulator[side][side];

  /// block[k][row], with zeros past the last row.
  static void pack(Block& block, const Matrix& operand, [[maybe_unused]] bool conjugates) {
    for (int k = 0; k < operand.extent[1]; ++k) {
      for (int row = 0; row < operand.extent[0]; ++row) {
        block[k][row] =
            static_cast<Accumulator>(element_at<typename Types::Input>(operand, row, k));
        if constexpr (is_complex<Accumulator>) {
          if (conjugates) block[k][row] = Kokkos::conj(block[k][row]);
        }
      }
      std::fill(&block[k][0] + operand.extent[0], &block[k][0] + side, Accumulator{0});
    }
  }

  static void add(Block& accumulators, const Block& a, const Block& b, int block_k, int top,
                  int left) {
    Accumulator held[rows][columns] = {};
    for (int k = 0; k < block_k; ++k) {
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < columns; ++j) held[i][j] += a[k][top + i] * b[k][left + j];
      }
    }
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) accumulators[top + i][left + j] += held[i][j];
    }
  }

  static void multiply_block(const Product& product, std::int64_t top, std::int64_t left,
                             const Matrix& out) {
    Block accumulators = {};
    Block a;
    Block b;
    for (int k = 0; k < product.k(); k += side) {
      const int block_k = std::min(side, product.k() - k);
      pack(a, part_of(product.a, {top, k, out.extent[0], block_k}), product.conjugates_a);
      pack(b, part_of(product.b, {left, k, out.extent[1], block_k}), product.conjugates_b);
      for (int i = 0; i < out.extent[0]; i += rows) {
        for (int j = 0; j < out.extent[1]; j += columns) add(accumulators, a, b, block_k, i, j);
      }
    }
    store(typename Types::Outputs(), accumulators, product, out);
  }

  template <class Output, class... Others>
  static void store(TypeList<Output, Others...>, const Block& sums, const Product& product,
                    const Matrix& out) {
    if constexpr (sizeof...(Others) > 0) {
      if (product.output != precision_of<Output>)
        return store(TypeList<Others...>(), sums, product, out);
    }
    const auto alpha = static_cast<RealOf<Accumulator>>(product.alpha);
    for (int i = 0; i < out.extent[0]; ++i) {
      for (int j = 0; j < out.extent[1]; ++j)
        element_at<Output>(out, i, j) = static_cast<Output>(alpha * sums[i][j]);
    }
  }
};

}  // namespace Irida::Impl
