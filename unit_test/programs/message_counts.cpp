// Counts, through MPI's profiling interface, what a rank asks of MPI in one collective; see
// test_message_counts.py. Each line is the most of any rank:
//
//   NAME|messages sent|bytes sent|receives in flight|MPI collectives

#include <Irida.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <mutex>
#include <set>
#include <vector>

namespace {

enum Counted { Messages, SentBytes, ReceivesInFlight, Collectives };

std::mutex counting;
std::array<long, 4> counts{};
std::set<MPI_Request> receives;

void count(Counted what, long amount) {
  const std::scoped_lock lock(counting);
  counts[what] += amount;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
int MPI_Isend(const void* data, int length, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  count(Messages, 1);
  count(SentBytes, length);
  return PMPI_Isend(data, length, type, to, tag, comm, request);
}

int MPI_Irecv(void* room, int length, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request* request) {
  const int status = PMPI_Irecv(room, length, type, from, tag, comm, request);
  const std::scoped_lock lock(counting);
  receives.insert(*request);
  counts[ReceivesInFlight] = std::max<long>(counts[ReceivesInFlight], std::ssize(receives));
  return status;
}

int MPI_Test(MPI_Request* request, int* is_done, MPI_Status* status) {
  MPI_Request tested = *request;
  const int result = PMPI_Test(request, is_done, status);
  const std::scoped_lock lock(counting);
  if (*is_done != 0) receives.erase(tested);
  return result;
}

int MPI_Iallreduce(const void* in, void* out, int length, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  count(Collectives, 1);
  return PMPI_Iallreduce(in, out, length, type, op, comm, request);
}

int MPI_Iallgather(const void* in, int in_length, MPI_Datatype in_type, void* out, int out_length,
                   MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request) {
  count(Collectives, 1);
  return PMPI_Iallgather(in, in_length, in_type, out, out_length, out_type, comm, request);
}

int MPI_Ialltoall(const void* in, int in_length, MPI_Datatype in_type, void* out, int out_length,
                  MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request) {
  count(Collectives, 1);
  return PMPI_Ialltoall(in, in_length, in_type, out, out_length, out_type, comm, request);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Vector = Kokkos::View<double*>;

Vector random_vector(std::size_t length) {
  Vector vector("vector", length);
  Kokkos::parallel_for(
      length, KOKKOS_LAMBDA(std::size_t i) {
        vector(i) = static_cast<double>(Irida::Impl::hash_combine(1, i) % 1000);
      });
  return vector;
}

void report(const Irida::Context<>& ctx, const char* name, const std::function<void()>& call) {
  {
    const std::scoped_lock lock(counting);
    counts = {};
  }
  call();
  ctx.fence();
  std::array<long, 4> most{};
  {
    const std::scoped_lock lock(counting);
    most = counts;
  }
  MPI_Allreduce(MPI_IN_PLACE, most.data(), 4, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  if (ctx.rank() == 0)
    std::printf("%s|%ld|%ld|%ld|%ld\n", name, most[0], most[1], most[2], most[3]);
}

void report_all() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  const auto size = static_cast<std::size_t>(ctx.size());
  const Irida::Sum sum;
  const Vector one = random_vector(1), each = random_vector(size), other = random_vector(size);
  const Vector some = random_vector(1024), many = random_vector(1 << 18);
  const Vector arrived = random_vector(many.size());
  std::vector<std::size_t> received(size), ones(size, 1), to_next(size);
  to_next[(ctx.rank() + 1) % size] = many.size();

  report(ctx, "barrier", [&] { Irida::barrier(exec, ctx); });
  report(ctx, "host value", [&] { static_cast<void>(Irida::all_reduce(ctx, ctx.rank(), sum)); });
  report(ctx, "all_reduce", [&] { Irida::all_reduce(exec, ctx, one, one); });
  report(ctx, "all_reduce_begin", [&] { Irida::all_reduce_begin(exec, ctx, one, one).end(exec); });
  report(ctx, "reduce", [&] { Irida::reduce(exec, ctx, one, one, sum, 1); });
  report(ctx, "inclusive_scan", [&] { Irida::inclusive_scan(exec, ctx, one, one); });
  report(ctx, "broadcast", [&] { Irida::broadcast(exec, ctx, one, 1); });
  report(ctx, "gather", [&] { Irida::gather(exec, ctx, each, one, 1); });
  report(ctx, "scatter", [&] { Irida::scatter(exec, ctx, one, each, 1); });
  report(ctx, "all_gather", [&] { Irida::all_gather(exec, ctx, each, one); });
  report(ctx, "reduce_scatter", [&] { Irida::reduce_scatter(exec, ctx, one, each); });
  report(ctx, "all_to_all", [&] { Irida::all_to_all(exec, ctx, other, each); });
  report(ctx, "all_gather_v", [&] { Irida::all_gather_v(exec, ctx, each, received, one); });
  report(ctx, "all_to_all_v", [&] { Irida::all_to_all_v(exec, ctx, other, received, each, ones); });
  report(ctx, "all_reduce, 8 KiB", [&] { Irida::all_reduce(exec, ctx, some, some); });
  const Kokkos::View<double**> a("a", 1, 1), c("c", 1, 1);
  Kokkos::deep_copy(a, 1 + ctx.rank());
  report(ctx, "gemm_all_reduce", [&] { Irida::gemm_all_reduce(exec, ctx, c, a, a); });
  report(ctx, "long all_reduce", [&] { Irida::all_reduce(exec, ctx, many, many); });
  report(ctx, "long broadcast", [&] { Irida::broadcast(exec, ctx, many, 1); });
  report(ctx, "long all_to_all", [&] { Irida::all_to_all(exec, ctx, arrived, many); });
  report(ctx, "long sparse all_to_all_v",
         [&] { Irida::all_to_all_v(exec, ctx, arrived, received, many, to_next); });
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  report_all();
  Kokkos::finalize();
  MPI_Finalize();
}
