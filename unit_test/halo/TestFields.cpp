// Fields with their own axes and staggering, lists of them, and calls along one axis.

#include <support/GridArray.hpp>
#include <support/Launches.hpp>
#include <support/Mishaps.hpp>

#include <optional>

namespace GridFields {

using namespace Test;

constexpr int all_axes = -1;

/// A global grid, from which any rank can tell what every entry of every rank stands for.
struct GlobalGrid {
  struct Entry {
    int rank;
    Index index;
  };
  struct Kind {
    Index components;
    std::vector<bool> staggered;
  };

  GlobalGrid(int dimensions, int max_cells, Random& random)
      : axes(dimensions),
        ranks(random_grid(world_size(), axes, random)),
        corners(pick(random, 2) == 0),
        first_fastest(pick(random, 2) == 0) {
    const bool has_staggering = pick(random, 4) != 0;
    kinds.resize(static_cast<std::size_t>(
        pick(random, 8) == 0 && max_cells < 10 ? 27 : 1 + pick(random, 3)));
    for (Kind& kind : kinds) {
      kind.components = random_components(axes, random);
      for (int d = 0; d < axes; ++d)
        kind.staggered.push_back(has_staggering && pick(random, 2) == 0);
    }
    for (int d = 0; d < axes; ++d) {
      periodic[d] = pick(random, 2) == 0;
      width[d] = pick(random, 3);
      // Without ghosts or staggering along an axis, a rank may own nothing.
      const int fewest = width[d] + (has_staggering ? 1 : 0);
      starts[d] = {0};
      for (int r = 0; r < ranks[d]; ++r)
        starts[d].push_back(starts[d].back() + fewest + pick(random, max_cells));
    }
  }

  std::array<int, 3> place_of(int rank) const {
    std::array<int, 3> place{};
    for (int step = 0; step < axes; ++step) {
      const int d = first_fastest ? step : axes - 1 - step;
      place[d] = rank % ranks[d];
      rank /= ranks[d];
    }
    return place;
  }
  int rank_at(const std::array<int, 3>& place) const {
    int rank = 0;
    while (place_of(rank) != place) ++rank;
    return rank;
  }
  std::int64_t cells(int rank, int d) const {
    return starts[d][place_of(rank)[d] + 1] - starts[d][place_of(rank)[d]];
  }
  Index extents(int rank, const Kind& kind) const {
    Index result = kind.components;
    for (int d = 0; d < axes; ++d)
      result[d] = cells(rank, d) + 2 * width[d] + (kind.staggered[d] ? 1 : 0);
    return result;
  }

  /// The entry that a gather along `axis` copies to this one, if any.
  std::optional<Entry> owner(const Kind& kind, int rank, Index index, int axis) const {
    std::array<int, 3> place = place_of(rank);
    int ghost_axes = 0;
    for (int d = 0; d < axes; ++d) {
      if (axis != all_axes && d != axis) continue;
      const std::int64_t all = starts[d].back();
      std::int64_t global = starts[d][place[d]] + index[d] - width[d];
      const bool is_last_face = kind.staggered[d] && !periodic[d] && global == all;
      if (is_last_face ? place[d] == ranks[d] - 1
                       : global >= starts[d][place[d]] && global < starts[d][place[d] + 1])
        continue;
      ++ghost_axes;
      if (!periodic[d] && !is_last_face && (global < 0 || global >= all)) return std::nullopt;
      if (periodic[d]) global = (global + all) % all;
      place[d] = 0;
      while (place[d] + 1 < ranks[d] && starts[d][place[d] + 1] <= global) ++place[d];
      index[d] = global - starts[d][place[d]] + width[d];
    }
    if (ghost_axes == 0 || (ghost_axes > 1 && !corners)) return std::nullopt;
    return Entry{rank_at(place), index};
  }

  template <int Dimensions>
  Irida::HaloConfig<Dimensions> config(bool gives_cells) const {
    Irida::HaloConfig<Dimensions> result{.corners = corners,
                                         .rank_order = first_fastest
                                                           ? Irida::RankOrder::FirstFastest
                                                           : Irida::RankOrder::LastFastest};
    for (int d = 0; d < axes; ++d) {
      result.ranks[d] = ranks[d];
      result.periodic[d] = periodic[d];
      result.width[d] = width[d];
      if (gives_cells) result.cells[d] = cells(world_rank(), d);
    }
    return result;
  }

