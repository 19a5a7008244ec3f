// The soak's fused matrix products, with blocks of rows.

#include <soak/Mix.hpp>

#include <Irida_Gemm.hpp>
#include <impl/util/Irida_Text.hpp>

#include <cmath>

namespace Soak {
namespace {

using Irida::Impl::Fusion;

struct Shape {
  std::int64_t rows;  ///< of one rank's block
  std::int64_t columns;
  std::int64_t depth;
};

Values multiplied(const Values& a, const Values& b, const Shape& shape) {
  const std::int64_t rows = std::ssize(a) / shape.depth;
  Values c(rows * shape.columns);
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t k = 0; k < shape.depth; ++k) {
      for (std::int64_t j = 0; j < shape.columns; ++j)
        c[i * shape.columns + j] += a[i * shape.depth + k] * b[k * shape.columns + j];
    }
  }
  return c;
}

Values through_mpi(const Mix& mix, Fusion fusion, const Values& a, const Values& b,
                   const Shape& shape) {
  if (fusion == Fusion::AllGather) return multiplied(mix.all_gathered(a), b, shape);
  const Values mine = multiplied(a, b, shape);
  if (fusion == Fusion::AllScatter) return mix.all_gathered(mine);
  Values sum(shape.rows * shape.columns);
  const auto count = static_cast<int>(sum.size());
  (fusion == Fusion::AllReduce ? MPI_Allreduce : MPI_Reduce_scatter_block)(
      mine.data(), sum.data(), count, MPI_FLOAT, MPI_SUM, mix.comm);
  return sum;
}

}  // namespace

void product(Mix& mix, int variant) {
  const auto fusion = static_cast<Fusion>(variant);
  const int size = mix.ctx.size();
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(mix.largest()) / size));
  const std::int64_t most = mix.pick(16) == 0 ? side : std::min<std::int64_t>(side, 40);
  const Shape shape{1 + mix.pick(most), 1 + mix.pick(most),
                    1 + mix.pick(std::min<std::int64_t>(most, 70))};
  Irida::GemmConfig config{.overlap = static_cast<Irida::Overlap>(mix.pick(5))};
  if (fusion == Fusion::AllScatter || fusion == Fusion::AllGather)
    config.transfer = static_cast<Irida::Transfer>(mix.pick(3));
  if (fusion == Fusion::AllReduce) config.algorithm = static_cast<Irida::Algorithm>(mix.pick(4));
  mix.describe(Irida::Impl::text(shape.rows, " by ", shape.columns, " by ", shape.depth, " as ",
                                 to_string(config.overlap)));

  const std::int64_t a_rows = shape.rows * (fusion == Fusion::ReduceScatter ? size : 1);
  const std::int64_t c_rows =
      shape.rows * (fusion == Fusion::AllScatter || fusion == Fusion::AllGather ? size : 1);
  const Piece a = mix.batch.take(a_rows * shape.depth, mix.pick_place());
  const Piece b = mix.batch.take(shape.depth * shape.columns, mix.pick_place());
  const Piece c = mix.batch.take(c_rows * shape.columns, mix.pick_place());
  const auto a_matrix = a.as_matrix(a_rows, shape.depth);
  const auto b_matrix = b.as_matrix(shape.depth, shape.columns);
  const auto c_matrix = c.as_matrix(c_rows, shape.columns);
  for (const Piece& operand : {a, b}) mix.batch.fill(operand, 9);
  if (fusion == Fusion::AllScatter) {
    Irida::gemm_all_scatter(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, 0, config);
  } else if (fusion == Fusion::AllReduce) {
    Irida::gemm_all_reduce(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, config);
  } else if (fusion == Fusion::ReduceScatter) {
    Irida::gemm_reduce_scatter(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, config);
  } else {
    Irida::all_gather_gemm(Exec(), mix.ctx, c_matrix, a_matrix, b_matrix, 0, config);
  }
  for (const Piece& operand : {a, b}) mix.batch.spoil(operand);
  mix.batch.expect(c, [&mix, fusion, a, b, shape] {
    return through_mpi(mix, fusion, mix.batch.values(a), mix.batch.values(b), shape);
  });
}

}  // namespace Soak
