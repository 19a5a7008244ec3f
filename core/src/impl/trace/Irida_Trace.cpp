#include <impl/trace/Irida_Trace.hpp>

#include <Host/Irida_Runtime.hpp>
#include <impl/backend/Irida_Backend.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <utility>

namespace Irida::Impl {
namespace {

/// Writes the GPU's time into the first mark of a log that is not in use yet.
struct ReadClock {
  TraceLog* log;

  KOKKOS_FUNCTION void operator()(int) const {
    log->entries->nanoseconds = Arch::nanoseconds(log->gpu_clock_khz);
  }
};

std::int64_t now() {
  return static_cast<std::int64_t>(steady_nanoseconds());
}

std::string microseconds(std::int64_t nanoseconds) {
  std::array<char, 32> digits{};
  const double value = 1e-3 * static_cast<double>(nanoseconds);
  // Unlike printf, this ignores a locale that has a decimal comma.
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                       std::chars_format::fixed, 3)
                             .ptr};
}

/// The event that gives a process or a thread its name in the viewer.
std::string naming_event(const char* kind, int process, std::int64_t thread,
                         const std::string& name) {
  return text(",\n{\"ph\": \"M\", \"name\": \"", kind, "\", \"pid\": ", process,
              ", \"tid\": ", thread, ", \"args\": {\"name\": ", json_string(name), "}}");
}

/// The reading of this node's clock at time 0 of the trace: when its ranks created their first
/// traced context. That is collective, so it is about the same moment on every node.
std::int64_t origin_of_time(const PeerGroup& peers) {
  static std::atomic<std::uint64_t> first_origin = 0;
  std::uint64_t origin = first_origin != 0 ? first_origin.load() : steady_nanoseconds();
  peers.node->all_reduce({&origin, 1}, MPI_MIN, context_constructor);
  first_origin = origin;
  return static_cast<std::int64_t>(origin);
}

}  // namespace

std::unique_ptr<Trace> Trace::start(Communicator& comm, const PeerGroup& peers,
                                    const Platform& platform, const Settings& settings) {
  const bool wanted = !settings.trace_file.empty();
  if (comm.lowest_rank_with(wanted, context_constructor) == comm.size()) return nullptr;
  const std::int64_t origin = origin_of_time(peers);
  std::unique_ptr<Trace> trace;
  comm.fail_together(context_constructor, [&] {
    if (wanted) trace = std::make_unique<Trace>(peers, platform, settings, comm.rank(), origin);
  });
  return trace;
}

Trace::Trace(const PeerGroup& peers, const Platform& platform, const Settings& settings, int rank,
             std::int64_t origin)
    : m_gpu(platform.gpu),
      m_file(settings.trace_file),
      m_on_host(Buffer::on_host(settings.trace_bytes)),
      m_rank(rank),
      m_host_shift(-origin) {
  MPI_Comm_rank(MPI_COMM_WORLD, &m_world_rank);
  for (const char* name : {"compute", "transfer", "wait"}) intern(name);  // the SpanNames
  TraceLog empty{.marks = 0,
                 .capacity = settings.trace_bytes / sizeof(TraceMark),
                 .gpu_clock_khz = peers.gpu.clock_khz,
                 .entries = reinterpret_cast<TraceMark*>(m_on_host.data(false))};
  const auto host_log = std::make_shared<TraceLog>(empty);
  never_free(host_log);
  m_logs.host = host_log.get();
  if (!m_gpu) return;

  m_on_gpu = Buffer::on_gpu(m_gpu, settings.trace_bytes);
  empty.entries = reinterpret_cast<TraceMark*>(m_on_gpu.data(true));
  m_logs.device = reinterpret_cast<TraceLog*>(m_gpu->allocate(sizeof empty));
  m_gpu->upload(reinterpret_cast<std::byte*>(m_logs.device), &empty, sizeof empty);
  calibrate_gpu_clock();
}

/// Finds how far the GPU's clock is behind the host's. The GPU's is read between two readings of
/// the host's, and is taken to lie midway. Of several attempts, the one with the shortest gap
/// counts.
void Trace::calibrate_gpu_clock() {
  const Kokkos::DefaultExecutionSpace exec;
  std::int64_t shortest_gap = std::numeric_limits<std::int64_t>::max();
  constexpr int attempts = 16;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::int64_t before = now();
    Kokkos::parallel_for("Irida::trace::clock", Kokkos::RangePolicy<>(exec, 0, 1),
                         ReadClock{logs().device});
    exec.fence("Irida::trace::clock");
    const std::int64_t gap = now() - before;
    if (gap >= shortest_gap) continue;
    shortest_gap = gap;
    TraceMark reading{};
    m_gpu->download(&reading, m_on_gpu.data(true), sizeof reading);
    m_gpu_behind_host = before + gap / 2 - static_cast<std::int64_t>(reading.nanoseconds);
  }
}

