#include <support/Cases.hpp>

using namespace Test;

namespace UserTypes {

/// x -> scale * x + shift, and how many maps went into it. Twelve bytes divide no vector.
struct Affine {
  unsigned scale;
  unsigned shift;
  unsigned depth;
};

/// Associative, but not commutative: only rank order gives MPI's result.
struct Compose {
  KOKKOS_FUNCTION Affine operator()(const Affine& f, const Affine& g) const {
    return {g.scale * f.scale, g.scale * f.shift + g.shift, f.depth + g.depth};
  }
};

struct Located {
  float value;
  int index;
};

/// A functor with state.
struct Extreme {
  float sign;
  KOKKOS_FUNCTION Located operator()(const Located& a, const Located& b) const {
    return sign * a.value > sign * b.value || (a.value == b.value && a.index < b.index) ? a : b;
  }
};

}  // namespace UserTypes

using namespace UserTypes;

namespace {

/// Products of these Gaussian primes are exact and have no zero part, whose sign could vary.
template <class Real>
std::vector<Kokkos::complex<Real>> primes(std::int64_t count, int rank, int round) {
  std::vector<Kokkos::complex<Real>> values;
  for (const int value : samples<int>(count, rank, round))
    values.emplace_back(static_cast<Real>(1 + 2 * (value % 3)), Real{2});
  return values;
}

}  // namespace

TEST_CASE("complex numbers reduce as in MPI") {
  const Context ctx = make_context();
  check_reductions<Kokkos::complex<float>>(ctx, Irida::Sum{}, primes<float>, MPI_C_FLOAT_COMPLEX,
                                           MPI_SUM);
  check_reductions<Kokkos::complex<double>>(ctx, Irida::Prod{}, primes<double>,
                                            MPI_C_DOUBLE_COMPLEX, MPI_PROD,
                                            {.fits_in_an_atomic = false});
}

TEST_CASE("a user's struct reduces with a user's functor") {
  const Context ctx = make_context();
  const auto located = [](std::int64_t count, int rank, int round) {
    std::vector<Located> values;
    for (const int value : samples<int>(count, rank, round))
      values.push_back({static_cast<float>(value % 9), rank});
    return values;
  };
  check_reductions<Located>(ctx, Extreme{-1}, located, MPI_FLOAT_INT, MPI_MINLOC);

  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(3, MPI_UNSIGNED, &type);
  MPI_Type_commit(&type);
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(
      [](void* first, void* second, int* count,
         MPI_Datatype*) {  // NOLINT(readability-non-const-parameter)
        auto* g = static_cast<Affine*>(second);
        std::transform(static_cast<Affine*>(first), static_cast<Affine*>(first) + *count, g, g,
                       Compose{});
      },
      0, &op);
  check_reductions<Affine, Affine, true>(ctx, Compose{}, noisy_values<Affine>, type, op,
                                         {.commutes = false, .fits_in_an_atomic = false});
  MPI_Op_free(&op);
  MPI_Type_free(&type);

  const Kokkos::View<Affine*> u("u", 3);
  check_mentions(error_of<Irida::InvalidArgument>(
                     [&] { Irida::all_reduce(Exec(), ctx, u, u, Compose{}, {Algorithm::Atomic}); }),
                 {"Affine", "Spinlock"});
}

TEST_CASE("a lambda reduces, and so do views of rank 0 and 8 and const inputs") {
  const Context ctx = make_context();
  const Kokkos::View<int> scalar("scalar");
  const Irida::SymmetricView<int> result(ctx, "result");
  Kokkos::deep_copy(scalar, 1 + ctx.rank());
  const auto digits = KOKKOS_LAMBDA(int a, int b) {
    for (int rest = b; rest > 0; rest /= 10) a *= 10;
    return a + b;
  };
  Irida::all_reduce(Exec(), ctx, result, Kokkos::View<const int>(scalar), digits);
  CHECK(std::to_string(on_host(result.local())()) ==
        std::string("123456789").substr(0, static_cast<std::size_t>(ctx.size())));

  const Irida::SymmetricView<float********, Kokkos::LayoutLeft> in(ctx, "in", 2, 3, 1, 2, 2, 2, 2,
                                                                   3);
  const Kokkos::View<float********, Kokkos::LayoutRight> out("out", 2, 3, 1, 2, 2, 2, 2, 3);
  fill(Kokkos::View<float*>(in.data(), in.size()), ctx.rank());
  Irida::all_reduce(Exec(), ctx, out, in);
  CHECK(on_host(out)(1, 2, 0, 0, 1, 0, 1, 2) ==
        sample_sum(ctx.size(), 1 + 2 * 2 + 12 + 48 + 2 * 96));
}
