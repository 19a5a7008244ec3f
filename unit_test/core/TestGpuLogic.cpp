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

/// The same on the ranks that give the same `part`.
std::unique_ptr<ContextState> make_part(const std::shared_ptr<FakeGpu>& gpu, int part,
                                        Irida::ContextOptions options) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, part, 0, &comm);
  options.heap_bytes = options.workspace_bytes = mebibyte;
  options.max_peers = 0;
  auto state =
      std::make_unique<ContextState>(comm, options, Irida::Impl::Platform{HeapKind::Device, gpu});
  MPI_Comm_free(&comm);
  return state;
}

/// Every context that comes or goes frees what its process no longer shares.
void sweep() {
  MPI_Barrier(MPI_COMM_WORLD);
  const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_SELF, {.heap_bytes = 0});
}

}  // namespace

TEST_CASE("each step of a GPU's set-up that fails on one rank throws on all and leaks nothing") {
  require_ranks(2);
  for (const std::string call : {"info", "allocate_fine_grained", "require_fine_grained", "share",
                                 "pin", "open", "upload", "zero"}) {
    const auto gpu = std::make_shared<FakeGpu>(world_rank());
    if (world_rank() == 1) gpu->failing_call = call;
    const std::string message = error_of([&] { make_state(gpu); });
    check_mentions(message, {"on rank 1", call + " failed on purpose"});
    if (call == "open")
      check_mentions(message, {"heap of rank 0", "GPU binding", "IRIDA_MAX_PEERS=1"});
    if (call == "share" || call == "require_fine_grained")
      check_mentions(message, {"cannot be shared", "IRIDA_MAX_PEERS=1"});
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

TEST_CASE("ranks on one GPU need no fine-grained memory") {
  require_ranks(2);
  const auto gpu = std::make_shared<FakeGpu>(0);
  gpu->failing_call = "require_fine_grained";
  CHECK(make_state(gpu)->all_are_peers());
}

TEST_CASE("device memory is freed only after every peer has closed it") {
  require_ranks(2);
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  auto state = make_state(gpu);
  CHECK(gpu->opened.size() == static_cast<std::size_t>(world_size() - 1));
  std::string stream = "any";
  gpu->record_event(&stream);
  if (world_rank() != 1) state.reset();
  sweep();
  CHECK(!gpu->allocated.empty());
  CHECK(gpu->has_events == (world_rank() == 1));  // they do not linger with the memory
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
  CHECK(state->peers().max_channels == (world_size() > 1 ? 6 : 12));
}

TEST_CASE("a rank that sees only its own GPU has all of it, and the atomics of its fabric") {
  require_ranks(2);
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  gpu->description.visible_devices = 1;
  gpu->description.fabric = 7;
  gpu->linked_with_atomics = false;  // which is what the run time says of a hidden GPU
  for (const int ranks_in_part : {world_size(), 2, 1}) {
    const auto state = make_part(gpu, world_rank() / ranks_in_part, {});
    CHECK(state->peers().resident_teams == 12);
    CHECK(state->peers().has_atomics);
  }
  gpu->description.fabric = world_rank() == 1 ? 8 : 7;
  CHECK(!make_state(gpu)->peers().has_atomics);
  gpu->description.fabric = 0;
  CHECK(!make_state(gpu)->peers().has_atomics);
}

TEST_CASE("ranks that share the only GPU leave room for those of other communicators") {
  if (world_size() != 4 || Irida::Impl::ranks_launched_on_node() != 4)
    SKIP("needs a launcher that says it started 4 ranks");
  const auto gpu = std::make_shared<FakeGpu>(0);
  gpu->description.visible_devices = 1;
  CHECK(make_part(gpu, world_rank() / 2, {})->peers().resident_teams == 3);
}

TEST_CASE("the user can say how many ranks a GPU has, and whether links have atomics") {
  const auto shared = std::make_shared<FakeGpu>(0);
  CHECK(make_part(shared, 0, {.ranks_per_gpu = 1})->peers().resident_teams == 12);
  CHECK(make_part(shared, 0, {.ranks_per_gpu = 5})->peers().resident_teams == 2);
  CHECK(make_part(shared, 0, {.ranks_per_gpu = 1 << 30})->peers().resident_teams == 1);
  CHECK(!make_part(shared, 0, {.peer_atomics = false})->peers().has_atomics);
  const auto own = std::make_shared<FakeGpu>(world_rank());
  own->linked_with_atomics = false;
  CHECK(make_part(own, 0, {.peer_atomics = true})->peers().has_atomics);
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

TEST_CASE("a rank pins every peer's pinned heap, for as long as the context lives") {
  const auto gpu = std::make_shared<FakeGpu>(world_rank());
  auto state = make_state(gpu, HeapKind::Device);
  const int pinned_besides_heaps = gpu->pinned;
  state.reset();
  sweep();
  state = make_state(gpu, HeapKind::Pinned);
  CHECK(gpu->pinned == pinned_besides_heaps + state->peers().size());
  state.reset();
  CHECK(gpu->pinned == 0);
}

TEST_CASE("pinned memory that the GPU sees elsewhere is refused") {
  const auto gpu = std::make_shared<FakeGpu>(0);
  gpu->pins_elsewhere = true;
  check_mentions(error_of([&] { make_state(gpu, HeapKind::Pinned); }), {"another address"});
  CHECK(gpu->pinned == 0);
}
