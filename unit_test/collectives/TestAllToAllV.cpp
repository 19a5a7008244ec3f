#include <support/Arena.hpp>

#include <numeric>

using namespace Test;
using Counts = std::vector<std::size_t>;

namespace {

void check_random_calls(const Context& ctx, int rounds) {
  const auto size = static_cast<std::size_t>(ctx.size());
  Arena<double> in(ctx, 130'000 * size), out(ctx, 130'000 * size);
  Random shared(5), own(noise(ctx.rank(), 5));
  for (int round = 0; round < rounds; ++round) {
    const bool large = round % 8 == 7;
    const Extents row{1, large ? 1 : 1 + pick(shared, 3), large ? 1 : 1 + pick(shared, 2)};
    const auto width = static_cast<int>(size_of(row));
    const int silent =
        pick(shared, std::int64_t{2} * ctx.size());  // sends and receives nothing, if it is a rank
    const Irida::CollectiveConfig config{.tile_bytes = round % 3 == 0 ? 700U : 0U};

    int max_rows = round % 2 == 0 ? 4 : 400;
    if (large) max_rows = sized(30'000, 3000);

    Counts send(size), receive(size, 99);
    std::vector<int> sent, received(size), sent_at{0}, received_at{0};
    for (std::size_t r = 0; r < size; ++r) {
      const bool nothing =
          ctx.rank() == silent || static_cast<int>(r) == silent || pick(own, 4) == 0;
      send[r] = nothing ? 0 : static_cast<std::size_t>(pick(own, max_rows));
      sent.push_back(static_cast<int>(send[r]) * width);
    }
    MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::partial_sum(sent.begin(), sent.end(), std::back_inserter(sent_at));
    std::partial_sum(received.begin(), received.end(), std::back_inserter(received_at));
    const std::vector<double> input = noisy_values<double>(sent_at.back() + 1, ctx.rank(), round);
    std::vector<double> result(static_cast<std::size_t>(received_at.back()) + 1);
    MPI_Alltoallv(input.data(), sent.data(), sent_at.data(), MPI_DOUBLE, result.data(),
                  received.data(), received_at.data(), MPI_DOUBLE, MPI_COMM_WORLD);

    const bool zero_copy = pick(shared, 2) == 0;
    const int spare = pick(own, 3);
    const Geometry from = in.place({sent_at.back() / width, row[1], row[2]},
                                   zero_copy ? Placement{} : random_placement(own));
    Geometry to = out.place({received_at.back() / width + spare, row[1], row[2]},
                            zero_copy ? Placement{} : random_placement(own));
    in.expect(from, input.data());
    in.upload();
    out.upload();
    Irida::all_to_all_v(Exec(), ctx, out.view(to), receive, in.view(from), send, config);
    ctx.fence(Exec());

    CAPTURE(round);
    for (std::size_t r = 0; r < size; ++r)
      REQUIRE(static_cast<int>(receive[r]) * width == received[r]);
    to.extents[0] -= spare;
    out.expect(to, result.data());
    REQUIRE(out.wrong() == 0);
    REQUIRE(in.wrong() == 0);
  }
}

}  // namespace

TEST_CASE("all_to_all_v agrees with MPI in random calls") {
  check_random_calls(make_context(32 * mebibyte), sized(64, 16));
  check_random_calls(Context(MPI_COMM_WORLD, {32 * mebibyte, 60, 1, mebibyte}), sized(16, 8));
}

TEST_CASE("an output that is too short is an error on all ranks, which can then try again",
          "[sets_max_peers]") {
  for (const int max_peers : {0, 1}) {
    const Context ctx(MPI_COMM_WORLD, {.heap_bytes = mebibyte, .max_peers = max_peers});
    const auto size = static_cast<std::size_t>(ctx.size());
    const Counts send(size, 3);
    Counts receive(size);
    const Kokkos::View<int*> in("in", 3 * size);
    Kokkos::View<int*> out("out", 3 * size - (ctx.rank() == ctx.size() - 1 ? 1 : 0));
    fill(in, ctx.rank());
    const auto call = [&] { Irida::all_to_all_v(Exec(), ctx, out, receive, in, send); };

    check_mentions(error_of<Irida::InvalidArgument>(call),
                   {"all_to_all_v", "rank " + std::to_string(size - 1) + " would receive " +
                                        std::to_string(3 * size)});
    CHECK(receive == send);
    CHECK(wrong_sums(out, 0, 0) == 0);
    Kokkos::realloc(out, std::reduce(receive.begin(), receive.end()));
    call();
    CHECK(on_host(out)(3 * size - 1) == sample(ctx.size() - 1, 3 * ctx.rank() + 2));
  }
}

TEST_CASE("counts that do not fit the ranks or the input are refused") {
  const Context ctx = make_context();
  const auto size = static_cast<std::size_t>(ctx.size());
  const Kokkos::View<int*> in("in", size), out("out", 10 * size);
  Counts receive(size);
  const auto refusal = [&](const auto& to, const Counts& send) {
    return error_of<Irida::InvalidArgument>(
        [&] { Irida::all_to_all_v(Exec(), ctx, to, receive, in, send); });
  };
  check_mentions(refusal(out, Counts(size + 1)), {"one for each"});
  check_mentions(refusal(out, Counts(size, 2)), {"add up to more"});
  check_mentions(refusal(out, Counts(size, ~std::size_t{0})), {"add up to more"});
  check_mentions(refusal(in, Counts(size, 1)), {"overlap"});
  synchronize(ctx);
}
