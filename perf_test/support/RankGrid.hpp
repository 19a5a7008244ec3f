#pragma once

#include <Irida_Halo.hpp>
#include <impl/util/Irida_Text.hpp>

#include <mpi.h>

#include <array>
#include <string>

namespace Perf {

/// All ranks as a periodic grid with three axes, of which the first has the most ranks.
class RankGrid {
 public:
  /// Collective. `is_left` says whether the first axis is the fastest in the fields' memory.
  explicit RankGrid(bool is_left) : m_is_left(is_left) {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 3, m_ranks.data());
    const std::array periodic{1, 1, 1};
    const std::array in_memory = is_left ? std::array{m_ranks[2], m_ranks[1], m_ranks[0]} : m_ranks;
    MPI_Cart_create(MPI_COMM_WORLD, 3, in_memory.data(), periodic.data(), 0, &m_comm);
  }
  RankGrid(const RankGrid&) = delete;
  RankGrid& operator=(const RankGrid&) = delete;
  ~RankGrid() { MPI_Comm_free(&m_comm); }

  /// Has the axes in the order of memory, the slowest first, and MPI_COMM_WORLD's rank numbers.
  MPI_Comm comm() const { return m_comm; }

  /// The same grid for Irida, with a cube of `n` cells along an edge on each rank.
  Irida::HaloConfig<3> halo_config(int n) const {
    return {
        .ranks = m_ranks,
        .periodic = {true, true, true},
        .cells = {n, n, n},
        .rank_order = m_is_left ? Irida::RankOrder::FirstFastest : Irida::RankOrder::LastFastest};
  }

  /// As in "2x2x1 ranks".
  std::string description() const {
    return Irida::Impl::text(m_ranks[0], 'x', m_ranks[1], 'x', m_ranks[2], " ranks");
  }

 private:
  bool m_is_left;
  std::array<int, 3> m_ranks{};
  MPI_Comm m_comm = MPI_COMM_NULL;
};

}  // namespace Perf
