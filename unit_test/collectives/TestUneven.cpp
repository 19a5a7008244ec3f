// The collectives whose blocks differ in length. MPI_Alltoallv can do what each of them does.

#include <support/Cases.hpp>

#include <impl/runtime/Irida_OperationScope.hpp>

#include <numeric>

using namespace Test;
using Counts = std::vector<std::size_t>;

namespace {

constexpr std::array uneven_collectives{Collective::AllToAllV, Collective::AllGatherV,
                                        Collective::GatherV, Collective::ScatterV};

/// Sets `receive` as all_to_all_v would, as far as the call says what arrives.
template <class View>
void call_uneven(const Context& ctx, Collective collective, const View& out, Counts& receive,
                 const View& in, const Counts& send, int root,
                 const Irida::CollectiveConfig& config = {}) {
  const bool is_root = ctx.rank() == root;
  if (collective == Collective::AllToAllV)
    return Irida::all_to_all_v(Exec(), ctx, out, receive, in, send, config);
  if (collective == Collective::AllGatherV)
    return Irida::all_gather_v(Exec(), ctx, out, receive, in, config);
  std::ranges::fill(receive, 0);
  if (collective == Collective::GatherV)
    return Irida::gather_v(Exec(), ctx, is_root ? out : View(),
                           is_root ? receive : std::span<std::size_t>(), in, root, config);
  receive[static_cast<std::size_t>(root)] = Irida::scatter_v(
      Exec(), ctx, out, is_root ? in : View(), is_root ? send : Counts(), root, config);
}

/// With `all_ordinary`, half of the calls have no symmetric views and no gaps.
void check_uneven_calls(const Context& ctx, Collective collective, int rounds,
                        bool all_ordinary = false) {
  const Placement plain{.symmetric = !all_ordinary};
  const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
  const auto size = static_cast<std::size_t>(ctx.size());
  Arena<double> in(ctx, 130'000 * size), out(ctx, 130'000 * size);
  Random shared(5), own(noise(ctx.rank(), 5));
  for (int round = 0; round < rounds; ++round) {
    const bool large = round % 8 == 7;
    const Extents row{1, large ? 1 : 1 + pick(shared, 3), large ? 1 : 1 + pick(shared, 2)};
    const auto width = static_cast<int>(size_of(row));
    const int root = pick(shared, ctx.size());
    // It sends nothing, if it is a rank, and gets nothing of an input that is split.
    const int silent = pick(shared, std::int64_t{2} * ctx.size());
    const Irida::CollectiveConfig config{.tile_bytes = round % 3 == 0 ? 700U : 0U};

    int max_rows = round % 2 == 0 ? 4 : 400;
    if (large) max_rows = sized(30'000, 3000);
    const auto pick_rows = [&] {
      return ctx.rank() == silent || pick(own, 4) == 0 ? 0 : pick(own, max_rows);
    };

    Counts send(size), receive(size, 99);
    std::vector<int> sent, received(size), sent_at, received_at{0};
    int rows = traits.split_in ? 0 : pick_rows();  // of the input
    for (int r = 0; r < ctx.size(); ++r) {
      int count = traits.split_in ? pick_rows() : rows;
      if (!traits.sends(ctx.rank(), r, root) || (traits.split_in && r == silent)) count = 0;
      send[static_cast<std::size_t>(r)] = static_cast<std::size_t>(count);
      sent.push_back(count * width);
      sent_at.push_back(traits.split_in ? rows * width : 0);
      if (traits.split_in) rows += count;
    }
    MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::partial_sum(received.begin(), received.end(), std::back_inserter(received_at));
    const std::vector<double> input = noisy_values<double>(rows * width + 1, ctx.rank(), round);
    std::vector<double> result(static_cast<std::size_t>(received_at.back()) + 1);
    MPI_Alltoallv(input.data(), sent.data(), sent_at.data(), MPI_DOUBLE, result.data(),
                  received.data(), received_at.data(), MPI_DOUBLE, MPI_COMM_WORLD);

    const bool is_plain = pick(shared, 2) == 0;
    const int spare = pick(own, 3);
    const Geometry from =
        in.place({rows, row[1], row[2]}, is_plain ? plain : random_placement(own));
    Geometry to = out.place({received_at.back() / width + spare, row[1], row[2]},
                            is_plain ? plain : random_placement(own));
    in.expect(from, input.data());
    in.upload();
    out.upload();
    call_uneven(ctx, collective, out.view(to), receive, in.view(from), send, root, config);
    ctx.fence(Exec());

    CAPTURE(traits.name, round);
    for (std::size_t r = 0; r < size; ++r)
      REQUIRE(static_cast<int>(receive[r]) * width == received[r]);
    to.extents[0] -= spare;
    out.expect(to, result.data());
    REQUIRE(out.wrong() == 0);
    REQUIRE(in.wrong() == 0);
  }
}

}  // namespace

TEST_CASE("the collectives with uneven blocks agree with MPI in random calls") {
  const Context usual = make_context(32 * mebibyte);
  const Context through_mpi(MPI_COMM_WORLD, {32 * mebibyte, 60, 1, mebibyte});
  for (const Collective collective : uneven_collectives) {
    check_uneven_calls(usual, collective, sized(32, 8));
    check_uneven_calls(through_mpi, collective, sized(8, 4));
  }
}

TEST_CASE("uneven blocks that Linux copies agree with MPI in random calls") {
  if (on_gpu) SKIP("a GPU's views are not copied by Linux");
  const Context ctx(MPI_COMM_WORLD, {.heap_bytes = 32 * mebibyte, .single_copy = true});
  if (!ctx.all_are_peers()) SKIP("needs all ranks to be peers");
  auto& tuning = Irida::Impl::RuntimeState::of(ctx.impl_state()).workspace.tuning;
  tuning.single_copy_bytes = 1;
  tuning.bytes_per_channel = 4 << 10;
  for (const Collective collective : uneven_collectives)
    check_uneven_calls(ctx, collective, sized(32, 8), true);
}

TEST_CASE("a CPU sends short uneven blocks with their counts, if every rank's are short") {
  if (on_gpu) SKIP("the hosts do not touch a GPU's blocks");
  const Context ctx = make_context();
  if (!ctx.all_are_peers()) SKIP("needs all ranks to be peers");
  const Irida::Impl::Workspace& workspace =
      Irida::Impl::RuntimeState::of(ctx.impl_state()).workspace;
  const Irida::Impl::Channel channel(workspace, 0, {});
  const auto size = static_cast<std::size_t>(ctx.size());
  const int last = ctx.size() - 1;
  constexpr std::size_t limit = Irida::Impl::max_carried_bytes / sizeof(int);

  for (const Collective collective : uneven_collectives) {
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
    for (const std::size_t rows_of_last : {limit, limit + 1}) {
      // A block has one row, except the last rank's for itself, which ends its input.
      const auto rows = [&](int from, int to) -> std::size_t {
        if (!traits.sends(from, to, last)) return 0;
        if (from != last || (traits.split_in && to != last)) return 1;
        return traits.split_in ? rows_of_last - (size - 1) : rows_of_last;
      };
      Counts send(size), receive(size);
      std::vector<int> expected;
      for (int r = 0; r < ctx.size(); ++r) {
        send[static_cast<std::size_t>(r)] = rows(ctx.rank(), r);
        for (std::size_t row = 0; row < rows(r, ctx.rank()); ++row)
          expected.push_back(sample(r, (traits.split_in ? ctx.rank() : 0) + static_cast<int>(row)));
      }
      const Kokkos::View<int*> out("out", expected.size());
      const Kokkos::View<int*> in("in", traits.split_in ? rows_of_last : rows(ctx.rank(), last));
      fill(in, ctx.rank());
      const std::uint64_t before = channel.head().handshakes;
      call_uneven(ctx, collective, out, receive, in, send, last);

      CAPTURE(traits.name, rows_of_last);
      CHECK((channel.head().handshakes == before + 1) == (rows_of_last == limit));
      const auto result = on_host(out);
      CHECK(std::equal(expected.begin(), expected.end(), result.data()));
    }
  }
}

TEST_CASE("an output that is too short is an error on all ranks, which can then try again",
          "[sets_max_peers]") {
  for (const int max_peers : {0, 1}) {
    const Context ctx(MPI_COMM_WORLD, {.heap_bytes = mebibyte, .max_peers = max_peers});
    const auto size = static_cast<std::size_t>(ctx.size());
    const int last = ctx.size() - 1;
    for (const Collective collective : uneven_collectives) {
      const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
      const std::size_t needed = traits.split_out ? 3 * size : 3;
      const Counts send(size, 3);
      Counts receive(size);
      const Kokkos::View<int*> in("in", traits.split_in ? 3 * size : 3);
      Kokkos::View<int*> out("out", needed - (ctx.rank() == last ? 1 : 0));
      fill(in, ctx.rank());
      const auto call = [&] { call_uneven(ctx, collective, out, receive, in, send, last); };

      check_mentions(error_of<Irida::OutputTooSmall>(call),
                     {traits.name,
                      "rank " + std::to_string(last) + " would receive " + std::to_string(needed)});
      const bool has_out = !traits.to_root || ctx.rank() == last;
      if (traits.split_out && has_out) CHECK(receive == send);
      CHECK(wrong_sums(out, 0, 0) == 0);
      Kokkos::realloc(out, needed);
      call();
      if (has_out)
        CHECK(on_host(out)(needed - 1) == sample(last, (traits.split_in ? 3 * ctx.rank() : 0) + 2));
    }
  }
}

TEST_CASE("counts that do not fit the ranks or the input are refused") {
  const Context ctx = make_context();
  const auto size = static_cast<std::size_t>(ctx.size());
  const Kokkos::View<int*> in("in", size), out("out", size * size);
  Counts receive(size), too_many(size + 1);
  const auto refusal = [&](Collective collective, const auto& to, Counts& received,
                           const Counts& send) {
    // Each rank takes itself for the root, so that all refuse.
    return error_of<Irida::InvalidArgument>(
        [&] { call_uneven(ctx, collective, to, received, in, send, ctx.rank()); });
  };
  for (const Collective collective : uneven_collectives) {
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
    check_mentions(refusal(collective, in, receive, Counts(size, 1)), {traits.name, "overlap"});
    if (traits.split_out)
      check_mentions(refusal(collective, out, too_many, Counts(size, 1)), {"one for each"});
    if (!traits.split_in) continue;
    check_mentions(refusal(collective, out, receive, too_many), {"one for each"});
    check_mentions(refusal(collective, out, receive, Counts(size, 2)), {"add up to more"});
    check_mentions(refusal(collective, out, receive, Counts(size, ~std::size_t{0})),
                   {"add up to more"});
  }
  synchronize(ctx);
}

TEST_CASE("ranks that differ in the root or the row of an uneven collective get an error",
          "[sets_max_peers]") {
  require_ranks(2);
  const int odd = world_rank() == 1 ? 1 : 0;
  for (const int max_peers : {0, 1}) {
    for (const Collective collective : uneven_collectives) {
      const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
      const bool has_root = traits.from_root || traits.to_root;
      const Context ctx(MPI_COMM_WORLD, {mebibyte, 60, max_peers});
      const int width = has_root ? 2 : 2 + odd;
      const Kokkos::View<int**> in("in", ctx.size(), width), out("out", 100, width);
      Counts counts(static_cast<std::size_t>(ctx.size()), 1), received = counts;
      // These ranks pass both views, since each might be the root.
      const auto call = [&] {
        if (collective == Collective::GatherV)
          return Irida::gather_v(Exec(), ctx, out, received, in, odd);
        if (collective == Collective::ScatterV)
          return void(Irida::scatter_v(Exec(), ctx, out, in, counts, odd));
        call_uneven(ctx, collective, out, received, in, counts, 0);
      };
      check_mentions(error_of<Irida::Disagreement>(call),
                     {traits.name, has_root ? "root 1" : "(3)"});
    }
  }
}
