// What a careless user does, and what docs/errors.md promises for it.

#include <soak/Mix.hpp>

#include <Irida_Gemm.hpp>
#include <Irida_Movements.hpp>
#include <Irida_Reductions.hpp>
#include <impl/util/Irida_Text.hpp>

#include <stdexcept>
#include <vector>

namespace Soak {
namespace {

using Floats = Kokkos::View<float*, Memory>;
using Matrix = Kokkos::View<float**, Memory>;
using Irida::Disagreement;
using Irida::InvalidArgument;

struct StepRejected {};

/// A periodic row of ranks. Each owns one cell, which names its rank and the step.
class Row {
 public:
  explicit Row(const Context& ctx)
      : m_ctx(ctx), m_halo(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, m_cells) {}

  void begin(int step) const {
    Kokkos::deep_copy(Exec(), m_cells, value_of(m_ctx.rank(), step));
    m_halo.gather_begin(Exec(), m_cells);
  }

  /// Throws std::logic_error if a ghost is wrong and no error says so.
  void end(int step) const {
    m_halo.gather_end(Exec(), m_cells);
    m_ctx.fence();
    const auto found = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), m_cells);
    if (found(0) != value_of(m_ctx.rank() - 1, step) ||
        found(2) != value_of(m_ctx.rank() + 1, step))
      throw std::logic_error(
          Irida::Impl::text("rank ", m_ctx.rank(), " has wrong ghosts in step ", step));
  }

  void gather_wrong_field() const { m_halo.gather(Exec(), Floats("too long", 4)); }

  bool borders(int rank) const {
    const int distance = (rank - m_ctx.rank() + m_ctx.size()) % m_ctx.size();
    return distance == 1 || distance == m_ctx.size() - 1;
  }

 private:
  float value_of(int rank, int step) const {
    return static_cast<float>((rank + m_ctx.size()) % m_ctx.size() + step * m_ctx.size());
  }

  const Context& m_ctx;
  Floats m_cells{"row", 3};
  Irida::Halo<1> m_halo;
};

void require_outcome(const Context& ctx, bool works) {
  const auto use = [&] {
    Irida::barrier(Exec(), ctx);
    ctx.fence();
  };
  works ? use() : expect_error<Irida::Error>("a broken context", use);
}

/// A collective or a GEMM, which is refused unless `is_right`.
void dense_call(const Context& ctx, int kind, bool is_right) {
  const int extra = is_right ? 0 : 1;
  const Floats in("in", 5 * ctx.size()), out("out", 5 * ctx.size() + extra);
  if (kind == 0) Irida::all_reduce(Exec(), ctx, out, in);
  if (kind == 1) Irida::all_to_all(Exec(), ctx, out, in);
  if (kind == 2) Irida::broadcast(Exec(), ctx, in, extra * ctx.size());
  if (kind == 3)
    Irida::gemm_all_reduce(Exec(), ctx, Matrix("c", 2, 3 + extra), Matrix("a", 2, 4),
                           Matrix("b", 4, 3));
  ctx.fence();
}

constexpr int dense_kinds = 4;

void send_too_much(const Context& ctx, int short_rank) {
  const Floats in("in", ctx.size()), out("out", ctx.size() - (ctx.rank() == short_rank ? 1 : 0));
  std::vector<std::size_t> sent(ctx.size(), 1), received(ctx.size());
  expect_error<Irida::OutputTooSmall>(
      "too short an output", [&] { Irida::all_to_all_v(Exec(), ctx, out, received, in, sent); });
}

/// The plan is destroyed between a begin and its end. The other ranks get their ghosts all the
/// same.
void unwind_plan(const Context& ctx, bool throws) {
  try {
    const Row row(ctx);
    row.begin(1);
    if (throws) throw StepRejected{};
    row.end(1);
  } catch (const StepRejected&) {
    return;
  }
}

/// In step 2 the culprit passes a wrong field, or has not ended step 1.
void fail_in_halo(Mix& mix, int culprit, bool skips_end) {
  const Row row(mix.ctx);
  const bool is_culprit = mix.ctx.rank() == culprit;
  row.begin(1);
  if (!is_culprit || !skips_end) row.end(1);
  mix.ctx.fence();
  MPI_Barrier(mix.comm);
  const auto second_step = [&] {
    row.begin(2);
    row.end(2);
  };
  if (is_culprit) {
    expect_error<InvalidArgument>("a wrong gather",
                                  [&] { skips_end ? row.begin(2) : row.gather_wrong_field(); });
  } else if (row.borders(culprit)) {
    expect_error<Disagreement>("a neighbour's refusal", second_step);
    require_outcome(mix.ctx, false);
  } else {
    try {
      second_step();
    } catch (const Disagreement&) {
      return;  // its group's context is broken
    }
  }
}

