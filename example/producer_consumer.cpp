// One kernel on an even rank streams messages to one kernel on the next rank, through a ring of
// buffers. Two signals say how many messages have been sent and how many have been read.

#include <Irida.hpp>

#include <cstdint>
#include <cstdio>

namespace {

using Team = Kokkos::TeamPolicy<>::member_type;
using Irida::Compare;

constexpr int messages = 1000;
constexpr int buffers = 4;
constexpr int length = 512;

bool run() {
  const Kokkos::DefaultExecutionSpace exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  const Irida::SymmetricView<int**, Kokkos::LayoutRight> ring(ctx, "ring", buffers, length);
  const Irida::SymmetricView<std::uint64_t> sent(ctx, "sent");
  const Irida::SymmetricView<std::uint64_t> read(ctx, "read");
  const Kokkos::View<int*> message("message", length);
  const Kokkos::View<int> mistakes("mistakes");

  const auto dev = ctx.device();
  const int partner = ctx.rank() ^ 1;
  const Kokkos::TeamPolicy one_team(exec, 1, Kokkos::AUTO);

  if (ctx.rank() % 2 == 0 && partner < ctx.size()) {
    Kokkos::parallel_for(
        "produce", one_team, KOKKOS_LAMBDA(const Team& team) {
          for (int m = 0; m < messages; ++m) {
            Kokkos::parallel_for(Kokkos::TeamVectorRange(team, message.size()),
                                 [&](int i) { message(i) = m * length + i; });
            // The buffer is free once the message that it held last has been read.
            if (m >= buffers && !dev.wait_until(team, &read(), Compare::Greater, m - buffers))
              return;
            dev.put_signal(team, Irida::subview(ring, m % buffers, Kokkos::ALL), message, &sent(),
                           m + 1, partner);
          }
        });
  } else if (ctx.rank() % 2 == 1) {
    Kokkos::parallel_for(
        "consume", one_team, KOKKOS_LAMBDA(const Team& team) {
          for (int m = 0; m < messages; ++m) {
            if (!dev.wait_until(team, &sent(), Compare::Greater, m)) return;
            Kokkos::parallel_for(Kokkos::TeamVectorRange(team, message.size()), [&](int i) {
              if (ring(m % buffers, i) != m * length + i) Kokkos::atomic_inc(&mistakes());
            });
            dev.signal(team, &read(), m + 1, partner);
          }
        });
  }
  ctx.fence(exec);  // throws if a wait timed out

  int wrong = 0;
  Kokkos::deep_copy(wrong, mistakes);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (ctx.rank() == 0) {
    std::printf("producer_consumer: %d messages in each of %d pairs, %d wrong values\n", messages,
                ctx.size() / 2, wrong);
  }
  return wrong == 0;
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
