#pragma once

#include <impl/Irida_Settings.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/mpi/Irida_PeerGroup.hpp>
#include <impl/trace/Irida_TraceFile.hpp>

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace Irida::Impl {

/// One rank's part in the trace of a context.
class Trace {
 public:
  /// Collective, also for the ranks that have no trace file. Those get null.
  static std::unique_ptr<Trace> start(Communicator& comm, const PeerGroup& peers,
                                      const Platform& platform, const Settings& settings);

  /// `origin` is the reading of the host's clock at time 0 of the trace.
  Trace(const PeerGroup& peers, const Platform& platform, const Settings& settings, int rank,
        std::int64_t origin);

  /// The logs' heads are never freed, and finish() leaves them without room. So a TraceLabel that
  /// outlives its context records nothing, and does no harm.
  HostDevicePointer<TraceLog> logs() const { return m_logs; }

  /// The number that marks use for `name`, which is the same every time.
  SpanName intern(std::string_view name);

  /// Adds this rank's spans to the file once its kernels have finished. Not collective. Problems go
  /// to standard error, since a destructor calls this.
  void finish() noexcept;

 private:
  void calibrate_gpu_clock();
  /// The log's spans as JSON events. Adding `shift` to a time in the log gives the time in the
  /// trace.
  std::string events_of(const TraceLog& log, bool on_gpu, std::int64_t shift) const;

  std::shared_ptr<GpuRuntime> m_gpu;
  TraceFile m_file;
  Buffer m_on_host;  ///< this and the next hold the marks
  Buffer m_on_gpu;
  HostDevicePointer<TraceLog> m_logs;
  int m_rank;
  int m_world_rank = 0;
  std::int64_t m_host_shift;  ///< from the host's clock to the trace's, in nanoseconds
  std::int64_t m_gpu_behind_host = 0;
  std::mutex m_mutex;
  std::deque<std::string> m_names;  ///< by number; they never move
  std::unordered_map<std::string_view, SpanName> m_numbers;
};

}  // namespace Irida::Impl