/// The culprit's call reports an invalid access, and it goes on to the next step instead.
void skip_interrupted_call(const Context& ctx, int culprit) {
  const Floats u("u", 3);
  const auto step = [&](float value) {
    Kokkos::deep_copy(u, value + static_cast<float>(ctx.rank()));
    Irida::all_reduce(Exec(), ctx, u, u);
    ctx.fence();
  };
  if (ctx.rank() != culprit) {
    expect_error<Disagreement>("a skipped step", [&] { step(1); });
    if (ctx.impl_state().survives_disagreement()) step(2);
    return;
  }
  make_invalid_access(ctx);
  expect_error<InvalidArgument>("an invalid DeviceContext call", [&] { step(1); });
  if (!ctx.impl_state().survives_disagreement())
    return expect_error<Disagreement>("a skipped step", [&] { step(2); });
  step(2);
}

/// The culprit destroys a second context, on which the others make a call.
void leave_early(const Mix& mix, int culprit, int kind) {
  const Context ctx(mix.comm, {.heap_bytes = 0, .timeout_seconds = mix.options.timeout_seconds});
  if (ctx.rank() != culprit)
    expect_error<Disagreement>("a rank's departure", [&] { dense_call(ctx, kind, true); });
}

}  // namespace

void make_invalid_access(const Context& ctx) {
  const auto dev = ctx.device();
  Kokkos::parallel_for(
      "soak::invalid_access", Kokkos::RangePolicy<Exec>(0, 1),
      KOKKOS_LAMBDA(int) { dev.signal(nullptr, 1, dev.size()); });
  Exec().fence();
}

void harmless_mistake(Mix& mix) {
  const Context& ctx = mix.ctx;
  const int culprit = mix.pick(ctx.size());
  const int kind = mix.pick(dense_kinds);
  mix.describe({});
  switch (mix.pick(7)) {
    case 0:
      return expect_error<InvalidArgument>("a refusal on all ranks",
                                           [&] { dense_call(ctx, kind, false); });
    case 1:
      if (!mix.halo.imports) return;
      return expect_error<InvalidArgument>("a wrong field on all ranks", [&] {
        mix.halo.plan.gather(Exec(), Matrix("tiny", 1, 1));
      });
    case 2:
      return send_too_much(ctx, culprit);
    case 3:
      return expect_error<Irida::OutOfMemory>("too large a view", [&] {
        Irida::SymmetricView<char*, Memory>(ctx, "vast", ctx.heap_bytes() + 1);
      });
    case 4:
      if (ctx.rank() != culprit) return;
      make_invalid_access(ctx);
      return expect_error<InvalidArgument>("an invalid DeviceContext call", [&] { ctx.fence(); });
    case 5:
      return unwind_plan(ctx, true);
    default:
      return unwind_plan(ctx, ctx.rank() == culprit);
  }
}

bool mistake_of_one_rank(Mix& mix) {
  const Context& ctx = mix.ctx;
  const int culprit = mix.pick(ctx.size());
  const bool is_culprit = ctx.rank() == culprit;
  const int kind = mix.pick(dense_kinds);
  const int mistake = mix.pick(6);
  const auto right_call = [&] { dense_call(ctx, kind, true); };
  bool works = ctx.impl_state().survives_disagreement();
  if (mistake == 0 && is_culprit) {
    expect_error<InvalidArgument>("a refusal", [&] { dense_call(ctx, kind, false); });
  } else if (mistake == 0) {
    expect_error<Disagreement>("another rank's refusal", right_call);
  } else if (mistake == 1) {
    expect_error<Disagreement>("a different call",
                               [&] { dense_call(ctx, (kind + (is_culprit ? 1 : 0)) % 3, true); });
  } else if (mistake == 2) {
    skip_interrupted_call(ctx, culprit);
  } else if (mistake == 3) {
    leave_early(mix, culprit, kind);
    works = true;
  } else {
    fail_in_halo(mix, culprit, mistake == 4);
    works = false;
  }
  MPI_Barrier(mix.comm);
  require_outcome(ctx, works);
  return works;
}

}  // namespace Soak
