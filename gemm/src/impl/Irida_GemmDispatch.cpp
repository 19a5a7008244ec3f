// The life of one fused GEMM. The ranks' hosts exchange messages twice, without waiting for their
// instances: to learn where each other's matrices lie, and whether all got their scratch memory.
// If the progress thread sends for their GPUs, they do without both.

#include <impl/Irida_BulkProduct.hpp>
#include <impl/Irida_GemmChoices.hpp>
#include <impl/Irida_GemmScratch.hpp>
#include <impl/Irida_GemmValidation.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

/// Hands out consecutive parts of the scratch memory. With a null base it only counts the bytes.
struct ScratchAllocator {
  std::byte* base;
  std::int64_t line_alignment;
  std::int64_t used = 0;

  std::byte* take(std::int64_t bytes) {
    const std::int64_t offset = std::exchange(used, used + align_up(bytes, 256));
    return base != nullptr ? base + offset : nullptr;
  }

  /// A matrix with the element size of `model`.
  Matrix take_like(const Matrix& model, std::int64_t rows, std::int64_t columns, Order order) {
    Matrix matrix =
        packed_matrix(nullptr, model.element_bytes, rows, columns, order, line_alignment);
    const Matrix lines = by_lines(matrix, order);
    matrix.data = take(lines.extent[0] * lines.stride[0]);
    return matrix;
  }

  /// The same in the order of `model`.
  Matrix take_like(const Matrix& model, std::int64_t rows, std::int64_t columns) {
    return take_like(model, rows, columns, model.natural_order());
  }

  /// The operand itself if the main loop can read it in place, and otherwise room for a copy.
  Matrix take_unless_aligned(const Matrix& operand) {
    const Matrix lines = lines_of(operand);
    const bool lines_overlap = lines.stride[0] < lines.extent[1] * lines.element_bytes;
    if (operand.size() == 0 || (has_aligned_rows(lines, line_alignment) && !lines_overlap))
      return operand;
    return take_like(operand, operand.extent[0], operand.extent[1]);
  }
};

/// What each rank tells the others about its call. The matrix is the one that is communicated.
struct GemmAnnouncement {
  std::int64_t heap_offset;  ///< of the matrix; -1 if it is not in the heap
  std::array<std::int64_t, 2> strides;
  std::int64_t free_extent;
  int teams;
  Order order;
  bool on_gpu;
};

class GemmCall {
 public:
  GemmCall(ContextState& state, const Instance& instance, const GemmRequest& request)
      : m_scope(state, instance, gemm_label(request.fusion, Overlap::Auto)), m_request(request) {}

  GemmConfig run() {
    check_and_describe();
    choose_kernel();
    m_consensus = hosts_talk() ? reach_consensus() : own_view();
    // A rank without columns must still give the others its shard of A.
    if (m_shape.rows == 0 || (m_shape.columns == 0 && !m_traits.gathers_a)) return m_request.config;
    m_chosen = choose_plan(m_plan, m_shape, m_request.config, m_kernel, m_consensus, state());
    m_scope.order_after_earlier_operations();  // they may still use the scratch memory
    reserve_scratch();
    m_scope.post_launch();

    m_scope.run_in_step(m_plan.call, [&] {
      prepare_operands();
      in_bulk() ? run_in_bulk() : run_overlapped();
    });
    if (m_request.finish && m_request.c.size() > 0) m_request.finish(m_old_c);
    if (instance().is_gpu) {
      m_scope.after_launches();
    } else {
      m_scope.fence();
    }
    return m_chosen;
  }

 private:
  ContextState& state() const { return m_scope.state(); }
  const Instance& instance() const { return m_scope.instance(); }
  bool in_bulk() const { return m_plan.task == KernelTask::MultiplyOnly; }
  /// Whether the main loop reads a gathered A. A single rank in bulk has nothing to gather.
  bool gathers() const { return m_traits.gathers_a && (state().size() > 1 || !in_bulk()); }
  /// If not, the call runs in bulk, and its collective checks that the ranks agree.
  bool hosts_talk() const { return !state().defers_collectives(); }
  /// Whether the progress thread moves one strip of C, or of A, while another is multiplied.
  bool multiplies_in_strips() const {
    return state().settings().progress_thread && !state().all_are_peers();
  }

  void check_and_describe() {
    m_plan.workspace = m_scope.runtime().workspace;
    m_plan.workspace.packet_shift = 0;
    m_scope.validate([&] {
      check_arguments(m_request, state().size(), m_plan.workspace.has_atomics);
      instance().require_outside_kernel();
    });
    m_shape = shape_of(m_request, state().size());
    m_plan.call = m_scope.begin(signature_of(m_request), [&] {
      return hash_combine(m_scope.hash_contents(widened(m_request.a)),
                          m_scope.hash_contents(widened(m_request.b)));
    });
    m_scope.calls().post_description(m_plan.call,
                                     [&](std::string& to) { describe(to, m_request); });
  }

