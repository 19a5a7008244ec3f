#include <impl/Irida_GemmValidation.hpp>

#include <impl/dense/Irida_Validation.hpp>
#include <impl/runtime/Irida_Labels.hpp>
#include <impl/util/Irida_Text.hpp>

#include <array>
#include <bit>

namespace Irida {

const char* to_string(Overlap overlap) {
  constexpr std::array names{"auto", "bulk_synchronous", "producer_consumer", "fused_sequential",
                             "team_specialized"};
  return Impl::name_among(names, overlap);
}

const char* to_string(Transfer transfer) {
  constexpr std::array names{"auto", "pull", "push"};
  return Impl::name_among(names, transfer);
}

namespace Impl {

const char* to_string(Fusion fusion) {
  constexpr std::array names{"gemm_all_scatter", "gemm_all_reduce", "gemm_reduce_scatter",
                             "all_gather_gemm"};
  return name_among(names, fusion);
}

namespace {

std::string view_words(const GemmRequest& request, std::size_t which) {
  const std::array matrices{&request.c, &request.a, &request.b};
  return text("CAB"[which], " \"", request.labels[which](), "\" ", matrices[which]->extents());
}

std::string problem_with_config(const GemmRequest& request, bool has_atomics) {
  const GemmConfig& config = request.config;
  if (config.overlap < Overlap::Auto || config.overlap > Overlap::TeamSpecialized ||
      config.transfer < Transfer::Auto || config.transfer > Transfer::Push) {
    return text("the configuration has overlap \"", to_string(config.overlap), "\" and transfer \"",
                to_string(config.transfer), "\"; use the enumerators of Overlap and Transfer");
  }
  const bool sums = request.reduce != nullptr;
  if (sums && config.transfer != Transfer::Auto)
    return "it has no choice between pull and push; use Transfer::Auto";
  const Algorithm last =
      request.fusion == Fusion::AllReduce ? Algorithm::Spinlock : Algorithm::Auto;
  if (config.algorithm < Algorithm::Auto || config.algorithm > last)
    return lacks_algorithm(config.algorithm);
  if (config.algorithm >= Algorithm::Atomic && !has_atomics) return lacks_atomics(config.algorithm);
  if (std::min({config.tile_rows, config.tile_columns, config.teams, config.communication_teams}) <
      0) {
    return text("the configuration has tile_rows ", config.tile_rows, ", tile_columns ",
                config.tile_columns, ", teams ", config.teams, " and communication_teams ",
                config.communication_teams, "; none may be negative");
  }
  return {};
}

std::string problem_with_extents(const GemmRequest& request, int size) {
  const auto views = [&] {
    return text(view_words(request, 0), ", ", view_words(request, 1), " and ",
                view_words(request, 2));
  };
  const auto longer = [&](Fusion fusion, int dim) {
    return request.fusion == fusion && request.dim == dim ? size : 1;
  };
  constexpr std::int64_t limit = std::int64_t{1} << 30;
  for (const Matrix* m : {&request.c, &request.a, &request.b}) {
    if (std::max(m->extent[0], m->extent[1]) > limit)
      return text("of ", views(), ", one has an extent above 2^30; multiply it in parts");
  }

  const std::int64_t depth = request.a.extent[1] * longer(Fusion::AllGather, 1);
  std::int64_t rows =
      request.a.extent[0] * longer(Fusion::AllGather, 0) * longer(Fusion::AllScatter, 0);
  const std::int64_t columns = request.b.extent[1] * longer(Fusion::AllScatter, 1);
  const auto mismatch = [&](const auto&... remedy) {
    return text(views(), " do not fit on ", size, " ranks: ", remedy...);
  };
  if (request.b.extent[0] != depth) return mismatch("B must have ", depth, " rows");
  if (request.fusion == Fusion::ReduceScatter) {
    if (rows % size != 0) return mismatch("the rows of A cannot be split evenly");
    rows /= size;
  }
  if (request.c.extent[0] != rows || request.c.extent[1] != columns)
    return mismatch("C must be (", rows, ", ", columns, ')');
  return {};
}

/// The extents that all ranks share.
const Matrix& shared_shape(const GemmRequest& request) {
  return request.fusion == Fusion::AllGather ? request.a : request.c;
}

}  // namespace

const std::string& name_of(Fusion fusion, Overlap overlap) {
  return label_for<Fusion::AllGather, Overlap::TeamSpecialized>(fusion, overlap);
}

std::string problem_with(const GemmRequest& request, int size, bool has_atomics) {
  if (request.dim != 0 && request.dim != 1)
    return text("dim is ", request.dim, "; it must be 0 or 1");
  if (std::string problem = problem_with_config(request, has_atomics); !problem.empty())
    return problem;
  if (std::string problem = problem_with_extents(request, size); !problem.empty()) return problem;
  for (const std::size_t which : {1U, 2U}) {
    if (overlap(widened(request.c), widened(which == 1 ? request.a : request.b))) {
      return text(view_words(request, 0), " overlaps ", view_words(request, which),
                  "; give the product memory of its own");
    }
  }
  return {};
}

std::uint64_t signature_of(const GemmRequest& request) {
  const GemmConfig& config = request.config;
  std::uint64_t hash = hash_combine(hash_of(name_of(request.fusion, config.overlap)),
                                    std::bit_cast<std::uint64_t>(request.alpha));
  const auto add = [&](auto... values) {
    ((hash = hash_combine(hash, static_cast<std::uint64_t>(values))), ...);
  };
  add(request.precision, request.dim, shared_shape(request).extent[0],
      shared_shape(request).extent[1], config.transfer, config.algorithm, config.tile_rows,
      config.tile_columns, config.communication_teams);
  return hash;
}

void describe(std::string& words, const GemmRequest& request) {
  const GemmConfig& config = request.config;
  append(words, to_string(request.fusion),
         request.fusion == Fusion::AllGather ? " of A " : " into C ",
         shared_shape(request).extents(), ' ', request.type);
  if (request.reduce == nullptr) append(words, " along dimension ", request.dim);
  if (request.alpha != 1) append(words, ", alpha ", request.alpha);
  if (config.overlap != Overlap::Auto) append(words, ", overlap ", to_string(config.overlap));
  if (config.transfer != Transfer::Auto) append(words, ", transfer ", to_string(config.transfer));
  if (config.algorithm != Algorithm::Auto)
    append(words, ", algorithm ", to_string(config.algorithm));
  if (config.tile_rows != 0 || config.tile_columns != 0)
    append(words, ", tile (", config.tile_rows, ", ", config.tile_columns, ')');
  if (config.communication_teams != 0)
    append(words, ", communication_teams ", config.communication_teams);
}

}  // namespace Impl
}  // namespace Irida
