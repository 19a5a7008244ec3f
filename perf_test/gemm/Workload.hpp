#pragma once

// One distributed product: its matrices, Irida's call, and the same from BLAS and a collective.

#include <gemm/VendorBlas.hpp>

#include <Irida.hpp>

#include <array>
#include <cmath>
#include <string>

namespace Perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Irida::Impl::Fusion;
using Irida::Impl::Order;

template <class T>
using AccumulatorOf = typename Irida::Impl::TypesOf<T>::Accumulator;

/// The whole product is m by n by k. The ranks split m or n in gemm_all_scatter, k in the sums, and
/// n as well as A in all_gather_gemm.
struct Task {
  Fusion fusion;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  int dim;
  Order a_order;
  Order b_order;
};

/// Element (i, j) of the whole A, or B, from -1 to 1.
template <class T>
KOKKOS_INLINE_FUNCTION T element(int which, std::int64_t i, std::int64_t j) {
  using Irida::Impl::hash_combine;
  const std::uint64_t bits = hash_combine(hash_combine(hash_combine(1, which), i), j) >> 11;
  return static_cast<T>(static_cast<AccumulatorOf<T>>(static_cast<double>(bits) * 0x1p-52 - 1));
}

/// A part of the whole A, B or C, which starts at (top, left) in it.
template <class T>
struct Part {
  Kokkos::View<T**, Kokkos::LayoutStride, Kokkos::MemoryTraits<Kokkos::Unmanaged>> view;
  std::int64_t top = 0;
  std::int64_t left = 0;

  Irida::Impl::Matrix matrix() const { return Irida::Impl::strided_array_of<2>(view); }

  void fill(int which) const {
    Kokkos::parallel_for(
        "fill", Kokkos::MDRangePolicy<Kokkos::Rank<2>>({0, 0}, {view.extent(0), view.extent(1)}),
        KOKKOS_CLASS_LAMBDA(std::int64_t i, std::int64_t j) {
          view(i, j) = element<T>(which, top + i, left + j);
        });
  }

  /// For a part of C: the relative error of a sample of its elements, against sums of doubles.
  double error(std::int64_t depth) const {
    using Sum = AccumulatorOf<T>;
    double differences = 0;
    double squares = 0;
    Kokkos::parallel_reduce(
        "check", Kokkos::RangePolicy<Exec>(0, 512),
        KOKKOS_CLASS_LAMBDA(int sample, double& difference, double& square) {
          const std::uint64_t bits =
              Irida::Impl::hash_combine(Irida::Impl::hash_combine(1, 2), sample);
          const auto i = static_cast<std::int64_t>(bits % view.extent(0));
          const auto j = static_cast<std::int64_t>((bits >> 32) % view.extent(1));
          double expected = 0;
          for (std::int64_t k = 0; k < depth; ++k) {
            expected += static_cast<double>(static_cast<Sum>(element<T>(0, top + i, k))) *
                        static_cast<Sum>(element<T>(1, k, left + j));
          }
          const double off = static_cast<Sum>(view(i, j)) - expected;
          difference += off * off;
          square += expected * expected;
        },
        differences, squares);
    return std::sqrt(differences / squares);
  }
};

/// Layouts are such that the baseline's collective has blocks without gaps, in the heap.
template <class T, class Space>
class Workload {
 public:
  Workload(const Task& task, int rank, int size)
      : m_task(task),
        m_ctx(MPI_COMM_WORLD,
              {.heap_bytes = sizeof(T) * static_cast<std::size_t>(
                                             3 * task.m * (gathers() ? task.k + task.n : task.n)) +
                             4096}) {
    const auto [fusion, m, n, k, dim, a_order, b_order] = task;
    const Order blocks = dim == 0 ? Order::LastFastest : Order::FirstFastest;
    const auto own = [&](std::int64_t extent, bool split) {
      return split ? Span{rank * extent / size, extent / size} : Span{0, extent};
    };
    const bool scatters = fusion == Fusion::AllScatter;
    const bool sums = traits_of(fusion).sums;
    const Span rows = own(m, !sums && dim == 0);
    const Span columns = own(n, gathers() || (scatters && dim == 1));
    const Span depth = own(k, sums);

    m_a = gathers() ? in_heap(rows, own(k, dim == 1), blocks) : in_memory(rows, depth, a_order);
    m_b = in_memory(depth, columns, b_order);
    m_c = in_heap(own(m, fusion == Fusion::ReduceScatter), own(n, gathers()),
                  scatters ? blocks : Order::LastFastest);
    if (scatters) m_intermediate = in_memory(rows, columns, blocks);
    if (gathers()) m_intermediate = in_heap({0, m}, {0, k}, blocks);
    if (fusion == Fusion::ReduceScatter)
      m_intermediate = in_heap({0, m}, {0, n}, Order::LastFastest);
    m_a.fill(0);
    m_b.fill(1);
  }

  Irida::GemmConfig run_irida(const Irida::GemmConfig& config) const {
    const auto &c = m_c.view, &a = m_a.view, &b = m_b.view;
    switch (m_task.fusion) {
      case Fusion::AllScatter:
        return Irida::gemm_all_scatter(m_exec, m_ctx, c, a, b, m_task.dim, config);
      case Fusion::AllReduce:
        return Irida::gemm_all_reduce(m_exec, m_ctx, c, a, b, config);
      case Fusion::ReduceScatter:
        return Irida::gemm_reduce_scatter(m_exec, m_ctx, c, a, b, config);
      case Fusion::AllGather:
        return Irida::all_gather_gemm(m_exec, m_ctx, c, a, b, m_task.dim, config);
    }
    return config;
  }

