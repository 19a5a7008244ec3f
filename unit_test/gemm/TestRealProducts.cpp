// Views as users have them: real numbers, epilogues, and calls that follow each other closely.

#include <support/Products.hpp>
#include <support/Replay.hpp>

#include <array>
#include <cmath>

using namespace Test;

namespace {

template <class View>
void upload(const View& view, Dense dense) {
  const auto mirror = Kokkos::create_mirror_view(view);
  for (std::int64_t i = 0; i < dense.rows; ++i) {
    for (std::int64_t j = 0; j < dense.columns; ++j)
      mirror(i, j) = rounded<typename View::value_type>(dense(i, j));
  }
  Kokkos::deep_copy(view, mirror);
}

/// The norm of the difference over that of `expected`.
template <class View>
double relative_error(const View& view, Dense expected) {
  const auto found = on_host(view);
  double difference = 0;
  double norm = 0;
  for (std::int64_t i = 0; i < expected.rows; ++i) {
    for (std::int64_t j = 0; j < expected.columns; ++j) {
      using Sum = AccumulatorOf<typename View::value_type>;
      difference += std::pow(static_cast<Sum>(found(i, j)) - expected(i, j), 2);
      norm += std::pow(expected(i, j), 2);
    }
  }
  return std::sqrt(difference / norm);
}

template <class T>
struct BiasAndRelu {
  Kokkos::View<float*> bias;

  KOKKOS_FUNCTION T operator()(T value, std::int64_t row, std::int64_t column) const {
    return Kokkos::max(value + bias(column) * static_cast<T>(row % 3) / 1000, T{0});
  }
};

template <class T, class Space = Memory>
void check_reals(double tolerance, int every) {
  const Irida::Context<Space> ctx(MPI_COMM_WORLD, {32 * mebibyte, 60, 0});
  const auto real = [](std::uint64_t bits) -> double {
    return static_cast<AccumulatorOf<T>>(rounded<T>(static_cast<double>(bits >> 11) * 0x1p-52 - 1));
  };
  int round = 0;
  for (const Variant& variant : all_variants()) {
    if (++round % (every * sized(1, 4) + sized(0, 1)) != 0 ||
        (Irida::Impl::traits_of(variant.config.algorithm).needs_atomics &&
         !ctx.impl_state().peers().has_atomics))
      continue;
    CAPTURE(round, Irida::Impl::element_traits<T>().name);
    Operands operands = make_operands(
        variant, on_gpu && !small_sizes ? Shape{264, 280, 600} : Shape{24, 40, sized(600, 100)},
        round, real);
    // SymmetricViews need the same extents on all ranks.
    const Irida::SymmetricView<T**, Kokkos::LayoutLeft, Space> whole_c(ctx, "C", operands.old.rows,
                                                                       on_gpu ? 280 * 8 : 40 * 8);
    const auto c = Irida::subview(
        whole_c, Kokkos::ALL, Kokkos::pair<std::int64_t, std::int64_t>(0, operands.old.columns));
    const Kokkos::View<T**, Kokkos::LayoutRight> a("A", operands.a.rows, operands.a.columns);
    const Kokkos::View<T**, Kokkos::LayoutLeft> b("B", operands.b.rows, operands.b.columns);
    const Kokkos::View<float*> bias("bias", c.extent(1));
    upload(a, operands.a);
    upload(b, operands.b);
    upload(c.local(), operands.old);
    fill(bias, 0);

    multiply(Exec(), ctx, variant, c, Kokkos::View<const T**, Kokkos::LayoutRight>(a), b,
             Irida::Update{0.75, -2.0, BiasAndRelu<AccumulatorOf<T>>{bias}});
    ctx.fence(Exec());
    for (std::int64_t i = 0; i < operands.old.rows; ++i) {
      for (std::int64_t j = 0; j < operands.old.columns; ++j) {
        const double shift = sample(0, j) * static_cast<double>(i % 3) / 1000;
        operands.old(i, j) =
            std::max(0.75 * operands.product(i, j) - 2 * operands.old(i, j) + shift, 0.0);
      }
    }
    CHECK(relative_error(c.local(), operands.old) < tolerance);
  }
}

struct TurnAndShift {
  KOKKOS_FUNCTION auto operator()(Kokkos::complex<double> value, std::int64_t row,
                                  std::int64_t column) const {
    return value * Kokkos::complex<double>(0, 1) + static_cast<double>(10 * row + column);
  }
};

using Matrix = Irida::SymmetricView<float**, Kokkos::LayoutRight>;

KOKKOS_INLINE_FUNCTION float entry(int rank, int i, int j, int round) {
  return static_cast<float>(noise(rank, 4096 * i + j, round) % 7);
}

/// A step that sets the operands, multiplies, checks C and spoils all three, without a fence.
class Steps {
 public:
  int m = on_gpu ? sized(300, 260) : 20;
  int n = on_gpu ? sized(264, 8) : 24;
  static constexpr int k = 4;

