#include <support/GridArray.hpp>
#include <support/Launches.hpp>
#include <support/Mishaps.hpp>
#include <support/Replay.hpp>

namespace Boxes {

using namespace Test;

/// Divides `whole` among the ranks on a random grid, into parts that may be uneven or empty.
template <int Dimensions>
std::vector<Irida::Box<Dimensions>> random_division(const Irida::Box<Dimensions>& whole,
                                                    Random& random) {
  const auto grid = random_grid(world_size(), Dimensions, random);
  std::array<std::vector<std::int64_t>, Dimensions> cuts;
  for (int d = 0; d < Dimensions; ++d) {
    cuts[d] = {whole.begin[d], whole.end[d]};
    for (int r = 1; r < grid[d]; ++r)
      cuts[d].push_back(whole.begin[d] + pick(random, whole.end[d] - whole.begin[d] + 1));
    std::ranges::sort(cuts[d]);
  }
  std::vector<Irida::Box<Dimensions>> boxes(static_cast<std::size_t>(world_size()));
  for (int rank = 0; rank < world_size(); ++rank) {
    for (int d = 0, rest = rank; d < Dimensions; rest /= grid[d++]) {
      boxes[rank].begin[d] = cuts[d][rest % grid[d]];
      boxes[rank].end[d] = cuts[d][rest % grid[d] + 1];
    }
  }
  std::ranges::shuffle(boxes, random);
  return boxes;
}

/// A field that holds a box of a global array.
template <class T, int Dimensions>
struct Part {
  Part(const Irida::Box<Dimensions>& held, Index extents, Random& random)
      : box(held), array(Dimensions, with_box(extents), random) {}

  Index with_box(Index extents) const {
    for (int d = 0; d < Dimensions; ++d) extents[d] = box.end[d] - box.begin[d];
    return extents;
  }
  int global(Index index, int round) const {
    for (int d = 0; d < Dimensions; ++d) index[d] += box.begin[d];
    return sample_at(0, index, round);
  }
  void write(int round) {
    array.write([&](const Index& index) { return global(index, round); });
  }
  std::int64_t wrong(int round) {
    for_each_index(array.extents, [&](const Index& index) {
      array.expected(index) = static_cast<T>(global(index, round));
    });
    return array.wrong();
  }

