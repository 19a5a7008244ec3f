#include <support/Cases.hpp>

#include <impl/dense/Irida_Call.hpp>

using namespace Test;

namespace {

template <std::size_t Bytes>
struct Blob {
  std::array<std::byte, Bytes> bytes;
};

void check_everything(const Context& ctx, int repeats) {
  Checker<float> checker(ctx, case_capacity());
  CaseMaker cases(static_cast<std::uint64_t>(repeats));
  for_each_algorithm([&](Collective collective, Algorithm algorithm) {
    for (int repeat = 0; repeat < repeats; ++repeat) {
      checker.check(cases.next(collective, algorithm), summing_or_moving(ctx), samples<float>,
                    MPI_FLOAT, MPI_SUM);
    }
  });
}

template <class T>
void check_bit_exact(const Context& ctx, const typename Checker<T>::Values& values) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(sizeof(T), MPI_BYTE, &type);
  MPI_Type_commit(&type);
  Checker<T> checker(ctx, case_capacity());
  CaseMaker cases(Irida::Impl::type_hash<T>);
  for (const Collective collective : fixed_size_collectives()) {
    if (Irida::Impl::traits_of(collective).reduces) continue;
    for (int repeat = 0; repeat < sized(8, 2); ++repeat)
      checker.check(cases.next(collective, Algorithm::Auto), moving(ctx), values, type,
                    MPI_OP_NULL);
  }
  MPI_Type_free(&type);
}

/// Zeros of both signs, a subnormal, infinities, quiet and signalling NaN, and all bits set.
std::vector<float> special_values(std::int64_t count, int rank, int round) {
  constexpr std::array<std::uint32_t, 8> bits{0,          0x80000000, 1,          0x7F800000,
                                              0xFF800000, 0x7FC00000, 0x7F800001, 0xFFFFFFFF};
  std::vector<float> values;
  values.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i)
    values.push_back(std::bit_cast<float>(bits[noise(rank, i, round) % 8]));
  return values;
}

void check_counts(const Context& ctx, const std::vector<std::int64_t>& counts,
                  bool every_algorithm) {
  Checker<float> checker(ctx,
                         static_cast<std::size_t>(std::ranges::max(counts) * ctx.size() + 200));
  for_each_algorithm([&](Collective collective, Algorithm algorithm) {
    if (!every_algorithm && algorithm != Algorithm::Auto) return;
    for (const std::int64_t count : counts) {
      for (const bool symmetric : {true, false}) {
        const Case c{.collective = collective,
                     .block = {1, 1, count},
                     .root = ctx.size() / 2,
                     .config = {algorithm},
                     .in = {symmetric},
                     .out = {symmetric}};
        checker.check(c, summing_or_moving(ctx), samples<float>, MPI_FLOAT, MPI_SUM);
      }
    }
  });
}

}  // namespace

TEST_CASE("every collective and algorithm agrees with MPI in random calls") {
  check_everything(make_context(), sized(30, 3));
}

TEST_CASE("they also agree where some or all ranks are not peers", "[sets_max_peers]") {
  require_ranks(2);
  for (const int max_peers : {1, 2, 3}) {
    check_everything(Context(MPI_COMM_WORLD, {.heap_bytes = 8 * mebibyte, .max_peers = max_peers}),
                     sized(max_peers, 1));
  }
}

TEST_CASE("copies are bit-exact for any element") {
  const Context ctx = make_context(16 * mebibyte);
  check_bit_exact<float>(ctx, special_values);
  check_bit_exact<char>(ctx, noisy_values<char>);
  check_bit_exact<Blob<6>>(ctx, noisy_values<Blob<6>>);
  check_bit_exact<Blob<24>>(ctx, noisy_values<Blob<24>>);
}

TEST_CASE("awkward counts are exact") {
  const std::int64_t n = world_size();
  check_counts(
      make_context(),
      sized<std::vector<std::int64_t>>({0, 1, n - 1, n + 1, 255, 257, 4099}, {0, n + 1, 257}),
      true);
}

TEST_CASE("counts around every threshold are exact") {
  const Context ctx = make_context(64 * mebibyte);
  const Irida::Impl::Workspace& workspace =
      Irida::Impl::RuntimeState::of(ctx.impl_state()).workspace;
  const Irida::Impl::CollectiveTuning& tuning = workspace.tuning;
  std::vector<std::int64_t> counts;
  for (const std::int64_t bytes : {std::int64_t{32}, tuning.eager_bytes, tuning.one_shot_bytes,
                                   tuning.bytes_per_channel, tuning.tile_bytes}) {
    for (const std::int64_t count : {bytes / 4, bytes / 4 / ctx.size()}) {
      counts.insert(counts.end(), {count - 1, count, count + 1});
    }
  }
  // The longest message of the low-latency protocol: on one channel, and on all.
  for (int shift = workspace.packet_shift; shift > std::max(workspace.packet_shift - 3, 0);
       shift -= 2) {
    for (const std::int64_t channels : {1, workspace.tuning.max_channels}) {
      const std::int64_t count = channels * (2 << shift);
      counts.insert(counts.end(), {count - 1, count, count + 1});
    }
  }
  std::ranges::sort(counts);
  counts.erase(std::ranges::unique(counts).begin(), counts.end());
  std::erase_if(counts,
                [](std::int64_t count) { return count < 0 || (small_sizes && count > 1024); });
  check_counts(ctx, counts, false);
}

TEST_CASE("ordinary views are exact just below and above the size from which they go in boxes") {
  if (small_sizes) SKIP("needs long messages");
  const Context ctx = make_peer_context(64 * mebibyte);
  const std::int64_t threshold =
      Irida::Impl::RuntimeState::of(ctx.impl_state()).workspace.tuning.min_dense_box_bytes / 4;
  Checker<float> checker(ctx, static_cast<std::size_t>(threshold) + 1000);
  for (const Collective collective : fixed_size_collectives()) {
    const int blocks = Irida::Impl::traits_of(collective).is_split() ? ctx.size() : 1;
    for (const std::int64_t count : {threshold / blocks - 1, threshold / blocks + 1}) {
      Case c;
      c.collective = collective;
      c.block = {1, 1, count};
      c.in.symmetric = c.out.symmetric = false;
      checker.check(c, summing_or_moving(ctx), samples<float>, MPI_FLOAT, MPI_SUM);
    }
  }
}

TEST_CASE("messages far larger than the workspace pass through it") {
  const Context ctx(MPI_COMM_WORLD, {32 * mebibyte, 60, std::nullopt, mebibyte});
  CHECK(ctx.impl_state().workspace().bytes <= mebibyte);
  check_counts(ctx, {sized(600'001 / ctx.size() + 140'000, 40'001 / ctx.size())},
               ctx.impl_state().all_are_peers() && !small_sizes);
  CHECK(make_context().impl_state().workspace().bytes <= 64 * mebibyte);
}
