#include <impl/trace/Irida_Trace.hpp>

#include <Host/Irida_Runtime.hpp>
#include <impl/backend/Irida_Backend.hpp>
#include <impl/util/Irida_Json.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <utility>

namespace Irida::Impl {
namespace {

struct ReadClock {
  TraceLog* log;

  KOKKOS_FUNCTION void operator()(int) const {
    reinterpret_cast<TraceMark*>(log + 1)->nanoseconds = Arch::nanoseconds(log->gpu_clock_khz);
  }
};

std::int64_t now() {
  return static_cast<std::int64_t>(steady_nanoseconds());
}

std::string microseconds(std::int64_t nanoseconds) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.3f", 1e-3 * static_cast<double>(nanoseconds));
  return digits.data();
}

std::string naming_event(const char* what, int process, std::int64_t thread,
                         const std::string& name) {
  return text(",\n{\"ph\": \"M\", \"name\": \"", what, "\", \"pid\": ", process,
              ", \"tid\": ", thread, ", \"args\": {\"name\": ", json_string(name), "}}");
}

/// The nodes' clocks are tied together when the process's first traced context is created.
std::int64_t origin_of_time(const PeerGroup& peers) {
  static std::atomic<std::uint64_t> kept = 0;
  std::uint64_t origin = kept != 0 ? kept.load() : steady_nanoseconds();
  peers.node->all_reduce({&origin, 1}, MPI_MIN, "Irida::Context");
  kept = origin;
  return static_cast<std::int64_t>(origin);
}

}  // namespace

std::unique_ptr<Trace> Trace::start(Communicator& comm, const PeerGroup& peers,
                                    const Platform& platform, const Settings& settings) {
  constexpr const char* what = "Irida::Context";
  std::uint64_t wanted = settings.trace_file.empty() ? 0 : 1;
  comm.all_reduce({&wanted, 1}, MPI_BOR, what);
  if (wanted == 0) return nullptr;
  const std::int64_t origin = origin_of_time(peers);
  std::unique_ptr<Trace> trace;
  comm.fail_together(what, [&] {
    if (settings.trace_file.empty()) return;
    trace = std::make_unique<Trace>(peers, platform, settings, comm.rank());
    trace->m_host_shift = -origin;
  });
  return trace;
}

Trace::Trace(const PeerGroup& peers, const Platform& platform, const Settings& settings, int rank)
    : m_gpu(platform.gpu),
      m_file(settings.trace_file),
      m_on_host(Buffer::on_host(settings.trace_bytes)),
      m_rank(rank) {
  MPI_Comm_rank(MPI_COMM_WORLD, &m_world_rank);
  const TraceLog empty{0, settings.trace_bytes / sizeof(TraceMark) - 1, peers.gpu.clock_khz};
  *logs().host = empty;
  if (!m_gpu) return;
  m_on_gpu = Buffer::on_gpu(m_gpu, settings.trace_bytes);
  m_gpu->upload(m_on_gpu.data(true), &empty, sizeof empty);
  read_gpu_clock();
}

/// The reading lies between two of the host's, and the closest pair of several counts.
void Trace::read_gpu_clock() {
  const Kokkos::DefaultExecutionSpace exec;
  std::int64_t closest = std::numeric_limits<std::int64_t>::max();
  for (int attempt = 0; attempt < 16; ++attempt) {
    const std::int64_t before = now();
    Kokkos::parallel_for("Irida::trace::clock", Kokkos::RangePolicy<>(exec, 0, 1),
                         ReadClock{logs().device});
    exec.fence("Irida::trace::clock");
    const std::int64_t gap = now() - before;
    if (gap >= closest) continue;
    closest = gap;
    TraceMark reading{};
    m_gpu->download(&reading, m_on_gpu.data(true) + sizeof(TraceLog), sizeof reading);
    m_gpu_behind_host = before + gap / 2 - static_cast<std::int64_t>(reading.nanoseconds);
  }
}

HostDevicePointer<TraceLog> Trace::logs() const {
  return {reinterpret_cast<TraceLog*>(m_on_host.data(false)),
          reinterpret_cast<TraceLog*>(m_on_gpu.data(true))};
}

SpanName Trace::intern(std::string_view name) {
  const std::scoped_lock lock(m_mutex);
  const auto index = std::ranges::find(m_names, name) - m_names.begin();
  if (index == std::ssize(m_names)) m_names.emplace_back(name);
  return static_cast<SpanName>(index);
}

std::string Trace::events_of(const TraceLog& log, bool on_gpu, std::int64_t shift) const {
  const std::span marks(reinterpret_cast<const TraceMark*>(&log + 1),
                        std::min(log.marks, log.capacity));
  const std::string process = text(", \"pid\": ", m_world_rank);
  std::string events;
  std::map<std::pair<int, SpanName>, std::vector<const TraceMark*>> open;
  std::set<int> teams;
  std::int64_t last = 0;
  for (const TraceMark& mark : marks) {
    std::vector<const TraceMark*>& begun = open[{mark.team, mark.name}];
    if (mark.ends == 0) begun.push_back(&mark);
    // A label of another context may name nothing here.
    if (mark.ends == 0 || begun.empty() || static_cast<std::size_t>(mark.name) >= m_names.size())
      continue;
    const TraceMark& begin = *begun.back();
    begun.pop_back();

    // A viewer takes a thread's number for that of its process where the two are equal.
    const std::int64_t thread = (on_gpu ? 2'000'001 : 1'000'001) + std::int64_t{mark.team};
    if (teams.insert(mark.team).second) {
      events += naming_event("thread_name", m_world_rank, thread,
                             mark.team == TraceMark::calling_thread
                                 ? "calls"
                                 : text(on_gpu ? "GPU team " : "host team ", mark.team));
    }
    last = std::max(last, static_cast<std::int64_t>(mark.nanoseconds) + shift);
    append(events, ",\n{\"ph\": \"X\", \"name\": ",
           json_string(m_names[static_cast<std::size_t>(mark.name)]), process,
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
           ", \"ts\": ", microseconds(last), ", \"args\": {\"count\": ", dropped, "}}");
  }
  return events;
}

void Trace::finish() noexcept {
  try {
    TraceLog& log = *logs().host;
    std::string events = naming_event("process_name", m_world_rank, 0, text("rank ", m_world_rank));
    events += events_of(log, false, m_host_shift);
    if (m_gpu) {
      m_gpu->download(&log, m_on_gpu.data(true), sizeof log);
      m_gpu->download(&log + 1, m_on_gpu.data(true) + sizeof log,
                      std::min(log.marks, log.capacity) * sizeof(TraceMark));
      events += events_of(log, true, m_host_shift + m_gpu_behind_host);
    }
    m_file.append(events);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "Irida: the trace of rank %d is lost: %s\n", m_world_rank, error.what());
  }
}

}  // namespace Irida::Impl
