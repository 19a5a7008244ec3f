#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace Irida {

/// A member that is left unset comes from its environment variable, or else has its default. Each
/// comment below ends with those two.
///
/// All ranks must end up with the same heap_bytes, max_peers, workspace_bytes,
/// coarse_grained_heap and progress_thread.
struct ContextOptions {
  /// Room for SymmetricViews on each rank. IRIDA_HEAP_SIZE; 1 GiB.
  std::optional<std::size_t> heap_bytes = std::nullopt;
  /// The longest that any one wait may last; 0 for no limit. IRIDA_TIMEOUT; 300.
  std::optional<double> timeout_seconds = std::nullopt;
  /// The most ranks that share heaps; 0 for the whole node, 1 for MPI only. IRIDA_MAX_PEERS; 0.
  std::optional<int> max_peers = std::nullopt;
  /// The most that collectives may keep on each rank, besides the heap. IRIDA_WORKSPACE_SIZE;
  /// 64 MiB.
  std::optional<std::size_t> workspace_bytes = std::nullopt;
  /// Whether MPI takes addresses in GPU memory. IRIDA_GPU_AWARE_MPI; what the MPI library says.
  std::optional<bool> gpu_aware_mpi = std::nullopt;
  /// Where to write a trace; empty for none. IRIDA_TRACE, where 0 or off means none too; none.
  std::optional<std::string> trace_file = std::nullopt;
  /// Room for a rank's trace, at 64 bytes a span. IRIDA_TRACE_SIZE; 32 MiB.
  std::optional<std::size_t> trace_bytes = std::nullopt;
  /// How many ranks, of any job or communicator, run on this rank's GPU; 0 to count the job's by
  /// their bus ids. IRIDA_RANKS_PER_GPU; 0.
  std::optional<int> ranks_per_gpu = std::nullopt;
  /// Whether the links between the peers' GPUs carry atomics. IRIDA_PEER_ATOMICS; what the driver
  /// says.
  std::optional<bool> peer_atomics = std::nullopt;
  /// Puts a device heap in ordinary device memory, where hardware floating-point atomics work on
  /// every GPU. Ranks may then synchronise only between kernels. IRIDA_COARSE_GRAINED_HEAP; false.
  std::optional<bool> coarse_grained_heap = std::nullopt;
  /// Whether the program applies Kokkos's floating-point atomics to SymmetricViews. Where those do
  /// nothing, true makes that an error, and unset a warning. IRIDA_USES_FLOAT_ATOMICS; unset.
  std::optional<bool> uses_float_atomics = std::nullopt;
  /// Whether collectives on a CPU have Linux copy long messages straight between the ranks'
  /// ordinary memory, where it allows that. IRIDA_SINGLE_COPY; by default, as is faster.
  std::optional<bool> single_copy = std::nullopt;
  /// Starts a thread that calls MPI for this rank. Calls that involve other nodes are then ordered
  /// on a GPU's instance without a fence, and DeviceContext reaches all ranks. It needs
  /// MPI_THREAD_MULTIPLE. IRIDA_PROGRESS_THREAD; false.
  std::optional<bool> progress_thread = std::nullopt;
};

}  // namespace Irida
