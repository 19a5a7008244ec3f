// NCCL, or RCCL, which has the same interface.

#include <collectives/Job.hpp>

#include <Irida_Error.hpp>

#include <mpi.h>

#if defined(IRIDA_PERF_RCCL)
#include <rccl/rccl.h>
using Stream = hipStream_t;
#else
#include <nccl.h>
using Stream = cudaStream_t;
#endif

#include <string>

namespace Perf {
namespace {

using enum Irida::Collective;

void check(ncclResult_t status) {
  if (status != ncclSuccess) throw Irida::Error(std::string("NCCL: ") + ncclGetErrorString(status));
}

ncclDataType_t nccl_type(Type type) {
  switch (type) {
    case Type::Int8:
      return ncclInt8;
    case Type::Int32:
      return ncclInt32;
    case Type::Int64:
      return ncclInt64;
    case Type::Half:
      return ncclFloat16;
    case Type::BFloat16:
      return ncclBfloat16;
    case Type::Float:
      return ncclFloat32;
    case Type::Double:
      return ncclFloat64;
  }
  throw Irida::Error("NCCL: unknown element type");
}

ncclRedOp_t nccl_operation(Operation operation) {
  switch (operation) {
    case Operation::Sum:
      return ncclSum;
    case Operation::Prod:
      return ncclProd;
    case Operation::Min:
      return ncclMin;
    case Operation::Max:
      return ncclMax;
  }
  throw Irida::Error("NCCL: unknown operation");
}

class NcclBaseline final : public Baseline {
 public:
  explicit NcclBaseline(const BaselineSetup& setup) : m_stream(static_cast<Stream>(setup.stream)) {
    MPI_Comm_rank(MPI_COMM_WORLD, &m_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &m_size);
    ncclUniqueId id{};
    if (m_rank == 0) check(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (ncclCommInitRank(&m_comm, m_size, id, m_rank) != ncclSuccess) {
      throw Irida::InvalidArgument("--peers nccl: it did not start; it needs a GPU for each rank");
    }
  }
  ~NcclBaseline() override { ncclCommDestroy(m_comm); }

  std::function<void()> prepare(const Job& job) override {
    const ncclDataType_t type = nccl_type(job.type);
    const ncclRedOp_t op = nccl_operation(job.operation);
    const std::size_t bytes = job.count * job.element_bytes;
    switch (job.collective) {
      case AllReduce:
        return [=, this] {
          check(ncclAllReduce(job.in, job.out, job.count, type, op, m_comm, m_stream));
        };
      case Reduce:
        return [=, this] {
          check(ncclReduce(job.in, job.out, job.count, type, op, job.root, m_comm, m_stream));
        };
      case ReduceScatter:
        return [=, this] {
          check(ncclReduceScatter(job.in, job.out, job.count, type, op, m_comm, m_stream));
        };
      case AllGather:
        return
            [=, this] { check(ncclAllGather(job.in, job.out, bytes, ncclInt8, m_comm, m_stream)); };
      case Broadcast:
        return [=, this] {
          check(ncclBroadcast(job.in, job.in, bytes, ncclInt8, job.root, m_comm, m_stream));
        };
      case AllToAll:
      case Gather:
      case Scatter:
        return [=, this] { send_and_receive(job); };
      case Barrier:
      case AllToAllV:
      case InclusiveScan:
      case ExclusiveScan:
      case AllGatherV:
      case GatherV:
      case ScatterV:
        break;
    }
    return {};
  }

 private:
  /// Makes an all-to-all, a gather or a scatter from one group of point-to-point calls.
  void send_and_receive(const Job& job) const {
    const std::size_t bytes = job.count * job.element_bytes;
    check(ncclGroupStart());
    for (int r = 0; r < m_size; ++r) {
      const std::size_t offset = static_cast<std::size_t>(r) * bytes;
      if (job.in_bytes > 0 && (job.collective != Gather || r == job.root)) {
        check(ncclSend(job.in + (job.collective == Gather ? 0 : offset), bytes, ncclInt8, r, m_comm,
                       m_stream));
      }
      if (job.out_bytes > 0 && (job.collective != Scatter || r == job.root)) {
        check(ncclRecv(job.out + (job.collective == Scatter ? 0 : offset), bytes, ncclInt8, r,
                       m_comm, m_stream));
      }
    }
    check(ncclGroupEnd());
  }

  Stream m_stream;
  ncclComm_t m_comm = nullptr;
  int m_rank = 0;
  int m_size = 0;
};

}  // namespace

std::unique_ptr<Baseline> make_nccl_baseline(const BaselineSetup& setup) {
  return std::make_unique<NcclBaseline>(setup);
}

}  // namespace Perf
