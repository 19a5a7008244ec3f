#pragma once

// The portable main loop for a CPU, for one thread. It takes any strides.

#include <impl/mainloop/Irida_MainLoop.hpp>

#include <algorithm>

namespace Irida::Impl {

template <class T>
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
  /// Three blocks of doubles fill half of a small L2 cache, and little of a thread's stack.
  static constexpr int side = 64;
  /// The sums that stay in eight vector registers of 16 bytes.
  static constexpr int rows = 4;
  static constexpr int columns = 32 / sizeof(SumOf<T>);
  using Block = SumOf<T>[side][side];

  /// block[k][row], with zeros past the last row.
  static void pack(Block& block, const Matrix& operand) {
    for (int k = 0; k < operand.extent[1]; ++k) {
      for (int row = 0; row < operand.extent[0]; ++row) {
        block[k][row] = static_cast<SumOf<T>>(*reinterpret_cast<const T*>(
            operand.data + row * operand.stride[0] + k * operand.stride[1]));
      }
      std::fill(&block[k][0] + operand.extent[0], &block[k][0] + side, 0);
    }
  }

  static void add(Block& sums, const Block& x, const Block& y, int depth, int top, int left) {
    SumOf<T> held[rows][columns] = {};
    for (int k = 0; k < depth; ++k) {
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < columns; ++j) held[i][j] += x[k][top + i] * y[k][left + j];
      }
    }
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) sums[top + i][left + j] += held[i][j];
    }
  }

  static void multiply_block(const Product& product, std::int64_t top, std::int64_t left,
                             const Matrix& out) {
    Block sums = {};
    Block x;
    Block y;
    for (int k = 0; k < product.depth(); k += side) {
      const int depth = std::min(side, product.depth() - k);
      pack(x, part_of(product.x, {top, k, out.extent[0], depth}));
      pack(y, part_of(product.y, {left, k, out.extent[1], depth}));
      for (int i = 0; i < out.extent[0]; i += rows) {
        for (int j = 0; j < out.extent[1]; j += columns) add(sums, x, y, depth, i, j);
      }
    }
    for (int i = 0; i < out.extent[0]; ++i) {
      for (int j = 0; j < out.extent[1]; ++j) store_sum<T>(out, i, j, product.alpha, sums[i][j]);
    }
  }
};

}  // namespace Irida::Impl
