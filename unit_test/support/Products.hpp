#pragma once

// Fused GEMMs on matrices of any layout between guard bands, checked against sums of doubles.

#include <support/Arena.hpp>

#include <functional>

namespace Test {

using Irida::Overlap;
using Irida::Transfer;

using Irida::Impl::Fusion;

template <class T>
using AccumulatorOf = typename Irida::Impl::TypesOf<T>::Accumulator;

/// Skips the rest of the test if this element type is not available in this build.
inline void require_precision(Irida::Impl::Precision precision) {
  Irida::Impl::for_each_element_type([&](auto row) {
    if (row.precision == precision && !row.is_available)
      SKIP("this build of Kokkos has no " << row.name << ", and uses float in its place");
  });
}

inline Layout left_or_right(int bit) {
  return bit == 0 ? Layout::Right : Layout::Left;
}

struct Variant {
  Fusion fusion;
  int dim = 0;
  Irida::GemmConfig config{};
};

/// Every operation with every choice that it has, in every pattern.
inline std::vector<Variant> all_variants() {
  std::vector<Variant> variants;
  for (const Overlap overlap : Irida::Impl::all_overlaps) {
    for (const Fusion fusion : {Fusion::AllScatter, Fusion::AllGather}) {
      for (const int dim : {0, 1}) {
        for (const Transfer transfer : {Transfer::Pull, Transfer::Push})
          variants.push_back({fusion, dim, {overlap, transfer}});
      }
    }
    for (const Irida::Algorithm algorithm : Irida::Impl::all_algorithms)
      variants.push_back({Fusion::AllReduce, 0, {overlap, Transfer::Auto, algorithm}});
    variants.push_back({Fusion::ReduceScatter, 0, {overlap}});
  }
  return variants;
}

template <class ContextType, class C, class A, class B, class Update>
Irida::GemmConfig multiply(const Exec& exec, const ContextType& ctx, const Variant& variant,
                           const C& c, const A& a, const B& b, const Update& update) {
  switch (variant.fusion) {
    case Fusion::AllScatter:
      return Irida::gemm_all_scatter(exec, ctx, c, a, b, variant.dim, update, variant.config);
    case Fusion::AllReduce:
      return Irida::gemm_all_reduce(exec, ctx, c, a, b, update, variant.config);
    case Fusion::ReduceScatter:
      return Irida::gemm_reduce_scatter(exec, ctx, c, a, b, update, variant.config);
    case Fusion::AllGather:
      return Irida::all_gather_gemm(exec, ctx, c, a, b, variant.dim, update, variant.config);
  }
  throw std::logic_error("no such fused operation");
}

/// Of one block: what a rank contributes, or for gemm_reduce_scatter what it gets.
struct Shape {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// Stored by rows.
struct Dense {
  std::int64_t rows;
  std::int64_t columns;
  std::vector<double> values = std::vector<double>(static_cast<std::size_t>(rows * columns));

  double& operator()(std::int64_t i, std::int64_t j) {
    return values[static_cast<std::size_t>(i * columns + j)];
  }

