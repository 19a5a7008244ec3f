// The loop for long messages, with its thresholds lowered so that short ones take it.

#include <support/Cases.hpp>

#include <impl/dense/Irida_Call.hpp>

#include <catch2/generators/catch_generators.hpp>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <numeric>

using namespace Test;

namespace {

Context context_with_small_boxes(std::int64_t box_bytes, bool single_copy) {
  const Context ctx(
      MPI_COMM_WORLD,
      {.heap_bytes = 16 * mebibyte, .timeout_seconds = 60, .single_copy = single_copy});
  if (!ctx.all_are_peers()) SKIP("needs all ranks to be peers");
  Irida::Impl::Workspace& workspace = Irida::Impl::RuntimeState::of(ctx.impl_state()).workspace;
  workspace.packet_shift = 0;
  Irida::Impl::CollectiveTuning& tuning = workspace.tuning;
  tuning.min_box_bytes = tuning.single_copy_bytes = 1;
  tuning.min_dense_box_bytes = 400;
  tuning.box_bytes = box_bytes;
  tuning.bytes_per_channel = 4 << 10;
  tuning.streaming_bytes = 8 << 10;
  return ctx;
}

/// Into the receivers' buffers, which they spoil after use.
void pack_as_a_gpu_does(const Context& ctx) {
  if (on_gpu) return;
  auto& tuning = Irida::Impl::RuntimeState::of(ctx.impl_state()).workspace.tuning;
  tuning.push = tuning.discards = true;
  tuning.streaming_bytes = 1;
  tuning.stagger_nanoseconds = 10'000;
}

/// Boxes are only for the default tile and ownership.
Case in_boxes(Case c) {
  c.config.tile_bytes = 0;
  c.config.ownership = Irida::Ownership::Block;
  return c;
}

/// An array of six dimensions whose strides are in the order of a random permutation, some with
/// gaps.
template <class T>
struct Permuted {
  using View =
      Kokkos::View<T******, Kokkos::LayoutStride, Memory, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  using Indices = std::array<std::size_t, 6>;

  Permuted(const Indices& given, Random& random) : extents(given) {
    Indices order{};
    std::iota(order.begin(), order.end(), 0);
    const int kind = pick(random, 3);
    if (kind == 1) std::ranges::reverse(order);
    if (kind == 2) std::ranges::shuffle(order, random);
    for (const std::size_t d : order) {
      strides[d] = span;
      span = span * extents[d] + (pick(random, 4) == 0 ? 1 : 0);
    }
  }

  View view(T* data) const {
    const Indices &e = extents, &s = strides;
    return View(data, Kokkos::LayoutStride(e[0], s[0], e[1], s[1], e[2], s[2], e[3], s[3], e[4],
                                           s[4], e[5], s[5]));
  }

  /// Calls visit(indices, offset) for each element.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (Indices at{};;) {
      visit(at, std::inner_product(at.begin(), at.end(), strides.begin(), std::size_t{0}));
      std::size_t d = 0;
      for (; d < at.size() && ++at[d] == extents[d]; ++d) at[d] = 0;
      if (d == at.size()) return;
    }
  }

  Indices extents;
  Indices strides{};
  std::size_t span = 1;
};

template <class T>
void check_permuted_all_to_all(const Context& ctx) {
  using Indices = typename Permuted<T>::Indices;
  const auto value_at = [](int rank, const Indices& at) {
    std::int64_t position = 0;
    for (const std::size_t index : at)
      position = 1000 * position + static_cast<std::int64_t>(index);
    return noisy_values<T>(1, rank, static_cast<int>(noise(rank, position) >> 40))[0];
  };
  const std::size_t room = 8000 * static_cast<std::size_t>(ctx.size());
  const Irida::SymmetricView<T*> symmetric(ctx, "symmetric", 2 * room);
  const Kokkos::View<T*> ordinary("ordinary", 2 * room);
  Random shared(sizeof(T)), own(noise(ctx.rank(), sizeof(T)));
  for (int round = 0; round < sized(24, 3); ++round) {
    Indices block{};
    for (std::size_t& extent : block) extent = 1 + pick(shared, 2);
    block[pick(shared, 3)] = 1 + pick(shared, 9);
    block[3 + pick(shared, 3)] = 1 + pick(shared, 12);
    const int dim = pick(shared, 6);
    Indices whole = block;
    whole[dim] *= ctx.size();
    Random& layouts = round % 2 == 0 ? shared : own;
    const Permuted<T> in(whole, layouts), out(whole, layouts);
    const Kokkos::View<T*> memory =
        pick(shared, 2) == 0 ? ordinary : Kokkos::View<T*>(symmetric.data(), 2 * room);
    REQUIRE(std::max(in.span, out.span) <= room);

    std::vector<T> image = noisy_values<T>(2 * room, ctx.rank(), round);
    in.for_each(
        [&](const Indices& at, std::size_t offset) { image[offset] = value_at(ctx.rank(), at); });
    Kokkos::deep_copy(memory, Kokkos::View<T*, Kokkos::HostSpace>(image.data(), image.size()));
    Irida::all_to_all(Exec(), ctx, out.view(memory.data() + room), in.view(memory.data()), dim);
    ctx.fence(Exec());
    out.for_each([&](Indices at, std::size_t offset) {
      const auto sender = static_cast<int>(at[dim] / block[dim]);
      at[dim] = at[dim] % block[dim] + ctx.rank() * block[dim];
      image[room + offset] = value_at(sender, at);
    });
    CAPTURE(sizeof(T), round, block, dim, in.strides, out.strides);
    REQUIRE(std::memcmp(static_cast<void*>(on_host(memory).data()),
                        static_cast<void*>(image.data()), image.size() * sizeof(T)) == 0);
  }
}