  void choose_kernel() {
    m_kernel = host_gemm_kernel(m_request.precision);
    if constexpr (ExecutionBackend<Kokkos::DefaultExecutionSpace>::is_gpu) {
      if (instance().is_gpu) m_kernel = gpu_gemm_kernel(m_request.precision);
    }
    m_teams = instance().is_gpu ? m_scope.resident_teams() : m_request.host_teams;
    if (m_request.config.teams > 0) m_teams = std::min(m_teams, m_request.config.teams);
  }

  const Matrix& communicated() const { return m_traits.gathers_a ? m_shape.a : m_shape.c; }

  GemmConsensus own_view() const {
    return {.teams = m_teams, .order = communicated().natural_order()};
  }

  GemmConsensus reach_consensus() {
    const Matrix& matrix = communicated();
    const Region heap = state().heap_region();
    const GemmAnnouncement mine{
        .heap_offset =
            contains(heap, matrix.data, matrix.span_bytes()) ? matrix.data - heap.data : -1,
        .strides = {matrix.stride[0], matrix.stride[1]},
        .free_extent = m_traits.gathers_a ? m_shape.columns : m_shape.a.extent[1],
        .teams = m_teams,
        .order = matrix.natural_order(),
        .on_gpu = instance().is_gpu};

    const std::span announcements = all_gather_on_hosts(m_scope, m_plan.call, mine);
    GemmConsensus all{.teams = m_teams, .order = announcements[0].order};
    for (const GemmAnnouncement& theirs : announcements) {
      all.teams = std::min(all.teams, theirs.teams);
      all.is_symmetric &= theirs.heap_offset >= 0 && theirs.heap_offset == mine.heap_offset &&
                          theirs.strides == mine.strides;
      all.same_kernels &= theirs.on_gpu == mine.on_gpu;
      all.max_free_extent = std::max(all.max_free_extent, theirs.free_extent);
    }
    return all;
  }

  void place_operands(ScratchAllocator& scratch) {
    if (gathers()) {
      // Stored by rows, a strip is aligned at whichever row it starts.
      const Order order = multiplies_in_strips() ? Order::LastFastest : m_shape.a.natural_order();
      m_a = scratch.take_like(m_shape.a, m_shape.rows, m_shape.b.extent[1], order);
      m_plan.pieces.first_block = part_of(m_a, {0, 0, m_shape.a.extent[0], m_shape.a.extent[1]});
      m_plan.pieces.block_bytes = m_shape.a.extent[m_request.dim] * m_a.stride[m_request.dim];
    } else {
      m_a = scratch.take_unless_aligned(m_shape.a);
    }
    m_b = scratch.take_unless_aligned(m_shape.b);
    set_product(m_plan, m_a, m_b, m_request.alpha);
  }

  void place_results(ScratchAllocator& scratch) {
    m_old_c = m_request.c;
    if (m_request.beta != 0)
      m_old_c = scratch.take_like(m_old_c, m_old_c.extent[0], m_old_c.extent[1]);
    m_plan.c = m_shape.c;
    if (!in_bulk()) {
      m_plan.progress = reinterpret_cast<std::uint64_t*>(scratch.take(progress_bytes()));
      const TileOrder& tiles = m_plan.tiles;
      const std::int64_t tile_bytes = m_shape.c.element_bytes *
                                      std::min<std::int64_t>(tiles.tile_rows, m_shape.rows) *
                                      std::min<std::int64_t>(tiles.tile_columns, m_shape.columns);
      // A small tile on the host is not worth its padding.
      m_plan.buffer_bytes =
          instance().is_gpu || tile_bytes > 4096 ? align_up(tile_bytes, 256) : tile_bytes;
      const int buffers = m_plan.teams_do_both ? m_plan.compute_teams : tiles.count();
      m_plan.buffers = scratch.take(gathers() ? 0 : buffers * m_plan.buffer_bytes);
    } else if (m_request.fusion == Fusion::AllScatter) {
      const std::int64_t top = m_plan.workspace.rank * m_shape.rows;
      m_plan.c = part_of(m_shape.c, {top, 0, m_shape.rows, m_shape.columns});
    } else if (m_request.fusion == Fusion::ReduceScatter && state().size() > 1) {
      m_plan.c = scratch.take_like(m_shape.c, m_shape.rows, m_shape.columns);
    }
  }

  /// Sets every address that is in scratch memory, and returns how many bytes of it that takes.
  std::size_t lay_out(std::byte* base) {
    ScratchAllocator scratch{base, m_kernel.alignment};
    place_operands(scratch);
    place_results(scratch);
    return static_cast<std::size_t>(scratch.used);
  }

  std::int64_t progress_bytes() const {
    const int flags = std::max(m_plan.compute_teams, m_plan.communication_teams);
    return std::int64_t{sizeof(std::uint64_t)} * GemmPlan::words_per_flag * flags;
  }

