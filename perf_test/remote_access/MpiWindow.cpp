#include <remote_access/OneSided.hpp>

#include <mpi.h>

namespace Perf {
namespace {

class MpiWindow final : public OneSided {
 public:
  explicit MpiWindow(std::size_t words) {
    MPI_Comm_rank(MPI_COMM_WORLD, &m_rank);
    MPI_Win_allocate(static_cast<MPI_Aint>(words * sizeof(std::uint64_t)), sizeof(std::uint64_t),
                     MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&m_memory), &m_window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, m_window);
  }
  ~MpiWindow() override {
    MPI_Win_unlock_all(m_window);
    MPI_Win_free(&m_window);
  }

  std::uint64_t* memory() override { return m_memory; }

  void put(std::size_t to, const std::uint64_t* from, std::size_t words, int rank) override {
    const auto count = static_cast<int>(words);
    MPI_Put(from, count, MPI_UINT64_T, rank, static_cast<MPI_Aint>(to), count, MPI_UINT64_T,
            m_window);
  }

  void get(std::uint64_t* to, std::size_t from, std::size_t words, int rank) override {
    const auto count = static_cast<int>(words);
    MPI_Get(to, count, MPI_UINT64_T, rank, static_cast<MPI_Aint>(from), count, MPI_UINT64_T,
            m_window);
  }

  void complete() override { MPI_Win_flush_all(m_window); }

  std::uint64_t fetch_add(std::size_t at, std::uint64_t value, int rank) override {
    return apply(MPI_SUM, at, value, rank);
  }
  void signal(std::size_t at, std::uint64_t value, int rank) override {
    apply(MPI_REPLACE, at, value, rank);
  }

  /// Polling the memory itself, as the unified model allows, is the fastest way that MPI has.
  void wait_for(std::size_t at, std::uint64_t value) override {
    for (int polls = 1; __atomic_load_n(m_memory + at, __ATOMIC_ACQUIRE) < value; ++polls) {
      if (polls % 1024 == 0) apply(MPI_NO_OP, at, 0, m_rank);
    }
  }

 private:
  std::uint64_t apply(MPI_Op op, std::size_t at, std::uint64_t value, int rank) {
    std::uint64_t old = 0;
    MPI_Fetch_and_op(&value, &old, MPI_UINT64_T, rank, static_cast<MPI_Aint>(at), op, m_window);
    MPI_Win_flush(rank, m_window);
    return old;
  }

  MPI_Win m_window = MPI_WIN_NULL;
  std::uint64_t* m_memory = nullptr;
  int m_rank = 0;
};

}  // namespace

std::unique_ptr<OneSided> make_mpi_window(std::size_t words) {
  return std::make_unique<MpiWindow>(words);
}

}  // namespace Perf
