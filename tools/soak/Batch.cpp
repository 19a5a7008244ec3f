#include <soak/Batch.hpp>

#include <impl/util/Irida_Identity.hpp>
#include <impl/util/Irida_Text.hpp>

#include <utility>

namespace Soak {
namespace {

using Irida::Impl::hash_combine;

constexpr std::int64_t guard = 9;  // elements on each side of a piece
constexpr std::size_t max_batch_length = 16;

/// A batch takes operations until it has used `largest` elements. The last may add three pieces of
/// `largest` elements with stride 2.
std::int64_t pool_size(std::int64_t largest) {
  return 7 * largest + 1024;
}

KOKKOS_FUNCTION float value_at(std::uint64_t seed, std::int64_t index, int max_value) {
  const std::uint64_t bits = hash_combine(hash_combine(seed, static_cast<std::uint64_t>(index)), 0);
  return static_cast<float>(1 + ((bits >> 32) * static_cast<std::uint64_t>(max_value) >> 32));
}

/// Writes poison if `max_value` is 0.
void write(const Strided<float*>& view, std::uint64_t seed, int max_value) {
  Kokkos::parallel_for(
      "soak::write", Kokkos::RangePolicy<Exec>(0, view.extent(0)), KOKKOS_LAMBDA(std::int64_t i) {
        view(i) = max_value == 0 ? Batch::poison : value_at(seed, i, max_value);
      });
}

Strided<float*> row_at(float* data, std::int64_t count, int stride) {
  return Strided<float*>(data, Kokkos::LayoutStride(count, stride));
}

}  // namespace

Strided<float**> Piece::as_matrix(std::int64_t rows, std::int64_t columns) const {
  return Strided<float**>(
      view.data(), Kokkos::LayoutStride(rows, columns * view.stride(0), columns, view.stride(0)));
}

Batch::Batch(const Context& ctx, std::int64_t largest)
    : m_ctx(ctx),
      m_largest(largest),
      m_symmetric(ctx, "symmetric pool", pool_size(largest)),
      m_ordinary("ordinary pool", pool_size(largest)),
      m_found("found", 2 * pool_size(largest)),
      m_used(pool_size(largest)) {}

std::size_t Batch::heap_bytes_for(std::int64_t largest) {
  return static_cast<std::size_t>(pool_size(largest)) * sizeof(float);
}

void Batch::clear() {
  for (float* pool : {m_symmetric.data(), m_ordinary.data()}) write(row_at(pool, m_used, 1), 0, 0);
  m_used = 0;
  m_operations.clear();
  m_records.clear();
}

bool Batch::is_full() const {
  return m_used > m_largest || m_operations.size() >= max_batch_length;
}

void Batch::begin_operation(std::string description) {
  m_operations.push_back(std::move(description));
}

Piece Batch::take(std::int64_t count, Place place) {
  const std::int64_t first = m_used;
  // Half of the pieces are aligned as an allocation is.
  const std::int64_t start = m_records.size() % 4 < 2
                                 ? Irida::Impl::round_up<std::int64_t>(first + guard, 32)
                                 : first + guard;
  m_used = start + 2 * count + guard;
  if (m_used > pool_size(m_largest))
    throw Irida::Error("the soak's pools are too small for " + m_operations.back());
  m_records.push_back({.operation = m_operations.size() - 1,
                       .first = first,
                       .last = m_used,
                       .start = start,
                       .place = place});
  float* pool = place.symmetric ? m_symmetric.data() : m_ordinary.data();
  return {row_at(pool + start, count, place.stride), m_records.size() - 1};
}

void Batch::fill(const Piece& piece, int max_value) {
  Record& record = m_records[piece.number];
  record.seed = hash_combine(hash_combine(1, ++m_fills), static_cast<std::uint64_t>(m_ctx.rank()));
  record.max_value = max_value;
  write(piece.view, record.seed, max_value);
}

void Batch::spoil(const Piece& piece) const {
  write(piece.view, 0, 0);
}

Values Batch::values(const Piece& piece) const {
  const Record& record = m_records[piece.number];
  Values result(piece.view.extent(0));
  for (std::int64_t i = 0; i < std::ssize(result); ++i)
    result[i] = value_at(record.seed, i, record.max_value);
  return result;
}

void Batch::expect(const Piece& piece, std::function<Values()> reference) {
  m_records[piece.number].reference = std::move(reference);
}

std::string Batch::check() const {
  m_ctx.fence();
  const auto download = [&](const auto& pool, std::int64_t to) {
    Kokkos::deep_copy(Kokkos::subview(m_found, std::pair(to, to + m_used)),
                      Kokkos::subview(pool, std::pair(std::int64_t{0}, m_used)));
  };
  download(m_symmetric.local(), 0);
  download(m_ordinary, m_used);

  std::string problem;
  for (const Record& record : m_records) {
    const Values expected = record.reference ? record.reference() : Values{};
    const float* found = m_found.data() + (record.place.symmetric ? 0 : m_used);
    std::int64_t element = 0;
    for (std::int64_t at = record.first; at < record.last && problem.empty(); ++at) {
      const bool is_element =
          element < std::ssize(expected) && at == record.start + element * record.place.stride;
      const float expected_value = is_element ? expected[element++] : poison;
      if (found[at] == expected_value) continue;
      problem = Irida::Impl::text(m_operations[record.operation], ": on rank ", m_ctx.rank(),
                                  ", word ", at - record.start, " of a view with stride ",
                                  record.place.stride, " is ", found[at], ", not ", expected_value);
    }
  }
  return problem;
}

}  // namespace Soak
