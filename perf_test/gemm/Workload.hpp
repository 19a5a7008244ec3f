#pragma once

// One distributed product: its matrices, Irida's call, and the same from BLAS and a collective.

#include <gemm/CopyTransfers.hpp>
#include <gemm/Shapes.hpp>

#include <impl/mainloop/Irida_MainLoop.hpp>

#include <functional>
#include <memory>
#include <string>

namespace Perf {

using Irida::Impl::Fusion;
using Irida::Impl::Order;

/// Queues the product on the default instance. False if the library has no such product.
using VendorGemm = std::function<bool(const Irida::Impl::Product&, const Irida::Impl::Matrix& c)>;

/// The ranks split M or N in gemm_all_scatter, K in the sums, and N as well as A in
/// all_gather_gemm.
struct Task {
  Fusion fusion;
  int dim;
  bool is_symmetric;  ///< C and a sharded A are in the heap
  Extents shape{};
  /// L or R for A and B. Unless C's follows, the matrix that is communicated has contiguous blocks.
  std::string layouts{};

  bool gathers() const { return fusion == Fusion::AllGather; }

  /// For C, a shard of A, and the intermediate matrix of each of the contestants.
  std::size_t heap_bytes(std::size_t input_bytes, std::size_t output_bytes) const {
    const auto [m, n, k] = shape;
    const std::size_t c = output_bytes * static_cast<std::size_t>(m * n);
    const std::size_t a = input_bytes * static_cast<std::size_t>(m * k);
    return c + (gathers() ? 4 * a : 3 * c) + 4096;
  }
};

template <class T, class Output, class Space>
class Workload {
 public:
  /// `copies` says that the baseline blas_copy will be asked for.
  Workload(const Irida::Context<Space>& ctx, const Task& task, bool copies)
      : m_task(task), m_ctx(ctx) {
    const auto [m, n, k] = task.shape;
    const int dim = task.dim;
    const auto own = [&](std::int64_t extent, bool split) {
      return split ? Span{ctx.rank() * extent / ctx.size(), extent / ctx.size()} : Span{0, extent};
    };
    const auto order = [&](std::size_t which) {
      return task.layouts[which] == 'R' ? Order::LastFastest : Order::FirstFastest;
    };
    const bool gathers = task.gathers();
    const bool scatters = task.fusion == Fusion::AllScatter;
    const bool sums = traits_of(task.fusion).sums;
    const bool has_whole_blocks = task.layouts.size() == 2;
    const Order blocks = dim == 0 || sums ? Order::LastFastest : Order::FirstFastest;
    const Order a_order = gathers && has_whole_blocks ? blocks : order(0);
    const Order c_order = !has_whole_blocks ? order(2) : gathers ? Order::LastFastest : blocks;
    const Span rows = own(m, !sums && dim == 0);
    const Span columns = own(n, gathers || (scatters && dim == 1));
    const Span depth = own(k, sums);

    m_c = make<Output>(own(m, task.fusion == Fusion::ReduceScatter), own(n, gathers), c_order,
                       task.is_symmetric);
    m_a = make<T>(rows, gathers ? own(k, dim == 1) : depth, a_order, gathers && task.is_symmetric);
    m_b = make<T>(depth, columns, order(1), false);
    // The baseline's collective is fastest on the heap, unless a slow link leads there.
    constexpr bool heap_is_near = std::is_same_v<Space, Exec::memory_space>;
    if (gathers) m_whole_a = make<T>({0, m}, {0, k}, a_order, heap_is_near);
    if (task.fusion == Fusion::ReduceScatter)
      m_product = make<Output>({0, m}, {0, n}, c_order, heap_is_near);
    if (copies && has_whole_blocks) {
      const auto block = static_cast<std::size_t>(m * (gathers ? k : n) / ctx.size());
      if (gathers) {
        m_copies_of_a = std::make_unique<CopyTransfers<T, Space>>(ctx, block);
      } else {
        m_copies_of_c = std::make_unique<CopyTransfers<Output, Space>>(ctx, block);
      }
      if (scatters) m_product = make<Output>(rows, columns, c_order, false);
    }
    m_a.fill(0);
    m_b.fill(1);
  }

