#pragma once

// The exchange that a careful MPI code makes: one kernel packs all faces of all fields, one message
// goes each way through each face, and one kernel unpacks.

#include <support/MpiExchange.hpp>

#include <array>
#include <cstdint>
#include <functional>

namespace Perf {

class MpiHalo {
 public:
  /// `grid` is periodic, and has its axes in the order of memory, the slowest first. Each field has
  /// `n` owned cells along an edge, and ghosts that are one cell deep. With `keep_local`, a face
  /// for which this rank is its own neighbour is not sent, but unpacked from where it was packed.
  MpiHalo(MPI_Comm grid, int n, int fields, MpiExchange& buffers, bool keep_local)
      : m_grid(grid), m_buffers(buffers), m_n(n), m_fields(fields), m_message(n * n * fields) {
    int rank = 0;
    MPI_Comm_rank(grid, &rank);
    std::array<int, faces> neighbours{};
    for (std::size_t axis = 0; axis < 3; ++axis)
      MPI_Cart_shift(grid, static_cast<int>(axis), 1, &neighbours[2 * axis],
                     &neighbours[2 * axis + 1]);
    const std::int64_t bytes = m_message * std::int64_t{sizeof(double)};
    for (int face = 0; face < faces; ++face) {
      if (keep_local && neighbours[face] == rank) continue;
      m_sent_faces |= 1 << face;
      m_sends.push_back({neighbours[face], face, face * bytes, bytes});
      m_receives.push_back({neighbours[face], face ^ 1, face * bytes, bytes});
    }
  }

  /// The fields follow each other from `data` on. It calls overlap(), if given, while the faces are
  /// on their way.
  void exchange(const Exec& exec, MpiExchange::Path path, double* data,
                const std::function<void()>& overlap = {}) {
    move<true>(exec, data);
    m_buffers.run(exec, m_grid, path, m_sends, m_receives, overlap);
    move<false>(exec, data);
  }

  /// Packs the outermost owned cells, or unpacks the ghosts. Each work item copies a square patch:
  /// one cell on a GPU, and a field's whole face on a CPU.
  template <bool Pack>
  void move(const Exec& exec, double* data) const {
    const int n = m_n;
    const int fields = m_fields;
    const int patch = on_gpu ? 1 : n;  // cells along its edge
    const std::int64_t row = n + 2;
    const std::int64_t plane = row * row;
    const std::int64_t message = m_message;
    double* const outgoing = m_buffers.outgoing<double>();
    double* const incoming = m_buffers.incoming<double>();
    const int sent_faces = m_sent_faces;
    Kokkos::parallel_for(
        "move faces", Range(exec, 0, faces * m_message / (patch * patch)), KOKKOS_LAMBDA(int item) {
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
          double* buffer = outgoing + face * message;
          if (!Pack) {
            layer = is_low_face ? 0 : n + 1;
            buffer = (sent_faces >> face & 1) != 0 ? incoming + face * message
                                                   : outgoing + (face ^ 1) * message;
          }
          double* cells = data + field * plane * row + layer * across + (cell / n + 1) * outer +
                          (cell % n + 1) * inner;
          double* packed = buffer + field * n * n + cell;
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
  MpiExchange& m_buffers;
  int m_n;               ///< owned cells along an edge
  int m_fields;          ///< how many there are
  int m_message;         ///< doubles in one message
  int m_sent_faces = 0;  ///< a bit for each
  MpiExchange::Messages m_sends, m_receives;
};

}  // namespace Perf
