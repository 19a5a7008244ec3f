// A GPU's packets and mailboxes, with one host thread as each rank's whole team.

#include <support/Cases.hpp>
#include <support/FakeGpu.hpp>

#include <impl/dense/Irida_Call.hpp>

namespace EmulatedPackets {

using namespace Test;
using namespace Irida::Impl;

namespace {

template <int Size>
struct ByteTuple {
  std::array<std::uint8_t, Size> at;

  friend ByteTuple operator+(ByteTuple a, const ByteTuple& b) {
    for (int i = 0; i < Size; ++i) a.at[i] += b.at[i];
    return a;
  }
};

class GpuOnHost {
 public:
  /// Says whether the call went in packets. The calls that a group makes on behalf of a collective
  /// between nodes may leave a rank without an output.
  template <class View>
  bool run(const Case& c, const View& out, const View& in, bool has_output = true) {
    CallPlan plan;
    const View& source = c.collective == Collective::Broadcast ? out : in;
    make_plan(plan, make_request<max_view_rank>(c.collective, out, source, c.dim, c.root, c.config),
              workspace);
    plan.call.number = 1;
    plan.out.present = plan.out.present && has_output;
    const bool as_packets = plan.schedule.in_packets;
    const auto run_step = [&](const auto& step) {
      if (!as_packets) return run_channels(SingleThread{}, 0, 1, workspace, plan, step);
      run_low_latency_channels(SingleThread{}, 0, 1, workspace, plan, step);
    };
    if (c.collective == Collective::ExclusiveScan) {
      using T = typename View::value_type;
      run_step(ReduceStep<T, WithInit<T, Irida::Sum>>{{{}, *static_cast<const T*>(c.init)}});
    } else if (plan.traits.reduces) {
      run_step(ReduceStep<typename View::value_type, Irida::Sum>{});
    } else {
      run_step(MoveStep{});
    }
    state.check();
    return as_packets;
  }

  void all_reduce(std::size_t count) {
    const Kokkos::View<float*> u("u", count);
    fill(u, world_rank());
    run({}, u, u);
    REQUIRE(wrong_sums(u, 0, world_size()) == 0);
  }

  /// Two rows from each rank.
  std::span<Packet> packets_of(int channel) const {
    std::byte* first = Channel(workspace, channel, {}).memory() + workspace.packets_offset;
    return {reinterpret_cast<Packet*>(first), static_cast<std::size_t>(2 * world_size())
                                                  << workspace.packet_shift};
  }

