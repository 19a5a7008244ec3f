#include <impl/scratch/Irida_OperandCopies.hpp>

#include <impl/Irida_MatrixCopy.hpp>
#include <impl/kernel/Irida_RunEverywhere.hpp>
#include <impl/runtime/Irida_Combine.hpp>

namespace Irida::Impl {
namespace {

struct ZeroVectors {
  Vec128* data;
  std::int64_t count;

  template <bool Interleaved>
  KOKKOS_FUNCTION void operator()(Workers<Interleaved> workers) const {
    for_each(workers, count, [&](std::int64_t i) { assign(data[i], Vec128{0, 0}); });
  }
};

struct CopyMatrix {
  Matrix to;
  Matrix from;

  template <bool Interleaved>
  KOKKOS_FUNCTION void operator()(Workers<Interleaved> workers) const {
    copy_matrix<std::byte>(workers, to, [](int) { return 0; }, 1, from);
  }
};

/// Calls store(row, first, values) for each 16 bytes of each row of `from`, with zeros past its
/// end. Neighbouring threads read neighbouring elements, whichever way those run.
template <class Element, bool Interleaved, class Store>
KOKKOS_FORCEINLINE_FUNCTION void for_each_vector(Workers<Interleaved> workers, const Matrix& from,
                                                 const Store& store) {
  constexpr int width = 16 / sizeof(Element);
  // Down a column, they go in pairs, which write whole sectors of 32 bytes.
  const std::int64_t vectors =
      round_up<std::int64_t>(divide_up<std::int64_t>(from.extent[1], width), 2);
  const std::int64_t side_by_side = from.stride[0] < from.stride[1] ? 2 : vectors;
  for_each(workers, from.extent[0] * vectors, [&](std::int64_t i) {
    const std::int64_t row = i / side_by_side % from.extent[0];
    const std::int64_t first =
        (i / side_by_side / from.extent[0] * side_by_side + i % side_by_side) * width;
    Values<Element, width> values{};
    IRIDA_IMPL_UNROLL(width)
    for (int e = 0; e < width; ++e) {
      if (first + e < from.extent[1]) values.at[e] = element_at<Element>(from, row, first + e);
    }
    if (first < from.extent[1]) store(row, first, values);
  });
}

template <class Element, int Width>
KOKKOS_FORCEINLINE_FUNCTION void store_vector(std::byte* to, const Values<Element, Width>& values) {
  assign(*reinterpret_cast<Vec128*>(to), Kokkos::bit_cast<Vec128>(values));
}

/// The rows of `to` are contiguous, aligned and padded.
struct PackRows {
  Matrix to;
  Matrix from;

  template <bool Interleaved>
  KOKKOS_FUNCTION void operator()(Workers<Interleaved> workers) const {
    with_widest_unit<16, 8, 4, 2, 1>(from.element_bytes, [&]<class Unit>(Unit) {
      for_each_vector<Unit>(workers, from, [&](std::int64_t row, std::int64_t first, auto values) {
        store_vector(to.data + row * to.stride[0] + first * sizeof(Unit), values);
      });
    });
  }
};

template <class Real>
struct ExpandRows {
  struct Parts {
    Real re;
    Real im;
  };

  Matrix to;
  Matrix from;
  Real a_sign;  ///< of the imaginary parts: -1 for a conjugate
  Real b_sign;

  template <bool Interleaved>
  KOKKOS_FUNCTION void operator()(Workers<Interleaved> workers) const {
    for_each_vector<Parts>(workers, from, [&](std::int64_t row, std::int64_t first, auto b) {
      auto for_re = b;
      auto for_im = b;
      for (std::size_t e = 0; e < sizeof b / sizeof(Parts); ++e) {
        for_re.at[e] = {b.at[e].re, -a_sign * b_sign * b.at[e].im};
        for_im.at[e] = {b_sign * b.at[e].im, a_sign * b.at[e].re};
      }
      std::byte* place = to.data + row * to.stride[0] + first * sizeof(Parts);
      store_vector(place, for_re);
      store_vector(place + to.stride[0] / 2, for_im);
    });
  }
};

}  // namespace

void zero_on(const Instance& instance, int teams, std::byte* data, std::int64_t bytes) {
  static const std::string label = "Irida::gemm::zero";
  run_everywhere(
      instance, label, teams,
      ZeroVectors{reinterpret_cast<Vec128*>(data), divide_up<std::int64_t>(bytes, sizeof(Vec128))});
}

void pack_on(const Instance& instance, int teams, const Matrix& to, Order order,
             const Matrix& from) {
  static const std::string label = "Irida::gemm::copy";
  const Matrix lines = by_lines(to, order);
  const Matrix source = by_lines(from, order);
  if (instance.is_gpu && lines.stride[0] % 16 == 0 && !has_aligned_rows(source, 16))
    return run_everywhere(instance, label, teams, PackRows{lines, source});
  run_everywhere(instance, label, teams, CopyMatrix{to, from});
}

void expand_on(const Instance& instance, int teams, const Matrix& to, const Product& product) {
  static const std::string label = "Irida::gemm::expand";
  const auto expand = [&]<class Real>(Real one) {
    run_everywhere(instance, label, teams,
                   ExpandRows<Real>{to, product.b, product.conjugates_a ? -one : one,
                                    product.conjugates_b ? -one : one});
  };
  product.input == Precision::ComplexFloat ? expand(1.0F) : expand(1.0);
}

Product as_real_product(const Product& expanded) {
  const auto as_reals = [](const Matrix& m, std::int64_t lines_in_row) {
    const std::int64_t bytes = m.element_bytes / 2;
    return Matrix{m.data,
                  bytes,
                  2,
                  {lines_in_row * m.extent[0], 2 * m.extent[1]},
                  {m.stride[0] / lines_in_row, bytes}};
  };
  return {.a = as_reals(expanded.a, 1),
          .b = as_reals(expanded.b, 2),
          .alpha = expanded.alpha,
          .input = real_part_of(expanded.input),
          .output = expanded.output};
}

}  // namespace Irida::Impl
