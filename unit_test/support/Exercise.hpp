#pragma once

#include <support/Cases.hpp>

#include <limits>

namespace Test {

/// Runs collectives on floats with their input filled, and their output checked, by kernels on the
/// same instance. Nothing fences, so whatever is not ordered on the instance shows.
class Exercise {
 public:
  Exercise(const Context& ctx, std::size_t longest)
      : m_ctx(ctx),
        m_symmetric(ctx, "symmetric", 2 * longest * static_cast<std::size_t>(ctx.size())),
        m_ordinary("ordinary", m_symmetric.size()) {}

  static constexpr int scan_init = 7;

  struct Options {
    int count = 1;
    int root = 0;
    bool symmetric = true;
    int slow_microseconds = 0;  ///< how long the kernel that writes the input takes
    Irida::CollectiveConfig config = {};
  };

  /// Each run takes its data from a round number that is counted in device memory.
  void run(const Exec& exec, Collective collective, const Options& options) const {
    const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(collective);
    const int rank = m_ctx.rank(), size = m_ctx.size(), count = options.count, root = options.root;
    float* memory = options.symmetric ? m_symmetric.data() : m_ordinary.data();
    const Flat in(memory, traits.split_in ? count * size : count);
    const Flat out = traits.one_view ? in
                                     : Flat(memory + m_ordinary.size() / 2,
                                            traits.split_out ? count * size : count);

    const Kokkos::View<int> round = m_round;
    const int slow = options.slow_microseconds;
    Kokkos::parallel_for(
        Range(exec, 0, 1), KOKKOS_LAMBDA(int) {
          if (slow > 0) linger(slow);
          ++round();
        });
    Kokkos::parallel_for(
        Range(exec, 0, in.size()),
        KOKKOS_LAMBDA(int i) { in(i) = static_cast<float>(sample(rank, i, round())); });
    call(exec, collective, out, in, options);
    if (!traits.one_view) spoil(exec, in);

    const Tally wrong = m_wrong;
    Kokkos::parallel_for(
        Range(exec, 0, traits.to_root && rank != root ? 0 : out.size()), KOKKOS_LAMBDA(int i) {
          const int block = traits.split_out ? i / count : 0;
          const int position = ((traits.split_in ? rank : 0) - block) * count + i;
          const int init = collective == Collective::ExclusiveScan ? scan_init : 0;
          const int expected =
              traits.reduces ? init + sample_sum(traits.contributors(rank, size), position, round())
                             : sample(traits.from_root ? root : block, position, round());
          wrong.count_if(out(i) != static_cast<float>(expected));
        });
    spoil(exec, out);
  }

  int wrong() const {
    m_ctx.fence();
    return m_wrong.total();
  }
  int rounds() const { return on_host(m_round)(); }

  using Flat = Kokkos::View<float*, Memory, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  static void spoil(const Exec& exec, const Flat& view) {
    constexpr float nan = std::numeric_limits<float>::quiet_NaN();
    Kokkos::parallel_for(Range(exec, 0, view.size()), KOKKOS_LAMBDA(int i) { view(i) = nan; });
  }

 private:
  void call(const Exec& exec, Collective collective, const Flat& out, const Flat& in,
            const Options& options) const {
    const Irida::CollectiveConfig& config = options.config;
    const std::vector<std::size_t> send(static_cast<std::size_t>(m_ctx.size()),
                                        static_cast<std::size_t>(options.count));
    std::vector<std::size_t> receive(send.size());
    switch (collective) {
      case Collective::AllReduce:
        return Irida::all_reduce(exec, m_ctx, out, in, Irida::Sum{}, config);
      case Collective::Reduce:
        return Irida::reduce(exec, m_ctx, out, in, Irida::Sum{}, options.root, config);
      case Collective::ReduceScatter:
        return Irida::reduce_scatter(exec, m_ctx, out, in, Irida::Sum{}, 0, config);
      case Collective::AllGather:
        return Irida::all_gather(exec, m_ctx, out, in, 0, config);
      case Collective::AllToAll:
        return Irida::all_to_all(exec, m_ctx, out, in, 0, config);
      case Collective::Broadcast:
        return Irida::broadcast(exec, m_ctx, in, options.root, config);
      case Collective::Gather:
        return Irida::gather(exec, m_ctx, out, in, options.root, config);
      case Collective::Scatter:
        return Irida::scatter(exec, m_ctx, out, in, options.root, config);
      case Collective::InclusiveScan:
        return Irida::inclusive_scan(exec, m_ctx, out, in, Irida::Sum{}, config);
      case Collective::ExclusiveScan:
        return Irida::exclusive_scan(exec, m_ctx, out, in, scan_init, Irida::Sum{}, config);
      case Collective::AllToAllV:
        return Irida::all_to_all_v(exec, m_ctx, out, receive, in, send, config);
      case Collective::AllGatherV:
        return Irida::all_gather_v(exec, m_ctx, out, receive, in, config);
      case Collective::GatherV:
        return Irida::gather_v(exec, m_ctx, out, receive, in, options.root, config);
      case Collective::ScatterV:
        Irida::scatter_v(exec, m_ctx, out, in, send, options.root, config);
        return;
      case Collective::Barrier:
        throw std::logic_error("a barrier has no output to check");
    }
  }

  Context m_ctx;
  Irida::SymmetricView<float*> m_symmetric;
  Kokkos::View<float*> m_ordinary;
  Kokkos::View<int> m_round{"round"};
  Tally m_wrong;
};

/// Every collective that takes views, with every algorithm.
inline std::vector<std::pair<Collective, Algorithm>> all_calls() {
  std::vector<std::pair<Collective, Algorithm>> calls;
  for (const Collective collective : all_collectives) {
    if (!Irida::Impl::traits_of(collective).has_views) continue;
    for (const Algorithm algorithm : algorithms_of(collective))
      calls.emplace_back(collective, algorithm);
  }
  return calls;
}

}  // namespace Test
