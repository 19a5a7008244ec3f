#include <support/Products.hpp>

using namespace Test;
using Matrix = Kokkos::View<float**, Kokkos::LayoutRight>;

TEST_CASE("extents and configurations that do not fit are explained, and the context goes on") {
  const Context ctx = make_context();
  const Exec exec;
  const Matrix c("result", 6, 4), a("left", 6, 5), b("right", 5, 4), square("square", 4, 4);
  const auto refused = [](const auto& call, std::initializer_list<std::string_view> words) {
    check_mentions(error_of<Irida::InvalidArgument>(call), words);
  };
  refused([&] { Irida::gemm_all_reduce(exec, ctx, c, a, square); },
          {"Irida::gemm_all_reduce on rank", "C \"result\" (6, 4)", "A \"left\" (6, 5)",
           "B \"square\" (4, 4)", "B must have 5 rows"});
  refused([&] { Irida::gemm_all_scatter(exec, ctx, square, a, b); },
          {"C must be (6, " + std::to_string(4 * ctx.size()) + ")"});
  refused([&] { Irida::all_gather_gemm(exec, ctx, c, a, square); },
          {"B must have " + std::to_string(5 * ctx.size()) + " rows"});
  refused([&] { Irida::gemm_reduce_scatter(exec, ctx, square, a, b); },
          {6 % ctx.size() == 0 ? "C must be" : "split evenly"});
  refused([&] { Irida::gemm_all_scatter(exec, ctx, c, a, b, 2); }, {"dim is 2"});
  refused([&] { Irida::gemm_all_reduce(exec, ctx, square, square, square); }, {"overlaps A"});
  refused([&] { Irida::gemm_all_reduce(exec, ctx, c, a, b, {.tile_rows = -1}); }, {"tile_rows -1"});
  refused([&] { Irida::gemm_all_reduce(exec, ctx, c, a, b, {static_cast<Overlap>(5)}); },
          {"unknown"});
  refused([&] { Irida::gemm_all_reduce(exec, ctx, c, a, b, {.transfer = Transfer::Push}); },
          {"pull and push"});
  refused(
      [&] { Irida::all_gather_gemm(exec, ctx, c, a, b, 0, {.algorithm = Irida::Algorithm::Ring}); },
      {"no algorithm \"ring\""});
  refused([&] { Irida::gemm_all_reduce(exec, ctx, c, Irida::transposed(a), b); },
          {"A \"left\" transposed (5, 6)", "B must have 6 rows"});
  const auto no_multiplier = static_cast<Irida::Experimental::Multiplier>(3);
  refused([&] { Irida::gemm_all_reduce(exec, ctx, c, a, b, {.multiplier = no_multiplier}); },
          {"unknown multiplier"});
  const Kokkos::View<Kokkos::complex<double>**> z("z", 2, 2), product("product", 2, 2);
  refused(
      [&] {
        Irida::gemm_all_reduce(exec, ctx, product, z, z, {.algorithm = Irida::Algorithm::Atomic});
      },
      {"up to 8 bytes"});
  const Matrix wide(c.data(), 0, std::size_t{1} << 31), none(c.data(), 0, 0);
  refused([&] { Irida::gemm_all_reduce(exec, ctx, wide, none, wide); }, {"above 2^30"});

  ExactProducts<float>(ctx, 10'000).check({Fusion::AllReduce}, {6, 4, 5}, {});
}

TEST_CASE("ranks that multiply differently all get an error", "[sets_max_peers]") {
  require_ranks(2);
  const Exec exec;
  const Matrix c("C", 6, 4), a("A", 6, 5), b("B", 5, 4), short_c("C", 4, 4), short_a("A", 4, 5);
  for (const int max_peers : {0, 1}) {
    const auto check = [&](const auto& odd, std::initializer_list<std::string_view> words) {
      const Context ctx(MPI_COMM_WORLD, {mebibyte, 60, max_peers});
      check_mentions(error_of<Irida::Disagreement>([&] {
                       ctx.rank() == 1 ? odd(ctx)
                                       : void(Irida::gemm_all_reduce(exec, ctx, c, a, b));
                       if (defers(ctx)) ctx.fence();
                     }),
                     words);
    };
    check([&](const Context& ctx) { Irida::gemm_all_reduce(exec, ctx, short_c, short_a, b); },
          {"(6, 4)", "(4, 4)", "rank 1"});
    check(
        [&](const Context& ctx) {
          Irida::gemm_all_reduce(exec, ctx, c, a, b, {Overlap::FusedSequential});
        },
        {"fused_sequential"});
    check(
        [&](const Context& ctx) { Irida::gemm_all_reduce(exec, ctx, c, a, b, Irida::Update{2.0}); },
        {"alpha 2"});
    check(
        [&](const Context& ctx) {
          const Kokkos::View<Irida::fp8_e4m3**> narrow_a("A", 6, 5), narrow_b("B", 5, 4);
          Irida::gemm_all_reduce(exec, ctx, c, narrow_a, narrow_b);
        },
        {"from fp8_e4m3"});
    if (!on_gpu)  // where the hosts and the kernels would each wait for their time-out
      check([&](const Context& ctx) { Irida::barrier(exec, ctx); }, {"gemm_all_reduce", "barrier"});
  }
}

TEST_CASE("a rank that refuses a product, or is absent, fails the others") {
  require_ranks(2);
  const Matrix c("C", 6, 4), a("A", 6, 5), b("B", world_rank() == 1 ? 4 : 5, 4);
  {
    const Context ctx = make_peer_context(mebibyte, 600);
    const auto call = [&] { Irida::gemm_all_reduce(Exec(), ctx, c, a, b); };
    check_mentions(ctx.rank() == 1 ? error_of<Irida::InvalidArgument>(call)
                                   : error_of<Irida::Disagreement>(call),
                   {"gemm_all_reduce", "rank 1"});
    MPI_Barrier(MPI_COMM_WORLD);
  }
  const Context ctx = make_peer_context(mebibyte, 0.7);
  if (ctx.rank() != 1) {
    check_mentions(error_of<Irida::Timeout>([&] { Irida::gemm_all_reduce(Exec(), ctx, c, a, b); }),
                   {"gemm_all_reduce", "waiting for rank 1"});
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("scratch memory that one rank cannot get is an error on all, and the context goes on") {
  const Context ctx = make_context();
  // Every element of these is the same one, so they take no memory until they must be packed.
  const Kokkos::View<float*> one("one", 2);
  const std::size_t depth = ctx.rank() == ctx.size() - 1 ? std::size_t{1} << 30 : 1;
  constexpr std::size_t rows = 1 << 20;
  using Strided = Kokkos::View<float**, Kokkos::LayoutStride>;
  const Strided a(one.data(), Kokkos::LayoutStride(rows, 0, depth, 0));
  const Strided b(one.data(), Kokkos::LayoutStride(depth, 0, 1, 0));
  const Matrix c("C", rows, 1);
  const auto multiply = [&] {
    Irida::gemm_all_reduce(Exec(), ctx, c, a, b);
    ctx.fence();
  };
  if (defers(ctx)) {  // the rank refuses the call
    check_mentions(depth > 1 ? error_of<Irida::OutOfMemory>(multiply)
                             : error_of<Irida::Disagreement>(multiply),
                   {"gemm_all_reduce", "4 PiB"});
    MPI_Barrier(MPI_COMM_WORLD);
    return;
  }
  check_mentions(error_of<Irida::OutOfMemory>(multiply),
                 {"rank " + std::to_string(ctx.size() - 1) + " cannot get 4 PiB"});
  ExactProducts<float>(ctx, 10'000).check({Fusion::AllReduce}, {6, 4, 5}, {});
}

TEST_CASE("a small product leaves C as it was if another rank cannot get its scratch memory") {
  require_ranks(2);
  const Context ctx = make_context();
  if (defers(ctx)) SKIP("the hosts do not confirm a call that they leave to the progress thread");
  const Kokkos::View<float*> one("one", 2);
  Kokkos::deep_copy(one, 3.0F);
  const std::size_t depth = ctx.rank() == 0 ? std::size_t{1} << 30 : 1;
  constexpr std::size_t rows = 1 << 17;
  using Strided = Kokkos::View<float**, Kokkos::LayoutStride>;
  const Strided a(one.data(), Kokkos::LayoutStride(rows, 0, depth, 0));
  const Strided b(one.data(), Kokkos::LayoutStride(depth, 0, 1, 0));
  const Matrix c("C", rows, 1);
  Kokkos::deep_copy(c, 7.0F);
  check_mentions(
      error_of<Irida::OutOfMemory>([&] { Irida::gemm_all_reduce(Exec(), ctx, c, a, b); }),
      {"rank 0 cannot get 512 TiB"});
  ctx.fence(Exec());
  const auto found = on_host(c);
  CHECK(std::count(found.data(), found.data() + rows, 7.0F) == std::ssize(found));
  ExactProducts<float>(ctx, 10'000).check({Fusion::AllReduce}, {6, 4, 5}, {});
}
