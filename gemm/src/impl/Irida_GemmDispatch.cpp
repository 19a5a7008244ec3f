// The life of one fused GEMM. The hosts meet twice, without waiting for their instances: to learn
// where each other's matrices lie, and to hear that all of them got their scratch memory.

#include <impl/Irida_GemmChoices.hpp>
#include <impl/Irida_GemmScratch.hpp>
#include <impl/Irida_GemmValidation.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>

namespace Irida::Impl {
namespace {

/// Hands out scratch memory. From a null base it only counts.
class Carver {
 public:
  explicit Carver(std::byte* base) : m_base(base) {}

  std::byte* take(std::int64_t bytes) {
    const std::int64_t offset = std::exchange(m_used, m_used + align_up(bytes, 256));
    return m_base != nullptr ? m_base + offset : nullptr;
  }

  Matrix take_matrix(std::int64_t element_bytes, std::int64_t rows, std::int64_t columns,
                     Order order, std::int64_t alignment = 1) {
    Matrix matrix = packed_matrix(nullptr, element_bytes, rows, columns, order, alignment);
    const Matrix lines = by_lines(matrix, order);
    matrix.data = take(lines.extent[0] * lines.stride[0]);
    return matrix;
  }

  std::size_t used() const { return static_cast<std::size_t>(m_used); }

 private:
  std::byte* m_base;
  std::int64_t m_used = 0;
};

bool suits(const Matrix& operand, const GemmKernel& kernel) {
  const Matrix lines = runs_along_depth(operand) ? operand : transposed(operand);
  return operand.size() == 0 || (has_aligned_rows(lines, kernel.alignment) &&
                                 lines.stride[0] >= lines.extent[1] * lines.element_bytes);
}

class GemmCall {
 public:
  GemmCall(ContextState& state, const Instance& instance, const GemmRequest& request)
      : m_scope(state, instance, name_of(request.fusion, Overlap::Auto)),
        m_request(request),
        m_scratch(GemmScratch::of(m_scope)),
        m_size(state.size()),
        m_teams(request.threads) {}

  GemmConfig run() {
    const GemmConsensus consensus = agree();
    if (m_shape.rows == 0 || (m_shape.columns == 0 && m_request.fusion != Fusion::AllGather))
      return m_request.config;
    m_chosen = choose_for(m_job, m_shape, m_request.config, m_kernel, consensus, m_scope.state());
    m_scope.before_launches();
    reserve_scratch();

    prepare_operands();
    if (m_job.fusion == Fusion::None) {
      run_in_bulk();
    } else {
      run_overlapped();
    }
    if (m_request.finish && m_request.c.size() > 0) m_request.finish(m_old_c);
    if (instance().is_gpu) {
      m_scope.after_launches();
    } else {
      m_scope.fence();
    }
    return m_chosen;
  }

 private:
  const Instance& instance() const { return m_scope.instance(); }
  const std::string& label() const { return name_of(m_request.fusion, m_chosen.overlap); }
  bool gathers() const { return m_request.fusion == Fusion::AllGather; }

  /// The `words` of every rank, one after the other.
  template <std::size_t Count>
  std::span<const std::int64_t> hear_all(const std::array<std::int64_t, Count>& words) {
    const std::size_t all = Count * static_cast<std::size_t>(m_size);
    m_scratch.words.resize(2 * all);
    const std::span both(m_scratch.words);
    for (std::size_t at = 0; at < all; at += Count) std::ranges::copy(words, &both[at]);
    all_to_all_on_hosts(m_scope, m_job.call, both.last(all), both.first(all));
    return both.last(all);
  }