  /// `blocks` matrices of this one's extents, from make(block), side by side along `dim`.
  static Dense join(int blocks, int dim, const std::function<Dense(int)>& make) {
    Dense whole{0, 0};
    for (int b = 0; b < blocks; ++b) {
      Dense block = make(b);
      if (b == 0)
        whole = {block.rows * (dim == 0 ? blocks : 1), block.columns * (dim == 1 ? blocks : 1)};
      for (std::int64_t i = 0; i < block.rows; ++i) {
        for (std::int64_t j = 0; j < block.columns; ++j)
          whole(i + (dim == 0 ? b * block.rows : 0), j + (dim == 1 ? b * block.columns : 0)) =
              block(i, j);
      }
    }
    return whole;
  }
};

inline Dense times(Dense a, Dense b) {
  Dense c{a.rows, b.columns};
  for (std::int64_t i = 0; i < a.rows; ++i) {
    for (std::int64_t k = 0; k < a.columns; ++k) {
      const double factor = a(i, k);
      for (std::int64_t j = 0; j < b.columns; ++j) c(i, j) += factor * b(k, j);
    }
  }
  return c;
}

/// This rank's operands, what its C holds before, and the product that it should get.
struct Operands {
  Dense a;
  Dense b;
  Dense old;
  Dense product;
};

/// value(bits) makes an element from noise. Whatever may differ between ranks does. A part of 1
/// gives that operand other values, which serve as imaginary parts.
inline Operands make_operands(const Variant& variant, Shape shape, int round,
                              const std::function<double(std::uint64_t)>& value, int a_part = 0,
                              int b_part = 0) {
  const int rank = world_rank();
  const int size = world_size();
  const auto noisy = [&](std::int64_t rows, std::int64_t columns, int of_rank, int which) {
    Dense dense{rows, columns};
    const int stream = 3 * round + which + (which == 1 ? b_part : a_part) * 1'000'000;
    for (std::size_t i = 0; i < dense.values.size(); ++i)
      dense.values[i] = value(noise(of_rank, static_cast<std::int64_t>(i), stream));
    return dense;
  };
  const bool gathers = variant.fusion == Fusion::AllGather;
  (gathers ? shape.n : shape.k) += round % 2 * rank;
  const std::int64_t rows = shape.m * (variant.fusion == Fusion::ReduceScatter ? size : 1);
  const std::int64_t depth = shape.k * (gathers && variant.dim == 1 ? size : 1);
  Operands operands{noisy(rows, shape.k, rank, 0), noisy(depth, shape.n, rank, 1), {0, 0}, {0, 0}};

  Dense& product = operands.product;
  product = times(
      gathers ? Dense::join(size, variant.dim, [&](int r) { return noisy(rows, shape.k, r, 0); })
              : operands.a,
      operands.b);
  const auto count = static_cast<int>(product.values.size());
  if (variant.fusion == Fusion::AllScatter) {
    product = Dense::join(size, variant.dim, [&](int r) {
      Dense block = product;
      MPI_Bcast(block.values.data(), count, MPI_DOUBLE, r, MPI_COMM_WORLD);
      return block;
    });
  } else if (!gathers) {
    MPI_Allreduce(MPI_IN_PLACE, product.values.data(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    const auto first = product.values.begin() + (rows == shape.m ? 0 : rank * shape.m * shape.n);
    product = {shape.m, shape.n, {first, first + shape.m * shape.n}};
  }
  operands.old = noisy(product.rows, product.columns, rank, 2);
  return operands;
}

/// -1, 0 or 1, of which even bfloat16 holds the sums.
inline double small_integer(std::uint64_t bits) {
  return static_cast<double>(bits % 3) - 1;
}

template <class T>
T rounded(double value) {
  return static_cast<T>(static_cast<AccumulatorOf<T>>(value));
}

/// Runs calls on small integers, and checks every element of C, of A and B, and of the gaps around
/// them. Complex operands are passed as adjoints half of the time.
template <class T, class Output = T>
class ExactProducts {
 public:
  ExactProducts(const Context& ctx, std::size_t capacity)
      : m_ctx(ctx), m_c(ctx, capacity), m_a(ctx, capacity), m_b(ctx, capacity) {}

  /// `placements` are those of C, A and B.
  Irida::GemmConfig check(Variant variant, Shape shape, const std::array<Placement, 3>& placements,
                          Irida::Update<> update = {}) {
    if (sizeof(Output) > 8 && variant.config.algorithm == Irida::Algorithm::Atomic)
      variant.config.algorithm = Irida::Algorithm::Spinlock;
    ++m_round;
    const bool adjoint_a = is_complex && noise(0, m_round, 0) % 2 == 0;
    const bool adjoint_b = is_complex && noise(0, m_round, 1) % 2 == 0;
    CAPTURE(m_round, to_string(variant.fusion), variant.dim,
            Irida::to_string(variant.config.overlap), Irida::to_string(variant.config.transfer),
            Irida::to_string(variant.config.algorithm), variant.config.teams, shape.m, shape.n,
            shape.k, update.alpha, update.beta, Irida::Impl::element_traits<T>().name,
            Irida::Impl::element_traits<Output>().name, adjoint_a, adjoint_b);
    const auto [re, im] = parts_of_operands(variant, shape);
    const Geometry a = set(m_a, re.a, im.a, placements[1], adjoint_a ? -1 : 1);
    const Geometry b = set(m_b, re.b, im.b, placements[2], adjoint_b ? -1 : 1);
    Dense old = re.old;
    if (update.beta == 0) std::ranges::fill(old.values, std::numeric_limits<double>::quiet_NaN());
    const Geometry c = set(m_c, old, im.old, placements[0], 1);

    skew(m_round);
    Irida::GemmConfig chosen;
    with_operand(matrix(m_a, a), adjoint_a, [&](const auto& left) {
      with_operand(matrix(m_b, b), adjoint_b, [&](const auto& right) {
        chosen = multiply(Exec(), m_ctx, variant, matrix(m_c, c), left, right, update);
      });
    });
    m_ctx.fence(Exec());

    const auto updated = [&](const Operands& part) {
      Dense result = part.old;
      for (std::size_t i = 0; i < result.values.size(); ++i) {
        const double product = update.alpha == 0 ? 0 : update.alpha * part.product.values[i];
        result.values[i] = update.beta == 0 ? product : product + update.beta * part.old.values[i];
      }
      return result;
    };
    m_c.expect(c, elements<Output>(updated(re), updated(im), 1).data());
    // The sign of a zero depends on how a BLAS forms its sums.
    const auto is_equal = [](Output x, Output y) {
      return static_cast<AccumulatorOf<T>>(x) == static_cast<AccumulatorOf<T>>(y);
    };
    CHECK(m_c.wrong_unless(is_equal) == 0);
    CHECK(m_a.wrong() + m_b.wrong() == 0);
    return chosen;
  }

 private:
  static constexpr bool is_complex = Irida::Impl::is_complex<T>;

  /// The real parts and the imaginary ones. For real elements the second are of no use.
  std::array<Operands, 2> parts_of_operands(const Variant& variant, Shape shape) const {
    const auto make = [&](int a_part, int b_part) {
      return make_operands(variant, shape, m_round, small_integer, a_part, b_part);
    };
    Operands re = make(0, 0);
    if (!is_complex) return {re, re};
    Operands im = make(1, 1);
    const Dense re_im = make(0, 1).product, im_re = make(1, 0).product;
    for (std::size_t i = 0; i < re.product.values.size(); ++i) {
      re.product.values[i] -= im.product.values[i];
      im.product.values[i] = re_im.values[i] + im_re.values[i];
    }
    return {re, im};
  }

  template <class Element>
  static std::vector<Element> elements(const Dense& re, [[maybe_unused]] const Dense& im,
                                       [[maybe_unused]] double im_sign) {
    std::vector<Element> result;
    for (std::size_t i = 0; i < re.values.size(); ++i) {
      if constexpr (is_complex) {
        result.emplace_back(Kokkos::complex<double>(re.values[i], im_sign * im.values[i]));
      } else {
        result.push_back(rounded<Element>(re.values[i]));
      }
    }
    return result;
  }

  template <class Element>
  static Geometry set(Arena<Element>& arena, const Dense& re, const Dense& im,
                      const Placement& placement, double im_sign) {
    const Geometry at = arena.place({re.rows, 1, re.columns}, placement);
    arena.expect(at, elements<Element>(re, im, im_sign).data());
    arena.upload();
    return at;
  }

  template <class Element>
  static auto matrix(const Arena<Element>& arena, const Geometry& at) {
    return Kokkos::subview(arena.view(at), Kokkos::ALL, 0, Kokkos::ALL);
  }

  /// Calls use(view), or use(adjoint(a View of its transpose)).
  template <class View, class Use>
  static void with_operand(const View& view, [[maybe_unused]] bool as_adjoint, const Use& use) {
    if constexpr (is_complex) {
      const Kokkos::LayoutStride turned(view.extent(1), view.stride(1), view.extent(0),
                                        view.stride(0));
      if (as_adjoint) return use(Irida::adjoint(View(view.data(), turned)));
    }
    use(view);
  }

  Context m_ctx;
  Arena<Output> m_c;
  Arena<T> m_a;
  Arena<T> m_b;
  int m_round = 0;
};

}  // namespace Test
