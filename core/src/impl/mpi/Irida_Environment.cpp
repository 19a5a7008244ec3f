#include <impl/mpi/Irida_Environment.hpp>

#include <impl/mpi/Irida_Progress.hpp>
#include <impl/util/Irida_Text.hpp>

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>

namespace Irida::Impl {

namespace {

std::recursive_mutex mpi_user;

}  // namespace

MpiUse::MpiUse(std::string_view caller) {
  if (!mpi_is_running()) throw Error(text(caller, ": MPI has been finalised"));
  int level = 0;
  MPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) return;
  m_holds_lock = mpi_user.try_lock();
  if (m_holds_lock) return;
  throw Error(
      text(caller,
           ": another thread is in a call that uses MPI; initialise MPI with MPI_THREAD_MULTIPLE"));
}

MpiUse::~MpiUse() {
  if (m_holds_lock) mpi_user.unlock();
}

bool mpi_is_running() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

void require_thread_multiple() {
  int level = 0;
  MPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) return;
  throw Error(
      "progress_thread (IRIDA_PROGRESS_THREAD) needs MPI_THREAD_MULTIPLE. Ask for that in "
      "MPI_Init_thread, or do without the thread");
}

void make_mpi_progress() {
  if (!mpi_is_running()) return;
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  // At MPI_THREAD_SERIALIZED another thread may be inside MPI now, and there is no way to tell.
  const bool may_call_mpi =
      level == MPI_THREAD_MULTIPLE || (level != MPI_THREAD_SERIALIZED && is_main != 0);
  if (!may_call_mpi) return;
  std::unique_lock lock(mpi_user, std::defer_lock);
  if (level != MPI_THREAD_MULTIPLE && !lock.try_lock()) return;
  // This probes MPI_COMM_WORLD for a message that is unlikely to exist, since MPICH makes no
  // progress on MPI_COMM_SELF, and a probe that finds a match need not make any.
  constexpr int unusual_tag = 32767;
  int arrived = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, unusual_tag, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
  Progress::poll_all();
}

bool mpi_reports_gpu_support(std::initializer_list<const char*> queries) {
#if defined(CRAY_MPICH_VERSION)
  const char* enabled = std::getenv("MPICH_GPU_SUPPORT_ENABLED");
  if (enabled != nullptr && std::string_view(enabled) == "1") return true;
#endif
  return std::ranges::any_of(queries, [](const char* name) {
    const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, name));
    return query != nullptr && query() == 1;
  });
}

int ranks_launched_on_node() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PMI_LOCAL_SIZE",
                           "SLURM_STEP_TASKS_PER_NODE"}) {
    if (const char* value = std::getenv(name)) {
      return static_cast<int>(std::clamp(std::strtol(value, nullptr, 10), 1L, 1L << 16));
    }
  }
  return 1;
}

}  // namespace Irida::Impl
