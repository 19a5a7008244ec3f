#include <support/Products.hpp>

using namespace Test;

namespace {

/// A GPU's tiles are fixed and large; the host's are made small, so that there are many.
constexpr int largest_scale = on_gpu ? 6 : 1;
constexpr std::size_t capacity = std::size_t{30'000} * largest_scale * largest_scale + 400'000;

int scaled(int extent) {
  return extent * sized(largest_scale, 1);
}

Context context_for(std::optional<int> max_peers = {},
                    std::size_t workspace_bytes = 64 * mebibyte) {
  return Context(MPI_COMM_WORLD, {4 * 16 * capacity + mebibyte, 60, max_peers, workspace_bytes});
}

/// Half of the calls are what a user with SymmetricViews makes, aligned and alike on all ranks.
template <class T, class Output = T>
void check_random_calls(const Context& ctx, int seed, std::size_t every = 1) {
  ExactProducts<T, Output> products(ctx, capacity);
  Random shared(static_cast<std::uint64_t>(seed));
  Random own(noise(ctx.rank(), seed));
  for (Variant variant : all_variants()) {
    if (shared() % every != 0) continue;
    const bool usual = pick(shared, 2) == 0;
    const auto extent = [&](int limit) {
      constexpr int unit = sizeof(T) == 1 ? 16 : 8;
      return usual ? unit * (1 + pick(shared, scaled(limit) / unit))
                   : 1 + pick(shared, scaled(limit));
    };
    Shape shape{extent(40), extent(48), extent(on_gpu ? 24 : 72)};
    if (on_gpu && small_sizes && pick(shared, 8) == 0) shape.m += 256;  // more than one tile
    std::array<Placement, 3> placements;
    for (Placement& placement : placements)
      placement = usual ? Placement{true, left_or_right(pick(shared, 2))} : random_placement(own);

    variant.config.tile_rows = 3 + pick(shared, 30);
    variant.config.tile_columns = 3 + pick(shared, 30);
    variant.config.teams = pick(shared, 2) * (2 + pick(own, 4));
    variant.config.communication_teams = pick(shared, 3);
    const bool scales = pick(shared, 3) == 0;
    products.check(variant, shape, placements, {scales ? 0.5 : 1, scales ? pick(own, 3) - 1.0 : 0});
  }
}

/// Few tiles, some of them thin, and a K that is long enough to be split.
template <class T, class Output = T>
void check_long_products(const Context& ctx, int seed) {
  ExactProducts<T, Output> products(ctx, capacity);
  Random random(static_cast<std::uint64_t>(seed));
  for (Variant variant : all_variants()) {
    if (pick(random, sized(on_gpu ? 4 : 10, 24)) != 0) continue;
    const bool joins_k = variant.fusion == Fusion::AllGather && variant.dim == 1;
    const int most = std::max((on_gpu && !small_sizes ? 300 : 12) / ctx.size(), 1);
    const Shape shape{1 + pick(random, most), 1 + pick(random, most),
                      ((on_gpu ? 2048 : 8192) + pick(random, 1500)) / (joins_k ? ctx.size() : 1)};
    variant.config.multiplier = Irida::Experimental::Multiplier::Own;
    variant.config.tile_rows = 2 + pick(random, 8);
    variant.config.tile_columns = 2 + pick(random, 8);
    const auto placement = [&] { return Placement{true, left_or_right(pick(random, 2))}; };
    products.check(variant, shape, {placement(), placement(), placement()},
                   {0.5, pick(random, 2) * 2.0});
  }
}

}  // namespace

TEST_CASE("every operation and pattern is exact on small integers") {
  const Context ctx = context_for();
  check_random_calls<float>(ctx, 1);
  check_random_calls<double>(ctx, 2);
  check_random_calls<Irida::Impl::Half>(ctx, 3);
}

TEST_CASE("every operation and pattern is exact on small integers in bfloat16") {
  require_precision(Irida::Impl::Precision::BFloat);
  const Context ctx = context_for();
  check_random_calls<Irida::Impl::BFloat>(ctx, 4);
  check_random_calls<Irida::Impl::BFloat, float>(ctx, 5, 4);
  check_random_calls<Irida::fp8_e4m3, Irida::Impl::BFloat>(ctx, 6, 4);
  check_random_calls<Irida::fp8_e5m2, Irida::Impl::BFloat>(ctx, 7, 4);
}

TEST_CASE("complex products and their adjoints are exact") {
  const Context ctx = context_for();
  check_random_calls<Kokkos::complex<float>>(ctx, 20, sized(on_gpu ? 1 : 3, 6));
  check_random_calls<Kokkos::complex<double>>(ctx, 21, sized(on_gpu ? 1 : 3, 6));
}

TEST_CASE("a complex product with one row, one column or one term is exact in every layout") {
  ExactProducts<Kokkos::complex<double>> products(context_for(), 10'000);
  Random random(22);
  for (int round = 0; round < sized(on_gpu ? 300 : 60, 12); ++round) {
    const auto extent = [&] { return 1 + pick(random, 2) * pick(random, 5); };
    products.check({pick_from(random, Irida::Impl::all_fusions), pick(random, 2)},
                   {extent(), extent(), extent()},
                   {random_placement(random), random_placement(random), random_placement(random)});
  }
}

TEST_CASE("products of 8 and 16 bits are exact in a wider C") {
  const Context ctx = context_for();
  const std::size_t every = sized(on_gpu ? 1 : 5, 10);
  check_random_calls<Irida::Impl::Half, float>(ctx, 23, every);
  check_random_calls<Irida::fp8_e4m3, Irida::Impl::Half>(ctx, 24, every);
  check_random_calls<Irida::fp8_e4m3, float>(ctx, 25, every);
  check_random_calls<Irida::fp8_e5m2, Irida::Impl::Half>(ctx, 26, every);
  check_random_calls<Irida::fp8_e5m2, float>(ctx, 27, every);
}

TEST_CASE("products with a split K are exact") {
  const Context ctx = context_for();
  check_long_products<Irida::Impl::Half>(ctx, 30);
  check_long_products<float>(ctx, 31);
  check_long_products<double>(ctx, 32);
  check_long_products<Kokkos::complex<double>>(ctx, 33);
  check_long_products<Irida::fp8_e4m3, float>(ctx, 34);
}

TEST_CASE("awkward shapes are exact") {
  const Context ctx = context_for();
  ExactProducts<Irida::Impl::Half> halves(ctx, capacity);
  Random random(5);
  for (const Shape shape : {Shape{100, 576, 33}, Shape{1, 1, 1}, Shape{2, 130, 7}, Shape{0, 5, 5},
                            Shape{5, 0, 5}, Shape{5, 5, 0}}) {
    if (shape.m * shape.n * ctx.size() > 400'000) continue;
    for (const Variant& variant : all_variants()) {
      if (pick(random, sized(1, 4) * (shape.n > 500 ? 8 : 3)) != 0) continue;
      const Placement placement{true, left_or_right(pick(random, 2))};
      halves.check(variant, shape, {placement, placement, placement});
    }
  }
}

TEST_CASE("all eight combinations of layouts are exact") {
  const auto check = [&]<class T>(std::type_identity<T>) {
    ExactProducts<T> products(context_for(), capacity);
    for (int layouts = 0; layouts < (on_gpu ? sized(16, 8) : 16); ++layouts) {
      const auto layout = [&](int bit) {
        return Placement{true, left_or_right(layouts >> bit & 1)};
      };
      const Irida::GemmConfig lying{.tile_rows = layouts < 8 ? 16 : 32, .tile_columns = 24};
      products.check({Fusion::AllReduce, 0, lying}, {scaled(48), scaled(48), scaled(56)},
                     {layout(0), layout(1), layout(2)});
    }
  };
  check(std::type_identity<Irida::Impl::Half>());
  check(std::type_identity<float>());
  check(std::type_identity<double>());
}

TEST_CASE("tiles larger than a channel's staging buffers pass through them") {
  const Context ctx = context_for({}, mebibyte);
  ExactProducts<double> products(ctx, capacity);
  Random random(6);
  for (const Variant& variant : all_variants()) {
    const Overlap overlap = variant.config.overlap;
    if (overlap == Overlap::Auto || overlap == Overlap::BulkSynchronous ||
        pick(random, sized(4, 12)) != 0)
      continue;
    const Placement ordinary{false, left_or_right(pick(random, 2))};
    const Shape shape =
        variant.fusion == Fusion::AllGather ? Shape{140, 9, 300} : Shape{150, 300, 3};
    products.check(variant, shape, {ordinary, ordinary, ordinary});
  }
}

TEST_CASE("a team that only communicates passes many batches of tiles, aligned or not") {
  require_ranks(2);
  const Context ctx = context_for();
  const auto check = [&]<class T>(std::type_identity<T>, int seed) {
    ExactProducts<T> products(ctx, capacity);
    Random shared(static_cast<std::uint64_t>(seed));
    Random own(noise(ctx.rank(), seed));
    for (Variant variant : all_variants()) {
      Irida::GemmConfig& config = variant.config;
      const bool is_split =
          config.overlap == Overlap::ProducerConsumer || config.overlap == Overlap::TeamSpecialized;
      if (!is_split || Irida::Impl::traits_of(config.algorithm).passes_partial_results) continue;
      if (small_sizes && pick(shared, 4) != 0) continue;
      config.tile_rows = config.tile_columns = 16;
      config.communication_teams = 1 + pick(shared, 2);
      const int odd = pick(shared, 3) == 0 ? 3 : 0;
      const int side = on_gpu ? sized(688, 288) : 112;
      Shape shape{side / ctx.size() / 8 * 8 + odd, side + odd, 8};
      if (variant.fusion == Fusion::AllGather) shape = {sized(648, 264) + odd, 8, 24 + odd};
      // Most ranks have the same layout, and some need the general copy.
      const Placement usual{false, left_or_right(pick(shared, 2))};
      Placement mine = pick(own, 4) == 0 ? random_placement(own) : usual;
      mine.symmetric = false;
      products.check(variant, shape, {mine, mine, usual});
    }
  };
  check(std::type_identity<Irida::Impl::Half>(), 40);
  check(std::type_identity<double>(), 41);
}

TEST_CASE("a C that is too large for a CPU's cache gets every tile") {
  if (world_size() > 3) SKIP("it takes much memory");
  if (small_sizes) SKIP("has no small size");
  constexpr std::size_t elements = 5'000'000;
  const Context ctx = make_context(3 * sizeof(float) * elements + mebibyte);
  ExactProducts<float> products(ctx, elements);
  for (const Layout layout : {Layout::Left, Layout::PaddedRight}) {
    const Placement placement{true, layout};
    products.check({Fusion::AllScatter, 0, {Overlap::FusedSequential}},
                   {2101 / ctx.size(), 2051, 3}, {placement, placement, placement});
  }
}

TEST_CASE("ranks that are not peers multiply in bulk", "[sets_max_peers]") {
  require_ranks(2);
  for (const int max_peers : {1, 2, 3}) {
    if (max_peers >= world_size()) continue;
    const Context ctx = context_for(max_peers);
    check_random_calls<float>(ctx, 10 + max_peers, sized(3, 12));
    ExactProducts<float> products(ctx, capacity);
    CHECK(
        products.check({Fusion::AllReduce, 0, {Overlap::FusedSequential}}, {9, 9, 9}, {}).overlap ==
        Overlap::BulkSynchronous);
  }
}

TEST_CASE("with the progress thread, a product that is sent in strips gets every strip") {
  constexpr std::size_t elements = 2'000'000;
  const Context ctx = make_context(3 * sizeof(float) * elements + mebibyte);
  if (ctx.all_are_peers() || !ctx.impl_state().settings().progress_thread)
    SKIP("needs ranks that are not peers, and the progress thread");
  if (ctx.size() > 5) SKIP("it takes much memory");
  ExactProducts<float> products(ctx, elements);
  for (const Fusion fusion : {Fusion::AllReduce, Fusion::ReduceScatter, Fusion::AllScatter}) {
    for (const Layout layout : {Layout::Left, Layout::PaddedRight}) {
      const Placement placement{false, layout};
      products.check({fusion, 0, {.teams = 2}}, {sized(531, 40), sized(601, 301), 3},
                     {placement, placement, placement});
    }
  }
}

TEST_CASE("with the progress thread, a gathered A is multiplied strip by strip as it arrives") {
  constexpr std::size_t elements = 600'000;
  // A small workspace makes the tiles of the gather shorter than a strip.
  const Context ctx(MPI_COMM_WORLD, {.heap_bytes = 3 * sizeof(float) * elements + mebibyte,
                                     .workspace_bytes = mebibyte});
  if (ctx.all_are_peers() || !ctx.impl_state().settings().progress_thread)
    SKIP("needs ranks that are not peers, and the progress thread");
  ExactProducts<float> products(ctx, elements);
  for (const int dim : {0, 1}) {
    for (const Layout layout : {Layout::Left, Layout::PaddedRight}) {
      const Placement placement{false, layout};
      products.check({Fusion::AllGather, dim, {.teams = 2}}, {sized(787, 291), 5, 37},
                     {placement, placement, placement});
    }
  }
}

TEST_CASE("a call returns what it ran with, and one team finishes every pattern") {
  const Context ctx = context_for();
  ExactProducts<float> products(ctx, capacity);
  for (Variant variant : all_variants()) {
    if (variant.config.algorithm != Irida::Algorithm::Auto) continue;
    if (small_sizes && (variant.dim == 1 || variant.config.transfer == Transfer::Pull)) continue;
    const Overlap asked = variant.config.overlap;
    const Irida::GemmConfig chosen = products.check(variant, {scaled(20), scaled(45), 16}, {});
    CHECK(chosen.overlap != Overlap::Auto);
    if (asked != Overlap::Auto && ctx.resident_teams() > 1 && ctx.impl_state().all_are_peers())
      CHECK(chosen.overlap == asked);
    CHECK(chosen.tile_rows * chosen.tile_columns > 0);
    variant.config.teams = 1;
    products.check(variant, {scaled(30), scaled(45), 16}, {}, {0, 1});
  }
}