  /// If any rank cannot get its scratch memory, all throw OutOfMemory, or it refuses the call.
  void reserve_scratch() {
    const std::size_t bytes = lay_out(nullptr);
    std::string reason;
    try {
      lay_out(m_scratch.reserve(m_scope, bytes));
    } catch (const std::exception& error) {
      reason = text(": ", error.what());
    }
    const auto lack = [&](std::size_t wanted) {
      return text("cannot get ", format_bytes(wanted), " of scratch memory besides the heap",
                  reason);
    };
    if (!hosts_talk()) {
      return m_scope.validate([&] {
        if (!reason.empty()) throw OutOfMemory("it " + lack(bytes));
      });
    }
    const std::span missing = all_gather_on_hosts(m_scope, m_plan.call, reason.empty() ? 0 : bytes);
    for (std::size_t rank = 0; rank < missing.size(); ++rank) {
      if (missing[rank] == 0) continue;
      throw OutOfMemory(text(m_scope.function(), ": rank ", rank, ' ', lack(missing[rank])));
    }
  }

  /// Copies the operands that the main loop cannot read in place, and the C that beta will need.
  void prepare_operands() const {
    for (const auto& [to, from] : {std::pair(&m_a, &m_shape.a), std::pair(&m_b, &m_shape.b)}) {
      if (to->data == from->data || to->size() == 0) continue;
      const Matrix lines = lines_of(*to);
      const bool is_padded = lines.stride[0] != lines.extent[1] * lines.element_bytes;
      if (is_padded) zero_on(instance(), m_teams, to->data, lines.extent[0] * lines.stride[0]);
      if (to == &m_b || !gathers()) copy_on(instance(), m_teams, m_request.precision, *to, *from);
    }
    if (m_request.beta != 0)
      copy_on(instance(), m_teams, m_request.precision, m_old_c, m_request.c);
  }

  void launch(const Instance& on, int first_team, int teams) {
    if (teams == 0) return;
    m_plan.first_team = first_team;
    m_kernel.launch(on, gemm_label(m_request.fusion, m_chosen.overlap), teams, m_plan);
    if (!on.is_gpu) state().throw_if_broken();
  }

  void run_overlapped() {
    if (gathers() || !m_plan.teams_do_both)
      zero_on(instance(), 1, reinterpret_cast<std::byte*>(m_plan.progress), progress_bytes());
    if (m_chosen.overlap != Overlap::ProducerConsumer) return launch(instance(), 0, m_chosen.teams);

    const int producers = gathers() ? m_plan.communication_teams : m_plan.compute_teams;
    const int consumers = m_chosen.teams - producers;
    if (!instance().is_gpu) {
      launch(instance(), 0, producers);
      return launch(instance(), producers, consumers);
    }
    const Instance second = instance_of(m_scratch.second_instance(m_scope));
    GpuRuntime& gpu = *state().platform().gpu;
    gpu.order_streams(instance().stream, second.stream);
    launch(instance(), 0, producers);
    launch(second, producers, consumers);
    gpu.order_streams(second.stream, instance().stream);
  }

  void run_in_bulk() {
    GemmShape placed = m_shape;
    placed.a = m_a;
    placed.b = m_b;
    placed.c = m_plan.c;
    BulkProduct product(m_scope, m_request, placed, m_kernel, m_consensus, m_plan);
    const auto produce = [&](Order order, std::int64_t elements) {
      product.produce(order, elements);
    };
    const auto consume = [&](std::int64_t elements) {
      product.consume(elements / m_shape.a.extent[1]);
    };
    CallNames names{.type = m_request.type};
    if (gathers()) {
      names.out = names.in = m_request.a.label;
      if (multiplies_in_strips()) names.consumer = consume;
      run_collective_on(m_a, m_shape.a, m_request.dim, names);
      return product.finish();
    }
    names.out = names.in = m_request.c.label;
    if (multiplies_in_strips()) {
      names.producer = produce;
    } else {
      product.finish();
    }
    if (state().size() > 1) run_collective_on(m_shape.c, m_plan.c, 0, names);
  }

  void run_collective_on(const Matrix& out, const Matrix& in, int dim, CallNames names) {
    CallRequest request{.collective = m_traits.collective,
                        .out = widened(out),
                        .in = widened(in),
                        .dim = dim,
                        .config = {m_request.config.algorithm},
                        .types = m_plan.call.signature};
    const auto describe_product = [&](std::string& to) { describe(to, m_request); };
    if (!hosts_talk()) {
      names.outer_function = &m_scope.function();
      names.describe_outer = describe_product;
    }
    m_scope.run_nested([&] {
      if (m_traits.sums) return m_request.reduce(state(), instance(), request, names, {});
      run_movement(state(), instance(), request, names);
    });
  }

  OperationScope m_scope;
  const GemmRequest& m_request;
  FusionTraits m_traits = traits_of(m_request.fusion);
  GemmScratch& m_scratch = m_scope.state().extension<GemmScratch>();
  int m_teams = 0;  ///< how many this rank can run at once
  GemmKernel m_kernel;
  GemmShape m_shape{};
  GemmConsensus m_consensus{};
  GemmConfig m_chosen;
  GemmPlan m_plan{};
  Matrix m_a{};  ///< m_shape.a as the main loop reads it: in place, copied or gathered
  Matrix m_b{};
  Matrix m_old_c{};  ///< a copy of C, if beta needs one
};

}  // namespace

GemmConfig run_gemm(ContextState& state, const Instance& instance, const GemmRequest& request) {
  return GemmCall(state, instance, request).run();
}

}  // namespace Irida::Impl
