#pragma once

// The kernels that fill scratch memory before a product. Each is launched on the instance, with up
// to `teams` teams, and involves no other rank.

#include <impl/mainloop/Irida_MainLoop.hpp>
#include <impl/runtime/Irida_Instance.hpp>

namespace Irida::Impl {

/// It rounds `bytes` up to a multiple of 16.
void zero_on(const Instance& instance, int teams, std::byte* data, std::int64_t bytes);

/// Copies a matrix to one that packed_matrix() has laid out in `order`. If the lines of that are
/// padded to 16 bytes, it fills the padding with zeros.
void pack_on(const Instance& instance, int teams, const Matrix& to, Order order,
             const Matrix& from);

/// Lets a GPU's loop for real numbers make a complex product. Read as reals, a row of A is
/// (re, im, re, im, ...). For each row of `product.b`, this writes the two rows whose products with
/// that are the real and the imaginary part of the result, with any conjugation done. They are
/// contiguous and padded, and the second starts half of `to.stride[0]` after the first.
void expand_on(const Instance& instance, int teams, const Matrix& to, const Product& product);

/// The real product for a complex one whose A is contiguous along K, and whose B is so expanded.
Product as_real_product(const Product& expanded);

}  // namespace Irida::Impl
