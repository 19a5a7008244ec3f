#include <impl/scratch/Irida_GemmMemory.hpp>

#include <impl/blas/Irida_BlasCall.hpp>
#include <impl/scratch/Irida_OperandCopies.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {
namespace {

/// Whether a product that could go straight to its place in C should go to borrowed memory, so that
/// it can start before the hosts have confirmed the call. A large one hides their handshake anyway,
/// and an all-gather from elsewhere has a block more to copy.
bool gains_from_early_start(Fusion fusion, const Matrix& place) {
  const std::int64_t most = fusion == Fusion::AllScatter ? 256 << 10 : 2 << 20;
  return place.is_dense(place.natural_order()) && place.span_bytes() <= most;
}

/// Of a matrix from packed_matrix(), with the padding of its last line.
std::int64_t packed_bytes(const Matrix& matrix, Order order) {
  const Matrix lines = by_lines(matrix, order);
  return lines.extent[0] * lines.stride[0];
}

/// The order that is contiguous, where natural_order() would ignore an extent of 1.
Order contiguous_order(const Matrix& operand) {
  return is_k_major(operand) ? Order::LastFastest : Order::FirstFastest;
}

bool can_read_in_place(const Matrix& operand, Order order, std::int64_t alignment) {
  const Matrix lines = by_lines(operand, order);
  const bool lines_overlap = lines.stride[0] < lines.extent[1] * lines.element_bytes;
  return operand.size() == 0 || (has_aligned_rows(lines, alignment) && !lines_overlap &&
                                 has_blas_columns(transposed(lines)));
}

}  // namespace

/// Hands out consecutive parts of the scratch memory. With a null base it only counts the bytes.
struct GemmMemory::Allocator {
  std::byte* base;
  std::int64_t used = 0;

  std::byte* take(std::int64_t bytes) {
    const std::int64_t offset = std::exchange(used, used + align_up(bytes, 256));
    return base != nullptr ? base + offset : nullptr;
  }

  /// Room for a copy of `model`.
  Matrix take_like(const Matrix& model, Order order, std::int64_t alignment) {
    Matrix matrix = packed_matrix(nullptr, model.element_bytes, model.extent[0], model.extent[1],
                                  order, alignment);
    matrix.data = take(packed_bytes(matrix, order));
    return matrix;
  }
};

std::optional<Order> GemmMemory::required_order(bool is_a) const {
  const bool needs_k_major =
      m_kernel.needs_k_major || (m_plan.by_vendor && m_shape.a.element_bytes == 1);
  if (needs_k_major || expands_b()) return Order::LastFastest;
  if (!(is_a ? m_shape.conjugates_a : m_shape.conjugates_b)) return std::nullopt;

  // BLAS conjugates only what it also transposes.
  Matrix results = m_plan.sends_tiles() ? m_plan.buffer(0, m_plan.tiles[0]) : m_plan.c;
  if (m_plan.split.slices > 1) results = m_plan.split.partials;
  if (!m_needs.gathers && as_blas_call(m_shape.product(), results)) return std::nullopt;
  return is_a == has_blas_columns(results) ? Order::LastFastest : Order::FirstFastest;
}

// cuBLASLt takes FP8 as Irida's loops do, so one of those can step in for it.
std::int64_t GemmMemory::operand_alignment() const {
  const std::int64_t element_bytes = m_shape.a.element_bytes;
  return m_plan.by_vendor && element_bytes > 1 ? element_bytes : m_kernel.alignment;
}

// In the heap, the collective needs no staging. Each rank may decide this for itself. A graph
// cannot borrow, since it may be replayed after a SymmetricView has taken the place.
std::byte* GemmMemory::borrow(const Allocator& scratch, std::int64_t bytes) {
  const ContextState& state = m_scope.state();
  const bool may_borrow = m_plan.task == KernelTask::MultiplyOnly && !m_needs.is_captured &&
                          m_kernel.gpu_tuning != nullptr && m_kernel.gpu_tuning->heap_is_as_fast &&
                          state.platform().kind == HeapKind::Device && state.all_are_peers() &&
                          !state.views_are_coarse_grained();
  if (may_borrow && scratch.base == nullptr && !m_loan)
    m_loan = state.view_heap()->lend(static_cast<std::size_t>(bytes));
  return m_loan ? m_loan->data : nullptr;
}

Matrix GemmMemory::take_intermediate(Allocator& scratch, Matrix matrix, Order order) {
  const std::int64_t bytes = packed_bytes(matrix, order);
  matrix.data = borrow(scratch, bytes);
  if (matrix.data == nullptr) matrix.data = scratch.take(bytes);
  return matrix;
}

