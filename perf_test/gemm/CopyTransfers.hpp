#pragma once

// The baseline blas_copy's collectives, made of asynchronous copies and barriers. On a GPU its copy
// engines do the work. All arrays consist of one contiguous block for each rank.

#include <gemm/Part.hpp>

namespace Perf {

template <class T, class Space>
class CopyTransfers {
 public:
  CopyTransfers(const Irida::Context<Space>& ctx, std::size_t block)
      : m_ctx(ctx),
        m_block(block),
        m_inbox(ctx, "inbox", block * ctx.size()),
        m_received("received", block * ctx.size()) {}

  /// Writes `mine` straight into this rank's block of every rank's `all`, once those have
  /// said that it may. Without that barrier, ranks that share a GPU would also overlap one's
  /// product with another's copies, which ranks with a GPU each cannot.
  void push_to_all(const Irida::SymmetricView<std::byte*, Space>& all, const T* mine) const {
    Irida::barrier(Exec(), m_ctx);
    for (int step = 0; step < m_ctx.size(); ++step) {
      T* theirs = reinterpret_cast<T*>(all.remote(partner(step)).data());
      copy<Space, Local>(block_of(theirs, m_ctx.rank()), mine);
    }
    Irida::barrier(Exec(), m_ctx);
  }

  void all_gather(T* all, const T* mine) const {
    if (mine != block_of(all, m_ctx.rank())) copy<Local, Local>(block_of(all, m_ctx.rank()), mine);
    copy<Space, Local>(m_inbox.data(), mine);
    Irida::barrier(Exec(), m_ctx);
    for (int step = 1; step < m_ctx.size(); ++step)
      copy<Local, Space>(block_of(all, partner(step)), m_inbox.remote(partner(step)).data());
    Irida::barrier(Exec(), m_ctx);
  }

  void reduce_scatter(T* mine, const T* all) const {
    const int size = m_ctx.size();
    for (int step = 1; step < size; ++step)
      copy<Space, Local>(block_of(m_inbox.remote(partner(step)).data(), step),
                         block_of(all, partner(step)));
    Irida::barrier(Exec(), m_ctx);
    for (int step = 1; step < size; ++step)
      copy<Local, Space>(block_of(m_received.data(), step), block_of(m_inbox.data(), step));
    Irida::barrier(Exec(), m_ctx);
    const T* own = block_of(all, m_ctx.rank());
    const T* received = m_received.data();
    const std::size_t block = m_block;
    Kokkos::parallel_for(
        "add", Kokkos::RangePolicy<Exec>(0, block), KOKKOS_LAMBDA(std::size_t i) {
          auto sum = static_cast<AccumulatorOf<T>>(own[i]);
          for (int step = 1; step < size; ++step)
            sum += static_cast<AccumulatorOf<T>>(received[step * block + i]);
          mine[i] = static_cast<T>(sum);
        });
  }

  void all_reduce(T* all) const {
    reduce_scatter(block_of(all, m_ctx.rank()), all);
    all_gather(all, block_of(all, m_ctx.rank()));
  }

 private:
  using Local = Exec::memory_space;

  int partner(int step) const { return (m_ctx.rank() + step) % m_ctx.size(); }

  template <class Element>
  Element* block_of(Element* all, int index) const {
    return all + static_cast<std::size_t>(index) * m_block;
  }

  template <class To, class From>
  void copy(T* to, const T* from) const {
    Kokkos::deep_copy(
        Exec(), Kokkos::View<std::byte*, To>(reinterpret_cast<std::byte*>(to), m_block * sizeof(T)),
        Kokkos::View<const std::byte*, From>(reinterpret_cast<const std::byte*>(from),
                                             m_block * sizeof(T)));
  }

  Irida::Context<Space> m_ctx;
  std::size_t m_block;
  Irida::SymmetricView<T*, Space> m_inbox;
  Kokkos::View<T*> m_received;
};

}  // namespace Perf
