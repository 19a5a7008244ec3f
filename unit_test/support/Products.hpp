#pragma once

// Fusion GEMMs on matrices of any layout between guard bands, checked against sums of doubles.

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

/// value(bits) makes an element from noise. Whatever may differ between ranks does.
inline Operands make_operands(const Variant& variant, Shape shape, int round,
                              const std::function<double(std::uint64_t)>& value) {
  const int rank = world_rank();
  const int size = world_size();
  const auto noisy = [&](std::int64_t rows, std::int64_t columns, int of_rank, int which) {
    Dense dense{rows, columns};
    for (std::size_t i = 0; i < dense.values.size(); ++i)
      dense.values[i] = value(noise(of_rank, static_cast<std::int64_t>(i), 3 * round + which));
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

/// Runs calls on small integers, and checks every bit of C, of A and B, and of the gaps around
/// them.
template <class T>
class ExactProducts {
 public:
  ExactProducts(const Context& ctx, std::size_t capacity)
      : m_ctx(ctx), m_c(ctx, capacity), m_a(ctx, capacity), m_b(ctx, capacity) {}

  /// `placements` are those of C, A and B.
  Irida::GemmConfig check(const Variant& variant, Shape shape,
                          const std::array<Placement, 3>& placements, Irida::Update<> update = {}) {
    ++m_round;
    CAPTURE(m_round, to_string(variant.fusion), variant.dim,
            Irida::to_string(variant.config.overlap), Irida::to_string(variant.config.transfer),
            Irida::to_string(variant.config.algorithm), shape.m, shape.n, shape.k, update.alpha,
            update.beta, Irida::Impl::element_traits<T>().name);
    Operands operands = make_operands(variant, shape, m_round, small_integer);
    const Geometry a = set(m_a, operands.a, placements[1]);
    const Geometry b = set(m_b, operands.b, placements[2]);
    Dense old = operands.old;
    if (update.beta == 0) std::ranges::fill(old.values, std::numeric_limits<double>::quiet_NaN());
    const Geometry c = set(m_c, old, placements[0]);

    skew(m_round);
    const auto matrix = [](const Arena<T>& arena, const Geometry& at) {
      return Kokkos::subview(arena.view(at), Kokkos::ALL, 0, Kokkos::ALL);
    };
    const Irida::GemmConfig chosen =
        multiply(Exec(), m_ctx, variant, matrix(m_c, c), matrix(m_a, a), matrix(m_b, b), update);
    m_ctx.fence(Exec());

    for (std::size_t i = 0; i < old.values.size(); ++i) {
      const double product = update.alpha == 0 ? 0 : update.alpha * operands.product.values[i];
      old.values[i] = update.beta == 0 ? product : product + update.beta * operands.old.values[i];
    }
    m_c.expect(c, elements(old).data());
    CHECK(m_c.wrong() == 0);
    CHECK(m_a.wrong() + m_b.wrong() == 0);
    return chosen;
  }

 private:
  static std::vector<T> elements(const Dense& dense) {
    std::vector<T> result(dense.values.size());
    std::ranges::transform(dense.values, result.begin(), rounded<T>);
    return result;
  }

  static Geometry set(Arena<T>& arena, const Dense& dense, const Placement& placement) {
    const Geometry at = arena.place({dense.rows, 1, dense.columns}, placement);
    arena.expect(at, elements(dense).data());
    arena.upload();
    return at;
  }

  Context m_ctx;
  Arena<T> m_c;
  Arena<T> m_a;
  Arena<T> m_b;
  int m_round = 0;
};

}  // namespace Test