  GemmConsensus agree() {
    ContextState& state = m_scope.state();

    m_job.workspace = m_scope.runtime().workspace;
    m_job.workspace.packet_shift = 0;
    m_scope.validate([&] {
      const std::string problem = problem_with(m_request, m_size, m_job.workspace.has_atomics);
      if (!problem.empty()) throw InvalidArgument(problem);
    });
    m_kernel = host_gemm_kernel(m_request.precision);
    if constexpr (ExecutionBackend<Kokkos::DefaultExecutionSpace>::is_gpu) {
      if (instance().is_gpu) {
        m_kernel = gpu_gemm_kernel(m_request.precision);
        m_teams = state.peers().resident_teams;
      }
    }
    if (m_request.config.teams > 0) m_teams = std::min(m_teams, m_request.config.teams);
    m_shape = shape_of(m_request, m_size);
    m_job.call = m_scope.runtime().calls.id(signature_of(m_request));
    const auto in_words = [&](std::string& words) { describe(words, m_request); };
    m_scope.runtime().calls.post_description(m_job.call, in_words);
    if (!state.all_are_peers())
      state.communicator().agree(m_job.call.signature, m_scope.function(), in_words);

    enum Word { Teams, NaturalOrder, Offset, RowStride, ColumnStride, OnGpu, FreeExtent, Count };
    const Matrix& shared = gathers() ? m_shape.x : m_shape.c;
    const Region heap = state.heap_region();
    const std::span all = hear_all<Count>(
        {m_teams, static_cast<int>(shared.natural_order()),
         contains(heap, shared.data, shared.span_bytes()) ? shared.data - heap.data : -1,
         shared.stride[0], shared.stride[1], instance().is_gpu ? 1 : 0,
         gathers() ? m_shape.columns : m_shape.x.extent[1]});

    GemmConsensus consensus{m_teams, static_cast<Order>(all[NaturalOrder]),     all[Offset] >= 0,
                            true,    state.platform().kind == HeapKind::Pinned, 0};
    for (std::size_t at = 0; at < all.size(); at += Count) {
      const auto same = [&](Word word) { return all[at + word] == all[word]; };
      consensus.teams = std::min(consensus.teams, static_cast<int>(all[at + Teams]));
      consensus.same_places &= same(Offset) && same(RowStride) && same(ColumnStride);
      consensus.same_kernels &= same(OnGpu);
      consensus.longest = std::max(consensus.longest, all[at + FreeExtent]);
    }
    return consensus;
  }

  /// Sets every address that is in scratch memory, and returns how much of it that takes.
  std::size_t lay_out(std::byte* base) {
    Carver carver(base);
    const std::int64_t size = m_shape.c.element_bytes;
    const auto like = [&](const Matrix& m, std::int64_t rows, std::int64_t columns) {
      return carver.take_matrix(size, rows, columns, m.natural_order(), m_kernel.alignment);
    };
    // A collective is fastest on a matrix that peers can reach, so the one between it and the
    // product borrows the unused end of a GPU's heap if it fits. A graph would outlive such a loan.
    const auto between = [&](const Matrix& m, std::int64_t rows, std::int64_t columns) {
      const Region unused = m_scope.state().unused_heap();
      Carver loan(unused.data);
      const Matrix lent =
          loan.take_matrix(size, rows, columns, m.natural_order(), m_kernel.alignment);
      const bool borrows = m_job.fusion == Fusion::None && loan.used() <= unused.bytes &&
                           m_scope.state().platform().kind == HeapKind::Device &&
                           !is_captured(m_scope);
      return borrows ? lent : like(m, rows, columns);
    };
    const auto fitted = [&](const Matrix& m) {
      return suits(m, m_kernel) ? m : like(m, m.extent[0], m.extent[1]);
    };

    m_x = gathers() && !is_plain_product() ? between(m_shape.x, m_shape.rows, m_shape.y.extent[1])
                                           : fitted(m_shape.x);
    m_y = fitted(m_shape.y);
    m_old_c = m_request.beta != 0 ? like(m_request.c, m_request.c.extent[0], m_request.c.extent[1])
                                  : m_request.c;
    m_job.c = m_shape.c;
    if (m_job.fusion != Fusion::None) {
      m_job.progress = reinterpret_cast<std::uint64_t*>(carver.take(progress_bytes()));
      m_job.buffer_bytes = align_up(size * m_job.tiles.tile_rows * m_job.tiles.tile_columns, 256);
      const int buffers = m_job.teams_do_both ? m_job.computers : m_job.tiles.count();
      m_job.buffers = carver.take(gathers() ? 0 : buffers * m_job.buffer_bytes);
    } else if (m_request.fusion == Fusion::AllScatter) {
      m_job.c = part_of(m_shape.c,
                        {m_job.workspace.rank * m_shape.rows, 0, m_shape.rows, m_shape.columns});
    } else if (m_request.fusion == Fusion::ReduceScatter && m_size > 1) {
      m_job.c = between(m_shape.c, m_shape.rows, m_shape.columns);
    }

    if (gathers()) {
      const Matrix& shard = m_shape.x;
      m_job.gathering.first_block = part_of(m_x, {0, 0, shard.extent[0], shard.extent[1]});
      m_job.gathering.block_bytes = shard.extent[m_request.dim] * m_x.stride[m_request.dim];
    }
    // As in BLAS, an alpha of zero leaves A and B unread.
    m_job.product = {m_job.swapped ? m_y : m_x, m_job.swapped ? m_x : m_y, m_request.alpha};
    if (m_request.alpha == 0) m_job.product.x.extent[1] = m_job.product.y.extent[1] = 0;
    return carver.used();
  }

  bool is_plain_product() const { return m_size == 1 && m_job.fusion == Fusion::None; }

  std::int64_t progress_bytes() const {
    return std::int64_t{8} * GemmJob::words_per_flag *
           std::max(m_job.computers, m_job.communicators);
  }