SpanName Trace::intern(std::string_view name) {
  const std::scoped_lock lock(m_mutex);
  if (const auto known = m_numbers.find(name); known != m_numbers.end()) return known->second;
  m_names.emplace_back(name);
  return m_numbers[m_names.back()] = static_cast<SpanName>(m_names.size() - 1);
}

std::string Trace::events_of(const TraceLog& log, bool on_gpu, std::int64_t shift) const {
  const std::span<const TraceMark> marks(log.entries, std::min(log.marks, log.capacity));
  const std::string process = text(", \"pid\": ", m_world_rank);
  std::string events;
  // An end belongs to the latest beginning that has its team and name, and has not ended yet.
  std::map<std::pair<int, SpanName>, std::vector<const TraceMark*>> open_spans;
  std::set<int> named_teams;
  std::int64_t last_end = 0;
  for (const TraceMark& mark : marks) {
    std::vector<const TraceMark*>& begun = open_spans[{mark.team, mark.name}];
    if (!mark.is_end) begun.push_back(&mark);
    // A TraceLabel of another context may have a number for which this one has no name.
    const auto name = static_cast<std::size_t>(mark.name);
    if (!mark.is_end || begun.empty() || name >= m_names.size()) continue;
    const TraceMark& begin = *begun.back();
    begun.pop_back();

    // Each team is shown as a thread. Its number is far above any rank, since a viewer treats a
    // thread that has the number of its process as that process.
    const std::int64_t thread = (on_gpu ? 2'000'001 : 1'000'001) + std::int64_t{mark.team};
    if (named_teams.insert(mark.team).second) {
      std::string row = text(on_gpu ? "GPU team " : "host team ", mark.team);
      if (mark.team == TraceMark::calling_thread) row = "calls";
      events += naming_event("thread_name", m_world_rank, thread, row);
    }
    last_end = std::max(last_end, static_cast<std::int64_t>(mark.nanoseconds) + shift);
    append(events, ",\n{\"ph\": \"X\", \"name\": ", json_string(m_names[name]), process,
           ", \"tid\": ", thread);
    append(events, ", \"ts\": ", microseconds(static_cast<std::int64_t>(begin.nanoseconds) + shift),
           ", \"dur\": ",
           microseconds(static_cast<std::int64_t>(mark.nanoseconds - begin.nanoseconds)));
    append(events, ", \"args\": {\"rank\": ", m_rank, ", \"team\": ", mark.team,
           ", \"peer\": ", begin.peer, ", \"bytes\": ", begin.bytes, "}}");
  }
  if (const std::uint64_t dropped = log.marks - marks.size(); dropped > 0) {
    std::fprintf(stderr,
                 "Irida: the trace of rank %d dropped its last %s events; raise IRIDA_TRACE_SIZE\n",
                 m_world_rank, text(dropped).c_str());
    append(events, ",\n{\"ph\": \"i\", \"s\": \"p\", \"name\": \"dropped events\"", process,
           ", \"ts\": ", microseconds(last_end), ", \"args\": {\"count\": ", dropped, "}}");
  }
  return events;
}

void Trace::finish() noexcept {
  try {
    const TraceLog log = std::exchange(*m_logs.host, {});
    TraceLog gpu_log{};
    if (m_gpu) {
      auto* head = reinterpret_cast<std::byte*>(m_logs.device);
      m_gpu->download(&gpu_log, head, sizeof gpu_log);
      const TraceLog closed_on_gpu{
          .marks = 0, .capacity = 0, .gpu_clock_khz = gpu_log.gpu_clock_khz, .entries = nullptr};
      m_gpu->upload(head, &closed_on_gpu, sizeof closed_on_gpu);
    }
    std::string events = naming_event("process_name", m_world_rank, 0, text("rank ", m_world_rank));
    events += events_of(log, false, m_host_shift);
    if (m_gpu) {
      gpu_log.entries = log.entries;
      m_gpu->download(log.entries, m_on_gpu.data(true),
                      std::min(gpu_log.marks, gpu_log.capacity) * sizeof(TraceMark));
      events += events_of(gpu_log, true, m_host_shift + m_gpu_behind_host);
    }
    m_file.append(events);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "Irida: the trace of rank %d is lost: %s\n", m_world_rank, error.what());
  }
}

}  // namespace Irida::Impl
