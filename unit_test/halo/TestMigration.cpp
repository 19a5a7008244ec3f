#include <support/Arena.hpp>
#include <support/Launches.hpp>
#include <support/Mishaps.hpp>
#include <support/Replay.hpp>

#include <functional>

namespace Particles {

using namespace Test;

using Ids = std::vector<std::int64_t>;
using DestinationOf = std::function<int(int rank, std::int64_t id)>;

struct Bytes {
  std::uint8_t values[3];
};

/// The rows of all ranks as lists of their ids, and this rank's as fields, all of whose elements
/// follow from the id.
class Swarm {
 public:
  Swarm(const std::vector<std::int64_t>& counts, std::int64_t rows, int tracers = 1)
      : m_tracers(static_cast<std::size_t>(tracers)) {
    for (const std::int64_t each : counts) {
      Ids& ids = m_all.emplace_back(static_cast<std::size_t>(each));
      std::iota(ids.begin(), ids.end(), std::int64_t{1'000'000} * std::ssize(m_all));
    }
    resize(rows);
    const Ids& mine = m_all[world_rank()];
    Kokkos::deep_copy(
        Kokkos::subview(id, std::pair(std::size_t{0}, mine.size())),
        Kokkos::View<const std::int64_t*, Kokkos::HostSpace>(mine.data(), mine.size()));
    Kokkos::deep_copy(count, std::ssize(mine));
    visit(true);
  }

  void resize(std::int64_t rows) {
    Kokkos::resize(id, rows);
    Kokkos::resize(destination, rows);
    Kokkos::resize(m_left, rows, 3);
    Kokkos::resize(m_right, rows, 3);
    Kokkos::resize(m_bytes, 2, rows);
    for (Ints& tracer : m_tracers) Kokkos::resize(tracer, rows);
  }

  template <class Use>
  auto with_fields(const Use& use) const {
    return use(m_left, id, Irida::field(m_bytes, {.axes = {1}}), m_tracers, m_right);
  }
  Irida::Migration plan(const Context& ctx, const std::vector<int>& neighbours,
                        std::int64_t capacity) const {
    return with_fields([&](const auto&... fields) {
      return Irida::Migration(ctx, neighbours, capacity, fields...);
    });
  }
  void move(const Irida::Migration& migration, const Exec& exec = Exec()) const {
    with_fields(
        [&](const auto&... fields) { migration.move(exec, count, destination, fields...); });
  }

  void aim(const DestinationOf& destination_of) const {
    const auto mirror = Kokkos::create_mirror(destination);
    const Ids& mine = m_all[world_rank()];
    for (std::size_t i = 0; i < mine.size(); ++i) mirror(i) = destination_of(world_rank(), mine[i]);
    Kokkos::deep_copy(destination, mirror);
  }

  /// What a move should do.
  void expect(const DestinationOf& destination_of) {
    std::vector<Ids> next(m_all.size());
    for (const bool stayers : {true, false}) {
      for (int rank = 0; rank < std::ssize(m_all); ++rank) {
        for (const std::int64_t each : m_all[rank]) {
          const int to = destination_of(rank, each);
          if (to >= 0 && (to == rank) == stayers) next[to].push_back(each);
        }
      }
    }
    m_all = next;
  }

  void check() const {
    const Ids& mine = m_all[world_rank()];
    REQUIRE(on_host(count)() == std::ssize(mine));
    REQUIRE(std::equal(mine.begin(), mine.end(), on_host(id).data()));
    REQUIRE(visit(false) == 0);
  }

  /// Writes the other fields from the ids, or counts the rows in which they differ.
  int visit(bool writes) const {
    const Tally wrong;
    const auto left = m_left;
    const auto right = m_right;
    const auto bytes = m_bytes;
    const auto ids = id;
    for (int t = 0; t < std::ssize(m_tracers); ++t) {
      const Ints tracer = m_tracers[t];
      Kokkos::parallel_for(
          Range(0, std::ssize(m_all[world_rank()])), KOKKOS_LAMBDA(int i) {
            const auto touch = [&](auto& element, int which) {
              const auto value = static_cast<std::remove_reference_t<decltype(element)>>(
                  sample(which, ids(i)) % 251);
              if (writes) element = value;
              wrong.count_if(element != value);
            };
            touch(tracer(i), 20 + t);
            for (int d = 0; d < 3 && t == 0; ++d) {
              touch(left(i, d), d);
              touch(right(i, d), 3 + d);
              touch(bytes(0, i).values[d], 6 + d);
              touch(bytes(1, i).values[d], 9 + d);
            }
          });
    }
    return wrong.total();
  }

