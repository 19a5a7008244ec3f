#include <support/Arena.hpp>

using namespace Test;

namespace {

struct Triple {
  char letters[3];
};

enum class Transfer { Put, Get, Copy, PutByOneThread, GetByOneThread };
constexpr std::array all_transfers{Transfer::Put, Transfer::Get, Transfer::Copy,
                                   Transfer::PutByOneThread, Transfer::GetByOneThread};

template <class To, class From>
void transfer(const Irida::DeviceContext& dev, Transfer how, const To& to, const From& from) {
  const int next = next_rank();
  const int previous = next_rank(-1);
  Kokkos::parallel_for(
      Teams(1, Kokkos::AUTO, on_gpu ? 4 : 1), KOKKOS_LAMBDA(const Member& team) {
        if (how == Transfer::Put) dev.put(team, to, from, next);
        if (how == Transfer::Get) dev.get(team, to, from, previous);
        if (how == Transfer::Copy) dev.copy(team, to, next, from, previous);
        Kokkos::single(Kokkos::PerTeam(team), [&] {
          if (how == Transfer::PutByOneThread) dev.put(to, from, next);
          if (how == Transfer::GetByOneThread) dev.get(to, from, previous);
        });
      });
}

template <class T>
void check_random_transfers(const Context& ctx) {
  Arena<T> source(ctx, 100'000), target(ctx, 100'000);
  Random random(Irida::Impl::type_hash<T>);
  for (int round = 0; round < sized(60, 10); ++round) {
    const Transfer how = all_transfers[static_cast<std::size_t>(round) % all_transfers.size()];
    const Extents extents =
        round % 2 == 0 ? Extents{1, 1, pick(random, sized(20'000, 1000))}
                       : Extents{pick(random, 9), 1 + pick(random, 9), 1 + pick(random, 70)};
    Placement from = random_placement(random), to = random_placement(random);
    from.symmetric |= how != Transfer::Put && how != Transfer::PutByOneThread;
    to.symmetric |= how != Transfer::Get && how != Transfer::GetByOneThread;

    const Geometry in = source.place(extents, from), out = target.place(extents, to);
    source.expect(in, noisy_values<T>(size_of(extents), ctx.rank(), round).data());
    source.upload();
    target.upload();
    synchronize(ctx);
    transfer(ctx.device(), how, target.view(out), source.view(in));
    synchronize(ctx);

    const int origin = next_rank(how == Transfer::Copy && ctx.size() > 1 ? -2 : -1);
    target.expect(out, noisy_values<T>(size_of(extents), origin, round).data());
    CAPTURE(sizeof(T), round);
    REQUIRE(target.wrong() == 0);
    REQUIRE(source.wrong() == 0);
  }
}

}  // namespace

TEST_CASE("loads and stores work in range, MDRange and team kernels", "[direct]") {
  const Context ctx = make_reaching_context();
  const Irida::SymmetricView<double**> u(ctx, "u", 19, 23);
  const auto dev = ctx.device();
  const int next = next_rank(), previous = next_rank(-1);
  Kokkos::parallel_for(
      Kokkos::MDRangePolicy<Exec, Kokkos::Rank<2>>({0, 0}, {19, 23}),
      KOKKOS_LAMBDA(int i, int j) { dev.store(&u(i, j), sample(dev.rank(), 23 * i + j), next); });
  Irida::barrier(Exec(), ctx);

  const Tally wrong;
  const bool next_is_peer = ctx.is_peer(next);
  Kokkos::parallel_for(
      Range(0, 19), KOKKOS_LAMBDA(int i) {
        wrong.count_if(u(i, 0) != sample(previous, 23 * i) || dev.is_peer(next) != next_is_peer ||
                       dev.is_peer(dev.size()));
      });
  Kokkos::parallel_for(
      Teams(19, Kokkos::AUTO), KOKKOS_LAMBDA(const Member& team) {
        const int i = team.league_rank();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, 23), [&](int j) {
          wrong.count_if(dev.load(&u(i, j), next) != sample(dev.rank(), 23 * i + j));
        });
      });
  CHECK(wrong.total() == 0);
  synchronize(ctx);
}

TEST_CASE("put, get and copy are bit-exact for any layouts and alignments", "[direct]") {
  const Context ctx = make_reaching_context();
  check_random_transfers<double>(ctx);
  check_random_transfers<float>(ctx);
  check_random_transfers<Triple>(ctx);
}

TEST_CASE("long copies arrive whole, with and without gaps", "[direct]") {
  const Context ctx = make_reaching_context(32 * mebibyte);
  const int length = sized(700'001, 70'001);
  const Irida::SymmetricView<int**, Kokkos::LayoutLeft> from(ctx, "from", length, 2),
      to(ctx, "to", length, 2);
  const Irida::SymmetricView<int**, Kokkos::LayoutRight> gaps(ctx, "gaps", length, 2);
  int round = 0;
  for (const Transfer how : {Transfer::Put, Transfer::Get, Transfer::Copy}) {
    const auto column = [](const auto& view) { return Irida::subview(view, Kokkos::ALL, 1); };
    const int origin = next_rank(how == Transfer::Copy ? -2 : -1);
    fill(column(from), ctx.rank(), ++round);
    synchronize(ctx);
    transfer(ctx.device(), how, column(to), column(from));
    transfer(ctx.device(), how, gaps, from);
    synchronize(ctx);
    CHECK(wrong_samples(column(to), origin, round) == 0);
    CHECK(wrong_samples(column(gaps), origin, round) == 0);
  }
}

TEST_CASE("put and get reach team scratch memory", "[direct]") {
  const Context ctx = make_reaching_context();
  const Irida::SymmetricView<int*> from(ctx, "from", 1001), to(ctx, "to", 1001);
  fill(from, ctx.rank());
  Irida::barrier(Exec(), ctx);
  using Scratch =
      Kokkos::View<int*, Exec::scratch_memory_space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  const auto dev = ctx.device();
  const int next = next_rank();
  Kokkos::parallel_for(
      Teams(1, Kokkos::AUTO).set_scratch_size(0, Kokkos::PerTeam(Scratch::shmem_size(1001))),
      KOKKOS_LAMBDA(const Member& team) {
        const Scratch tile(team.team_scratch(0), 1001);
        dev.get(team, tile, from, next);
        dev.put(team, to, tile, next);
      });
  synchronize(ctx);
  CHECK(wrong_samples(to, ctx.rank()) == 0);
}

TEST_CASE("an access that cannot be made touches nothing, and is reported once") {
  const Context ctx(MPI_COMM_WORLD,
                    {.heap_bytes = mebibyte, .max_peers = 1, .progress_thread = false});
  const Irida::SymmetricView<int*> u(ctx, "u", 8);
  const Kokkos::View<int*> plain("plain", 7);
  fill(u, ctx.rank());
  const auto dev = ctx.device();
  const int next = next_rank();
  const std::vector<std::string_view> errors{"out of range",   "not in this context's heap",
                                             "an extent is 8", "overlap",
                                             "out of range",   "not a peer"};
  for (int which = 0; which < (ctx.size() > 1 ? 6 : 5); ++which) {
    Kokkos::parallel_for(
        Range(0, 100), KOKKOS_LAMBDA(int) {
          if (which == 0) dev.store(&u(0), 5, dev.size());
          if (which == 1) dev.store(&plain(0), 5, dev.rank());
          if (which == 2) dev.put(u, plain, dev.rank());
          if (which == 3)
            dev.put(Irida::subview(u, Kokkos::pair(0, 4)), Irida::subview(u, Kokkos::pair(1, 5)),
                    dev.rank());
          if (which == 4) dev.atomic_fetch_add(&u(0), 1, -1);
          if (which == 5) plain(0) = dev.load(&u(0), next);
        });
    check_mentions(error_of<Irida::InvalidArgument>([&] { ctx.fence(Exec()); }),
                   {"DeviceContext::", errors[static_cast<std::size_t>(which)]});
    CHECK_NOTHROW(ctx.fence(Exec()));
  }
  CHECK(wrong_samples(u, ctx.rank()) == 0);
  CHECK(wrong_sums(plain, 0, 0) == 0);
}