  /// `baseline` is blas, blas_mpi or blas_copy. False if it cannot do this task.
  bool run_baseline(const std::string& baseline, const VendorGemm& blas) const {
    constexpr bool on_host = std::is_same_v<Exec::memory_space, Kokkos::HostSpace>;
    const bool by_mpi = baseline == "blas_mpi";
    const bool by_copies = baseline == "blas_copy";
    if (!blas || (by_mpi && (!on_host || !std::is_same_v<T, AccumulatorOf<T>>)) ||
        (by_copies && m_task.fusion != Fusion::AllScatter))
      return false;
    const auto multiply = [&](const Part<T>& c, const Part<T>& a) {
      return blas(Irida::Impl::element_traits<T>().precision, c.matrix(), a.matrix(), m_b.matrix());
    };

    if (gathers()) {
      if (m_ctx.size() > 1) communicate(by_mpi, m_intermediate, m_a);
      return multiply(m_c, m_ctx.size() > 1 ? m_intermediate : m_a);
    }
    Part<T> product =
        m_task.fusion == Fusion::AllReduce || m_ctx.size() == 1 ? m_c : m_intermediate;
    if (m_task.fusion == Fusion::AllScatter) {
      product = m_intermediate;
      if (!by_copies)
        product.view.assign_data(m_c.view.data() + m_ctx.rank() * product.view.size());
    }
    if (!multiply(product, m_a)) return false;
    if (by_copies) {
      copy_to_all();
    } else if (m_ctx.size() > 1) {
      communicate(by_mpi, m_c, product);
    }
    return true;
  }

  void fence() const { m_ctx.fence(m_exec); }

  /// Spoils C, lets `action` set it, and returns the largest error on any rank.
  template <class Action>
  double error_of(const Action& action) const {
    m_c.fill(2);
    fence();
    MPI_Barrier(MPI_COMM_WORLD);  // blas_copy writes to the other ranks without asking
    action();
    fence();
    double error = m_c.error(m_task.k);
    if (std::isnan(error)) error = 1;
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return error;
  }

 private:
  struct Span {
    std::int64_t first;
    std::int64_t length;
  };

  bool gathers() const { return m_task.fusion == Fusion::AllGather; }

  static Part<T> place(T* data, Span rows, Span columns, Order order) {
    const bool right = order == Order::LastFastest;
    const Kokkos::LayoutStride layout(rows.length, right ? columns.length : 1, columns.length,
                                      right ? 1 : rows.length);
    return {decltype(Part<T>::view)(data, layout), rows.first, columns.first};
  }

  Part<T> in_heap(Span rows, Span columns, Order order) {
    return place(m_symmetric.emplace_back(m_ctx, "matrix", rows.length * columns.length).data(),
                 rows, columns, order);
  }

  Part<T> in_memory(Span rows, Span columns, Order order) {
    return place(m_ordinary.emplace_back("matrix", rows.length * columns.length).data(), rows,
                 columns, order);
  }

  void communicate(bool by_mpi, const Part<T>& out, const Part<T>& in) const {
    MPI_Datatype type = std::is_same_v<T, double> ? MPI_DOUBLE : MPI_FLOAT;
    const auto count = static_cast<int>(std::min(in.view.size(), out.view.size()));
    T* to = out.view.data();
    const T* from = in.view.data();
    switch (m_task.fusion) {
      case Fusion::AllReduce:
        if (!by_mpi) return Irida::all_reduce(m_exec, m_ctx, out.view, in.view);
        MPI_Allreduce(MPI_IN_PLACE, to, count, type, MPI_SUM, MPI_COMM_WORLD);
        return;
      case Fusion::ReduceScatter:
        if (!by_mpi) return Irida::reduce_scatter(m_exec, m_ctx, out.view, in.view);
        MPI_Reduce_scatter_block(from, to, count, type, MPI_SUM, MPI_COMM_WORLD);
        return;
      case Fusion::AllScatter:
      case Fusion::AllGather:
        if (!by_mpi) return Irida::all_gather(m_exec, m_ctx, out.view, in.view, m_task.dim);
        MPI_Allgather(gathers() ? from : MPI_IN_PLACE, count, type, to, count, type,
                      MPI_COMM_WORLD);
    }
  }

  /// The copy engines put this rank's block in every C, and a barrier says that all are there.
  void copy_to_all() const {
    const std::size_t count = m_intermediate.view.size();
    const std::size_t first = static_cast<std::size_t>(m_ctx.rank()) * count;
    const Kokkos::View<const T*, Kokkos::MemoryTraits<Kokkos::Unmanaged>> block(
        m_intermediate.view.data(), count);
    for (int step = 0; step < m_ctx.size(); ++step) {
      const auto theirs = m_symmetric.front().remote((m_ctx.rank() + step) % m_ctx.size());
      Kokkos::deep_copy(m_exec, Kokkos::subview(theirs, Kokkos::pair(first, first + count)), block);
    }
    Irida::barrier(m_exec, m_ctx);
  }

  Task m_task;
  Exec m_exec;
  Irida::Context<Space> m_ctx;
  std::vector<Irida::SymmetricView<T*, Space>> m_symmetric;
  std::vector<Kokkos::View<T*>> m_ordinary;
  Part<T> m_a;
  Part<T> m_b;
  Part<T> m_c;
  Part<T> m_intermediate;  ///< what the baseline's product and its collective pass to each other
};

}  // namespace Perf
