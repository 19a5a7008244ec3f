#pragma once

// The exchange that a careful MPI code makes: one kernel packs all faces of all fields, one message
// goes each way through each face, and one kernel unpacks. A GPU's buffers are copied once each
// way.

#include <Kokkos_Core.hpp>

#include <mpi.h>

#include <array>
#include <cstdint>

namespace Perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Cube = Kokkos::View<double***, Kokkos::LayoutRight, Exec::memory_space,
                          Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
/// The first index is that of the field.
using Cubes = Kokkos::View<double****, Kokkos::LayoutRight, Exec::memory_space>;

class MpiHalo {
  static constexpr bool on_gpu = !std::is_same_v<Exec::memory_space, Kokkos::HostSpace>;

 public:
  /// `grid` is periodic, and the ghosts are one cell deep.
  MpiHalo(MPI_Comm grid, const Cubes& fields)
      : m_grid(grid),
        m_fields(fields),
        m_n(fields.extent_int(1) - 2),
        m_message(m_n * m_n * fields.extent_int(0)),
        m_buffer("buffer", 2 * faces, m_message),
        m_staged("staged", on_gpu ? 2 * faces : 0, m_message) {
    MPI_Comm_rank(grid, &m_rank);
    for (std::size_t axis = 0; axis < 3; ++axis)
      MPI_Cart_shift(grid, static_cast<int>(axis), 1, &m_neighbours[2 * axis],
                     &m_neighbours[2 * axis + 1]);
  }

  /// With `keep_local`, a face for which this rank is its own neighbour is not sent, but unpacked
  /// from where it was packed.
  void exchange(const Exec& exec, bool keep_local) const {
    // The faces [0, sent) are sent: MPI_Dims_create puts the axes with several ranks first.
    int sent = faces;
    while (keep_local && sent > 0 && m_neighbours[sent - 1] == m_rank) sent -= 2;
    const auto message = [&](int index) {
      return on_gpu ? &m_staged(index, 0) : m_buffer.data() + index * m_buffer.stride(0);
    };
    const auto messages = [&](const auto& view, int first) {
      return Kokkos::subview(view, std::pair(first, first + sent), Kokkos::ALL);
    };

    std::array<MPI_Request, std::size_t{2} * faces> requests{};
    move<true>(exec, sent);
    if (on_gpu) Kokkos::deep_copy(exec, messages(m_staged, 0), messages(m_buffer, 0));
    exec.fence();
    for (int face = 0; face < sent; ++face)
      MPI_Irecv(message(faces + face), m_message, MPI_DOUBLE, m_neighbours[face], face ^ 1, m_grid,
                &requests[face]);
    for (int face = 0; face < sent; ++face)
      MPI_Isend(message(face), m_message, MPI_DOUBLE, m_neighbours[face], face, m_grid,
                &requests[sent + face]);
    MPI_Waitall(2 * sent, requests.data(), MPI_STATUSES_IGNORE);
    if (on_gpu) Kokkos::deep_copy(exec, messages(m_buffer, faces), messages(m_staged, faces));
    move<false>(exec, sent);
  }

  /// Packs the outermost owned cells, or unpacks the ghosts. Each work item copies a square patch:
  /// one cell on a GPU, and a field's whole face on a CPU.
  template <bool Pack>
  void move(const Exec& exec, int sent) const {
    const int n = m_n;
    const int fields = m_fields.extent_int(0);
    const int patch = on_gpu ? 1 : n;  // cells along its edge
    const std::int64_t row = n + 2;
    const std::int64_t plane = row * row;
    const std::int64_t message = m_message;
    double* const data = m_fields.data();
    double* const buffer = m_buffer.data();
    Kokkos::parallel_for(
        "move faces",
        Kokkos::RangePolicy<Exec, Kokkos::IndexType<int>>(exec, 0,
                                                          faces * m_message / (patch * patch)),
        KOKKOS_LAMBDA(int item) {
          const int first = item * patch * patch;
          const int cell = first % (n * n);
          const int field = first / (n * n) % fields;
          const int face = first / (n * n) / fields;

          // Strides in the field: across the face, and along its slower and faster directions.
          const int axis = face / 2;
          std::int64_t across = 1;
          if (axis == 0) across = plane;
          if (axis == 1) across = row;
          const std::int64_t outer = axis == 0 ? row : plane;
          const std::int64_t inner = axis == 2 ? row : 1;

          const bool is_low_face = face % 2 == 0;
          int layer = is_low_face ? 1 : n;
          int buffer_index = face;
          if (!Pack) {
            layer = is_low_face ? 0 : n + 1;
            buffer_index = face < sent ? faces + face : face ^ 1;
          }
          double* cells = data + field * plane * row + layer * across + (cell / n + 1) * outer +
                          (cell % n + 1) * inner;
          double* packed = buffer + buffer_index * message + field * n * n + cell;
          for (int i = 0; i < patch; ++i, cells += outer, packed += n) {
            double* to = Pack ? packed : cells;
            const double* from = Pack ? cells : packed;
            if (inner == 1) {
              for (int j = 0; j < patch; ++j) to[j] = from[j];
            } else {
              for (int j = 0; j < patch; ++j) to[Pack ? j : j * inner] = from[Pack ? j * inner : j];
            }
          }
        });
  }

 private:
  /// Numbered low and high along each axis, so that `face ^ 1` is the opposite one.
  static constexpr int faces = 6;

  MPI_Comm m_grid;
  Cubes m_fields;
  int m_n;        ///< owned cells along an edge
  int m_message;  ///< doubles in one message
  int m_rank = 0;
  std::array<int, faces> m_neighbours{};
  /// One message in each row: the six to send, then the six received.
  Kokkos::View<double**, Kokkos::LayoutRight, Exec::memory_space> m_buffer;
  Kokkos::View<double**, Kokkos::LayoutRight, Kokkos::SharedHostPinnedSpace> m_staged;
};

}  // namespace Perf
