#include <support/Testing.hpp>

#if defined(IRIDA_TEST_KOKKOS_KERNELS)
#include <KokkosBlas1_axpby.hpp>
#include <KokkosBlas3_gemm.hpp>
#endif

using namespace Test;

namespace {

struct Particle {
  double x;
  short kind;
  char tag[3];
};

/// Gives element i of this rank's memory the value sample(rank, i), and waits for all ranks.
template <class View>
void fill_memory(const Context& ctx, const View& u) {
  fill(Kokkos::View<typename View::value_type*>(u.data(), u.span()), ctx.rank());
  synchronize(ctx);
}

template <class DataType, class Layout, class... Extents>
void check_against_view(const Context& ctx, Extents... extents) {
  const Irida::SymmetricView<DataType, Layout> u(ctx, "u", extents...);
  const Kokkos::View<DataType, Layout> plain("plain", extents...);
  REQUIRE(u.size() == plain.size());
  for (std::size_t d = 0; d != u.rank(); ++d) {
    CHECK(u.extent(d) == plain.extent(d));
    if constexpr (decltype(u)::rank() > 0) CHECK(u.stride(d) == plain.stride(d));
  }
  fill_memory(ctx, u);
  CHECK(wrong_samples(Kokkos::View<int*>(u.remote(next_rank()).data(), u.size()), next_rank()) ==
        0);
  synchronize(ctx);
}

template <class Layout>
void check_every_rank(const Context& ctx) {
  check_against_view<int, Layout>(ctx);
  check_against_view<int*, Layout>(ctx, 5);
  check_against_view<int**, Layout>(ctx, 5, 3U);
  check_against_view<int* [3][2], Layout>(ctx, std::size_t{5});
  check_against_view<int****, Layout>(ctx, 2, 3, 1, 2);
  check_against_view<int*****, Layout>(ctx, 2, 3, 1, 2, 3);
  check_against_view<int******, Layout>(ctx, 2, 3, 1, 2, 3, 2);
  check_against_view<int*******, Layout>(ctx, 2, 3, 1, 2, 3, 2, 2);
  check_against_view<int********, Layout>(ctx, 2, 3, 1, 2, 3, 2, 2, 3);
}

template <class Layout>
void check_subviews(const Context& ctx) {
  const Irida::SymmetricView<int**, Layout> u(ctx, "u", 7, 5);
  fill_memory(ctx, u);
  const auto column = Irida::subview(u, Kokkos::ALL, 3);
  const auto inner = Irida::subview(u, Kokkos::pair(1, 6), Kokkos::pair(2, 4));
  const auto rows = Irida::subview(u, Kokkos::pair(2, 5), Kokkos::ALL);
  const auto columns = Irida::subview(u, Kokkos::ALL, Kokkos::pair(2, 5));
  static_assert(Irida::is_symmetric_view_v<std::remove_const_t<decltype(column)>>);
  CHECK(column.label() == "u");
  CHECK(u.use_count() == 5);

  const int peer = next_rank();
  const Tally wrong;
  Kokkos::parallel_for(
      Range(0, 3), KOKKOS_LAMBDA(int i) {
        const auto expected = [&](int row, int col) {
          return sample(peer, &u(row, col) - u.data());
        };
        wrong.count_if(column.remote(peer)(i) != expected(i, 3));
        wrong.count_if(inner.remote(peer)(i, 1) != expected(i + 1, 3));
        wrong.count_if(rows.remote(peer)(i, 4) != expected(i + 2, 4));
        wrong.count_if(columns.remote(peer)(6, i) != expected(6, i + 2));
        wrong.count_if(Irida::subview(inner, i, 0).remote(peer)() != expected(i + 1, 2));
      });
  CHECK(wrong.total() == 0);
  synchronize(ctx);
}

}  // namespace

TEST_CASE("views of ranks 0 to 8 are laid out as Kokkos's are") {
  const Context ctx = make_context();
  check_every_rank<Kokkos::LayoutLeft>(ctx);
  check_every_rank<Kokkos::LayoutRight>(ctx);
}

TEST_CASE("subviews are symmetric, also when padded, strided or made in a kernel") {
  const Context ctx = make_context();
  check_subviews<Kokkos::LayoutLeft>(ctx);
  check_subviews<Kokkos::LayoutRight>(ctx);
}

TEST_CASE("views convert to const and to strided, and not back to writable") {
  const Context ctx = make_context();
  using Writable = Irida::SymmetricView<int*>;
  const Writable u(ctx, "u", 9);
  fill_memory(ctx, u);
  const Irida::SymmetricView<const int*> constant = u;
  const Irida::SymmetricView<const int*, Kokkos::LayoutStride> strided = constant;
  static_assert(!std::is_constructible_v<Writable, Writable::const_type>);
  CHECK(u.use_count() == 3);
  CHECK(wrong_samples(strided.remote(next_rank()), next_rank()) == 0);
  CHECK(Writable(ctx, "like u", u.layout()).extent(0) == 9);
  CHECK(!Writable().is_allocated());
}

TEST_CASE("local and remote views work with deep_copy and mirrors") {
  const Context ctx = make_context();
  const Irida::SymmetricView<Particle*> u(ctx, "particles", 33);
  const auto mirror = Kokkos::create_mirror(u.local());
  for (int i = 0; i < 33; ++i)
    mirror(i) = {0.5 * sample(ctx.rank(), i), static_cast<short>(i), {'a', 'b', 'c'}};
  Kokkos::deep_copy(u.remote(next_rank()), mirror);
  synchronize(ctx);

  const Kokkos::View<const Particle*> ordinary = u.local();
  const auto found = on_host(ordinary);
  for (int i = 0; i < 33; ++i) {
    CHECK(found(i).x == 0.5 * sample(next_rank(-1), i));
    CHECK(found(i).tag[2] == 'c');
  }
}

TEST_CASE("a rank that is out of range is caught") {
  const Context ctx = make_context();
  const Irida::SymmetricView<int*> u(ctx, "u", 4);
  for (const int rank : {-1, ctx.size()}) {
    check_mentions(error_of<Irida::InvalidArgument>([&] { u.remote(rank); }),
                   {"rank " + std::to_string(rank), "out of range"});
  }
}

#if defined(IRIDA_TEST_KOKKOS_KERNELS)
TEST_CASE("Kokkos Kernels computes with local and remote views") {
  const Context ctx = make_context();
  using Matrix = Irida::SymmetricView<double**, Kokkos::LayoutLeft>;
  const Matrix a(ctx, "a", 4, 4), c(ctx, "c", 4, 4);
  fill_memory(ctx, a);
  KokkosBlas::gemm("N", "N", 1.0, a.local(), a.remote(next_rank()), 0.0, c.local());
  KokkosBlas::axpy(2.0, a.remote(next_rank()), c.local());
  const auto found = on_host(c.local());
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      int expected = 2 * sample(next_rank(), i + 4 * j);
      for (int k = 0; k < 4; ++k)
        expected += sample(ctx.rank(), i + 4 * k) * sample(next_rank(), k + 4 * j);
      CHECK(found(i, j) == expected);
    }
  }
  synchronize(ctx);
}
#endif
