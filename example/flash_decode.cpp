// Attention for one new token at a time, with the cache of keys and values spread over the ranks.
// Each rank attends to its own part, and the parts of the softmax are then combined: once with an
// all-gather between two kernels, and once inside a single kernel with signals.

#include <Irida.hpp>

#include <algorithm>
#include <cstdio>

namespace {

using Team = Kokkos::TeamPolicy<>::member_type;

constexpr int heads = 12;
constexpr int width = 32;
constexpr int cached = 200;  // tokens on each rank
constexpr int steps = 5;
// A part is a weighted sum of values, then the largest score, then the sum of the weights.
constexpr int peak_at = width;
constexpr int total_at = width + 1;

KOKKOS_INLINE_FUNCTION float feature(int token, int head, int d) {
  return Kokkos::sinf(0.37F * static_cast<float>((token + 7) * (d + 3) % 101 + 11 * head));
}

KOKKOS_INLINE_FUNCTION float query(int step, int head, int d) {
  return feature(1000 + step, head + 5, d) / 2;
}

struct Cache {
  Kokkos::View<float***, Kokkos::LayoutRight> keys;
  Kokkos::View<float***, Kokkos::LayoutRight> values;
  Kokkos::View<float**, Kokkos::LayoutRight> weights;

  explicit Cache(int tokens)
      : keys("keys", heads, tokens, width),
        values("values", heads, tokens, width),
        weights("weights", heads, tokens) {}

  void fill(int first_token) const {
    Kokkos::parallel_for(
        "fill the cache", Kokkos::MDRangePolicy({0, 0, 0}, {heads, keys.extent_int(1), width}),
        KOKKOS_CLASS_LAMBDA(int head, int t, int d) {
          keys(head, t, d) = feature(first_token + t, head, d);
          values(head, t, d) = feature(3 * (first_token + t), head + 1, d);
        });
  }

