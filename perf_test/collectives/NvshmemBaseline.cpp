// NVSHMEM's collectives on a stream, which need its host library alone.

#include <collectives/Job.hpp>

#include <Irida_Error.hpp>

#include <mpi.h>
#include <nvshmem_host.h>

namespace Perf {
namespace {

using enum Irida::Collective;

void check(int status) {
  if (status != 0) throw Irida::Error("NVSHMEM reports an error");
}

class NvshmemBaseline final : public Baseline {
 public:
  explicit NvshmemBaseline(const BaselineSetup& setup)
      : m_stream(static_cast<cudaStream_t>(setup.stream)) {
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    attributes.mpi_comm = &m_world;
    check(nvshmemx_hostlib_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attributes));
    m_in = nvshmem_malloc(setup.capacity);
    m_out = nvshmem_malloc(setup.capacity);
    if (m_in == nullptr || m_out == nullptr)
      throw Irida::OutOfMemory("NVSHMEM's heap is too small; raise NVSHMEM_SYMMETRIC_SIZE");
  }
  ~NvshmemBaseline() override {
    nvshmem_free(m_out);
    nvshmem_free(m_in);
    nvshmemx_hostlib_finalize();
  }

  std::function<void()> prepare(const Job& job) override {
    check(cudaMemcpy(m_in, job.in, job.in_bytes, cudaMemcpyDeviceToDevice));
    check(cudaDeviceSynchronize());
    const std::size_t bytes = job.count * job.element_bytes;
    switch (job.collective) {
      case Barrier:
        return [this] { nvshmemx_barrier_all_on_stream(m_stream); };
      case AllGather:
        return bind(nvshmemx_fcollectmem_on_stream, bytes);
      case AllToAll:
        return bind(nvshmemx_alltoallmem_on_stream, bytes);
      case Broadcast:
        return bind(nvshmemx_broadcastmem_on_stream, bytes, job.root);
      case AllReduce:
        return sum(job, nvshmemx_float_sum_reduce_on_stream, nvshmemx_double_sum_reduce_on_stream);
      case ReduceScatter:
        return sum(job, nvshmemx_float_sum_reducescatter_on_stream,
                   nvshmemx_double_sum_reducescatter_on_stream);
      case Reduce:
      case AllToAllV:
      case InclusiveScan:
      case ExclusiveScan:
      case AllGatherV:
      case GatherV:
      case ScatterV:
      case Gather:
      case Scatter:
        break;
    }
    return {};
  }

 private:
  template <class T = void, class Function, class... Arguments>
  std::function<void()> bind(Function function, Arguments... arguments) const {
    return [=, this] {
      check(function(NVSHMEM_TEAM_WORLD, static_cast<T*>(m_out), static_cast<const T*>(m_in),
                     arguments..., m_stream));
    };
  }

  template <class OnFloats, class OnDoubles>
  std::function<void()> sum(const Job& job, OnFloats on_floats, OnDoubles on_doubles) const {
    if (job.operation != Operation::Sum) return {};
    if (job.type == Type::Float) return bind<float>(on_floats, job.count);
    if (job.type == Type::Double) return bind<double>(on_doubles, job.count);
    return {};
  }

  cudaStream_t m_stream;
  MPI_Comm m_world = MPI_COMM_WORLD;
  void* m_in = nullptr;
  void* m_out = nullptr;
};

}  // namespace

std::unique_ptr<Baseline> make_nvshmem_baseline(const BaselineSetup& setup) {
  return std::make_unique<NvshmemBaseline>(setup);
}

}  // namespace Perf
