// The hosts' part of a GEMM call in a GPU's context, with a simulated GPU.

#include <support/FakeGpu.hpp>
#include <support/Testing.hpp>

#include <impl/runtime/Irida_OperationScope.hpp>

namespace EmulatedCalls {

using namespace Test;
using namespace Irida::Impl;

TEST_CASE("a rank that is slow between the hosts' two handshakes is waited for",
          "[sets_max_peers]") {
  require_ranks(2);
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  ContextState state(MPI_COMM_WORLD, {mebibyte, 60, 0, mebibyte}, {HeapKind::Pinned, gpu});
  if (!state.all_are_peers()) SKIP("needs all ranks to be peers");
  // A call on the host first waits for the GPU's last one, which takes rank 1 a while.
  RuntimeState::of(state).stream_order.after_launches({.is_gpu = true});
  gpu->on_synchronize = [] { delay(world_rank() == 1 ? 200'000 : 0); };

  const Kokkos::View<float**> c("C", world_size(), 1), a("A", 1, 1), b("B", 1, 1);
  a(0, 0) = static_cast<float>(sample(world_rank(), 0));
  b(0, 0) = static_cast<float>(sample(world_rank(), 1));
  const Exec exec;
  run_gemm(state, instance_of(exec),
           {.fusion = Fusion::AllScatter,
            .precision = Precision::Float,
            .output = Precision::Float,
            .c = {strided_array_of<2>(c), label_of(c)},
            .a = {strided_array_of<2>(a), label_of(a)},
            .b = {strided_array_of<2>(b), label_of(b)},
            .dim = 0,
            .alpha = 1,
            .beta = 0,
            .config = {},
            .type = "float",
            .host_teams = 1});
  for (int rank = 0; rank < world_size(); ++rank)
    CHECK(c(rank, 0) == static_cast<float>(sample(rank, 0) * sample(rank, 1)));
}

}  // namespace EmulatedCalls