  Irida::GemmConfig run_irida(const Irida::GemmConfig& config) const {
    const auto& c = m_c.view;
    const auto &a = m_a.view, &b = m_b.view;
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

  /// Collective. `baseline` is blas, blas_mpi or blas_copy.
  bool has_baseline(const std::string& baseline, const VendorGemm& blas) const {
    constexpr bool on_host = std::is_same_v<Exec::memory_space, Kokkos::HostSpace>;
    if (baseline != "blas" && m_task.layouts.size() != 2) return false;
    if (baseline == "blas_mpi" && (!on_host || !std::is_same_v<T, AccumulatorOf<T>>)) return false;
    int multiplies = multiply(blas, product_for(baseline)) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &multiplies, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return multiplies == 1;
  }

  void run_baseline(const std::string& baseline, const VendorGemm& blas) const {
    if (m_task.gathers() && m_ctx.size() > 1) gather(baseline);
    const Part<Output> product = product_for(baseline);
    multiply(blas, product);
    if (m_task.gathers() || m_ctx.size() == 1) return;
    if (baseline == "blas") return finish_with_irida(product);
    baseline == "blas_mpi" ? finish_with_mpi(product) : finish_with_copies(product);
  }

  void fence() const { m_ctx.fence(m_exec); }

  /// Spoils C, lets `action` set it, and returns the largest error on any rank.
  template <class Action>
  double error_of(const Action& action) const {
    m_c.fill(2);
    fence();
    action();
    fence();
    double error = m_c.template error<T>(m_task.shape[2]);
    if (std::isnan(error)) error = 1;
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return error;
  }

 private:
  struct Span {
    std::int64_t first;
    std::int64_t length;
  };

  template <class Element>
  Part<Element> make(Span rows, Span columns, Order order, bool in_heap) {
    const std::size_t bytes =
        sizeof(Element) * static_cast<std::size_t>(rows.length * columns.length);
    std::byte* data = in_heap ? m_symmetric.emplace_back(m_ctx, "matrix", bytes).data()
                              : m_ordinary.emplace_back("matrix", bytes).data();
    const bool right = order == Order::LastFastest;
    const Kokkos::LayoutStride layout(rows.length, right ? columns.length : 1, columns.length,
                                      right ? 1 : rows.length);
    return {decltype(Part<Element>::view)(reinterpret_cast<Element*>(data), layout), rows.first,
            columns.first};
  }

  bool pushes_by_copies(const std::string& baseline) const {
    return baseline == "blas_copy" && m_task.fusion == Fusion::AllScatter && m_task.is_symmetric;
  }

  /// Where a baseline's BLAS writes.
  Part<Output> product_for(const std::string& baseline) const {
    if (m_ctx.size() == 1) return m_c;
    if (m_task.fusion == Fusion::ReduceScatter || pushes_by_copies(baseline)) return m_product;
    if (m_task.fusion != Fusion::AllScatter) return m_c;
    const auto within = [](std::int64_t first, std::size_t length) {
      return Kokkos::pair(first, first + static_cast<std::int64_t>(length));
    };
    return {Kokkos::subview(m_c.view, within(m_a.top, m_a.view.extent(0)),
                            within(m_b.left, m_b.view.extent(1)))};
  }

  bool multiply(const VendorGemm& blas, const Part<Output>& c) const {
    using namespace Irida::Impl;
    const Matrix a = (m_task.gathers() && m_ctx.size() > 1 ? m_whole_a : m_a).matrix();
    return blas({a, transposed(m_b.matrix()), 1, precision_of<T>, precision_of<Output>},
                c.matrix());
  }

  void gather(const std::string& baseline) const {
    if (baseline == "blas")
      return Irida::all_gather(m_exec, m_ctx, m_whole_a.view, m_a.view, m_task.dim);
    if (baseline == "blas_copy")
      return m_copies_of_a->all_gather(m_whole_a.view.data(), m_a.view.data());
    const auto bytes = static_cast<int>(m_a.view.size() * sizeof(T));
    MPI_Allgather(m_a.view.data(), bytes, MPI_BYTE, m_whole_a.view.data(), bytes, MPI_BYTE,
                  MPI_COMM_WORLD);
  }

  void finish_with_irida(const Part<Output>& product) const {
    if (m_task.fusion == Fusion::AllReduce)
      return Irida::all_reduce(m_exec, m_ctx, m_c.view, product.view);
    if (m_task.fusion == Fusion::ReduceScatter)
      return Irida::reduce_scatter(m_exec, m_ctx, m_c.view, product.view);
    Irida::all_gather(m_exec, m_ctx, m_c.view, product.view, m_task.dim);
  }

  void finish_with_mpi(const Part<Output>& product) const {
    using Real = Irida::Impl::RealOf<AccumulatorOf<Output>>;
    MPI_Datatype type = std::is_same_v<Real, double> ? MPI_DOUBLE : MPI_FLOAT;
    const auto count = static_cast<int>(std::min(product.view.size(), m_c.view.size()) *
                                        sizeof(Output) / sizeof(Real));
    Output* c = m_c.view.data();
    if (m_task.fusion == Fusion::AllReduce) {
      MPI_Allreduce(MPI_IN_PLACE, c, count, type, MPI_SUM, MPI_COMM_WORLD);
    } else if (m_task.fusion == Fusion::ReduceScatter) {
      MPI_Reduce_scatter_block(product.view.data(), c, count, type, MPI_SUM, MPI_COMM_WORLD);
    } else {
      MPI_Allgather(MPI_IN_PLACE, count, type, c, count, type, MPI_COMM_WORLD);
    }
  }

  void finish_with_copies(const Part<Output>& product) const {
    Output* c = m_c.view.data();
    if (m_task.fusion == Fusion::AllReduce) return m_copies_of_c->all_reduce(c);
    if (m_task.fusion == Fusion::ReduceScatter)
      return m_copies_of_c->reduce_scatter(c, product.view.data());
    m_task.is_symmetric ? m_copies_of_c->push_to_all(m_symmetric.front(), product.view.data())
                        : m_copies_of_c->all_gather(c, product.view.data());
  }

  Task m_task;
  Exec m_exec;
  Irida::Context<Space> m_ctx;
  std::vector<Irida::SymmetricView<std::byte*, Space>>
      m_symmetric;  ///< the first is C, if that is one
  std::vector<Kokkos::View<std::byte*>> m_ordinary;
  Part<T> m_a;
  Part<T> m_b;
  Part<Output> m_c;
  Part<T> m_whole_a;  ///< these two are the baselines' own
  Part<Output> m_product;
  std::unique_ptr<CopyTransfers<T, Space>> m_copies_of_a;
  std::unique_ptr<CopyTransfers<Output, Space>> m_copies_of_c;
};

}  // namespace Perf
