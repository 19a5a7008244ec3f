#include <remote_access/OneSided.hpp>

#include <Irida_Error.hpp>

#include <shmem.h>

namespace Perf {
namespace {

class ShmemHeap final : public OneSided {
 public:
  explicit ShmemHeap(std::size_t words) {
    shmem_init();
    m_memory = static_cast<unsigned long*>(shmem_align(4096, words * sizeof(std::uint64_t)));
    if (m_memory == nullptr)
      throw Irida::OutOfMemory("OpenSHMEM's heap is too small; raise SHMEM_SYMMETRIC_SIZE");
  }
  ~ShmemHeap() override {
    shmem_free(m_memory);
    shmem_finalize();
  }

  std::uint64_t* memory() override { return m_memory; }
  void put(std::size_t to, const std::uint64_t* from, std::size_t words, int rank) override {
    shmem_put64_nbi(m_memory + to, from, words, rank);
  }
  void get(std::uint64_t* to, std::size_t from, std::size_t words, int rank) override {
    shmem_get64_nbi(to, m_memory + from, words, rank);
  }
  void complete() override { shmem_quiet(); }
  std::uint64_t fetch_add(std::size_t at, std::uint64_t value, int rank) override {
    return shmem_ulong_atomic_fetch_add(m_memory + at, value, rank);
  }
  void signal(std::size_t at, std::uint64_t value, int rank) override {
    shmem_fence();
    shmem_ulong_p(m_memory + at, value, rank);
  }
  void wait_for(std::size_t at, std::uint64_t value) override {
    shmem_ulong_wait_until(m_memory + at, SHMEM_CMP_GE, value);
  }

 private:
  unsigned long* m_memory;
};

}  // namespace

std::unique_ptr<OneSided> make_shmem_heap(std::size_t words) {
  return std::make_unique<ShmemHeap>(words);
}

}  // namespace Perf
