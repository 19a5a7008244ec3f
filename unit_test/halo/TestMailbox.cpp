#include <support/Arena.hpp>
#include <support/Launches.hpp>
#include <support/Mishaps.hpp>
#include <support/Replay.hpp>

namespace Mail {

using namespace Test;

/// 12 bytes, so that the links' rooms are not multiples of a power of two.
struct Item {
  int sender, link, value;
};

/// Random links that every rank knows, and rounds in which nothing fences: the kernels take the
/// round's number from device memory.
class Post {
 public:
  Post(const Context& ctx, int max_links, int max_capacity, Random& random) {
    std::vector<Irida::Link> links;
    std::vector<int> numbers;
    for (int rank = 0; rank < ctx.size(); ++rank) {
      for (int l = 0, count = pick(random, max_links + 1); l < count; ++l) {
        const Irida::Link link{pick(random, ctx.size()),
                               pick(random, 1 + max_capacity / (1 + 30 * pick(random, 2)))};
        if (rank == ctx.rank()) links.push_back(link);
        if (link.rank != ctx.rank()) continue;
        sources.push_back({rank, link.capacity});
        numbers.push_back(l);
      }
    }
    mail = Irida::Mailbox<Item>(ctx, links);
    m_expected = decltype(m_expected)("expected", sources.size());
    const auto mirror = Kokkos::create_mirror(m_expected);
    for (std::size_t s = 0; s < sources.size(); ++s)
      mirror(s) = {sources[s].rank, numbers[s], static_cast<int>(sources[s].capacity)};
    Kokkos::deep_copy(m_expected, mirror);
  }

  /// Negative where the sender sets none.
  KOKKOS_FUNCTION static int count_of(int sender, int link, int capacity, int round) {
    return sample(sender, link, round) % 3 == 0
               ? -1
               : static_cast<int>(noise(sender, link, round) % (capacity + 1));
  }

  void send(const Exec& exec) const {
    const Kokkos::View<int> round = m_round;
    const int me = world_rank();
    Kokkos::parallel_for(Range(exec, 0, 1), KOKKOS_LAMBDA(int) { ++round(); });
    const auto out = mail.send_begin(exec);
    Kokkos::parallel_for(
        Range(exec, 0, out.size() * workers), KOKKOS_LAMBDA(int i) {
          const int l = i / workers;
          const auto room = out(l);
          const int count = count_of(me, l, room.extent_int(0), round());
          for (int k = i % workers; k < (count < 0 ? room.extent_int(0) : count); k += workers)
            room(k) = {me, l, sample(out.rank(l), k, round())};
          if (i % workers == 0 && count >= 0) out.set_count(l, count);
        });
    mail.send_end(exec);
  }

  void receive(const Exec& exec) const {
    const Kokkos::View<int> round = m_round;
    const auto expected = m_expected;
    const Tally tally = wrong;
    const int me = world_rank();
    const auto in = mail.receive_begin(exec);
    Kokkos::parallel_for(
        Range(exec, 0, in.size() * workers), KOKKOS_LAMBDA(int i) {
          const int s = i / workers;
          const Item from = expected(s);
          const int count = count_of(from.sender, from.link, from.value, round());
          tally.count_if(in.rank(s) != from.sender ||
                         in(s).extent_int(0) != (count < 0 ? from.value : count));
          for (int k = i % workers; k < in(s).extent_int(0); k += workers) {
            const Item item = in(s)(k);
            tally.count_if(item.sender != from.sender || item.link != from.link ||
                           item.value != sample(me, k, round()));
          }
        });
    mail.receive_end(exec);
  }

  int rounds() const { return on_host(m_round)(); }

  static constexpr int workers = 32;
  Irida::Mailbox<Item> mail;
  std::vector<Irida::Link> sources;
  Tally wrong;

