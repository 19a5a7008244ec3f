#pragma once

// What the MPI library and the launcher say about this process. Nothing here communicates.

#include <initializer_list>
#include <string_view>

namespace Irida::Impl {

/// Whether MPI has been initialised and not yet finalised.
bool mpi_is_running();

/// Marks the calling thread as being in a call that uses MPI. Below MPI_THREAD_MULTIPLE, a second
/// thread would corrupt MPI's state, so it gets an Error that names `caller`. Uses may be nested.
class MpiUse {
 public:
  explicit MpiUse(std::string_view caller);
  MpiUse(const MpiUse&) = delete;
  MpiUse& operator=(const MpiUse&) = delete;
  ~MpiUse();

 private:
  bool m_holds_lock = false;
};

/// Throws Error, as the reason why there can be no progress thread, below MPI_THREAD_MULTIPLE.
void require_thread_multiple();

/// Advances this process's pending messages and tasks, if the calling thread is allowed to call
/// MPI.
void make_mpi_progress();

/// Whether MPI takes addresses in GPU memory: it exports one of the functions named in `queries`
/// and that returns 1, or it is Cray's MPICH with its GPU support switched on.
bool mpi_reports_gpu_support(std::initializer_list<const char*> queries);

/// How many ranks the launcher says it started on this node, in any communicator; 1 if unknown.
int ranks_launched_on_node();

}  // namespace Irida::Impl