  /// Leaves the channels as they would be after `calls` calls.
  void skip_ahead(std::uint64_t calls) const {
    for (int channel = 0; channel < workspace.channels; ++channel) {
      const Channel site(workspace, channel, {});
      site.head().handshakes = site.head().packet_rounds = calls;
      std::ranges::fill(packets_of(channel), Packet::of(calls, 0));
      for (int rank = 0; rank < world_size(); ++rank)
        site.header_inbox(rank, 0)->call = site.header_inbox(rank, 1)->call = Packet::of(calls, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  ContextState state{MPI_COMM_WORLD,
                     {mebibyte, 20, 0, 4 * mebibyte},
                     {HeapKind::Device, std::make_shared<FakeGpu>(world_rank())}};
  const Workspace& workspace = RuntimeState::of(state).workspace;
};

}  // namespace

TEST_CASE("a packet has arrived only when both halves have, also where its number wraps") {
  for (const std::uint64_t number :
       {1ULL, 1ULL << 31, (1ULL << 32) - 1, 1ULL << 32, (5ULL << 32) + 1}) {
    const std::uint64_t data = noise(0, static_cast<std::int64_t>(number));
    const Packet now = Packet::of(number, data), old = Packet::of(number - 1, ~data);
    CHECK(now.data() == data);
    CHECK((now.has_number(number) && now.number(number) == number));
    for (const Packet torn : {Packet{now.low, old.high}, Packet{old.low, now.high}})
      CHECK((!torn.has_number(number) && torn.number(number) == number - 1));
  }
}

TEST_CASE("a GPU's packets and mailboxes give MPI's results", "[sets_max_peers]") {
  GpuOnHost gpu;
  gpu.skip_ahead((std::uint64_t{1} << 32) - 40);  // so that their numbers wrap on the way
  std::array<int, 2> calls_by_path{};
  const auto call = [&](const Case& c, const Arena<float>::View& out,
                        const Arena<float>::View& in) {
    ++calls_by_path[gpu.run(c, out, in) ? 1 : 0];
  };
  Checker<float> checker(make_context(), case_capacity());
  CaseMaker cases(8);
  for_each_algorithm([&](Collective collective, Algorithm algorithm) {
    for (int repeat = 0; algorithm == Algorithm::Auto && repeat < 30; ++repeat) {
      checker.check(cases.next(collective, algorithm), call, samples<float>, MPI_FLOAT, MPI_SUM);
    }
  });
  CHECK(std::ranges::min(calls_by_path) > 20);
}

TEST_CASE("a broadcast in packets leaves a rank without an output alone", "[sets_max_peers]") {
  require_ranks(2);
  GpuOnHost gpu;
  const Kokkos::View<float*> u("u", 30);
  const bool has_output = world_rank() != 1;
  Case c;
  c.collective = Collective::Broadcast;
  for (int round = 0; round < 3; ++round) {
    fill(u, world_rank(), round);
    CHECK(gpu.run(c, u, u, has_output));
    CHECK(wrong_samples(u, has_output ? 0 : 1, round) == 0);
  }
}

TEST_CASE("packets reduce elements that share a word, or take several", "[sets_max_peers]") {
  GpuOnHost gpu;
  const Context ctx = make_context();
  const auto check = [&]<class T>(T) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(sizeof(T), MPI_UINT8_T, &type);
    MPI_Type_commit(&type);
    MPI_Op sum = MPI_OP_NULL;
    MPI_Op_create(
        [](void* in, void* out, int* count, MPI_Datatype*) {
          for (int i = 0; i < *count; ++i)
            static_cast<T*>(out)[i] = static_cast<T*>(in)[i] + static_cast<T*>(out)[i];
        },
        1, &sum);
    Checker<T> checker(ctx, case_capacity());
    CaseMaker cases(sizeof(T));
    int in_packets = 0;
    const auto call = [&](const Case& c, const typename Arena<T>::View& out,
                          const typename Arena<T>::View& in) { in_packets += gpu.run(c, out, in); };
    for (const Collective collective : fixed_size_collectives()) {
      for (int repeat = 0; traits_of(collective).reduces && repeat < 8; ++repeat)
        checker.check(cases.next(collective, Algorithm::Auto), call, noisy_values<T>, type, sum);
    }
    CHECK(in_packets > 0);
    MPI_Op_free(&sum);
    MPI_Type_free(&type);
  };
  check(ByteTuple<2>{});
  check(ByteTuple<3>{});
  check(ByteTuple<20>{});
}

TEST_CASE("no packet keeps an old number while only short messages are sent", "[sets_max_peers]") {
  require_ranks(2);
  GpuOnHost gpu;
  const std::uint64_t row = std::uint64_t{1} << gpu.workspace.packet_shift;
  const std::uint64_t due = 3 * Workspace::rounds_per_renumbering;
  gpu.skip_ahead(due - 5);
  for (int round = 0; round < 10; ++round) gpu.all_reduce(1);
  MPI_Barrier(MPI_COMM_WORLD);
  for (const std::size_t parity : {0, 1}) {
    const auto from_next = gpu.packets_of(0).subspan((2 * next_rank() + parity) * row, row);
    CHECK(std::ranges::all_of(from_next,
                              [&](const Packet& packet) { return packet.number(due) >= due; }));
  }
}

TEST_CASE("a thread that waits for a word which never comes notices the other call",
          "[sets_max_peers]") {
  require_ranks(2);
  GpuOnHost gpu;
  if (world_rank() == 1) {
    // It only posts the header of another call, and so cannot be the one that notices.
    const Channel site(gpu.workspace, 0, {});
    for (int rank = 0; rank < world_size(); ++rank)
      Arch::store_packet(&site.on(rank, site.header_inbox(1, 1))->call, Packet::of(1, 99));
  } else {
    check_mentions(error_of<Irida::Disagreement>([&] { gpu.all_reduce(20); }), {"rank 1"});
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_THROWS_AS(gpu.state.check(), Irida::Disagreement);
}

}  // namespace EmulatedPackets
