#include <collectives/Calls.hpp>
#include <collectives/Data.hpp>

namespace Perf {
namespace {

class CopyBaseline final : public Baseline {
 public:
  std::function<void()> prepare(const Job& job) override {
    // Every input is read once and every output written once; a copy does both with each byte.
    std::uint64_t traffic = job.in_bytes + job.out_bytes;
    MPI_Allreduce(MPI_IN_PLACE, &traffic, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    const std::size_t bytes = Irida::Impl::round_up<std::size_t>(traffic / 2, job.element_bytes);
    if (bytes == 0) return {};
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank != 0) return [] {};

    const Kokkos::View<std::byte*> from("copy's source", bytes), to("copy's target", bytes);
    Job whole = job;
    whole.in = from.data();
    whole.in_bytes = bytes;
    whole.out_bytes = 0;
    fill(whole, rank, 0);
    return [=] { copy(to.data(), from.data(), bytes); };
  }
};

}  // namespace

std::unique_ptr<Baseline> make_copy_baseline() {
  return std::make_unique<CopyBaseline>();
}

}  // namespace Perf
