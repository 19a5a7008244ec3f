// The life of one fused GEMM. The ranks' hosts exchange messages twice, without waiting for their
// instances: to learn where each other's matrices lie, and whether all got their scratch memory.
// A call that is sure to run in bulk does without the first. If the progress thread sends for their
// GPUs, they do without both.

#include <impl/Irida_BulkProduct.hpp>
#include <impl/Irida_GemmChoices.hpp>
#include <impl/Irida_GemmValidation.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/kernel/Irida_SplitK.hpp>
#include <impl/scratch/Irida_GemmMemory.hpp>
#include <impl/scratch/Irida_GemmScratch.hpp>
#include <impl/scratch/Irida_OperandCopies.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

/// What each rank tells the others about its call. The matrix is the one that is communicated.
struct GemmAnnouncement {
  std::int64_t heap_offset;  ///< of the matrix; -1 if it is not in the heap
  std::array<std::int64_t, 2> strides;
  std::int64_t free_extent;
  int teams;
  Order order;
  bool on_gpu;
  bool has_vendor;
};

/// What each rank tells the others once it has tried to get its memory.
struct GemmConfirmation {
  std::size_t lacking_bytes;  ///< 0 if it has all that it needs
  Order order;                ///< of its product, or of its gathered A
};

class GemmCall {
 public:
  GemmCall(ContextState& state, const Instance& instance, const GemmRequest& request)
      : m_scope(state, instance, gemm_label(request.fusion, Overlap::Auto)), m_request(request) {}