void GemmMemory::place_results(Allocator& scratch) {
  const Matrix& c = m_shape.c;
  const Order order = c.natural_order();
  m_old_c = m_request.c;
  if (m_request.beta != 0)
    m_old_c = scratch.take_like(m_old_c, m_old_c.natural_order(), m_kernel.alignment);

  m_plan.c = c;
  if (m_plan.task != KernelTask::MultiplyOnly) {
    m_plan.progress = reinterpret_cast<std::uint64_t*>(scratch.take(m_plan.progress_bytes()));
    const TileOrder& tiles = m_plan.tiles;
    const std::int64_t tile_bytes = c.element_bytes *
                                    std::min<std::int64_t>(tiles.tile_rows, m_shape.rows) *
                                    std::min<std::int64_t>(tiles.tile_columns, m_shape.columns);
    // A small tile on the host is not worth its padding, but a pipeline moves whole vectors.
    const std::int64_t least_alignment = m_plan.pipeline.batch > 0 ? 16 : 1;
    m_plan.buffer_bytes = align_up(
        tile_bytes, m_scope.instance().is_gpu || tile_bytes > 4096 ? 256 : least_alignment);
    const int buffers = m_plan.has_buffer_per_team() ? m_plan.compute_teams : tiles.count();
    m_plan.buffers = scratch.take(m_plan.sends_tiles() ? buffers * m_plan.buffer_bytes : 0);
  } else if (m_request.fusion == Fusion::ReduceScatter && m_scope.state().size() > 1) {
    m_plan.c = take_intermediate(
        scratch, packed_matrix(nullptr, c.element_bytes, m_shape.rows, m_shape.columns, order),
        order);
  } else if (!m_needs.gathers && m_scope.state().size() > 1) {
    if (m_request.fusion == Fusion::AllScatter)
      m_plan.c =
          part_of(c, {m_plan.workspace.rank * m_shape.rows, 0, m_shape.rows, m_shape.columns});
    // With the strides and alignment of C, the library picks the same kernel, and so the same bits.
    const auto offset = static_cast<std::int64_t>(address_of(m_plan.c.data) % 256);
    if (gains_from_early_start(m_request.fusion, m_plan.c)) {
      if (std::byte* lent = borrow(scratch, offset + m_plan.c.span_bytes()))
        m_plan.c.data = lent + offset;
    }
  }
  m_placed.c = m_plan.c;

  if (m_plan.split.slices > 1) {
    SplitK& split = m_plan.split;
    split.accumulator = accumulator_of(m_shape.input);
    split.partials = packed_matrix(nullptr, bytes_of(split.accumulator), m_shape.rows,
                                   m_shape.columns, order, 16);
    split.partial_bytes = packed_bytes(split.partials, order);
    split.partials.data = scratch.take(split.slices * split.partial_bytes);
  }
}

void GemmMemory::place_operands(Allocator& scratch) {
  const std::int64_t alignment = operand_alignment();
  const auto place = [&](const Matrix& operand, bool is_a, Order& order) {
    const std::optional required = required_order(is_a);
    if (can_read_in_place(operand, required.value_or(contiguous_order(operand)), alignment))
      return operand;
    order = required.value_or(operand.natural_order());
    return scratch.take_like(operand, order, alignment);
  };

  const Matrix& a = m_shape.a;
  if (m_needs.gathers) {
    // Stored by rows, a strip is aligned at whichever row it starts.
    m_a_order =
        required_order(true).value_or(m_needs.in_strips ? Order::LastFastest : a.natural_order());
    m_placed.a = take_intermediate(
        scratch,
        packed_matrix(nullptr, a.element_bytes, m_shape.rows, m_shape.k(), m_a_order, alignment),
        m_a_order);
    m_plan.pieces.first_block = part_of(m_placed.a, {0, 0, a.extent[0], a.extent[1]});
    m_plan.pieces.block_bytes = a.extent[m_request.dim] * m_placed.a.stride[m_request.dim];
  } else {
    m_placed.a = place(a, true, m_a_order);
  }

  if (expands_b()) {
    m_placed.b = packed_matrix(nullptr, a.element_bytes, m_shape.columns, m_shape.k(),
                               Order::LastFastest, alignment);
    m_placed.b.stride[0] *= 2;
    m_placed.b.data = scratch.take(packed_bytes(m_placed.b, Order::LastFastest));
  } else {
    m_placed.b = place(m_shape.b, false, m_b_order);
  }
  m_placed.b_is_expanded = expands_b();
  set_product(m_plan, m_placed);
}

std::size_t GemmMemory::lay_out(std::byte* base) {
  Allocator scratch{base};
  place_results(scratch);
  place_operands(scratch);
  return static_cast<std::size_t>(scratch.used);
}

void GemmMemory::fill(int teams) const {
  const Instance& instance = m_scope.instance();
  const auto is_copy = [](const Matrix& placed, const Matrix& given) {
    return placed.data != given.data && placed.size() > 0;
  };
  if (m_needs.gathers) {
    const std::int64_t bytes = packed_bytes(m_placed.a, m_a_order);
    const bool is_padded = bytes != m_placed.a.size() * m_placed.a.element_bytes;
    if (is_padded) zero_on(instance, teams, m_placed.a.data, bytes);
  } else if (is_copy(m_placed.a, m_shape.a)) {
    pack_on(instance, teams, m_placed.a, m_a_order, m_shape.a);
  }
  if (is_copy(m_placed.b, m_shape.b)) {
    expands_b() ? expand_on(instance, teams, m_placed.b, m_shape.product())
                : pack_on(instance, teams, m_placed.b, m_b_order, m_shape.b);
  }
  if (is_copy(m_old_c, m_request.c))
    pack_on(instance, teams, m_old_c, m_request.c.natural_order(), m_request.c);
}

}  // namespace Irida::Impl
