#include <support/Cases.hpp>

namespace Test {

void run_in_mpi(const Case& c, void* out, void* in, int count, MPI_Datatype type, MPI_Op op) {
  if (count == 0) return;
  MPI_Comm world = MPI_COMM_WORLD;
  switch (c.collective) {
    case Collective::AllReduce:
      MPI_Allreduce(in, out, count, type, op, world);
      break;
    case Collective::Reduce:
      MPI_Reduce(in, out, count, type, op, c.root, world);
      break;
    case Collective::ReduceScatter:
      MPI_Reduce_scatter_block(in, out, count, type, op, world);
      break;
    case Collective::AllGather:
      MPI_Allgather(in, count, type, out, count, type, world);
      break;
    case Collective::AllToAll:
      MPI_Alltoall(in, count, type, out, count, type, world);
      break;
    case Collective::Gather:
      MPI_Gather(in, count, type, out, count, type, c.root, world);
      break;
    case Collective::Scatter:
      MPI_Scatter(in, count, type, out, count, type, c.root, world);
      break;
    case Collective::Broadcast:
      MPI_Sendrecv(in, count, type, 0, 0, out, count, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
      MPI_Bcast(out, count, type, c.root, world);
      break;
    case Collective::InclusiveScan:
      MPI_Scan(in, out, count, type, op, world);
      break;
    case Collective::ExclusiveScan:
      MPI_Exscan(in, out, count, type, op, world);
      break;
    case Collective::AllGatherV:
    case Collective::GatherV:
    case Collective::ScatterV:
    case Collective::Barrier:
    case Collective::AllToAllV:
      throw std::logic_error("a Case describes only collectives with blocks of a fixed size");
  }
}

}  // namespace Test