  GemmConfig run() {
    check_and_describe();
    choose_kernel();
    m_consensus = needs_consensus() ? reach_consensus() : own_view();
    if (is_empty()) return m_request.config;
    m_scope.order_after_earlier_operations();  // they may still use the scratch memory
    m_is_captured = instance().is_gpu && state().platform().gpu->is_capturing(instance().stream);
    const bool vendor_is_ready = m_has_vendor && (m_scratch.has_gpu_blas() || !m_is_captured);
    m_chosen = choose_plan(m_plan, m_shape, m_request.config, m_kernel, m_consensus, state(),
                           vendor_is_ready);
    GemmMemory memory(
        m_scope, m_request, m_shape, m_kernel, m_plan,
        {.gathers = gathers(), .in_strips = multiplies_in_strips(), .is_captured = m_is_captured});
    reserve_scratch(memory);
    m_scope.post_launch();

    m_scope.run_in_step(m_plan.call, [&] {
      if (memory.product_is_in_borrowed_memory()) return communicate_product({});
      memory.fill(m_teams);
      in_bulk() ? run_in_bulk(memory.placed()) : run_overlapped();
    });
    if (m_request.finish && m_request.c.size() > 0) m_request.finish(memory.old_c());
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
  /// A rank without columns must still give the others its shard of A.
  bool is_empty() const {
    return m_shape.rows == 0 || (m_shape.columns == 0 && !m_traits.gathers_a);
  }
  /// An empty call has no other way to check that the ranks agree on it.
  bool needs_consensus() const {
    return hosts_talk() && state().size() > 1 &&
           (is_empty() || may_overlap(m_shape, m_request.config, m_kernel, state()));
  }
  /// Whether the progress thread moves one strip of C, or of A, while another is multiplied.
  bool multiplies_in_strips() const {
    return state().settings().progress_thread && !state().all_are_peers();
  }

  void check_and_describe() {
    m_plan.workspace = m_scope.runtime().workspace;
    m_plan.workspace.packet_shift = 0;
    m_scope.validate([&] {
      check_arguments(m_request, state().size(), m_plan.workspace.has_atomics, instance().is_gpu);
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
      if (instance().is_gpu) {
        m_kernel = gpu_gemm_kernel(real_part_of(m_request.precision));
        if (m_shape.is_complex()) m_kernel.tile_columns /= 2;
        m_has_vendor = gpu_blas_takes(m_request.precision);
      }
    }
    m_teams = instance().is_gpu ? m_scope.resident_teams() : m_request.host_teams;
    if (m_request.config.teams > 0) m_teams = std::min(m_teams, m_request.config.teams);
  }

  const Matrix& communicated() const { return m_traits.gathers_a ? m_shape.a : m_shape.c; }

  std::int64_t free_extent() const { return m_traits.gathers_a ? m_shape.columns : m_shape.k(); }

  GemmConsensus own_view() const {
    return {.teams = m_teams,
            .order = communicated().natural_order(),
            .is_symmetric = false,
            .max_free_extent = free_extent()};
  }

  GemmConsensus reach_consensus() {
    const Matrix& matrix = communicated();
    const Region heap = state().heap_region();
    const GemmAnnouncement mine{.heap_offset = contains(heap, matrix.data, matrix.span_bytes())
                                                   ? matrix.data - heap.data
                                                   : -1,
                                .strides = {matrix.stride[0], matrix.stride[1]},
                                .free_extent = free_extent(),
                                .teams = m_teams,
                                .order = matrix.natural_order(),
                                .on_gpu = instance().is_gpu,
                                .has_vendor = m_has_vendor};

    const std::span announcements = all_gather_on_hosts(m_scope, m_plan.call, mine);
    GemmConsensus all{.teams = m_teams, .order = announcements[0].order, .all_have_vendor = true};
    for (const GemmAnnouncement& theirs : announcements) {
      all.teams = std::min(all.teams, theirs.teams);
      all.is_symmetric &= theirs.heap_offset >= 0 && theirs.heap_offset == mine.heap_offset &&
                          theirs.strides == mine.strides;
      all.same_kernels &= theirs.on_gpu == mine.on_gpu;
      all.all_have_vendor &= theirs.has_vendor;
      all.max_free_extent = std::max(all.max_free_extent, theirs.free_extent);
    }
    return all;
  }

  /// If any rank cannot get its scratch memory, all throw OutOfMemory, or it refuses the call.
  void reserve_scratch(GemmMemory& memory) {
    const std::size_t bytes = memory.lay_out(nullptr);
    std::string reason;
    try {
      if (bytes > 0) memory.lay_out(m_scratch.reserve(m_scope, bytes, m_is_captured));
      if (m_plan.by_vendor) m_vendor = &m_scratch.gpu_blas(m_scope);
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
    // A call without scratch memory can still fail to get the memory of the GPU's BLAS.
    const std::size_t lacking = reason.empty() ? 0 : std::max<std::size_t>(bytes, 1);
    const Matrix& travels = m_traits.gathers_a ? memory.placed().a : memory.placed().c;
    const GemmConfirmation mine{.lacking_bytes = lacking, .order = travels.natural_order()};
    const auto meanwhile = [&] {
      if (lacking == 0 && memory.product_is_in_borrowed_memory()) multiply_early(memory);
    };
    const std::span all = state().size() > 1
                              ? all_gather_on_hosts(m_scope, m_plan.call, mine, meanwhile)
                              : std::span(&mine, 1);
    m_all_by_columns = true;
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
      m_all_by_columns &= all[rank].order == Order::FirstFastest;
      if (all[rank].lacking_bytes == 0) continue;
      if (instance().is_gpu) m_scope.after_launches();  // an early product uses the scratch memory
      throw OutOfMemory(
          text(m_scope.function(), ": rank ", rank, ' ', lack(all[rank].lacking_bytes)));
    }
  }

  /// Launches the product before the other ranks have confirmed the call.
  void multiply_early(const GemmMemory& memory) {
    m_scope.run_in_step(m_plan.call, [&] {
      memory.fill(m_teams);
      bulk_product(memory.placed()).finish();
    });
  }

  void launch(const Instance& on, int first_team, int teams) {
    if (teams == 0) return;
    m_plan.first_team = first_team;
    m_kernel.launch(on, gemm_label(m_request.fusion, m_chosen.overlap), teams, m_plan);
    if (!on.is_gpu) state().throw_if_broken();
  }

  /// With a split K, no tile can be sent before all slices are done and added.
  void run_overlapped() {
    const bool is_split = m_plan.split.slices > 1;
    if (!m_plan.multiplies()) {
      multiply_slices();
      add_slices(instance(), m_teams, m_plan);
    }
    launch_pattern();
    if (is_split && m_plan.multiplies()) add_slices(instance(), m_teams, m_plan);
  }

  void multiply_slices() const {
    GemmPlan plan = m_plan;
    plan.task = KernelTask::MultiplyOnly;
    plan.teams_do_both = false;
    plan.communication_teams = 0;
    plan.compute_teams = std::min(m_teams, plan.items());
    m_kernel.launch(instance(), gemm_label(m_request.fusion, m_chosen.overlap), plan.compute_teams,
                    plan);
  }

  void launch_pattern() {
    if (gathers() || !m_plan.teams_do_both)
      zero_on(instance(), 1, reinterpret_cast<std::byte*>(m_plan.progress),
              m_plan.progress_bytes());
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

  BulkProduct bulk_product(const GemmShape& placed) const {
    return {m_scope, m_request, placed, m_kernel, m_consensus, m_plan, m_vendor};
  }

  void run_in_bulk(const GemmShape& placed) {
    BulkProduct product = bulk_product(placed);
    const auto produce = [&](Order order, std::int64_t elements) {
      product.produce(order, elements);
    };
    const auto consume = [&](std::int64_t elements) {
      product.consume(elements / m_shape.a.extent[1]);
    };
    if (gathers()) {
      CallNames names{.type = m_request.type};
      names.out = names.in = m_request.a.label;
      if (multiplies_in_strips()) names.consumer = consume;
      run_collective_on(placed.a, m_shape.a, m_request.dim, names);
      return product.finish();
    }
    if (multiplies_in_strips()) return communicate_product(produce);
    product.finish();
    if (state().size() > 1) communicate_product({});
  }

  /// Without a `producer`, the whole product must have been launched.
  void communicate_product(decltype(CallNames::producer) producer) {
    CallNames names{.type = m_request.type};
    names.out = names.in = m_request.c.label;
    names.producer = producer;
    run_collective_on(m_shape.c, m_plan.c, 0, names);
  }

  void run_collective_on(Matrix out, Matrix in, int dim, CallNames names) {
    // The low-latency protocol has no handshake in which to learn the ranks' layouts. It goes by
    // rows, which is slow for matrices that are stored by columns.
    if (m_all_by_columns && state().all_are_peers()) {
      out = transposed(out);
      in = transposed(in);
      if (m_request.fusion != Fusion::AllReduce) dim = 1 - dim;
    }
    CallRequest request{.collective = m_traits.collective,
                        .out = widened(out),
                        .in = widened(in),
                        .dim = dim,
                        .config = {m_request.config.algorithm},
                        .types = m_plan.call.signature};
    const auto describe_product = [&](std::string& to) { describe(to, m_request); };
    names.describe_outer = describe_product;
    if (!hosts_talk()) names.outer_function = &m_scope.function();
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
  bool m_has_vendor = false;  ///< this rank's GPU has a BLAS for these elements
  bool m_is_captured = false;
  bool m_all_by_columns = false;  ///< by every rank's GemmConfirmation
  GpuBlas* m_vendor = nullptr;    ///< null unless it multiplies
};

}  // namespace

GemmConfig run_gemm(ContextState& state, const Instance& instance, const GemmRequest& request) {
  return GemmCall(state, instance, request).run();
}

}  // namespace Irida::Impl