/// From now on, Linux refuses the calling thread any copy to or from another process.
bool forbid_single_copy() {
  std::array<sock_filter, 5> program{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)}};
  const sock_fprog filter{program.size(), program.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

TEST_CASE("collectives in boxes agree with MPI in random calls") {
  for (const std::int64_t box_bytes : {sized(600, 3000), 16 << 10}) {
    const Context ctx = context_with_small_boxes(box_bytes, box_bytes > 4096);
    if (box_bytes <= 4096) pack_as_a_gpu_does(ctx);
    Checker<float> checker(ctx, case_capacity());
    CaseMaker cases(static_cast<std::uint64_t>(box_bytes));
    for_each_algorithm([&](Collective collective, Algorithm algorithm) {
      if (algorithm == Algorithm::Auto || !keeps_rank_order(algorithm)) return;
      for (int repeat = 0; repeat < sized(15, 2); ++repeat)
        checker.check(in_boxes(cases.next(collective, algorithm)), summing_or_moving(ctx),
                      samples<float>, MPI_FLOAT, MPI_SUM);
    });
  }
}

TEST_CASE("boxes take any order of six dimensions, with gaps, on each rank") {
  const Context ctx = context_with_small_boxes(4 << 10, false);
  check_permuted_all_to_all<std::int16_t>(ctx);
  check_permuted_all_to_all<double>(ctx);
  check_permuted_all_to_all<Kokkos::complex<double>>(ctx);
}

TEST_CASE("blocks of megabytes arrive whole, wherever they start") {
  if (small_sizes) SKIP("needs long messages");
  const Context ctx = make_context(mebibyte);
  constexpr int block = 600'001;
  const Kokkos::View<float*> in("in", block), out("out", block * ctx.size());
  std::vector<std::size_t> counts(static_cast<std::size_t>(ctx.size()));
  for (const int round : {0, 1}) {
    fill(in, ctx.rank(), round);
    if (round == 0) Irida::all_gather(Exec(), ctx, out, in);
    if (round == 1) Irida::all_gather_v(Exec(), ctx, out, counts, in);
    ctx.fence(Exec());
    for (int r = 0; r < ctx.size(); ++r)
      CHECK(wrong_samples(Kokkos::subview(out, Kokkos::pair(block * r, block * (r + 1))), r,
                          round) == 0);
  }
}

TEST_CASE("a call goes on staged if Linux refuses one rank the single copy", "[sets_max_peers]") {
  require_ranks(2);
  if (on_gpu) SKIP("a GPU's views are not copied by Linux");
  const bool is_uneven = GENERATE(false, true);
  const Context ctx = context_with_small_boxes(4 << 10, true);
  std::vector<std::size_t> counts(static_cast<std::size_t>(ctx.size()));
  constexpr int n = 5000;
  static_assert(n * sizeof(float) > Irida::Impl::max_carried_bytes);
  const Kokkos::View<float*> in("in", n), out("out", n * ctx.size());
  const auto gathers_right = [&](int round) {
    fill(in, ctx.rank(), round);
    bool is_forbidden = true;
    // The filter ends with this thread.
    std::thread([&] {
      if (round == 1 && ctx.rank() == 1) is_forbidden = forbid_single_copy();
      if (is_uneven) return Irida::all_gather_v(Exec(), ctx, out, counts, in);
      Irida::all_gather(Exec(), ctx, out, in);
    }).join();
    for (int r = 0; r < ctx.size(); ++r)
      CHECK(wrong_samples(Kokkos::subview(out, Kokkos::pair(n * r, n * (r + 1))), r, round) == 0);
    return Irida::all_reduce(ctx, is_forbidden ? 1 : 0, Irida::Min{}) == 1;
  };
  gathers_right(0);
  if (!Irida::Impl::single_copy_may_work(ctx.impl_state(), 1))
    SKIP("Linux refuses the single copy here anyway");
  if (!gathers_right(1)) SKIP("needs seccomp");
  CHECK(!Irida::Impl::single_copy_may_work(ctx.impl_state(), 1));
  gathers_right(2);
}
