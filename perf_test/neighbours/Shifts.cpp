// send_receive around a ring. The Views lie in MPI's own buffers, so MPI needs no packing.

#include <neighbours/Bench.hpp>

#include <Irida_SendReceive.hpp>

namespace Perf {
namespace {

using Doubles = Kokkos::View<double*>;

void write_doubles(const Doubles& u, int rank, int version) {
  Kokkos::parallel_for(
      "write", Range(0, u.size()), KOKKOS_LAMBDA(int i) { u(i) = value_at(rank, i, version); });
  Kokkos::fence();
}

std::int64_t wrong_doubles(const Doubles& u, int rank, int version) {
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "check", Range(0, u.size()),
      KOKKOS_LAMBDA(int i, std::int64_t& sum) {
        sum += u(i) == value_at(rank, i, version) ? 0 : 1;
      },
      wrong);
  return wrong;
}

}  // namespace

void time_send_receive(Bench& bench) {
  const Irida::Context<>& ctx = bench.ctx;
  const int to = (ctx.rank() + 1) % ctx.size(), from = (ctx.rank() + ctx.size() - 1) % ctx.size();
  bench.report.begin_table("send_receive", "doubles around a ring");
  for (const std::size_t size : bench.options.sizes()) {
    const std::size_t count = std::max<std::size_t>(size / sizeof(double), 1);
    const auto bytes = static_cast<std::int64_t>(count * sizeof(double));
    const Doubles in(bench.buffers.outgoing<double>(), count),
        out(bench.buffers.incoming<double>(), count);
    const MpiExchange::Messages sends{{to, 0, 0, bytes}};
    MpiExchange::Messages receives{{from, 0, 0, bytes}};
    int version = 0;
    bench.add_row({{"size", "B", bytes}},
                  {.by_irida = [&] { Irida::send_receive(bench.exec, ctx, out, from, in, to); },
                   .by_mpi =
                       [&](MpiExchange::Path path) {
                         bench.buffers.run(bench.exec, MPI_COMM_WORLD, path, sends, receives);
                       },
                   .rewrite =
                       [&](bool all) {
                         write_doubles(in, ctx.rank(), ++version);
                         if (all) write_doubles(out, -1, version);
                       },
                   .wrong = [&] { return wrong_doubles(out, from, version); }});
  }
  bench.report.end_table();
}

}  // namespace Perf
