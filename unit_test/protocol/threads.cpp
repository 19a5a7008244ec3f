// The flag protocols under ThreadSanitizer, with threads as ranks. It reports any two accesses that
// the C++ memory model leaves unordered, also where this processor happens to order them. See
// test_protocols.py, which shows that it notices when a part of a protocol is taken away.
//
// Usage: threads collectives | neighbours | mailbox | pipes | requests

#include <HIP/Irida_Tuning.hpp>
#include <impl/dense/Irida_Channels.hpp>
#include <impl/dense/algorithms/Irida_LowLatency.hpp>
#include <impl/dense/algorithms/Irida_MoveStep.hpp>
#include <impl/dense/algorithms/Irida_Reduction.hpp>
#include <impl/neighbour/ghosts/Irida_GhostKernel.hpp>
#include <impl/neighbour/mailbox/Irida_MailRound.hpp>
#include <impl/neighbour/pipes/Irida_MessageJob.hpp>
#include <impl/remote/Irida_AccessPort.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

namespace {

using namespace Irida;
using namespace Irida::Impl;

constexpr int ranks = 3;
constexpr int longest = 700;
constexpr std::size_t workspace_bytes = 512 << 10;

struct alignas(256) Segment {
  std::array<std::byte, workspace_bytes> workspace;
  std::array<std::array<int, std::size_t{ranks} * longest>, 2> heap;
};

struct Board {
  StatusPageHeader header;
  std::array<RankStatus, ranks> statuses;
};

std::array<Segment, ranks> segments;
Board status_page;

/// With fewer slots than requesters, so that each must wait for its turn.
struct RequestQueue {
  std::uint64_t tickets;
  std::array<std::uint64_t, 2> turns;
  std::array<AccessSlot, 2> slots;
} request_queue;
std::atomic<int> wrong = 0;

int value_of(int rank, int index, int round) {
  return static_cast<int>(hash_combine(hash_combine(rank + 1, index), round) % 1000);
}

void check(bool holds) {
  if (!holds) wrong.fetch_add(1, std::memory_order_relaxed);
}

class Rank {
 public:
  /// A host's channels post in their staging buffers, and a GPU's use mailboxes and packets.
  Rank(int rank, HeapKind kind) : m_me(rank), m_own(rank) {
    for (int other = 0; other < ranks; ++other)
      m_offsets[other] = (other - rank) * std::ptrdiff_t{sizeof(Segment)};
    Workspace blank{};
    blank.heap = {reinterpret_cast<std::byte*>(&segments[rank].heap), sizeof(Segment::heap)};
    blank.peers = {{m_offsets.data()}, ranks};
    blank.status_page = {{&status_page.header}, {}, rank};
    blank.rank = rank;
    blank.xcds = 1;
    blank.tuning = (kind == HeapKind::Host ? host_tuning : hip_tuning).collectives;
    blank.has_atomics = true;
    m_workspace = fit_workspace(blank, kind, {segments[rank].workspace.data(), workspace_bytes}, 2);
    // So that these short messages take every path.
    m_workspace.tuning.eager_bytes = 256;
    m_workspace.tuning.min_box_bytes = m_workspace.tuning.min_dense_box_bytes = 1600;
    m_workspace.tuning.box_bytes = 512;
    if (kind != HeapKind::Host) {
      m_workspace.tuning.discards = true;
      m_workspace.tuning.streaming_bytes = 1;
    }
  }

  void collectives() {
    constexpr std::array kinds{Collective::AllReduce,     Collective::AllReduce,
                               Collective::AllGather,     Collective::AllToAll,
                               Collective::ReduceScatter, Collective::Broadcast};
    for (int round = 0; round < 300; ++round) {
      const Collective kind = kinds[m_shared() % kinds.size()];
      CollectiveConfig config{.tile_bytes = m_shared() % 2 * 512};
      if (kind == Collective::AllReduce)
        config.algorithm = all_algorithms[m_shared() % all_algorithms.size()];
      dawdle();
      collective(kind, config, 1 + static_cast<int>(m_shared() % (round % 2 == 0 ? 20 : longest)),
                 round);
    }
  }