  Steps(const Context& ctx, Fusion fusion)
      : m_fusion(fusion),
        m_size(ctx.size()),
        m_rank(ctx.rank()),
        m_c(ctx, "C", fusion == Fusion::AllScatter || fusion == Fusion::AllGather ? m * m_size : m,
            n),
        m_a(ctx, "A", fusion == Fusion::ReduceScatter ? m * m_size : m, k),
        m_b(ctx, "B", k, n) {}

  void enqueue(const Exec& exec, const Context& ctx, Irida::GemmConfig config) const {
    config.tile_rows = config.tile_columns = 8;
    const Steps steps = *this;
    for_all(
        exec, m_a, KOKKOS_LAMBDA(int i, int j) {
          steps.m_a(i, j) = entry(steps.m_rank, i, j, 2 * steps.m_round());
        });
    for_all(
        exec, m_b, KOKKOS_LAMBDA(int i, int j) {
          steps.m_b(i, j) = entry(steps.m_rank, i, j, 2 * steps.m_round() + 1);
        });
    multiply(exec, ctx, {m_fusion, 0, config}, m_c, m_a, m_b, Irida::Update{});
    for_all(exec, m_a, KOKKOS_LAMBDA(int i, int j) { steps.m_a(i, j) = -1; });
    for_all(
        exec, m_c, KOKKOS_LAMBDA(int i, int j) {
          steps.m_wrong.count_if(steps.m_c(i, j) != steps.expected(i, j));
          steps.m_c(i, j) = -1;
        });
    Kokkos::parallel_for(Range(exec, 0, 1), KOKKOS_LAMBDA(int) { ++steps.m_round(); });
  }

  int wrong() const { return m_wrong.total(); }
  int rounds() const { return on_host(m_round)(); }

  KOKKOS_FUNCTION float expected(int i, int j) const {
    const bool sums = traits_of(m_fusion).sums;
    const int row = !sums ? i % m : m_fusion == Fusion::ReduceScatter ? m_rank * m + i : i;
    float sum = 0;
    for (int r = sums ? 0 : i / m; r < (sums ? m_size : i / m + 1); ++r) {
      for (int d = 0; d < k; ++d) {
        sum += entry(r, row, d, 2 * m_round()) *
               entry(m_fusion == Fusion::AllGather ? m_rank : r, d, j, 2 * m_round() + 1);
      }
    }
    return sum;
  }

 private:
  template <class Body>
  static void for_all(const Exec& exec, const Matrix& matrix, const Body& body) {
    // A functor this large would otherwise go through constant memory, which a graph cannot do.
    Kokkos::parallel_for(Kokkos::Experimental::require(
                             Kokkos::MDRangePolicy<Exec, Kokkos::Rank<2>>(
                                 exec, {0, 0}, {matrix.extent_int(0), matrix.extent_int(1)}),
                             Kokkos::Experimental::WorkItemProperty::HintLightWeight),
                         body);
  }

  Fusion m_fusion;
  int m_size;
  int m_rank;
  Matrix m_c;
  Matrix m_a;
  Matrix m_b;
  Kokkos::View<int> m_round{"round"};
  Tally m_wrong;
};

constexpr auto operations = Irida::Impl::all_fusions;
constexpr bool is_pattern(Overlap overlap) {
  return Irida::Impl::is_named(overlap) && overlap != Overlap::Auto;
}
constexpr auto patterns = Irida::Impl::enumerators<Overlap, is_pattern>;

}  // namespace

TEST_CASE("real products with alpha, beta and an epilogue match doubles") {
  check_reals<double>(1e-14, 2);
  check_reals<float>(2e-6, 2);              // TF32 would be off by 3e-4
  check_reals<Irida::Impl::Half>(1e-3, 2);  // and sums in 16 bits by 3e-3
}

