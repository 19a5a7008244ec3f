// The soak's fused matrix products, with blocks of rows.

#include <soak/Mix.hpp>

#include <Irida_Gemm.hpp>
#include <impl/util/Irida_Text.hpp>

#include <cmath>

namespace Soak {
namespace {

using Irida::Impl::Fusion;

constexpr bool needs_no_atomics(Irida::Algorithm algorithm) {
  return Irida::Impl::is_in_table(algorithm) && !Irida::Impl::traits_of(algorithm).needs_atomics;
}
constexpr auto algorithms_without_atomics =
    Irida::Impl::enumerators<Irida::Algorithm, needs_no_atomics>;

template <class List>
auto pick_from(Mix& mix, const List& list) {
  return list[mix.pick(std::ssize(list))];
}

struct Shape {
  std::int64_t rows;  ///< of one rank's block
  std::int64_t columns;
  std::int64_t inner;
};

Values multiplied(const Values& a, const Values& b, const Shape& shape) {
  const std::int64_t rows = std::ssize(a) / shape.inner;
  Values c(rows * shape.columns);
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t k = 0; k < shape.inner; ++k) {
      for (std::int64_t j = 0; j < shape.columns; ++j)
        c[i * shape.columns + j] += a[i * shape.inner + k] * b[k * shape.columns + j];
    }
  }
  return c;
}

Values through_mpi(const Mix& mix, Fusion fusion, const Values& a, const Values& b,
                   const Shape& shape) {
  if (traits_of(fusion).gathers_a) return multiplied(mix.all_gathered(a), b, shape);
  const Values mine = multiplied(a, b, shape);
  if (!traits_of(fusion).sums) return mix.all_gathered(mine);
  Values sum(shape.rows * shape.columns);
  const auto reduce = fusion == Fusion::AllReduce ? MPI_Allreduce : MPI_Reduce_scatter_block;
  reduce(mine.data(), sum.data(), static_cast<int>(sum.size()), MPI_FLOAT, MPI_SUM, mix.comm);
  return sum;
}

}  // namespace

void product(Mix& mix, Fusion fusion) {
  const int size = mix.ctx.size();
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(mix.largest()) / size));
  const std::int64_t max_extent = mix.pick(16) == 0 ? side : std::min<std::int64_t>(side, 40);
  const Shape shape{1 + mix.pick(max_extent), 1 + mix.pick(max_extent),
                    1 + mix.pick(std::min<std::int64_t>(max_extent, 70))};
  Irida::GemmConfig config{.overlap = pick_from(mix, Irida::Impl::all_overlaps)};
  if (!traits_of(fusion).sums) config.transfer = pick_from(mix, Irida::Impl::all_transfers);
  if (traits_of(fusion).takes_algorithm)
    config.algorithm = pick_from(mix, algorithms_without_atomics);
  mix.describe(Irida::Impl::text(shape.rows, " by ", shape.columns, " by ", shape.inner, " as ",
                                 to_string(config.overlap)));

  const std::int64_t a_rows = shape.rows * (fusion == Fusion::ReduceScatter ? size : 1);
  const std::int64_t c_rows = shape.rows * (traits_of(fusion).sums ? 1 : size);
  const Piece a = mix.batch.take(a_rows * shape.inner, mix.pick_place());
  const Piece b = mix.batch.take(shape.inner * shape.columns, mix.pick_place());
  const Piece c = mix.batch.take(c_rows * shape.columns, mix.pick_place());
  const auto a_matrix = a.as_matrix(a_rows, shape.inner);
  const auto b_matrix = b.as_matrix(shape.inner, shape.columns);
  const auto c_matrix = c.as_matrix(c_rows, shape.columns);
  for (const Piece& operand : {a, b}) mix.batch.fill(operand, 9);
  mix.make_call([&] {
    switch (fusion) {
      case Fusion::AllScatter:
        Irida::gemm_all_scatter(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, 0, config);
        break;
      case Fusion::AllReduce:
        Irida::gemm_all_reduce(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, config);
        break;
      case Fusion::ReduceScatter:
        Irida::gemm_reduce_scatter(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, config);
        break;
      case Fusion::AllGather:
        Irida::all_gather_gemm(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, 0, config);
        break;
    }
  });
  for (const Piece& operand : {a, b}) mix.batch.spoil(operand);
  mix.batch.expect(c, [&mix, fusion, a, b, shape] {
    return through_mpi(mix, fusion, mix.batch.values(a), mix.batch.values(b), shape);
  });
}

}  // namespace Soak
