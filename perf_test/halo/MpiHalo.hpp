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

  /// With `spares_own`, a face that comes back to this rank is unpacked from where it was packed.
  void exchange(const Exec& exec, bool spares_own) const {
    // MPI_Dims_create puts the axes with several ranks first.
    int sent = faces;
    while (spares_own && sent > 0 && m_neighbours[sent - 1] == m_rank) sent -= 2;
    const auto message = [&](int slot) {
      return on_gpu ? &m_staged(slot, 0) : m_buffer.data() + slot * m_buffer.stride(0);
    };
    const auto slots = [&](const auto& view, int first) {
      return Kokkos::subview(view, std::pair(first, first + sent), Kokkos::ALL);
    };

    std::array<MPI_Request, std::size_t{2} * faces> requests{};
    move<true>(exec, sent);
    if (on_gpu) Kokkos::deep_copy(exec, slots(m_staged, 0), slots(m_buffer, 0));
    exec.fence();
    for (int face = 0; face < sent; ++face)
      MPI_Irecv(message(faces + face), m_message, MPI_DOUBLE, m_neighbours[face], face ^ 1, m_grid,
                &requests[face]);
    for (int face = 0; face < sent; ++face)
      MPI_Isend(message(face), m_message, MPI_DOUBLE, m_neighbours[face], face, m_grid,
                &requests[sent + face]);
    MPI_Waitall(2 * sent, requests.data(), MPI_STATUSES_IGNORE);
    if (on_gpu) Kokkos::deep_copy(exec, slots(m_buffer, faces), slots(m_staged, faces));
    move<false>(exec, sent);
  }

  /// A GPU's thread takes a cell, and a core a face of a field.
  template <bool Pack>
  void move(const Exec& exec, int sent) const {
    const int n = m_n, fields = m_fields.extent_int(0), each = on_gpu ? 1 : n;
    const std::int64_t row = n + 2, plane = row * row, message = m_message;
    double* const data = m_fields.data();
    double* const buffer = m_buffer.data();
    Kokkos::parallel_for(
        "move faces",
        Kokkos::RangePolicy<Exec, Kokkos::IndexType<int>>(exec, 0,
                                                          faces * m_message / (each * each)),
        KOKKOS_LAMBDA(int item) {
          const int first = item * each * each, cell = first % (n * n),
                    field = first / (n * n) % fields, face = first / (n * n) / fields;
          const int axis = face / 2, layer = face % 2 == 0 ? (Pack ? 1 : 0) : (Pack ? n : n + 1);
          const std::int64_t across = axis == 0   ? plane
                                      : axis == 1 ? row
                                                  : 1,
                             outer = axis == 0 ? row : plane, inner = axis == 2 ? row : 1;
          double* cells = data + field * plane * row + layer * across + (cell / n + 1) * outer +
                          (cell % n + 1) * inner;
          double* packed = buffer +
                           (Pack          ? face
                            : face < sent ? faces + face
                                          : face ^ 1) *
                               message +
                           field * n * n + cell;
          for (int i = 0; i < each; ++i, cells += outer, packed += n) {
            double* to = Pack ? packed : cells;
            const double* from = Pack ? cells : packed;
            if (inner == 1) {
              for (int j = 0; j < each; ++j) to[j] = from[j];
            } else {
              for (int j = 0; j < each; ++j) to[Pack ? j : j * inner] = from[Pack ? j * inner : j];
            }
          }
        });
  }

 private:
  static constexpr int faces = 6;

  MPI_Comm m_grid;
  Cubes m_fields;
  int m_n;
  int m_message;  ///< doubles
  int m_rank = 0;
  std::array<int, faces> m_neighbours{};
  Kokkos::View<double**, Kokkos::LayoutRight, Exec::memory_space>
      m_buffer;  ///< sent, then received
  Kokkos::View<double**, Kokkos::LayoutRight, Kokkos::SharedHostPinnedSpace> m_staged;
};

}  // namespace Perf
