#pragma once

// Random calls of the fixed-size collectives, each checked against the same call in MPI.

#include <support/Arena.hpp>

#include <impl/dense/Irida_Traits.hpp>

#include <functional>

namespace Test {

using Irida::Algorithm;
using Irida::Collective;
using Irida::Impl::all_algorithms;
using Irida::Impl::all_collectives;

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
  const void* init = nullptr;  ///< an element, for an exclusive scan; the Checker sets it
};

/// The collectives that a Case can describe: those whose blocks all have the same extents.
inline std::vector<Collective> fixed_size_collectives() {
  std::vector<Collective> collectives;
  for (const Collective collective : all_collectives) {
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
    if (traits.has_views && !traits.uneven) collectives.push_back(collective);
  }
  return collectives;
}

/// The algorithms that a collective takes, Auto included. TestErrors.cpp checks the library's table
/// against a list of its own, so a wrong entry cannot quietly leave an algorithm untested.
inline std::vector<Algorithm> algorithms_of(Collective collective) {
  std::vector<Algorithm> algorithms;
  for (const Algorithm algorithm : all_algorithms) {
    if (Irida::Impl::supports(collective, algorithm)) algorithms.push_back(algorithm);
  }
  return algorithms;
}

/// Whether an algorithm promises to combine the ranks' values in the order of the ranks.
inline bool keeps_rank_order(Algorithm algorithm) {
  switch (algorithm) {
    case Algorithm::Auto:
    case Algorithm::OneShot:
    case Algorithm::TwoShot:
      return true;
    case Algorithm::Ring:
    case Algorithm::Atomic:
    case Algorithm::Spinlock:
      break;
  }
  return false;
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
    c.config = {.algorithm = algorithm,
                .teams = pick(m_own, 3),
                .tile_bytes = pick(m_shared, 2) == 0 ? 0U : 1000U + pick(m_shared, 9000),
                .ownership = pick_from(
                    m_shared, std::array{Irida::Ownership::Block, Irida::Ownership::Strided}),
                .rings = 1 + pick(m_shared, 3)};

    // Half of the cases are alike on all ranks, since that is what takes the zero-copy paths.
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
    const bool has_in = !traits.from_root || is_root || traits.one_view;
    const bool has_out = !traits.to_root || is_root;
    const int in_blocks = traits.split_in ? m_ctx.size() : 1;
    const int out_blocks = traits.split_out ? m_ctx.size() : 1;
    const std::int64_t count = size_of(c.block);

    std::vector<Reference> input = values(count * in_blocks, m_ctx.rank(), ++m_round);
    std::vector<Reference> result(static_cast<std::size_t>(count * out_blocks));
    run_in_mpi(c, result.data(), input.data(), static_cast<int>(count), type, op);
    // MPI's exclusive scan has no initial value, and leaves rank 0's result undefined.
    const std::vector<Reference> init = values(1, 99, m_round);
    if (c.collective == Collective::ExclusiveScan) {
      for (Reference& element : result) {
        if (m_ctx.rank() == 0) element = init[0];
        if (m_ctx.rank() > 0) MPI_Reduce_local(init.data(), &element, 1, type, op);
      }
    }
    const std::vector<T> typed_init{static_cast<T>(init[0])};
    Case with_init = c;
    with_init.init = typed_init.data();

    const bool in_place = (c.in_place && has_in && has_out) || traits.one_view;
    Arena<T>& out_arena = in_place ? m_in : m_out;
    Geometry in =
        m_in.place(widened(c, in_place ? std::max(in_blocks, out_blocks) : in_blocks), c.in);
    Geometry out = in_place ? in : m_out.place(widened(c, out_blocks), c.out);
    if (in_place && in_blocks < out_blocks) in = out.block(m_ctx.rank(), out_blocks, c.dim);
    if (in_place && in_blocks > out_blocks) out = in.block(m_ctx.rank(), in_blocks, c.dim);

    expect(m_in, in, in_blocks, c.dim, input);
    m_in.upload();
    if (!in_place) m_out.upload();
    call(with_init, has_out ? out_arena.view(out) : View(), has_in ? m_in.view(in) : View());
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

/// Makes the call of a Case for a collective that reduces. The exclusive scan has kernels of its
/// own, so it is compiled only where it is asked for.
template <class Op, bool HasExclusiveScan = false>
auto reducing(const Context& ctx, Op op = {}) {
  return [ctx, op](const Case& c, const auto& out, const auto& in) {
    switch (c.collective) {
      case Collective::AllReduce:
        return Irida::all_reduce(Exec(), ctx, out, in, op, c.config);
      case Collective::Reduce:
        return Irida::reduce(Exec(), ctx, out, in, op, c.root, c.config);
      case Collective::ReduceScatter:
        return Irida::reduce_scatter(Exec(), ctx, out, in, op, c.dim, c.config);
      case Collective::InclusiveScan:
        return Irida::inclusive_scan(Exec(), ctx, out, in, op, c.config);
      case Collective::ExclusiveScan:
        if constexpr (HasExclusiveScan) {
          using T = typename std::decay_t<decltype(out)>::value_type;
          return Irida::exclusive_scan(Exec(), ctx, out, in, *static_cast<const T*>(c.init), op,
                                       c.config);
        }
        [[fallthrough]];
      case Collective::AllGatherV:
      case Collective::GatherV:
      case Collective::ScatterV:
      case Collective::Barrier:
      case Collective::AllGather:
      case Collective::AllToAll:
      case Collective::AllToAllV:
      case Collective::Broadcast:
      case Collective::Gather:
      case Collective::Scatter:
        throw std::logic_error("not a collective that reduces");
    }
  };
}

/// The same for a collective that copies.
inline auto moving(const Context& ctx) {
  return [ctx](const Case& c, const auto& out, const auto& in) {
    switch (c.collective) {
      case Collective::AllGather:
        return Irida::all_gather(Exec(), ctx, out, in, c.dim, c.config);
      case Collective::AllToAll:
        return Irida::all_to_all(Exec(), ctx, out, in, c.dim, c.config);
      case Collective::Broadcast:
        return Irida::broadcast(Exec(), ctx, out, c.root, c.config);
      case Collective::Gather:
        return Irida::gather(Exec(), ctx, out, in, c.root, c.dim, c.config);
      case Collective::Scatter:
        return Irida::scatter(Exec(), ctx, out, in, c.root, c.dim, c.config);
      case Collective::Barrier:
      case Collective::AllReduce:
      case Collective::Reduce:
      case Collective::ReduceScatter:
      case Collective::AllGatherV:
      case Collective::GatherV:
      case Collective::ScatterV:
      case Collective::InclusiveScan:
      case Collective::ExclusiveScan:
      case Collective::AllToAllV:
        throw std::logic_error("not a collective that copies blocks of a fixed size");
    }
  };
}

/// Any fixed-size collective, with Sum where it reduces.
inline auto summing_or_moving(const Context& ctx) {
  return [reduce = reducing<Irida::Sum, true>(ctx), move = moving(ctx)](
             const Case& c, const auto& out, const auto& in) {
    if (Irida::Impl::traits_of(c.collective).reduces) {
      reduce(c, out, in);
    } else {
      move(c, out, in);
    }
  };
}

/// Calls action(collective, algorithm) for each fixed-size collective and each of its algorithms.
template <class Action>
void for_each_algorithm(const Action& action) {
  for (const Collective collective : fixed_size_collectives()) {
    for (const Algorithm algorithm : algorithms_of(collective)) action(collective, algorithm);
  }
}

/// The properties of a type and an operation that some algorithms need.
struct ReductionProperties {
  bool commutes = true;
  bool fits_in_an_atomic = true;
};

/// Random reductions, with every algorithm that can take the type and the operation.
template <class T, class Reference = T, bool HasExclusiveScan = false, class Op>
void check_reductions(const Context& ctx, Op op,
                      const typename Checker<T, Reference>::Values& values, MPI_Datatype type,
                      MPI_Op mpi_op, ReductionProperties properties = {}) {
  Checker<T, Reference> checker(ctx, case_capacity());
  CaseMaker cases(Irida::Impl::type_hash<std::pair<T, Op>>);
  for_each_algorithm([&](Collective collective, Algorithm algorithm) {
    if (!Irida::Impl::traits_of(collective).reduces) return;
    if (collective == Collective::ExclusiveScan && !HasExclusiveScan) return;
    if (Irida::Impl::traits_of(algorithm).needs_atomic_element && !properties.fits_in_an_atomic)
      return;
    if (!keeps_rank_order(algorithm) && !properties.commutes) return;
    for (int repeat = 0; repeat < sized(2, 1); ++repeat)
      checker.check(cases.next(collective, algorithm), reducing<Op, HasExclusiveScan>(ctx, op),
                    values, type, mpi_op);
  });
}

}  // namespace Test