  template <class Part>
  KOKKOS_FUNCTION void attend(const Team& team, int step, int head, const Part& part) const {
    const auto tokens = Kokkos::TeamVectorRange(team, keys.extent_int(1));
    float peak = 0;
    Kokkos::parallel_reduce(
        tokens,
        [&](int t, float& largest) {
          float score = 0;
          for (int d = 0; d < width; ++d) score += query(step, head, d) * keys(head, t, d);
          weights(head, t) = score;
          largest = Kokkos::max(largest, score);
        },
        Kokkos::Max<float>(peak));
    Kokkos::parallel_for(tokens,
                         [&](int t) { weights(head, t) = Kokkos::exp(weights(head, t) - peak); });
    team.team_barrier();
    Kokkos::parallel_for(Kokkos::TeamVectorRange(team, part.extent_int(0)), [&](int d) {
      float sum = 0;
      for (int t = 0; t < keys.extent_int(1); ++t)
        sum += weights(head, t) * (d < width ? values(head, t, d) : 1);
      part(d) = d == peak_at ? peak : sum;
    });
    team.team_barrier();
  }
};

/// parts(rank, d) are all ranks' parts for one head.
template <class Parts, class Out>
KOKKOS_FUNCTION void combine(const Team& team, const Parts& parts, const Out& out) {
  Kokkos::parallel_for(Kokkos::TeamVectorRange(team, out.extent_int(0)), [&](int d) {
    float peak = parts(0, peak_at);
    for (int r = 1; r < parts.extent_int(0); ++r) peak = Kokkos::max(peak, parts(r, peak_at));
    float sum = 0;
    float total = 0;
    for (int r = 0; r < parts.extent_int(0); ++r) {
      const float scale = Kokkos::exp(parts(r, peak_at) - peak);
      sum += scale * parts(r, d);
      total += scale * parts(r, total_at);
    }
    out(d) = sum / total;
  });
}

using Output = Kokkos::View<float***, Kokkos::LayoutRight>;  // step, head, d

Output with_all_gather(const Irida::Context<>& ctx, const Cache& cache) {
  const Kokkos::DefaultExecutionSpace exec;
  const Output out("out", steps, heads, width);
  const Irida::SymmetricView<float***, Kokkos::LayoutRight> parts(ctx, "parts", ctx.size(), heads,
                                                                  width + 2);
  const int rank = ctx.rank();
  const Kokkos::TeamPolicy each_head(exec, heads, Kokkos::AUTO);
  for (int step = 0; step < steps; ++step) {
    Kokkos::parallel_for(
        "attend", each_head, KOKKOS_LAMBDA(const Team& team) {
          cache.attend(team, step, team.league_rank(),
                       Irida::subview(parts, rank, team.league_rank(), Kokkos::ALL));
        });
    Irida::all_gather(
        exec, ctx, parts,
        Irida::subview(parts, Kokkos::pair(rank, rank + 1), Kokkos::ALL, Kokkos::ALL));
    Kokkos::parallel_for(
        "combine", each_head, KOKKOS_LAMBDA(const Team& team) {
          const int head = team.league_rank();
          combine(team, Irida::subview(parts, Kokkos::ALL, head, Kokkos::ALL),
                  Kokkos::subview(out, step, head, Kokkos::ALL));
        });
  }
  ctx.fence(exec);
  return out;
}

Output with_signals(const Irida::Context<>& ctx, const Cache& cache) {
  const Kokkos::DefaultExecutionSpace exec;
  const Output out("out", steps, heads, width);
  // Steps take two inboxes in turn: a rank can be one step ahead of another, but not two.
  const Irida::SymmetricView<float****, Kokkos::LayoutRight> inbox(ctx, "inbox", 2, heads,
                                                                   ctx.size(), width + 2);
  const Irida::SymmetricView<std::uint64_t**> arrived(ctx, "arrived", heads, ctx.size());
  const auto dev = ctx.device();
  const Kokkos::TeamPolicy resident(exec, std::min(heads, ctx.resident_teams()), Kokkos::AUTO);
  for (int step = 0; step < steps; ++step) {
    Kokkos::parallel_for(
        "attend and combine", resident, KOKKOS_LAMBDA(const Team& team) {
          for (int head = team.league_rank(); head < heads; head += team.league_size()) {
            const auto part = Irida::subview(inbox, step % 2, head, dev.rank(), Kokkos::ALL);
            cache.attend(team, step, head, part);
            for (int i = 1; i <= dev.size(); ++i)
              dev.put_signal(team, part, part, &arrived(head, dev.rank()), step + 1,
                             (dev.rank() + i) % dev.size());
          }
          // By now the first heads' parts have had time to arrive.
          for (int head = team.league_rank(); head < heads; head += team.league_size()) {
            for (int r = 0; r < dev.size(); ++r) {
              if (!dev.wait_until(team, &arrived(head, r), Irida::Compare::Greater, step)) return;
            }
            combine(team, Irida::subview(inbox, step % 2, head, Kokkos::ALL, Kokkos::ALL),
                    Kokkos::subview(out, step, head, Kokkos::ALL));
          }
        });
  }
  ctx.fence(exec);
  return out;
}

/// Against attention to the whole cache on one rank.
float largest_error(const Output& out, const Cache& whole) {
  const Kokkos::View<float**, Kokkos::LayoutRight> parts("whole", heads, width + 2);
  float error = 0;
  Kokkos::parallel_reduce(
      "check", Kokkos::TeamPolicy(heads, Kokkos::AUTO),
      KOKKOS_LAMBDA(const Team& team, float& largest) {
        const int head = team.league_rank();
        for (int step = 0; step < steps; ++step) {
          whole.attend(team, step, head, Kokkos::subview(parts, head, Kokkos::ALL));
          for (int d = 0; d < width; ++d) {
            const float off =
                Kokkos::abs(out(step, head, d) - parts(head, d) / parts(head, total_at));
            largest = Kokkos::max(largest, Kokkos::isnan(off) ? 1 : off);
          }
          team.team_barrier();
        }
      },
      Kokkos::Max<float>(error));
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
  return error;
}

bool run() {
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 4 << 20});
  const Cache own(cached);
  const Cache whole(cached * ctx.size());
  own.fill(cached * ctx.rank());
  whole.fill(0);
  const float gathered = largest_error(with_all_gather(ctx, own), whole);
  const float fused = largest_error(with_signals(ctx, own), whole);
  if (ctx.rank() == 0) {
    std::printf(
        "flash_decode: %d tokens on %d ranks; largest error %.1e with all_gather, %.1e fused\n",
        cached * ctx.size(), ctx.size(), gathered, fused);
  }
  return std::max(gathered, fused) < 1e-4F;
}

}  // namespace

int main(int argc, char** argv) {
  int thread_level = 0;  // a progress thread needs MPI_THREAD_MULTIPLE
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_level);
  Kokkos::initialize(argc, argv);
  const bool right = run();
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