  /// Each rank sends a row to both others, of which one may be a call ahead. Some calls use
  /// packets.
  void neighbours() {
    constexpr std::int64_t message_bytes = 1024;
    constexpr int cells = 64;
    std::array<int, std::size_t{ranks} * cells> field{};
    std::array<Chunk, ranks - 1> chunks{};
    std::array<std::uint64_t, ranks - 1> sent{}, sent_in_packets{};
    const auto inbox = [](int owner, int sender) {
      return segments[owner].workspace.data() + (2 + 6 * sender) * message_bytes;
    };
    const auto row = [](int rank) {
      return ChunkCells{{{0, rank, 0}, {1, 1, cells}, Cells::box}, {{0, 0, 0}, {1, 1, cells}}};
    };
    for (int step = 1; step < ranks; ++step) {
      const int other = (m_me + step) % ranks;
      chunks[step - 1] = {
          row(m_me), row(other), inbox(other, m_me), inbox(m_me, other), message_bytes, 0, 1,
          other,     other};
    }
    GhostJob job{};
    job.workspace = m_workspace;
    job.call = {1, 1};
    job.chunks = chunks.data();

    job.remote_chunks = ranks - 1;

    job.table.count = 1;
    Field& described = job.table.fields[0];
    described.data = reinterpret_cast<std::byte*>(field.data());
    described.stride[1] = cells * sizeof(int);
    described.stride[2] = described.element_bytes = sizeof(int);
    described.fast_components = described.components = 1;
    for (int round = 0; round < 300; ++round) {
      for (int i = 0; i < cells; ++i) field[m_me * cells + i] = value_of(m_me, i, round);
      const bool uses_packets = round >= 200 && m_shared() % 2 == 0;
      job.sent = (uses_packets ? sent_in_packets : sent).data();
      job.sent_without_packets = uses_packets ? sent.data() : nullptr;
      for (const bool begins : {true, false}) {
        job.sends = job.signals = begins;
        job.receives = !begins;
        dawdle();
        exchange_ghosts<GhostPath::General>(SingleThread{}, 0, 1, job);
      }
      for (int i = 0; i < ranks * cells; ++i)
        check(field[i] == value_of(i / cells, i % cells, round));
    }
  }

  /// Each rank has a link to the next, and only signals to the one before.
  void mailbox() {
    constexpr std::int64_t area_bytes = 1024, capacity = 64;
    const int next = (m_me + 1) % ranks, last = (m_me + ranks - 1) % ranks;
    const auto area = [](int owner, int sender) {
      return segments[owner].workspace.data() + (2 + 2 * sender) * area_bytes;
    };
    const auto link = [](std::byte* at, int rank) {
      return MailLink{at + 128, reinterpret_cast<std::int64_t*>(at + sizeof(Signal)), area_bytes,
                      capacity, rank};
    };
    const auto neighbour = [&](int other) {
      const auto signal = [](std::byte* at, int parity) {
        return reinterpret_cast<Signal*>(at + parity * area_bytes);
      };
      return MailNeighbour{{signal(area(other, m_me), 0), signal(area(other, m_me), 1)},
                           {signal(area(m_me, other), 0), signal(area(m_me, other), 1)},
                           other};
    };
    const MailLink to = link(area(next, m_me), next), from = link(area(m_me, last), last);
    const std::array neighbours{neighbour(next), neighbour(last)};
    std::uint64_t rounds = 0, unused = 0;
    const MailJob job{
        m_workspace, {1, 1}, {&to, &from, &rounds, &unused, 1, 1}, neighbours.data(), 2,
        m_me,        nullptr};
    for (int round = 0; round < 300; ++round) {
      for (int i = 0; i < capacity; ++i)
        reinterpret_cast<int*>(to.room_in(rounds + 1))[i] = value_of(m_me, i, round);
      job.tables.set_count(0, 1 + round % capacity);
      post_round(SingleThread{}, job);
      await_round(SingleThread{}, 0, job);
      dawdle();
      check(job.tables.arrived(0) == 1 + round % capacity);
      for (int i = 0; i < capacity; ++i)
        check(reinterpret_cast<const int*>(from.room_in(rounds))[i] == value_of(last, i, round));
    }
  }

  /// Each rank sends to the next, through a ring that is much shorter than the messages.
  void pipes() {
    constexpr std::int64_t tile_elements = 16;
    for (int round = 0; round < 100; ++round) {
      const auto count = static_cast<std::int64_t>(1 + m_shared() % longest);
      MessageJob job{};
      job.workspace = m_workspace;
      for (const Role role : {Role::Receive, Role::Send}) {
        const int sender = role == Role::Send ? m_me : (m_me + ranks - 1) % ranks;
        const int receiver = (sender + 1) % ranks;
        MessageSide& side = job.sides[static_cast<int>(role)];
        side.array = {reinterpret_cast<std::byte*>(m_private[static_cast<int>(role)].data()),
                      sizeof(int),
                      1,
                      {count},
                      {sizeof(int)}};
        side.is_dense[0] = true;
        side.call = {1, 1};
        side.first = {
            .sender = reinterpret_cast<SenderEnd*>(segments[sender].workspace.data() + 1024),
            .receiver = reinterpret_cast<ReceiverEnd*>(segments[receiver].workspace.data() + 2048),
            .ring_bytes = 320,
            .record_bytes = 128,
            .tiles = divide_up(count, tile_elements),
            .other = sender + receiver - m_me};
        side.tile_elements = tile_elements;
        side.streams = 1;
      }
      for (int i = 0; i < count; ++i) m_private[1][i] = value_of(m_me, i, round);
      dawdle();
      run_pipes(SingleThread{}, 0, 1, job);
      for (int i = 0; i < count; ++i)
        check(m_private[0][i] == value_of((m_me + ranks - 1) % ranks, i, round));
    }
  }