  Irida::Box<Dimensions> box;
  GridArray<T> array;
};

template <class T, int Dimensions>
void check_random_boxes(const Context& ctx, int max_extent, Random& random) {
  Irida::Box<Dimensions> whole;
  for (int d = 0; d < Dimensions; ++d) {
    whole.begin[d] = pick(random, 20) - 10;
    whole.end[d] = whole.begin[d] + max_extent - pick(random, max_extent > 10 ? 5 : max_extent);
  }
  const Irida::Box<Dimensions> have = random_division(whole, random)[ctx.rank()];
  Irida::Box<Dimensions> want = random_division(whole, random)[ctx.rank()];
  const bool wants_overlap = pick(random, 4) == 0;
  if (wants_overlap && ctx.rank() % 2 == 0) want = whole;
  const Index components =
      max_extent > 10 ? Index{1, 1, 1, 1, 1} : random_components(Dimensions, random);
  CAPTURE(have.begin, have.end, want.begin, want.end, components);

  // The second field of each list has other layouts than the plan's.
  Random own(noise(ctx.rank(), pick(random, 1 << 30)));
  std::vector<Part<T, Dimensions>> ins, outs;
  std::vector<typename GridArray<T>::GridField> in, out;
  for (int f = 0; f < 2; ++f) {
    in.push_back(ins.emplace_back(have, components, own).array.field());
    out.push_back(outs.emplace_back(want, components, own).array.field());
  }
  const Irida::Redistribution<Dimensions> plan(ctx, want, have, out[0], in[0]);
  for (int round = 0; round < 6; round += 2) {
    const bool goes_backward = round == 2 && !wants_overlap;
    for (int f = 0; f < 2; ++f) {
      (goes_backward ? outs : ins)[f].write(round + f);
      (goes_backward ? ins : outs)[f].write(-1);
    }
    skew(round);
    goes_backward ? plan.backward(Exec(), in, out) : plan.forward(Exec(), out, in);
    ctx.fence();
    for (int f = 0; f < 2; ++f) REQUIRE(ins[f].wrong(round + f) + outs[f].wrong(round + f) == 0);
  }
}

TEST_CASE("random boxes and layouts agree with the global array, forward and backward") {
  const Context ctx = make_context(128 * mebibyte);
  Random random(51);
  for (int round = 0; round < sized(5, 1); ++round) {
    check_random_boxes<std::uint8_t, 1>(ctx, 10, random);
    check_random_boxes<std::int64_t, 2>(ctx, 9, random);
    check_random_boxes<std::int64_t, 3>(ctx, 7, random);
    check_random_boxes<std::uint8_t, 5>(ctx, 4, random);
  }
  check_random_boxes<std::int64_t, 2>(ctx, sized(500, 200), random);
  check_random_boxes<std::int64_t, 3>(ctx, sized(60, 20), random);
}

TEST_CASE("ranks write straight into the symmetric arrays among those of a transpose") {
  using Element = Kokkos::complex<double>;
  const Context ctx = make_context(128 * mebibyte);
  const std::int64_t n = sized(150, 30), depth = sized(9, 2);
  const auto slab = [&](int rank, int axis) {
    Irida::Box<3> box{.end = {n, n, depth}};
    box.begin[axis] = n * rank / ctx.size();
    box.end[axis] = n * (rank + 1) / ctx.size();
    return box;
  };
  const auto extents_of = [](const Irida::Box<3>& box) {
    return Extents{box.end[0] - box.begin[0], box.end[1] - box.begin[1], box.end[2]};
  };
  const auto values_of = [&](const Irida::Box<3>& box, int round) {
    const Extents extents = extents_of(box);
    std::vector<Element> values;
    for_each_index({extents[0], extents[1], depth, 1, 1}, [&](const Index& at) {
      const std::int64_t number =
          ((at[0] + box.begin[0]) * n + at[1] + box.begin[1]) * depth + at[2];
      values.emplace_back(sample(round, number), static_cast<double>(number));
    });
    return values;
  };
  const Irida::Box<3> have = slab(ctx.rank(), 0), want = slab(ctx.rank(), 1);
  Arena<Element> ins(ctx, 1 << 19), outs(ctx, 1 << 19);
  Random own(noise(ctx.rank(), 52));
  Irida::Redistribution<3> plan;
  for (int round = 0; round < sized(6, 3); ++round) {
    Placement placement = random_placement(own);
    placement.symmetric = placement.symmetric || round == 0;
    const Geometry in = ins.place(extents_of(have), random_placement(own));
    const Geometry out = outs.place(extents_of(want), placement);
    if (round % 3 == 0)
      plan = Irida::Redistribution<3>(ctx, want, have, outs.view(out), ins.view(in));
    ins.expect(in, values_of(have, round).data());
    ins.upload();
    // A rank that is late must not be written to before it has poisoned its array.
    skew(round, 2000);
    outs.upload();
    plan.forward(Exec(), outs.view(out), ins.view(in));
    ctx.fence();
    outs.expect(out, values_of(want, round).data());
    REQUIRE(ins.wrong() + outs.wrong() == 0);
  }
}

/// Each rank wants the next one's `length` elements.
Irida::Redistribution<1> shift_of(const Context& ctx, const Ints& out, const Ints& in) {
  const std::int64_t length = in.extent_int(0);
  return {ctx,
          {{length * next_rank()}, {length * (next_rank() + 1)}},
          {{length * ctx.rank()}, {length * (ctx.rank() + 1)}},
          out,
          in};
}

TEST_CASE("among peers a field is one launch without a fence, and can be replayed",
          "[first_call]") {
  if (!can_replay) SKIP("graphs are captured from GPU streams");
  const Context ctx = make_peer_context(32 * mebibyte);
  const Ints u("u", 50'001);
  const Irida::SymmetricView<int*> symmetric(ctx, "v", u.size());
  const Ints v = symmetric.local();
  const Irida::Redistribution<1> plan = shift_of(ctx, v, u);
  fill(u, ctx.rank());
  const auto two_shifts = [&](const Exec& exec) {
    plan.forward(exec, v, u);
    plan.forward(exec, u, v);
  };
  const int replays = sized(30, 2);
  replay(replays, two_shifts);
  const ToolCounts counts = count_during([&] { two_shifts(Exec()); });
  ctx.fence();
  CHECK(std::pair(counts.own_launches, counts.fences) == std::pair(2, 0));
  CHECK(wrong_samples(u, next_rank(2 * (replays + 1) % ctx.size())) == 0);
}

TEST_CASE("boxes that overlap or leave a gap, and fields that do not fit, are named on all ranks") {
  const Context ctx = make_context();
  const Ints in("in", 4), out("out", 4);
  const std::int64_t mine = 4 * ctx.rank();
  const auto error_with = [&](std::int64_t want, std::int64_t have, std::int64_t length = 4) {
    const std::string error = error_of<Irida::InvalidArgument>([&] {
      Irida::Redistribution<1>(ctx, {{want}, {want + length}}, {{have}, {have + 4}}, out, in);
    });
    check_same_on_all_ranks(error);
    return error;
  };
  check_mentions(error_with(mine + 1, mine), {"Irida::Redistribution", "gap", "3 of the 4 cells"});
  check_mentions(error_with(mine, mine, -1), {"`want`", "end before"});
  check_mentions(error_with(mine, mine, 3), {"\"out\"", "does not fit"});

  const Irida::Redistribution<1> plan = shift_of(ctx, out, in);
  check_mentions(error_of([&] { plan.forward(Exec(), in, in); }), {"overlaps"});
  check_mentions(error_of([&] { plan.forward(Exec(), out, Ints("long", 5)); }),
                 {"\"long\"", "`have`"});
  check_mentions(error_of([&] { plan.forward(Exec(), std::vector{out}, std::vector<Ints>{}); }),
                 {"1 fields"});
  fill(in, ctx.rank());
  plan.forward(Exec(), out, in);
  ctx.fence();
  CHECK(wrong_samples(out, next_rank()) == 0);
  if (ctx.size() == 1) return;

  check_mentions(error_with(0, 3 * ctx.rank()), {"ranks 0 and 1 have overlap in (3) to (4)"});
  const std::int64_t want = ctx.rank() == 1 ? 0 : mine;
  const Irida::Redistribution<1> copies(ctx, {{want}, {want + 4}}, {{mine}, {mine + 4}}, out, in);
  check_mentions(error_of([&] { copies.backward(Exec(), in, out); }), {"wanted boxes overlap"});
  copies.forward(Exec(), out, in);
  ctx.fence();
  CHECK(wrong_samples(out, static_cast<int>(want / 4)) == 0);
}

}  // namespace Boxes