TEST_CASE("C may be transposed, and an epilogue gets complex values and the indices of that") {
  using Complex = Kokkos::complex<double>;
  const Context ctx = make_context();
  const Kokkos::View<Complex**> v("V", 7, 3), w("W", 7, 5), g("G", 5, 3);
  const int rank = ctx.rank();
  Kokkos::parallel_for(
      Range(Exec(), 0, 7), KOKKOS_LAMBDA(int k) {
        for (int i = 0; i < 3; ++i) v(k, i) = Complex(entry(rank, k, i, 0), entry(rank, k, i, 1));
        for (int j = 0; j < 5; ++j) w(k, j) = Complex(entry(rank, k, j, 2), entry(rank, k, j, 3));
      });
  Irida::gemm_all_reduce(Exec(), ctx, Irida::transposed(g), Irida::adjoint(v),
                         Irida::adjoint(Irida::adjoint(w)),
                         Irida::Update{1.0, 0.0, TurnAndShift{}});
  ctx.fence(Exec());

  const auto found = on_host(g);
  for (int n = 0; n < 15; ++n) {
    const int i = n / 5, j = n % 5;
    Complex sum;
    for (int r = 0; r < ctx.size(); ++r) {
      for (int k = 0; k < 7; ++k)
        sum += Complex(entry(r, k, i, 0), -entry(r, k, i, 1)) *
               Complex(entry(r, k, j, 2), entry(r, k, j, 3));
    }
    CHECK((found(j, i) == TurnAndShift{}(sum, i, j)));
  }
}

TEST_CASE("an imaginary part keeps its digits beside a far larger real part") {
  // As in complex-step differentiation. The 3M method would give zeros.
  constexpr double step = 0x1p-80;
  using Complex = Kokkos::complex<double>;
  const Context ctx = make_context();
  const int rank = ctx.rank(), ranks = ctx.size();
  std::vector<std::array<int, 3>> shapes{{9, 7, 5}};
  if (on_gpu && !small_sizes)
    shapes.insert(shapes.end(), {{60, 5778, 20}, {1120, 724, 24}, {48, 16, 7466}, {512, 512, 512}});
  for (const std::array<int, 3>& shape : shapes) {
    const int m = shape[0], n = shape[1], depth = shape[2];
    CAPTURE(m, n, depth);
    const Kokkos::View<Complex**> a("A", m, depth), b("B", depth, n), c("C", m, n);
    Kokkos::parallel_for(
        Range(Exec(), 0, depth), KOKKOS_LAMBDA(int k) {
          for (int i = 0; i < m; ++i)
            a(i, k) = Complex(entry(rank, k, i, 0), step * entry(rank, k, i, 1));
          for (int j = 0; j < n; ++j)
            b(k, j) = Complex(entry(rank, k, j, 2), step * entry(rank, k, j, 3));
        });
    Irida::gemm_all_reduce(Exec(), ctx, c, a, b);
    const Tally wrong;
    Kokkos::parallel_for(
        Range(Exec(), 0, c.size()), KOKKOS_LAMBDA(int element) {
          const int i = element / n, j = element % n;
          double steps = 0;
          for (int r = 0; r < ranks; ++r) {
            for (int k = 0; k < depth; ++k)
              steps +=
                  entry(r, k, i, 0) * entry(r, k, j, 3) + entry(r, k, i, 1) * entry(r, k, j, 2);
          }
          wrong.count_if(c(i, j).imag() != steps * step);
        });
    ctx.fence(Exec());
    CHECK(wrong.total() == 0);
  }
}

TEST_CASE("real products of bfloat16 match doubles") {
  require_precision(Irida::Impl::Precision::BFloat);
  check_reals<Irida::Impl::BFloat>(8e-3, 2);
}

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP)
TEST_CASE("C may lie in a heap of pinned host memory") {
  check_reals<Irida::Impl::Half, Kokkos::SharedHostPinnedSpace>(1e-3, 4);
}
#endif

TEST_CASE("calls in a row are ordered on the instance, and give their views back") {
  const Context ctx = make_context(64 * mebibyte);
  std::vector<Steps> steps;
  steps.reserve(operations.size());
  for (const Fusion fusion : operations) steps.emplace_back(ctx, fusion);
  const Kokkos::View<float*> between("between", 3000);
  Random random(9);
  for (int round = 0; round < sized(200, 24); ++round) {
    skew(round);
    const Steps& step = steps[static_cast<std::size_t>(pick(random, operations.size()))];
    step.enqueue(Exec(), ctx, {patterns[static_cast<std::size_t>(pick(random, patterns.size()))]});
    if (round % 3 == 0) Irida::all_reduce(Exec(), ctx, between, between);
  }
  ctx.fence(Exec());
  for (const Steps& step : steps) {
    CHECK(step.rounds() > 0);
    CHECK(step.wrong() == 0);
  }
}

TEST_CASE("a captured product gives fresh results") {
  if (!can_replay) SKIP("only GPUs have graphs");
  const Context ctx = make_peer_context(64 * mebibyte);
  for (const Fusion fusion : operations) {
    for (const Overlap overlap : patterns) {
      const Steps steps(ctx, fusion);
      steps.enqueue(Exec(), ctx, {overlap});
      const int replays = sized(10, 2);
      replay(replays, [&](const Exec& exec) { steps.enqueue(exec, ctx, {overlap}); });
      ctx.fence();
      CHECK(steps.rounds() == 1 + replays);
      CHECK(steps.wrong() == 0);
    }
  }
}