  /// Rank 0 plays the progress thread, and two threads of each other rank make requests.
  void requests() {
    constexpr int rounds = 200, requesters = 2 * (ranks - 1);
    const AccessQueue queue{.tickets = &request_queue.tickets,
                            .turns = request_queue.turns.data(),
                            .slots = request_queue.slots.data(),
                            .shift = 1};
    for (int number = 0; m_me == 0 && number < rounds * requesters; ++number) {
      const AccessTicket ticket(queue, number);
      while (!ticket.is_posted()) std::this_thread::yield();
      dawdle();
      Access& access = ticket.access();
      access.value.first = hash_combine(access.offset, access.value.first);
      ticket.answer();
    }
    if (m_me == 0) return;
    const AccessPort port{queue, {}, {}, m_workspace.status_page};
    const auto request = [&](std::uint64_t offset) {
      for (int round = 0; round < rounds; ++round) {
        const std::uint64_t value = value_of(m_me, 0, round);
        check(request_access(&port, offset, 0, {value, 0}).first == hash_combine(offset, value));
      }
    };
    const std::jthread second(request, ranks + m_me);
    request(m_me);
  }

 private:
  void dawdle() {
    if (m_own() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  /// The views are written right before the call and right after it, as their user may.
  void collective(Collective kind, const CollectiveConfig& config, int count, int round) {
    const CollectiveTraits traits = traits_of(kind);
    const int in_count = count * (traits.split_in ? ranks : 1);
    const int out_count = count * (traits.split_out ? ranks : 1);
    const auto memory = [&](int which) {
      return (m_own() % 4 == 0 ? m_private : segments[m_me].heap)[which].data();
    };
    int* in = memory(0);
    int* out = kind == Collective::Broadcast ? in : memory(1);
    const auto array = [](int* data, int length) {
      return flat_array<1>(reinterpret_cast<std::byte*>(data), sizeof(int), length);
    };
    Request<1> request{.collective = kind,
                       .out = array(out, out_count),
                       .in = array(in, in_count),
                       .root = round % ranks,
                       .config = config};
    set_operation<int>(request, Sum{}, false);
    Plan<1> plan;
    make_plan(plan, request, m_workspace);
    plan_boxes(plan, config, m_workspace, false);
    plan.call.number = 1;

    for (int i = 0; i < in_count; ++i) in[i] = value_of(m_me, i, round);
    const auto run = [&](const auto& step) {
      if (plan.schedule.in_packets)
        return run_low_latency_channels(SingleThread{}, 0, 1, m_workspace, plan, step);
      run_channels(SingleThread{}, 0, 1, m_workspace, plan, step);
    };
    if (traits_of(config.algorithm).passes_partial_results) {
      run_channels(SingleThread{}, 0, 1, m_workspace, plan, PartialsStep<int, Sum>{});
    } else if (traits.reduces) {
      run(ReduceStep<int, Sum>{});
    } else {
      run(MoveStep{});
    }

    for (int i = 0; i < out_count; ++i) {
      const int index = i % count + (traits.split_in ? m_me * count : 0);
      int expected =
          traits.reduces ? 0 : value_of(traits.from_root ? round % ranks : i / count, index, round);
      for (int rank = 0; traits.reduces && rank < ranks; ++rank)
        expected += value_of(rank, index, round);
      check(out[i] == expected);
    }
    std::fill_n(in, in_count, -1);
    std::fill_n(out, out_count, -1);
  }

  int m_me;
  std::mt19937 m_shared{7};
  std::mt19937 m_own;
  std::array<std::ptrdiff_t, ranks> m_offsets{};
  decltype(Segment::heap) m_private{};
  Workspace m_workspace{};
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view protocol = argc > 1 ? argv[1] : "collectives";
  void (Rank::*run)() = &Rank::collectives;
  if (protocol == "neighbours") run = &Rank::neighbours;
  if (protocol == "mailbox") run = &Rank::mailbox;
  if (protocol == "pipes") run = &Rank::pipes;
  if (protocol == "requests") run = &Rank::requests;
  for (RankStatus& status : status_page.statuses) status.timeout_nanoseconds = 60'000'000'000;
  for (const HeapKind kind : {HeapKind::Host, HeapKind::Device}) {
    segments = {};
    request_queue = {};
    std::vector<std::jthread> threads;
    threads.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank)
      threads.emplace_back([=] { (Rank(rank, kind).*run)(); });
  }
  std::printf("%d wrong\n", wrong.load());
  return wrong == 0 && status_page.header.broken == 0 ? 0 : 1;
}
