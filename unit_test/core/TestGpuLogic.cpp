// What a context does with a GPU's run time, on a stand-in that any machine has.

#include <support/FakeGpu.hpp>
#include <support/Testing.hpp>

using namespace Test;
using Irida::Impl::ContextState;
using Irida::Impl::HeapKind;

namespace {

std::unique_ptr<ContextState> make_state(const std::shared_ptr<FakeGpu>& gpu,
                                         HeapKind kind = HeapKind::Device, int max_peers = 0) {
  return std::make_unique<ContextState>(MPI_COMM_WORLD,
                                        Irida::ContextOptions{mebibyte, 60, max_peers, mebibyte},
                                        Irida::Impl::Platform{kind, gpu});
}

/// Every context that comes or goes frees what its process no longer shares.
void sweep() {
  MPI_Barrier(MPI_COMM_WORLD);
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_SELF, {.heap_bytes = 0});
}

}  // namespace

TEST_CASE("each step of a GPU's set-up that fails on one rank throws on all and leaks nothing") {
  require_ranks(2);
  for (const std::string call :
       {"info", "allocate_shareable", "share", "pin", "open", "upload", "zero"}) {
    const auto gpu = std::make_shared<FakeGpu>(world_rank());
    if (world_rank() == 1) gpu->failing_call = call;
    const std::string message = error_of([&] { make_state(gpu); });
    check_mentions(message, {"on rank 1", call + " failed on purpose"});
    if (call == "open")
      check_mentions(message, {"heap of rank 0", "GPU binding", "IRIDA_MAX_PEERS=1"});
    check_same_on_all_ranks(message);
    sweep();
    CAPTURE(call);
    CHECK(gpu->allocated.empty());
    CHECK(gpu->opened.empty());
    CHECK(gpu->pinned == 0);
  }
}

TEST_CASE("with one peer each, ranks need no IPC") {
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  gpu->failing_call = "share";
  CHECK(make_state(gpu, HeapKind::Device, 1)->peers().size() == 1);
}

TEST_CASE("device memory is freed only after every peer has closed it") {
  require_ranks(2);
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  auto state = make_state(gpu);
  CHECK(gpu->opened.size() == static_cast<std::size_t>(world_size() - 1));
  if (world_rank() != 1) state.reset();
  sweep();
  CHECK(!gpu->allocated.empty());
  MPI_Barrier(MPI_COMM_WORLD);
  state.reset();
  sweep();
  CHECK(gpu->allocated.empty());
}

TEST_CASE("ranks on one GPU divide its compute units") {
  const auto gpu = std::make_shared<FakeGpu>(world_rank() / 2);
  const bool shares = world_rank() / 2 * 2 + 1 < world_size();
  const auto state = make_state(gpu);
  CHECK(state->peers().resident_teams == (shares ? 6 : 12));
  CHECK(state->peers().widest_league == (world_size() > 1 ? 6 : 12));
}

TEST_CASE("one link without atomics takes them from all peers") {
  require_ranks(2);
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  CHECK(make_state(gpu)->peers().has_atomics);
  CHECK(!make_state(gpu, HeapKind::Pinned)->peers().has_atomics);
  gpu->linked_with_atomics = world_rank() != 1;
  CHECK(!make_state(gpu)->peers().has_atomics);
  CHECK(make_state(std::make_shared<FakeGpu>(0), HeapKind::Pinned)->peers().has_atomics);
}

TEST_CASE("pinned memory that the GPU sees elsewhere is refused") {
  const auto gpu = std::make_shared<FakeGpu>(0);
  gpu->pins_elsewhere = true;
  check_mentions(error_of([&] { make_state(gpu, HeapKind::Pinned); }), {"another address"});
  CHECK(gpu->pinned == 0);
}
