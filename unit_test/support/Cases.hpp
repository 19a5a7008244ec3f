#pragma once

// Random calls of the fixed-size collectives, each checked against the same call in MPI.

#include <support/Arena.hpp>

#include <functional>

namespace Test {

using Irida::Algorithm;
using Irida::Collective;

struct Case {
  Collective collective = Collective::AllReduce;
  Extents block{1, 1, 1};
  int dim = 2;
  int root = 0;
  Irida::CollectiveConfig config;
  // These may differ between ranks.
  bool in_place = false;
  Placement in;
  Placement out;
};

inline constexpr std::array reductions{Collective::AllReduce, Collective::Reduce,
                                       Collective::ReduceScatter};
inline constexpr std::array movements{Collective::AllGather, Collective::AllToAll,
                                      Collective::Broadcast, Collective::Gather,
                                      Collective::Scatter};

/// Auto, then the others that the collective has.
inline std::vector<Algorithm> algorithms_of(Collective collective) {
  using enum Algorithm;
  if (collective == Collective::AllReduce) return {Auto, OneShot, TwoShot, Ring, Atomic, Spinlock};
  if (collective == Collective::Reduce || collective == Collective::Broadcast)
    return {Auto, OneShot, TwoShot};
  return {Auto, OneShot};
}

/// Draws what the ranks must agree on from one sequence, and the rest from a rank's own.
class CaseMaker {
 public:
  explicit CaseMaker(std::uint64_t seed)
      : m_shared(seed), m_own(noise(world_rank(), static_cast<std::int64_t>(seed))) {}

  Case next(Collective collective, Algorithm algorithm) {
    Case c;
    c.collective = collective;
    c.dim = pick(m_shared, 3);
    c.root = pick(m_shared, world_size());
    const int shape = pick(m_shared, 8);
    if (shape < 4) {
      const std::array longest{6, 300, sized(5000, 1500), sized(5000, 1500)};
      const int extent = pick(m_shared, longest[static_cast<std::size_t>(shape)]);
      c.block[static_cast<std::size_t>(pick(m_shared, 3))] = extent;
    } else {
      c.block = {1 + pick(m_shared, 12), pick(m_shared, 12), 1 + pick(m_shared, 30)};
    }
    c.config = {algorithm, pick(m_own, 3),
                pick(m_shared, 2) == 0 ? 0U : 1000U + pick(m_shared, 9000),
                static_cast<Irida::Ownership>(pick(m_shared, 2)), 1 + pick(m_shared, 3)};

    // Half of the cases are alike on all ranks, since that is what takes the direct paths.
    const int mode = pick(m_shared, 4);
    Random& random = mode < 2 ? m_shared : m_own;
    c.in_place = pick(random, 4) == 0;
    c.in = random_placement(random);
    c.out = random_placement(random);
    if (mode == 0) {
      c.in.symmetric = c.out.symmetric = true;
      c.in.layout = c.out.layout = c.dim == 0 ? Layout::Right : Layout::Left;
    }
    return c;
  }

 private:
  Random m_shared;
  Random m_own;
};

/// MPI's result of the collective, for blocks that follow each other.
void run_in_mpi(const Case& c, void* out, void* in, int count, MPI_Datatype type, MPI_Op op);

/// Checks calls on elements of type T against MPI on elements of type Reference.
template <class T, class Reference = T>
class Checker {
 public:
  using View = typename Arena<T>::View;
  using Call = std::function<void(const Case&, const View& out, const View& in)>;
  using Values = std::function<std::vector<Reference>(std::int64_t count, int rank, int round)>;

  Checker(const Context& ctx, std::size_t capacity)
      : m_ctx(ctx), m_in(ctx, capacity), m_out(ctx, capacity) {}

  void check(const Case& c, const Call& call, const Values& values, MPI_Datatype type, MPI_Op op) {
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(c.collective);
    const bool is_root = m_ctx.rank() == c.root;
    const bool has_in = !traits.from_root || is_root || c.collective == Collective::Broadcast;
    const bool has_out = !traits.to_root || is_root;
    const int in_blocks = traits.split_in ? m_ctx.size() : 1;
    const int out_blocks = traits.split_out ? m_ctx.size() : 1;
    const std::int64_t count = size_of(c.block);

    std::vector<Reference> input = values(count * in_blocks, m_ctx.rank(), ++m_round);
    std::vector<Reference> result(static_cast<std::size_t>(count * out_blocks));
    run_in_mpi(c, result.data(), input.data(), static_cast<int>(count), type, op);

    const bool in_place =
        (c.in_place && has_in && has_out) || c.collective == Collective::Broadcast;
    Arena<T>& out_arena = in_place ? m_in : m_out;
    Geometry in =
        m_in.place(widened(c, in_place ? std::max(in_blocks, out_blocks) : in_blocks), c.in);
    Geometry out = in_place ? in : m_out.place(widened(c, out_blocks), c.out);
    if (in_place && in_blocks < out_blocks) in = out.block(m_ctx.rank(), out_blocks, c.dim);
    if (in_place && in_blocks > out_blocks) out = in.block(m_ctx.rank(), in_blocks, c.dim);

    expect(m_in, in, in_blocks, c.dim, input);
    m_in.upload();
    if (!in_place) m_out.upload();
    call(c, has_out ? out_arena.view(out) : View(), has_in ? m_in.view(in) : View());
    m_ctx.fence(Exec());
    if (has_out) expect(out_arena, out, out_blocks, c.dim, result);

    const std::string name = Irida::to_string(c.collective),
                      algorithm = Irida::to_string(c.config.algorithm);
    CAPTURE(name, algorithm, m_round, sizeof(T), c.block, c.dim, c.root, c.config.tile_bytes,
            in_place, c.in.symmetric, c.in.layout, c.out.symmetric, c.out.layout);
    REQUIRE(out_arena.wrong() == 0);
    if (!in_place) REQUIRE(m_in.wrong() == 0);
  }