  Kokkos::View<std::int64_t, Memory> count{"count"};
  Kokkos::View<std::int64_t*, Memory> id{"id", 0};
  Ints destination{"destination", 0};

 private:
  std::vector<Ids> m_all;
  Kokkos::View<double**, Kokkos::LayoutLeft, Memory> m_left{"left", 0, 3};
  Kokkos::View<float**, Kokkos::LayoutRight, Memory> m_right{"right", 0, 3};
  Kokkos::View<Bytes**, Kokkos::LayoutLeft, Memory> m_bytes{"bytes", 2, 0};
  std::vector<Ints> m_tracers;
};

int onwards(int rank, std::int64_t) {
  return (rank + 1) % world_size();
}

TEST_CASE("rows go where they are sent, in their order, among random neighbours") {
  const Context ctx = make_context(128 * mebibyte);
  Random random(31);
  for (int plan = 0; plan < sized(6, 3); ++plan) {
    const int max_rows = plan == 1 ? sized(40'000, 18'000) : 300;
    std::vector<std::int64_t> counts;
    std::vector<std::vector<int>> neighbours(static_cast<std::size_t>(ctx.size()));
    for (int rank = 0; rank < ctx.size(); ++rank) {
      counts.push_back(plan == 1 ? max_rows - pick(random, 999)
                                 : pick(random, 2) * pick(random, max_rows));
      neighbours[rank] = {rank, (rank + 1) % ctx.size()};
      for (int more = pick(random, 4); more > 0; --more)
        neighbours[rank].push_back(pick(random, ctx.size()));
    }
    const std::int64_t rows = std::reduce(counts.begin(), counts.end());
    Swarm swarm(counts, rows, plan == 2 ? 25 : 1);
    const Irida::Migration migration = swarm.plan(ctx, neighbours[ctx.rank()], 2 * max_rows);
    for (const int percent : {2, 0, 100, 40}) {
      CAPTURE(plan, percent);
      const auto destination_of = [&](int rank, std::int64_t id) {
        const std::uint64_t bits = noise(plan, id, percent);
        if (std::cmp_greater_equal(bits % 100, percent)) return rank;
        return bits / 100 % 10 == 0 ? -1 : neighbours[rank][bits / 1000 % neighbours[rank].size()];
      };
      swarm.aim(destination_of);
      skew(percent);
      swarm.move(migration);
      ctx.fence();
      swarm.expect(destination_of);
      swarm.check();
    }
  }
}

TEST_CASE("among peers a move does not fence, and can be replayed") {
  if (!can_replay) SKIP("graphs are captured from GPU streams");
  const Context ctx = make_peer_context();
  std::vector<std::int64_t> counts(static_cast<std::size_t>(ctx.size()));
  std::iota(counts.begin(), counts.end(), 100);
  Swarm swarm(counts, 200);
  const Irida::Migration migration = swarm.plan(ctx, {next_rank()}, 200);
  Kokkos::deep_copy(swarm.destination, next_rank());
  CHECK(count_during([&] { swarm.move(migration); }).fences == 0);
  const int replays = sized(20, 2);
  replay(replays, [&](const Exec& exec) { swarm.move(migration, exec); });
  ctx.fence();
  for (int moves = 0; moves <= replays; ++moves) swarm.expect(onwards);
  swarm.check();
}

TEST_CASE("after a bad destination or too many leavers, all rows stay and the arrivals come") {
  require_ranks(2);
  const Context ctx = make_context();
  Swarm swarm(std::vector<std::int64_t>(ctx.size(), 40), 200);
  const Irida::Migration migration = swarm.plan(ctx, {next_rank(), MPI_PROC_NULL}, 30);
  const auto check = [&]<class ErrorType>(const ErrorType&, const DestinationOf& of_first_rank,
                                          std::initializer_list<std::string_view> parts) {
    const auto some = [](int rank, std::int64_t id) {
      return rank != 0 && id % 8 == 0 ? onwards(rank, id) : rank;
    };
    swarm.aim(ctx.rank() == 0 ? of_first_rank : some);
    const std::string error = error_by_fence<ErrorType>(ctx, [&] { swarm.move(migration); });
    ctx.rank() == 0 ? check_mentions(error, parts) : check_mentions(error, {"nothing"});
    swarm.expect(some);
    swarm.check();
    CHECK(migration.rows_needed() == 0);
  };
  check(Irida::OutOfMemory(""), onwards, {"Migration", "40 rows go to rank 1", "capacity is 30"});
  for (const int bad : {-7, ctx.size(), ctx.size() > 2 ? 2 : 99}) {
    check(Irida::InvalidArgument(""),
          [=](int, std::int64_t id) { return id == 1'000'017 ? bad : -1; },
          {Irida::Impl::text("row 17 has the destination ", bad)});
  }
}

TEST_CASE("arrivals that do not fit are kept until the fields have grown") {
  require_ranks(2);
  const Context ctx = make_context();
  const auto to_first = [](int rank, std::int64_t id) {
    return rank == 1 && id % 2 == 0 ? 0 : rank;
  };
  for (const std::string_view way : {"finish", "move", "a later move"}) {
    CAPTURE(way);
    Swarm swarm(std::vector<std::int64_t>(ctx.size(), 40), 50);
    const Irida::Migration migration = swarm.plan(ctx, {next_rank(-1)}, 40);
    const auto finish = [&] {
      swarm.with_fields(
          [&](const auto&... fields) { migration.finish(Exec(), swarm.count, fields...); });
    };
    const auto error_in = [&](const auto& action) {
      return error_by_fence<Irida::OutOfMemory>(ctx, action);
    };
    swarm.aim(to_first);
    if (ctx.rank() == 0) {
      check_mentions(error_in([&] {
                       swarm.move(migration);
                       if (way == "a later move") swarm.move(migration);
                     }),
                     {"need 60 rows, but have 50"});
      CHECK(migration.rows_needed() == 60);
      check_mentions(error_in(finish), {"need 60 rows"});
      swarm.resize(migration.rows_needed());
      way == "move" ? swarm.move(migration) : finish();
    } else {
      swarm.move(migration);
    }
    // The neighbours are a move ahead by now, which must not overwrite the arrivals.
    swarm.expect(to_first);
    Kokkos::deep_copy(swarm.destination, ctx.rank());
    swarm.move(migration);
    ctx.fence();
    swarm.check();
    check_mentions(error_of<Irida::InvalidArgument>(finish), {"no move is unfinished"});
  }
}

TEST_CASE("a bad count, bad neighbours and bad fields are named") {
  const Context ctx = make_context();
  Swarm swarm(std::vector<std::int64_t>(ctx.size(), 10), 30);
  check_mentions(error_of([&] { swarm.plan(ctx, {ctx.size()}, 1); }),
                 {"Irida::Migration", "a neighbour is rank"});
  check_mentions(error_of([&] { swarm.plan(ctx, {}, -1); }), {"capacity is -1"});
  const Irida::Migration migration = swarm.plan(ctx, {next_rank()}, 10);
  check_mentions(
      error_of([&] { migration.move(Exec(), swarm.count, swarm.destination, swarm.id, swarm.id); }),
      {"overlaps"});
  check_mentions(error_of([&] { migration.move(Exec(), swarm.id, swarm.destination, swarm.id); }),
                 {"one element"});

  swarm.aim(onwards);
  if (ctx.rank() == 0) {
    Kokkos::deep_copy(swarm.count, 31);
    check_mentions(error_by_fence<Irida::InvalidArgument>(ctx, [&] { swarm.move(migration); }),
                   {"count is 31", "30 rows"});
    Kokkos::deep_copy(swarm.count, 10);
  }
  swarm.move(migration);
  ctx.fence();
  swarm.expect([](int rank, std::int64_t id) { return rank == 0 ? 0 : onwards(rank, id); });
  swarm.check();
}

}  // namespace Particles
