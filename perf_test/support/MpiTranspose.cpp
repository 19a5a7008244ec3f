#include <support/MpiTranspose.hpp>

#include <algorithm>
#include <utility>

namespace Perf {
namespace {

Irida::Box<3> intersection(const Irida::Box<3>& a, const Irida::Box<3>& b) {
  Irida::Box<3> box;
  for (int axis = 0; axis < 3; ++axis) {
    box.begin[axis] = std::max(a.begin[axis], b.begin[axis]);
    box.end[axis] = std::max(box.begin[axis], std::min(a.end[axis], b.end[axis]));
  }
  return box;
}

/// Copies the elements that both pencils have.
void copy_common(const Exec& exec, const Pencil& target, const Pencil& source) {
  const Irida::Box<3> box = intersection(target.box, source.box);
  if (cells_in(box) == 0) return;
  // The tiles span the fastest axes of both.
  Axes axes = source.order;
  if (target.order[0] == axes[2]) std::swap(axes[1], axes[2]);
  const Block to = target.block(axes), from = source.block(axes);
  for_each_cell(
      exec, permuted(box, axes), target.order[0] != axes[0],
      KOKKOS_LAMBDA(int x, int y, int z) { to(x, y, z) = from(x, y, z); });
}

}  // namespace

MpiTranspose::MpiTranspose(MpiExchange& buffers, const Pencil& to, const Pencil& from)
    : m_buffers(buffers), m_to(to), m_from(from) {
  int me = 0, size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  struct Boxes {
    Irida::Box<3> want, have;
  };
  const Boxes mine{to.box, from.box};
  std::vector<Boxes> all(size);
  MPI_Allgather(&mine, sizeof(Boxes), MPI_BYTE, all.data(), sizeof(Boxes), MPI_BYTE,
                MPI_COMM_WORLD);

  const auto append = [&](MpiExchange::Messages& messages, std::vector<Pencil>& contents,
                          Complex* buffer, int rank, const Irida::Box<3>& box) {
    if (rank == me || cells_in(box) == 0) return;
    constexpr std::int64_t element = sizeof(Complex);
    const std::int64_t offset =
        messages.empty() ? 0 : messages.back().offset + messages.back().bytes;
    messages.push_back({rank, 0, offset, cells_in(box) * element});
    contents.push_back({buffer + offset / element, box, from.order});
  };
  for (int rank = 0; rank < size; ++rank) {
    append(m_sends, m_outgoing, buffers.outgoing<Complex>(), rank,
           intersection(from.box, all[rank].want));
    append(m_receives, m_incoming, buffers.incoming<Complex>(), rank,
           intersection(to.box, all[rank].have));
  }
}

void MpiTranspose::run(const Exec& exec, MpiExchange::Path path) {
  for (const Pencil& message : m_outgoing) copy_common(exec, message, m_from);
  m_buffers.run(exec, MPI_COMM_WORLD, path, m_sends, m_receives,
                [&] { copy_common(exec, m_to, m_from); });
  for (const Pencil& message : m_incoming) copy_common(exec, m_to, message);
}

}  // namespace Perf