 private:
  static Extents widened(const Case& c, int blocks) {
    Extents extents = c.block;
    extents[static_cast<std::size_t>(c.dim)] *= blocks;
    return extents;
  }

  static void expect(Arena<T>& arena, const Geometry& whole, int blocks, int dim,
                     const std::vector<Reference>& values) {
    std::vector<T> converted(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) converted[i] = static_cast<T>(values[i]);
    for (int b = 0; b < blocks; ++b) {
      const Geometry block = whole.block(b, blocks, dim);
      arena.expect(block, converted.data() + b * size_of(block.extents));
    }
  }

  Context m_ctx;
  Arena<T> m_in;
  Arena<T> m_out;
  int m_round = 0;
};

/// Elements of each Arena for any case of a CaseMaker.
inline std::size_t case_capacity() {
  return 22'000 * static_cast<std::size_t>(world_size());
}

template <class T>
std::vector<T> samples(std::int64_t count, int rank, int round) {
  std::vector<T> values;
  values.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) values.push_back(static_cast<T>(sample(rank, i, round)));
  return values;
}

/// Makes the call of a Case for a collective that reduces.
template <class Op>
auto reducing(const Context& ctx, Op op = {}) {
  return [ctx, op](const Case& c, const auto& out, const auto& in) {
    if (c.collective == Collective::AllReduce)
      Irida::all_reduce(Exec(), ctx, out, in, op, c.config);
    if (c.collective == Collective::Reduce)
      Irida::reduce(Exec(), ctx, out, in, op, c.root, c.config);
    if (c.collective == Collective::ReduceScatter)
      Irida::reduce_scatter(Exec(), ctx, out, in, op, c.dim, c.config);
  };
}

/// The same for a collective that copies.
inline auto moving(const Context& ctx) {
  return [ctx](const Case& c, const auto& out, const auto& in) {
    if (c.collective == Collective::AllGather)
      Irida::all_gather(Exec(), ctx, out, in, c.dim, c.config);
    if (c.collective == Collective::AllToAll)
      Irida::all_to_all(Exec(), ctx, out, in, c.dim, c.config);
    if (c.collective == Collective::Broadcast) Irida::broadcast(Exec(), ctx, out, c.root, c.config);
    if (c.collective == Collective::Gather)
      Irida::gather(Exec(), ctx, out, in, c.root, c.dim, c.config);
    if (c.collective == Collective::Scatter)
      Irida::scatter(Exec(), ctx, out, in, c.root, c.dim, c.config);
  };
}

/// Any fixed-size collective, with Sum where it reduces.
inline auto summing_or_moving(const Context& ctx) {
  return [reduce = reducing<Irida::Sum>(ctx), move = moving(ctx)](const Case& c, const auto& out,
                                                                  const auto& in) {
    reduce(c, out, in);
    move(c, out, in);
  };
}

/// Calls action(collective, algorithm) for each pair that exists.
template <class Action>
void for_each_algorithm(const Action& action) {
  for (const std::span<const Collective> group :
       {std::span<const Collective>(reductions), std::span<const Collective>(movements)}) {
    for (const Collective collective : group) {
      for (const Algorithm algorithm : algorithms_of(collective)) action(collective, algorithm);
    }
  }
}

/// Random reductions, with every algorithm that can take the type and the operation.
template <class T, class Reference = T, class Op>
void check_reductions(const Context& ctx, Op op,
                      const typename Checker<T, Reference>::Values& values, MPI_Datatype type,
                      MPI_Op mpi_op, bool commutes = true) {
  Checker<T, Reference> checker(ctx, case_capacity());
  CaseMaker cases(Irida::Impl::type_hash<std::pair<T, Op>>);
  for_each_algorithm([&](Collective collective, Algorithm algorithm) {
    if (!Irida::Impl::traits_of(collective).reduces ||
        (algorithm == Algorithm::Atomic && sizeof(T) > 8) ||
        (algorithm > Algorithm::TwoShot && !commutes)) {
      return;
    }
    for (int repeat = 0; repeat < sized(2, 1); ++repeat)
      checker.check(cases.next(collective, algorithm), reducing(ctx, op), values, type, mpi_op);
  });
}

}  // namespace Test
