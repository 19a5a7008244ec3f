// What a call chooses by itself: the vendor's library, slices of K, teams, and borrowed memory.

#include <support/Products.hpp>
#include <support/Replay.hpp>

#include <impl/Irida_GemmChoices.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>

namespace ProductChoices {

using namespace Test;
using Irida::Experimental::Multiplier;

namespace {

/// Elements with full mantissas, whose sums depend on the order.
template <class T = float, class ArrayLayout = Exec::array_layout>
Kokkos::View<T**, ArrayLayout> noisy_matrix(std::int64_t rows, std::int64_t columns, int round) {
  const Kokkos::View<T**, ArrayLayout> matrix("noise", rows, columns);
  const int rank = world_rank();
  Kokkos::parallel_for(
      Range(Exec(), 0, rows * columns), KOKKOS_LAMBDA(std::int64_t n) {
        matrix(n / columns, n % columns) =
            static_cast<T>(static_cast<float>(noise(rank, n, round) >> 40) * 0x1p-23F - 1);
      });
  return matrix;
}

}  // namespace

TEST_CASE("a Gram matrix is split along K, with the same bits for any number of teams") {
  const Context ctx = make_context();
  const auto v = noisy_matrix(sized(40'001, 8200), 9, 0);
  const auto gram = [&](int teams) {
    const Kokkos::View<float**> g("G", 9, 9);
    const Irida::GemmConfig used = Irida::gemm_all_reduce(
        Exec(), ctx, g, Irida::transposed(v), v,
        {.overlap = Overlap::BulkSynchronous, .teams = teams, .multiplier = Multiplier::Own});
    ctx.fence(Exec());
    if (teams != 1 && ctx.common_teams() > 1) CHECK(used.teams > 1);  // although there is one tile
    const auto found = on_host(g);
    return std::vector(found.data(), found.data() + found.size());
  };
  const std::vector<float> with_one = gram(1);
  CHECK(std::abs(with_one[0] /
                     (static_cast<float>(v.extent(0)) / 3 * static_cast<float>(ctx.size())) -
                 1) < 0.05);
  CHECK(gram(2) == with_one);
  CHECK(gram(0) == with_one);
}

TEST_CASE("the vendor's library multiplies in bulk, unless it cannot or the teams are limited") {
  if (!on_gpu || !Irida::Impl::gpu_blas_takes(Irida::Impl::Precision::Float))
    SKIP("needs cuBLAS or rocBLAS");
  const Context ctx = make_context();
  ExactProducts<float> products(ctx, 10'000);
  const auto used = [&](const Irida::GemmConfig& config, Layout of_c = Layout::Left) {
    return products.check({Fusion::AllReduce, 0, config}, {20, 30, 40}, {Placement{false, of_c}});
  };
  const Irida::GemmConfig chosen = used({});
  CHECK(chosen.multiplier == Multiplier::Vendor);
  CHECK(used(chosen).multiplier == Multiplier::Vendor);
  CHECK(used({.teams = 3}).multiplier == Multiplier::Own);
  CHECK(used({.multiplier = Multiplier::Own}).multiplier == Multiplier::Own);
  CHECK(used({}, Layout::Strided).multiplier == Multiplier::Own);
}

TEST_CASE("a late rank's product finds room on a GPU where the others' teams already wait") {
  if (!on_gpu) SKIP("only a GPU's kernels compete for room");
  require_ranks(2);
  const Context ctx = make_peer_context(mebibyte, sized(10, 600));
  Random random(18);
  for (int round = 0; round < sized(60, 1); ++round) {
    const int m = 8 * (16 + pick(random, 32)), n = 8 * (16 + pick(random, 32));
    const int k = 8 * (1 + pick(random, sized(64, 2)));
    const Kokkos::View<Irida::Impl::Half**> a("A", m, k), b("B", k, n);
    const Kokkos::View<float**> c("C", m, n * ctx.size());
    const int rank = ctx.rank();
    Kokkos::parallel_for(
        Range(Exec(), 0, std::max(m, n)), KOKKOS_LAMBDA(int i) {
          if (i < m) a(i, k - 1) = static_cast<float>(i % 7);
          if (i < n) b(k - 1, i) = static_cast<float>(i % 5 + rank);
          if (i == 0 && rank == 0) linger(5000);
        });
    Irida::gemm_all_scatter(Exec(), ctx, c, a, b, 1, {Overlap::BulkSynchronous});
    ctx.fence(Exec());
    CHECK(on_host(c)(1, c.extent(1) - 1) == static_cast<float>((n - 1) % 5 + ctx.size() - 1));
  }
}

#if defined(KOKKOS_ENABLE_CUDA) && CUDART_VERSION >= 11080
namespace {

/// The most thread blocks in a cluster of any of the graph's kernels.
unsigned largest_cluster(cudaGraph_t graph) {
  std::size_t count = 0;
  REQUIRE(cudaGraphGetNodes(graph, nullptr, &count) == cudaSuccess);
  std::vector<cudaGraphNode_t> nodes(count);
  REQUIRE(cudaGraphGetNodes(graph, nodes.data(), &count) == cudaSuccess);
  unsigned largest = 1;
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    REQUIRE(cudaGraphNodeGetType(node, &type) == cudaSuccess);
    if (type != cudaGraphNodeTypeKernel) continue;
    cudaLaunchAttributeValue value{};
    REQUIRE(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeClusterDimension, &value) ==
            cudaSuccess);
    largest = std::max(largest, value.clusterDim.x * value.clusterDim.y * value.clusterDim.z);
  }
  return largest;
}

template <class T, class Output = T>
void check_no_clusters(const Context& ctx) {
  const Exec exec = Kokkos::Experimental::partition_space(Exec(), std::vector{1}).front();
  for (const Shape shape : {Shape{1024, 256, 1024}, Shape{128, 176, 19'648}, Shape{16, 4096, 2048},
                            Shape{2048, 2048, 1024}}) {
    CAPTURE(Irida::Impl::element_traits<T>().name, shape.m, shape.n, shape.k);
    const auto a = noisy_matrix<T, Kokkos::LayoutRight>(shape.m, shape.k, 0);
    const auto b = noisy_matrix<T, Kokkos::LayoutLeft>(shape.k, shape.n, 1);
    const Kokkos::View<Output**> c("C", shape.m, shape.n);
    const auto enqueue = [&](const Exec& on) {
      const Irida::GemmConfig used =
          Irida::gemm_all_reduce(on, ctx, c, a, b, {Overlap::BulkSynchronous});
      CHECK(used.multiplier == Multiplier::Vendor);
    };
    enqueue(exec);
    replay_on(exec, 1, enqueue, [](cudaGraph_t graph) { CHECK(largest_cluster(graph) == 1); });
  }
}

}  // namespace

TEST_CASE("ranks that share a GPU launch no kernel of cuBLAS with clusters") {
  const Context ctx = make_peer_context(mebibyte, 60);
  const bool has_fp8 = Irida::Impl::gpu_blas_takes(Irida::Impl::Precision::E4M3);
  if (!ctx.impl_state().peers().share_one_gpu || ctx.size() == 1 || !has_fp8)
    SKIP("needs cuBLAS, and ranks that share a recent GPU");
  check_no_clusters<Irida::fp8_e4m3, Irida::Impl::Half>(ctx);
  check_no_clusters<Irida::Impl::Half>(ctx);
  check_no_clusters<float>(ctx);
  check_no_clusters<double>(ctx);
  check_no_clusters<Kokkos::complex<float>>(ctx);
  check_no_clusters<Kokkos::complex<double>>(ctx);
}
#endif

TEST_CASE("a product may borrow the free heap, but takes no room from the views there") {
  constexpr int rows = 64, columns = 512;
  const Context ctx = make_context(2 * mebibyte);
  const auto a = noisy_matrix(std::int64_t{rows} * ctx.size(), 8, 1),
             b = noisy_matrix(8, columns, 2);
  const auto product = [&] {
    const Kokkos::View<float**> c("C", rows, columns);
    Irida::gemm_reduce_scatter(Exec(), ctx, c, a, b, {Overlap::BulkSynchronous});
    return c;
  };
  const auto with_room = product();
  const Irida::SymmetricView<float*> all(ctx, "all", 2 * mebibyte / sizeof(float));
  const auto without_room = product();
  ctx.fence(Exec());

  const auto first = on_host(with_room), second = on_host(without_room);
  CHECK(first(0, 0) != 0);
  CHECK(std::equal(first.data(), first.data() + first.size(), second.data()));
  const auto heap = on_host(all.local());
  CHECK(std::count(heap.data(), heap.data() + heap.size(), 0.0F) == std::ssize(heap));
}

TEST_CASE("ProducerConsumer's two kernels each get a multiple of the XCDs, and fit together") {
  using namespace Irida::Impl;
  Random random(17);
  for (int round = 0; round < 2000; ++round) {
    const int xcds = 1 + pick(random, 8), teams = 2 + pick(random, 303);
    const int channels = 1 + pick(random, 64);
    const int communication = 1 + pick(random, std::min(channels, teams - 1));
    const TeamSplit wanted{1 + pick(random, teams - communication), communication};
    const TeamSplit split = split_among_xcds(wanted, teams, channels, xcds);
    CAPTURE(xcds, teams, channels, wanted.compute, wanted.communication);
    REQUIRE(std::min(split.compute, split.communication) > 0);
    REQUIRE(split.compute + split.communication <= teams);
    REQUIRE(split.communication <= channels);
    REQUIRE(std::abs(split.communication - communication) < 2 * xcds);
    if (teams >= 2 * xcds && channels >= xcds)
      REQUIRE(split.compute % xcds + split.communication % xcds == 0);
  }
}

}  // namespace ProductChoices
