#include <collectives/Calls.hpp>

#include <limits>
#include <numeric>

namespace Perf {
namespace {

using enum Irida::Collective;

/// MPI_DATATYPE_NULL if MPI cannot do the job.
MPI_Datatype mpi_type(const Job& job) {
  switch (job.type) {
    case Type::Int8:
      return MPI_INT8_T;
    case Type::Int32:
      return MPI_INT32_T;
    case Type::Int64:
      return MPI_INT64_T;
    case Type::Float:
      return MPI_FLOAT;
    case Type::Double:
      return MPI_DOUBLE;
    case Type::Half:
    case Type::BFloat16:
      // Where Kokkos has no 16-bit types, its names for them mean float.
      if (job.element_bytes == sizeof(float)) return MPI_FLOAT;
      // MPI can move 16-bit reals, but not reduce them.
      if (!Irida::Impl::traits_of(job.collective).reduces) return MPI_UINT16_T;
      break;
  }
  return MPI_DATATYPE_NULL;
}

MPI_Op mpi_operation(Operation operation) {
  switch (operation) {
    case Operation::Sum:
      return MPI_SUM;
    case Operation::Prod:
      return MPI_PROD;
    case Operation::Min:
      return MPI_MIN;
    case Operation::Max:
      return MPI_MAX;
  }
  return MPI_OP_NULL;
}

class MpiBaseline final : public Baseline {
 public:
  MpiBaseline(const BaselineSetup& setup, bool gpu_aware) {
    if (gpu_aware || std::is_same_v<Exec::memory_space, Kokkos::HostSpace>) return;
    m_pinned_in = Pinned("MPI's input", setup.capacity);
    m_pinned_out = Pinned("MPI's output", setup.capacity);
  }

  std::function<void()> prepare(const Job& job) override {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    m_type = mpi_type(job);
    if (m_type == MPI_DATATYPE_NULL ||
        job.count > static_cast<std::size_t>(std::numeric_limits<int>::max() / size))
      return {};
    m_op = mpi_operation(job.operation);
    m_counts.assign(static_cast<std::size_t>(size), static_cast<int>(job.count));
    m_received = m_starts = m_counts;
    std::exclusive_scan(m_counts.begin(), m_counts.end(), m_starts.begin(), 0);

    if (!m_pinned_in.is_allocated()) return [this, job] { call(job, job.in, job.out); };
    return [this, job] {
      const auto part = [](const Pinned& whole, std::size_t bytes) {
        return Pinned(whole.data(), bytes);
      };
      const Exec exec;
      Kokkos::deep_copy(exec, part(m_pinned_in, job.in_bytes), Bytes(job.in, job.in_bytes));
      exec.fence();
      call(job, m_pinned_in.data(), m_pinned_out.data());
      const bool one_buffer = job.collective == Broadcast;
      Kokkos::deep_copy(exec, Bytes(one_buffer ? job.in : job.out, job.out_bytes),
                        part(one_buffer ? m_pinned_in : m_pinned_out, job.out_bytes));
    };
  }

 private:
  using Pinned = Kokkos::View<std::byte*, Kokkos::SharedHostPinnedSpace>;

  void call(const Job& job, void* in, void* out) {
    const auto count = static_cast<int>(job.count);
    MPI_Comm world = MPI_COMM_WORLD;
    switch (job.collective) {
      case Barrier:
        MPI_Barrier(world);
        break;
      case AllReduce:
        MPI_Allreduce(in, out, count, m_type, m_op, world);
        break;
      case Reduce:
        MPI_Reduce(in, out, count, m_type, m_op, job.root, world);
        break;
      case ReduceScatter:
        MPI_Reduce_scatter_block(in, out, count, m_type, m_op, world);
        break;
      case AllGather:
        MPI_Allgather(in, count, m_type, out, count, m_type, world);
        break;
      case AllToAll:
        MPI_Alltoall(in, count, m_type, out, count, m_type, world);
        break;
      case Broadcast:
        MPI_Bcast(in, count, m_type, job.root, world);
        break;
      case Gather:
        MPI_Gather(in, count, m_type, out, count, m_type, job.root, world);
        break;
      case Scatter:
        MPI_Scatter(in, count, m_type, out, count, m_type, job.root, world);
        break;
      case InclusiveScan:
        MPI_Scan(in, out, count, m_type, m_op, world);
        break;
      case ExclusiveScan:
        MPI_Exscan(in, out, count, m_type, m_op, world);
        break;
      // Irida's calls tell the receivers their counts, which takes a call of its own in MPI.
      case AllGatherV:
        MPI_Allgather(&count, 1, MPI_INT, m_received.data(), 1, MPI_INT, world);
        MPI_Allgatherv(in, count, m_type, out, m_received.data(), m_starts.data(), m_type, world);
        break;
      case GatherV:
        MPI_Gather(&count, 1, MPI_INT, m_received.data(), 1, MPI_INT, job.root, world);
        MPI_Gatherv(in, count, m_type, out, m_received.data(), m_starts.data(), m_type, job.root,
                    world);
        break;
      case ScatterV:
        MPI_Scatter(m_counts.data(), 1, MPI_INT, m_received.data(), 1, MPI_INT, job.root, world);
        MPI_Scatterv(in, m_counts.data(), m_starts.data(), m_type, out, m_received[0], m_type,
                     job.root, world);
        break;
      case AllToAllV:
        MPI_Alltoall(m_counts.data(), 1, MPI_INT, m_received.data(), 1, MPI_INT, world);
        MPI_Alltoallv(in, m_counts.data(), m_starts.data(), m_type, out, m_received.data(),
                      m_starts.data(), m_type, world);
    }
  }

  Pinned m_pinned_in;
  Pinned m_pinned_out;
  MPI_Datatype m_type = MPI_DATATYPE_NULL;
  MPI_Op m_op = MPI_OP_NULL;
  std::vector<int> m_counts, m_received, m_starts;
};

}  // namespace

std::unique_ptr<Baseline> make_mpi_baseline(const BaselineSetup& setup, bool gpu_aware) {
  return std::make_unique<MpiBaseline>(setup, gpu_aware);
}

}  // namespace Perf