  void reserve_scratch() {
    const std::size_t bytes = lay_out(nullptr);
    std::string problem;
    try {
      lay_out(m_scratch.reserve(m_scope, bytes));
    } catch (const Error& error) {
      problem = text(": ", error.what());
    }
    const std::span missing = hear_all<1>({problem.empty() ? 0 : static_cast<std::int64_t>(bytes)});
    for (std::size_t rank = 0; rank < missing.size(); ++rank) {
      if (missing[rank] == 0) continue;
      throw OutOfMemory(text(m_scope.function(), ": rank ", rank, " cannot get ",
                             format_bytes(static_cast<std::size_t>(missing[rank])),
                             " of scratch memory besides the heap", problem));
    }
  }

  /// Copies the operands that the loop cannot take as they are, and what beta will need of C.
  void prepare_operands() const {
    for (const auto& [to, from] : {std::pair(&m_x, &m_shape.x), std::pair(&m_y, &m_shape.y)}) {
      if (to->data == from->data || to->size() == 0) continue;
      const Matrix lines = runs_along_depth(*to) ? *to : transposed(*to);
      if (lines.stride[0] != lines.extent[1] * lines.element_bytes)
        zero_on(instance(), m_teams, to->data, lines.extent[0] * lines.stride[0]);
      if (to == &m_y || !gathers() || is_plain_product()) copy_on(instance(), m_teams, *to, *from);
    }
    if (m_request.beta != 0) copy_on(instance(), m_teams, m_old_c, m_request.c);
  }

  void launch(const Instance& exec, int first_team, int teams) {
    if (teams == 0) return;
    m_job.first_team = first_team;
    if (instance().is_gpu) return m_kernel.launch(exec, label(), teams, m_job);
    exec.launch_on_host(label(), teams,
                        [&](int team, int count) { m_kernel.run_on_host(&m_job, team, count); });
    if (m_scope.state().is_broken()) m_scope.state().check();
  }

  void run_overlapped() {
    const int both = m_job.computers + (m_job.teams_do_both ? 0 : m_job.communicators);
    if (gathers() || !m_job.teams_do_both)
      zero_on(instance(), 1, reinterpret_cast<std::byte*>(m_job.progress), progress_bytes());
    if (m_chosen.overlap != Overlap::ProducerConsumer) return launch(instance(), 0, both);

    const int producers = gathers() ? m_job.communicators : m_job.computers;
    if (!instance().is_gpu) {
      launch(instance(), 0, producers);
      return launch(instance(), producers, both - producers);
    }
    const Kokkos::DefaultExecutionSpace& second = m_scratch.second_instance(m_scope);
    void* second_stream = instance_of(second).stream;
    GpuRuntime& gpu = *m_scope.state().platform().gpu;
    gpu.order_streams(instance().stream, second_stream);
    launch(instance(), 0, producers);
    launch(instance_of(second), producers, both - producers);
    gpu.order_streams(second_stream, instance().stream);
  }

  void run_in_bulk() {
    if (gathers()) communicate(Collective::AllGather, m_x, m_shape.x, m_request.dim);
    if (m_request.default_host == nullptr || m_job.c.size() == 0 ||
        !multiply_with_kokkos_kernels(*m_request.default_host, m_request.precision, m_job.product,
                                      m_job.c)) {
      launch(instance(), 0, m_job.computers);
    }
    if (gathers()) return;
    communicate(m_request.fusion == Fusion::AllScatter  ? Collective::AllGather
                : m_request.fusion == Fusion::AllReduce ? Collective::AllReduce
                                                        : Collective::ReduceScatter,
                m_shape.c, m_job.c, 0);
  }

  void communicate(Collective collective, const Matrix& out, const Matrix& in, int dim) {
    if (m_size == 1) return;
    CallRequest request{.collective = collective,
                        .out = widened(out),
                        .in = widened(in),
                        .dim = dim,
                        .config = {m_request.config.algorithm},
                        .types = m_job.call.signature};
    const LazyLabel& view = m_request.labels[gathers() ? 1 : 0];
    CallNames names{m_request.type, {}, view, view};
    m_scope.run_nested([&] {
      if (collective == Collective::AllGather) {
        run_movement(m_scope.state(), instance(), request, names);
      } else {
        m_request.reduce(m_scope.state(), instance(), request, names, {});
      }
    });
  }

  OperationScope m_scope;
  const GemmRequest& m_request;
  GemmScratch& m_scratch;
  int m_size;
  int m_teams;
  GemmKernel m_kernel{};
  GemmShape m_shape{};
  GemmConfig m_chosen;
  GemmJob m_job{};
  Matrix m_x{};  ///< this and the next as the loop reads them
  Matrix m_y{};
  Matrix m_old_c{};
};

}  // namespace

GemmConfig run_gemm(ContextState& state, const Instance& instance, const GemmRequest& request) {
  return GemmCall(state, instance, request).run();
}

}  // namespace Irida::Impl
