#pragma once

// The messages of a careful MPI code: packed by its own kernels into two buffers that are allocated
// once, and sent with non-blocking calls.

#include <Kokkos_Core.hpp>

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace Perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Range = Kokkos::RangePolicy<Exec, Kokkos::IndexType<int>>;
inline constexpr bool on_gpu = !std::is_same_v<Exec::memory_space, Kokkos::HostSpace>;
inline constexpr bool default_layout_is_left =
    std::is_same_v<Exec::array_layout, Kokkos::LayoutLeft>;

class MpiExchange {
 public:
  /// The bytes from `offset` on, in the outgoing buffer or in the incoming one.
  struct Message {
    int rank;
    int tag;
    std::int64_t offset;
    std::int64_t bytes;
  };
  using Messages = std::vector<Message>;

  /// How a GPU's buffers reach MPI. On a CPU there is no difference.
  enum class Path { ThroughHost, GpuAware };

  explicit MpiExchange(std::int64_t bytes)
      : m_bytes((bytes + 255) / 256 * 256),
        m_buffers("buffers for MPI", 2 * m_bytes),
        m_staged("staged for MPI", on_gpu ? 2 * m_bytes : 0) {}

  template <class T>
  T* outgoing() const {
    return reinterpret_cast<T*>(m_buffers.data());
  }
  template <class T>
  T* incoming() const {
    return reinterpret_cast<T*>(m_buffers.data() + m_bytes);
  }

  /// Waits for the kernels that pack, and exchanges the messages. It calls overlap(), if given,
  /// once they are on their way. Each of `receives` is left with the length that has arrived.
  /// If there are no messages, it waits for nothing.
  void run(const Exec& exec, MPI_Comm comm, Path path, const Messages& sends, Messages& receives,
           const std::function<void()>& overlap = {}) {
    if (sends.empty() && receives.empty()) {
      if (overlap) overlap();
      return;
    }
    const bool stages = on_gpu && path == Path::ThroughHost;
    char* base = stages ? m_staged.data() : m_buffers.data();
    if (stages) copy(exec, m_staged, m_buffers, 0, sends);
    exec.fence();
    m_requests.clear();
    for (const Message& message : receives)
      MPI_Irecv(base + m_bytes + message.offset, static_cast<int>(message.bytes), MPI_BYTE,
                message.rank, message.tag, comm, &m_requests.emplace_back());
    for (const Message& message : sends)
      MPI_Isend(base + message.offset, static_cast<int>(message.bytes), MPI_BYTE, message.rank,
                message.tag, comm, &m_requests.emplace_back());
    if (overlap) overlap();
    m_statuses.resize(m_requests.size());
    MPI_Waitall(static_cast<int>(m_requests.size()), m_requests.data(), m_statuses.data());
    for (std::size_t m = 0; m < receives.size(); ++m) {
      int bytes = 0;
      MPI_Get_count(&m_statuses[m], MPI_BYTE, &bytes);
      receives[m].bytes = bytes;
    }
    if (stages) copy(exec, m_buffers, m_staged, m_bytes, receives);
  }

 private:
  /// Messages that follow each other take one copy.
  template <class To, class From>
  static void copy(const Exec& exec, const To& to, const From& from, std::int64_t start,
                   const Messages& messages) {
    for (std::size_t m = 0; m < messages.size();) {
      std::pair range(start + messages[m].offset, start + messages[m].offset);
      while (m < messages.size() && start + messages[m].offset == range.second)
        range.second += messages[m++].bytes;
      Kokkos::deep_copy(exec, Kokkos::subview(to, range), Kokkos::subview(from, range));
    }
  }

  std::int64_t m_bytes;
  Kokkos::View<char*, Exec::memory_space> m_buffers;
  Kokkos::View<char*, Kokkos::SharedHostPinnedSpace> m_staged;
  std::vector<MPI_Request> m_requests;
  std::vector<MPI_Status> m_statuses;
};

}  // namespace Perf