 private:
  Kokkos::View<int> m_round{"round"};
  Kokkos::View<Item*, Memory> m_expected;  ///< each source's sender, link and capacity
};

TEST_CASE("random links carry what their senders wrote, with counts that change") {
  const Context ctx = make_context(64 * mebibyte);
  Random random(21);
  for (int plan = 0; plan < sized(6, 2); ++plan) {
    const Post post(ctx, plan % 3 == 0 ? sized(150, 20) : 3,
                    plan % 3 == 1 ? sized(20'000, 900) : 600, random);
    REQUIRE(post.mail.sources().size() == post.sources.size());
    for (std::size_t s = 0; s < post.sources.size(); ++s) {
      REQUIRE(post.mail.sources()[s].rank == post.sources[s].rank);
      REQUIRE(post.mail.sources()[s].capacity == post.sources[s].capacity);
    }
    for (int round = 0; round < sized(20, 4); ++round) {
      skew(round);
      post.send(Exec());
      skew(round + 1);
      post.receive(Exec());
    }
    ctx.fence();
    CHECK(post.wrong.total() == 0);
  }
}

TEST_CASE("a rank that only sends cannot overwrite what a slow one reads") {
  require_ranks(2);
  const Context ctx = make_context();
  const Irida::Mailbox<int> mail(ctx, std::vector<Irida::Link>(ctx.rank() == 0 ? 1 : 0, {1, 100}));
  int wrong = 0;
  for (int round = 0; round < 6; ++round) {
    const auto out = mail.send_begin(Exec());
    Kokkos::parallel_for(
        Range(0, 100 * out.size()), KOKKOS_LAMBDA(int k) { out(0)(k) = sample(0, k, round); });
    mail.send_end(Exec());
    const auto in = mail.receive_begin(Exec());
    if (ctx.rank() == 1) {
      const Ints copy("copy", 100);
      delay(3000);
      Kokkos::parallel_for(Range(0, 100), KOKKOS_LAMBDA(int k) { copy(k) = in(0)(k); });
      wrong += wrong_samples(copy, 0, round);
    }
    mail.receive_end(Exec());
  }
  ctx.fence();
  CHECK(wrong == 0);
}

TEST_CASE("among peers, a GPU's round has two launches and no fence, and can be replayed",
          "[first_call]") {
  if (!can_replay) SKIP("on the host a round launches nothing");
  const Context ctx = make_peer_context();
  Random random(22);
  const Post post(ctx, 8, 3000, random);
  const auto round = [&](const Exec& exec) {
    post.send(exec);
    post.receive(exec);
  };
  const int replays = sized(51, 3);
  replay(replays, round);
  const ToolCounts counts = count_during([&] { round(Exec()); });
  ctx.fence();
  CHECK(std::pair(counts.own_launches, counts.fences) == std::pair(2, 0));
  CHECK(std::pair(post.rounds(), post.wrong.total()) == std::pair(replays + 1, 0));
}

/// A round on two links to the next rank, in which the last rank gives `count` for `link`. Returns
/// the error and the sizes that have arrived.
std::pair<std::string, std::array<int, 2>> round_with_count(const Context& ctx,
                                                            const Irida::Mailbox<int>& mail,
                                                            int link, int count) {
  const bool errs = ctx.rank() == ctx.size() - 1;
  const Ints sizes("sizes", 2);
  const std::string error = error_by_fence<Irida::InvalidArgument>(ctx, [&] {
    const auto out = mail.send_begin(Exec());
    Kokkos::parallel_for(
        Range(0, errs ? 1 : 0), KOKKOS_LAMBDA(int) { out.set_count(link, count); });
    mail.send_end(Exec());
    const auto in = mail.receive_begin(Exec());
    Kokkos::parallel_for(Range(0, 2), KOKKOS_LAMBDA(int s) { sizes(s) = in(s).extent_int(0); });
    mail.receive_end(Exec());
  });
  const auto found = on_host(sizes);
  return {error, {found(0), found(1)}};
}

TEST_CASE("a count that does not fit is named at both ends, and the mailbox goes on") {
  const Context ctx = make_context();
  const Irida::Mailbox<int> mail(ctx, {{next_rank(), 5}, {next_rank(), 7}});
  const bool sends = ctx.rank() == ctx.size() - 1, receives = ctx.rank() == 0;
  for (const int count : {6, -1}) {
    const auto [error, sizes] = round_with_count(ctx, mail, 0, count);
    if (sends || receives)
      check_mentions(error, {"Mailbox", Irida::Impl::text("count of ", count), "capacity is 5"});
    CHECK(sizes == std::array{receives ? 0 : 5, 7});
  }
  check_mentions(round_with_count(ctx, mail, 2, 1).first, {sends ? "link 2" : "nothing"});
  const auto [error, sizes] = round_with_count(ctx, mail, 1, 3);
  check_mentions(error, {"nothing"});
  CHECK(sizes == std::array{5, receives ? 3 : 7});
}

TEST_CASE("bad links and calls out of order are named, and the round goes on") {
  const Context ctx = make_context();
  const bool odd = ctx.rank() == ctx.size() - 1;
  const auto error_with = [&](Irida::Link link) {
    return error_of([&] { Irida::Mailbox<double>(ctx, {odd ? link : Irida::Link{0, 1}}); });
  };
  check_mentions(error_with({ctx.size(), 1}), {"Irida::Mailbox", "link 0 goes to rank"});
  check_mentions(error_with({0, -1}), {"negative"});
  check_mentions(error_with({0, std::int64_t{1} << 62}), {"1 PiB"});
  if (ctx.impl_state().all_are_peers())
    check_mentions(error_with({0, 1 << 22}), {"IRIDA_HEAP_SIZE"});
  check_mentions(error_of([] { Irida::Mailbox<int>().send_begin(Exec()); }), {"without a plan"});

  Random random(23);
  const Post post(ctx, 4, 50, random);
  const auto& mail = post.mail;
  check_mentions(error_of([&] { mail.send_end(Exec()); }),
                 {"out of order", "must be Irida::Mailbox::send_begin"});
  check_mentions(error_of([&] { mail.receive_begin(Exec()); }), {"out of order"});
  check_mentions(error_of([&] { mail.ready(); }), {"out of order"});
  post.send(Exec());
  check_mentions(error_of([&] { mail.receive_end(Exec()); }),
                 {"must be Irida::Mailbox::receive_begin"});
  check_mentions(error_of([&] { mail.send_begin(Exec()); }), {"out of order"});
  post.receive(Exec());
  post.send(Exec());
  post.receive(Exec());
  ctx.fence();
  CHECK(post.wrong.total() == 0);
}

}  // namespace Mail