  int axes;
  std::array<int, grid_array_rank> ranks;
  bool corners;
  bool first_fastest;
  std::array<bool, 3> periodic{};
  std::array<int, 3> width{};
  std::array<std::vector<std::int64_t>, 3> starts;
  std::vector<Kind> kinds;
};

using Array = GridArray<std::int64_t>;

template <int Dimensions>
void call(const Irida::Halo<Dimensions>& halo, const std::vector<Array::GridField>& fields,
          bool scatters, int axis, bool in_parts) {
  const auto make = [&](const auto&... along) {
    if (!in_parts)
      return scatters ? halo.scatter(Exec(), along..., Irida::Sum{}, fields)
                      : halo.gather(Exec(), along..., fields);
    scatters ? halo.scatter_begin(Exec(), along..., Irida::Sum{}, fields)
             : halo.gather_begin(Exec(), along..., fields);
    while (!halo.ready()) {
    }
    scatters ? halo.scatter_end(Exec(), along..., Irida::Sum{}, fields)
             : halo.gather_end(Exec(), along..., fields);
  };
  axis == all_axes ? make() : make(Irida::Axis{axis});
}

/// A scatter adds each ghost to the entry that a gather copies it from, and so is its adjoint.
void expect(const GlobalGrid& grid, int f, Array& array, bool scatters, int axis, int round) {
  const GlobalGrid::Kind& kind = grid.kinds[static_cast<std::size_t>(f)];
  const int me = world_rank();
  for (int rank = scatters ? 0 : me; rank < (scatters ? world_size() : me + 1); ++rank) {
    for_each_index(grid.extents(rank, kind), [&](const Index& index) {
      const std::optional<GlobalGrid::Entry> owner = grid.owner(kind, rank, index, axis);
      if (!owner) return;
      if (!scatters) array.expected(index) = sample_at(100 * f + owner->rank, owner->index, round);
      if (scatters && owner->rank == me)
        array.expected(owner->index) += sample_at(100 * f + rank, index, round);
    });
  }
}

template <int Dimensions>
void check_random_grid(const Context& ctx, int max_cells, Random& random) {
  const GlobalGrid grid(Dimensions, max_cells, random);
  CAPTURE(Dimensions, grid.ranks, grid.periodic, grid.width, grid.corners, grid.first_fastest,
          grid.starts);
  // In half of the cases, the ranks have different layouts.
  const int seed = pick(random, 1 << 30);
  Random own(noise(seed % 2 == 0 ? 0 : ctx.rank(), seed));
  std::vector<Array> arrays;
  std::vector<Array::GridField> fields;
  fields.reserve(grid.kinds.size());
  for (const GlobalGrid::Kind& kind : grid.kinds)
    fields.push_back(
        arrays.emplace_back(Dimensions, grid.extents(ctx.rank(), kind), own).field(kind.staggered));
  const Irida::Halo<Dimensions> halo(ctx, grid.config<Dimensions>(pick(random, 2) == 0), fields);

  for (int round = 0; round < 4; ++round) {
    const bool scatters = round % 2 == 1;
    const int axis = pick(random, 2) == 0 ? all_axes : pick(random, Dimensions);
    CAPTURE(round, axis);
    for (int f = 0; f < std::ssize(arrays); ++f)
      arrays[f].write(
          [&](const Index& index) { return sample_at(100 * f + ctx.rank(), index, round); });
    skew(round);
    call(halo, fields, scatters, axis, pick(own, 2) == 0);
    ctx.fence();
    for (int f = 0; f < std::ssize(arrays); ++f) {
      CAPTURE(f, grid.kinds[f].staggered);
      expect(grid, f, arrays[f], scatters, axis, round);
      REQUIRE(arrays[f].wrong() == 0);
    }
  }
}

TEST_CASE("fields with any axes and staggering agree with the global grid, along one axis or all") {
  const Context ctx = make_context(32 * mebibyte);
  Random random(11);
  for (int round = 0; round < sized(8, 2); ++round) {
    check_random_grid<1>(ctx, 6, random);
    check_random_grid<2>(ctx, round == 0 ? sized(40, 5) : 5, random);
    check_random_grid<3>(ctx, 3, random);
  }
}

TEST_CASE("a staggered face of many chunks is exact") {
  const Context ctx = make_context();
  const int n = sized(70, 24);
  using Cube = Kokkos::View<int***, Memory>;
  const Cube cells("cells", 4, n + 2, n + 2), faces("faces", 5, n + 2, n + 2);
  const auto staggered = Irida::field(faces, {.staggered = {true, false, false}});
  const Irida::Halo<3> halo(
      ctx, {.ranks = {ctx.size(), 1, 1}, .periodic = {true, false, false}, .cells = {2, n, n}},
      cells, staggered);
  const auto value = [&](int rank, int i, int j, int k) {
    return sample(rank, (i * 100 + j) * 100 + k);
  };
  for (const Cube& u : {cells, faces}) {
    const auto mirror = Kokkos::create_mirror(u);
    for_each_index({u.extent_int(0), n + 2, n + 2, 1, 1}, [&](const Index& at) {
      mirror(at[0], at[1], at[2]) = value(ctx.rank(), at[0], at[1], at[2]);
    });
    Kokkos::deep_copy(u, mirror);
  }
  halo.gather(Exec(), Irida::Axis{0}, cells, staggered);
  ctx.fence();
  for (const Cube& u : {cells, faces}) {
    const auto found = on_host(u);
    int wrong = 0;
    for_each_index({u.extent_int(0), n + 2, n + 2, 1, 1}, [&](const Index& at) {
      const int step = (static_cast<int>(at[0]) + 1) / 2 - 1;
      wrong += found(at[0], at[1], at[2]) == value(next_rank(step), at[0] - 2 * step, at[1], at[2])
                   ? 0
                   : 1;
    });
    CHECK(wrong == 0);
  }
}

TEST_CASE("a field that is described wrongly is refused by name") {
  const Context ctx = make_context();
  const Kokkos::View<int***, Memory> u("u", 5, 6, 8);
  const Irida::HaloConfig<2> config{.ranks = {ctx.size(), 1}, .cells = {4, 6}};
  const auto error_with = [&](const Irida::FieldOptions& options) {
    return error_of<Irida::InvalidArgument>(
        [&] { Irida::Halo<2>(ctx, config, Irida::field(u, options)); });
  };
  check_mentions(error_with({}), {"\"u\" of extents (5, 6, 8) does not fit", "(6, 8)"});
  check_mentions(error_with({.axes = {1}}), {"names 1 axes"});
  check_mentions(error_with({.axes = {1, 1}}), {"dimension 1 for axis 1"});
  check_mentions(error_with({.axes = {1, 3}}), {"dimension 3 for axis 1"});
  check_mentions(error_with({.axes = {1, 2}, .staggered = {false, true}}), {"(5, 6, 8)", "(6, 9)"});
  check_mentions(error_with({.axes = {1, 2}, .staggered = {false, false, true}}), {"3 entries"});
  const auto good = Irida::field(u, {.axes = {1, 2}});
  check_mentions(
      error_of([&] { Irida::Halo<2>(ctx, config, std::vector<decltype(u)::non_const_type>{}); }),
      {"at least one field"});
  check_mentions(
      error_of([&] { Irida::Exchange(ctx, {}, Irida::field(u, {.staggered = {true}})); }),
      {"only a Halo"});

  const Irida::Halo<2> halo(ctx, config, good);
  const Kokkos::View<int**, Memory> faces("faces", 7, 8);
  check_mentions(error_of([&] { halo.gather(Exec(), Irida::field(faces, {.staggered = {true}})); }),
                 {"no field of the plan"});
  check_mentions(error_of([&] { halo.gather(Exec(), Irida::Axis{2}, good); }), {"no axis 2"});
  check_mentions(error_of([&] { halo.ready(); }), {"ready", "no call"});
  halo.gather_begin(Exec(), Irida::Axis{0}, good);
  check_mentions(error_of([&] { halo.gather_end(Exec(), Irida::Axis{1}, good); }), {"its axis"});
  halo.gather_end(Exec(), Irida::Axis{0}, good);
  check_works(ctx);
}

TEST_CASE("a heap with room for twice the ghosts serves all but the calls along one axis") {
  const Kokkos::View<int***, Memory> u("u", 6, 6, 500);
  constexpr std::size_t ghosts = 4 * 2 * 2 * 500 * sizeof(int);
  const Context ctx = make_context(ghosts * 22 / 10);
  if (ctx.size() == 1 || !ctx.impl_state().all_are_peers()) SKIP("needs inboxes for other ranks");
  const Irida::Halo<2> halo(
      ctx, {.ranks = {ctx.size(), 1}, .periodic = {true, true}, .width = {2, 2}}, u);
  check_mentions(error_of<Irida::OutOfMemory>([&] { halo.gather(Exec(), Irida::Axis{0}, u); }),
                 {"one axis", "IRIDA_HEAP_SIZE"});
  fill(Kokkos::subview(u, 2, 3, Kokkos::ALL), ctx.rank());
  halo.gather(Exec(), u);
  ctx.fence();
  CHECK(wrong_samples(Kokkos::subview(u, 4, 3, Kokkos::ALL), next_rank()) == 0);
}

TEST_CASE("ready() is false until the neighbour has begun", "[sets_max_peers]") {
  if (world_size() != 2) SKIP("needs 2 ranks");
  // A GPU's end does not wait for peers.
  for (int max_peers = on_gpu ? 1 : 0; max_peers < 2; ++max_peers) {
    const Context ctx = context_with(max_peers);
    const Row row(ctx);
    const Irida::Mailbox<int> mail(ctx, {{next_rank(), 1}});
    const auto begin = [&] {
      row.write(1);
      row.halo.gather_begin(Exec(), row.u);
      mail.send_begin(Exec());
      mail.send_end(Exec());
    };
    if (ctx.rank() == 0) {
      begin();
      CHECK(!row.halo.ready());
      CHECK(!mail.ready());
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (ctx.rank() == 1) begin();
    while (!row.halo.ready() || !mail.ready()) {
    }
    row.halo.gather_end(Exec(), row.u);
    mail.receive_begin(Exec());
    mail.receive_end(Exec());
    ctx.fence();
    CHECK(row.wrong_ghosts(1) == 0);
  }
}

TEST_CASE("an Exchange takes exports, or imports on some ranks and exports on others") {
  const Context ctx = make_context();
  constexpr int owned = 20;
  // Entry owned + n of each rank is a ghost of entry 3 * n % owned on the rank that is n further
  // on.
  for (const int exporters : {ctx.size(), ctx.size() / 2}) {
    const auto is_listed = [&](int owner, int holder) {
      return owner < exporters || holder >= exporters;
    };
    std::vector<Irida::Export> exports;
    std::vector<Irida::Import> imports;
    for (int n = 0; n < 12; ++n) {
      const int step = n % ctx.size();
      exports.push_back({.from = 3 * n % owned, .rank = next_rank(-step), .to = owned + n});
      if (next_rank(step) >= exporters)
        imports.push_back({next_rank(step), 3 * n % owned, owned + n});
    }
    const Kokkos::View<int**, Memory> x("x", 2, owned + 12);
    const auto entries = Irida::field(x, {.axes = {1}});
    const Irida::Exchange exchange = ctx.rank() < exporters
                                         ? Irida::Exchange(ctx, exports, entries)
                                         : Irida::Exchange(ctx, imports, entries);
    fill(Kokkos::subview(x, 1, Kokkos::ALL), ctx.rank());
    exchange.gather(Exec(), entries);
    ctx.fence();
    const auto found = on_host(x);
    for (int n = 0; n < 12; ++n) {
      const int owner = next_rank(n % ctx.size());
      CHECK(found(1, owned + n) == (is_listed(owner, ctx.rank()) ? sample(owner, 3 * n % owned)
                                                                 : sample(ctx.rank(), owned + n)));
    }
  }
  const Ints x("x", 4);
  const auto error_with = [&](const std::vector<Irida::Export>& exports) {
    return error_of<Irida::InvalidArgument>([&] { Irida::Exchange(ctx, exports, x); });
  };
  check_mentions(error_with({{4, 0, 1}}), {"export 0 is from entry 4"});
  check_mentions(error_with({{0, next_rank(), 4}}), {"exports to entry 4"});
  check_mentions(error_with({{0, next_rank(), 3}, {1, next_rank(), 3}}), {"entry 3", "one owner"});
}

TEST_CASE("a plan takes four collective rounds, and a call none") {
  const Context ctx = make_context();
  const Ints x("x", 6), y("y", 6);
  const Kokkos::View<std::int64_t, Memory> count("count");
  const std::int64_t here = 6 * ctx.rank(), there = 6 * next_rank();
  Irida::Halo<1> halo;
  Irida::Exchange exchange;
  Irida::Mailbox<int> mail;
  Irida::Migration migration;
  Irida::Redistribution<1> shift;
  // From the second time on, the heap also takes back what the earlier plans had.
  for (int time = 0; time < 2; ++time) {
    const std::array rounds{
        collective_rounds_of(ctx, [&] { halo = Irida::Halo<1>(ctx, {.ranks = {ctx.size()}}, x); }),
        collective_rounds_of(ctx,
                             [&] {
                               exchange = Irida::Exchange(
                                   ctx, std::vector<Irida::Import>{{next_rank(), 0, 5}}, x);
                             }),
        collective_rounds_of(ctx, [&] { mail = Irida::Mailbox<int>(ctx, {{next_rank(), 3}}); }),
        collective_rounds_of(ctx, [&] { migration = Irida::Migration(ctx, {next_rank()}, 3, x); }),
        collective_rounds_of(ctx, [&] {
          shift = Irida::Redistribution<1>(ctx, {{there}, {there + 6}}, {{here}, {here + 6}}, y, x);
        })};
    for (const std::uint64_t each : rounds) CHECK(each == 4);
  }
  CHECK(collective_rounds_of(ctx, [&] {
          halo.gather(Exec(), x);
          exchange.scatter(Exec(), Irida::Sum{}, x);
          mail.send_begin(Exec());
          mail.send_end(Exec());
          mail.receive_begin(Exec());
          mail.receive_end(Exec());
          migration.move(Exec(), count, y, x);
          shift.forward(Exec(), y, x);
          Irida::send_receive(Exec(), ctx, y, next_rank(-1), x, next_rank());
          ctx.fence();
        }) == 0);
}

}  // namespace GridFields
