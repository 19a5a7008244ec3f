#include <impl/Irida_GemmValidation.hpp>

#include <impl/dense/Irida_Validation.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <bit>

namespace Irida {

const char* to_string(Overlap overlap) {
  return Impl::is_named(overlap) ? Impl::name_of(overlap) : "unknown";
}

const char* to_string(Transfer transfer) {
  return Impl::is_named(transfer) ? Impl::name_of(transfer) : "unknown";
}

namespace Impl {
namespace {

/// As in `A "weights" (6, 5)`.
std::string describe_matrix(char letter, const GemmArgument& matrix) {
  return text(letter, " \"", matrix.label(), matrix.is_transposed ? "\" transposed " : "\" ",
              matrix.extents());
}

void check_gemm_config(const GemmConfig& config, const FusionTraits& traits, bool has_atomics) {
  if (!is_named(config.overlap) || !is_named(config.transfer))
    reject("the configuration has overlap \"", to_string(config.overlap), "\" and transfer \"",
           to_string(config.transfer), "\"; use the enumerators of Overlap and Transfer");
  if (!is_named(config.multiplier))
    reject("the configuration has an unknown multiplier; use the enumerators of Multiplier");
  if (traits.sums && config.transfer != Transfer::Auto)
    reject("it has no choice between pull and push; use Transfer::Auto");
  const bool is_supported = traits.takes_algorithm && supports(traits.collective, config.algorithm);
  if (config.algorithm != Algorithm::Auto && !is_supported)
    reject(lacks_algorithm(config.algorithm));
  if (traits_of(config.algorithm).needs_atomics && !has_atomics)
    reject(lacks_atomics(config.algorithm));
  if (std::min({config.tile_rows, config.tile_columns, config.teams, config.communication_teams}) <
      0) {
    reject("the configuration has tile_rows ", config.tile_rows, ", tile_columns ",
           config.tile_columns, ", teams ", config.teams, " and communication_teams ",
           config.communication_teams, "; none may be negative");
  }
}

void check_gemm_extents(const GemmRequest& request, int ranks, bool on_gpu) {
  const auto views = [&] {
    return text(describe_matrix('C', request.c), ", ", describe_matrix('A', request.a), " and ",
                describe_matrix('B', request.b));
  };
  const auto reject_extents = [&](const auto&... remedy) {
    reject(views(), " do not fit on ", ranks, " ranks: ", remedy...);
  };
  // A main loop counts in ints, and a complex number counts twice.
  const int max_power = has_imaginary_part(request.precision) ? 29 : 30;
  for (const Matrix* matrix : {&request.c, &request.a, &request.b}) {
    if (matrix->used != 2) reject("a view has ", matrix->used, " dimensions, but a matrix has 2");
    if (matrix->is_unallocated()) reject("of ", views(), ", one has no memory");
    if (std::max(matrix->extent[0], matrix->extent[1]) > 1 << max_power)
      reject("of ", views(), ", one has an extent above 2^", max_power, "; multiply it in parts");
    if (on_gpu && address_of(matrix->data) % matrix->element_bytes != 0)
      reject("of ", views(), ", one does not start at a multiple of its elements' size");
  }

  std::int64_t whole_a[] = {request.a.extent[0], request.a.extent[1]};
  if (traits_of(request.fusion).gathers_a) whole_a[request.dim] *= ranks;
  if (request.b.extent[0] != whole_a[1]) reject_extents("B must have ", whole_a[1], " rows");

  std::int64_t result[] = {whole_a[0], request.b.extent[1]};
  if (request.fusion == Fusion::AllScatter) result[request.dim] *= ranks;
  if (request.fusion == Fusion::ReduceScatter) {
    if (result[0] % ranks != 0) reject_extents("the rows of A cannot be split evenly");
    result[0] /= ranks;
  }
  if (request.c.extent[0] != result[0] || request.c.extent[1] != result[1])
    reject_extents("C must be (", result[0], ", ", result[1], ')');
}

void check_disjoint(const GemmArgument& c, char letter, const GemmArgument& operand) {
  if (spans_meet(c, operand) && overlap(widened(c), widened(operand)))
    reject(describe_matrix('C', c), " overlaps ", describe_matrix(letter, operand),
           "; give the product memory of its own");
}

/// The matrix that is communicated, and whose extents are therefore the same on all ranks.
const Matrix& communicated(const GemmRequest& request) {
  return traits_of(request.fusion).gathers_a ? request.a : request.c;
}

/// The shards of A travel as they are, and each rank conjugates all of them.
bool conjugates_gathered(const GemmRequest& request) {
  return traits_of(request.fusion).gathers_a && request.a.conjugates;
}

}  // namespace

const std::string& gemm_label(Fusion fusion, Overlap overlap) {
  return label_for<all_fusions, all_overlaps>(fusion, overlap);
}

void check_arguments(const GemmRequest& request, int ranks, bool has_atomics, bool on_gpu) {
  if (request.dim != 0 && request.dim != 1) reject("dim is ", request.dim, "; it must be 0 or 1");
  check_gemm_config(request.config, traits_of(request.fusion), has_atomics);
  if (request.config.algorithm == Algorithm::Atomic && request.output == Precision::ComplexDouble)
    reject("Algorithm::Atomic takes elements of up to 8 bytes; use Algorithm::Spinlock");
  check_gemm_extents(request, ranks, on_gpu);
  check_disjoint(request.c, 'A', request.a);
  check_disjoint(request.c, 'B', request.b);
}

std::uint64_t signature_of(const GemmRequest& request) {
  const GemmConfig& config = request.config;
  const Matrix& matrix = communicated(request);
  constexpr std::uint64_t of_gemms = hash_of("Irida::gemm");
  return hash_combine(of_gemms, request.fusion, config.overlap,
                      std::bit_cast<std::uint64_t>(request.alpha), request.precision,
                      request.output, conjugates_gathered(request), request.dim, matrix.extent[0],
                      matrix.extent[1], config.transfer, config.algorithm, config.tile_rows,
                      config.tile_columns, config.communication_teams);
}

void describe(std::string& description, const GemmRequest& request) {
  const GemmConfig& config = request.config;
  append(description, to_string(request.fusion),
         traits_of(request.fusion).gathers_a ? " of A " : " into C ",
         communicated(request).extents(), ' ', request.type);
  if (request.precision != request.output)
    append(description, " from ", name_of(request.precision));
  if (conjugates_gathered(request)) append(description, ", conjugated,");
  if (!traits_of(request.fusion).sums) append(description, " along dimension ", request.dim);
  if (request.alpha != 1) append(description, ", alpha ", request.alpha);
  if (config.overlap != Overlap::Auto) append(description, ", overlap ", to_string(config.overlap));
  if (config.transfer != Transfer::Auto)
    append(description, ", transfer ", to_string(config.transfer));
  if (config.algorithm != Algorithm::Auto)
    append(description, ", algorithm ", to_string(config.algorithm));
  if (config.tile_rows != 0 || config.tile_columns != 0)
    append(description, ", tile (", config.tile_rows, ", ", config.tile_columns, ')');
  if (config.communication_teams != 0)
    append(description, ", communication_teams ", config.communication_teams);
}

}  // namespace Impl
}  // namespace Irida
