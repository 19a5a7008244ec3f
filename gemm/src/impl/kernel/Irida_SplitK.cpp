#include <impl/kernel/Irida_SplitK.hpp>

#include <impl/kernel/Irida_RunEverywhere.hpp>

namespace Irida::Impl {
namespace {

/// Accumulator and Outputs are real. The two parts of a complex number are added separately.
template <class Accumulator, class Outputs>
struct AddSlices {
  GemmPlan plan;

  template <bool Interleaved>
  KOKKOS_FUNCTION void operator()(Workers<Interleaved> workers) const {
    const TileOrder& tiles = plan.tiles;
    const bool in_buffers = plan.sends_tiles();
    const Rectangle whole{0, 0, tiles.rows, tiles.columns};
    const auto rows =
        static_cast<int>(in_buffers ? min<std::int64_t>(tiles.tile_rows, whole.rows) : whole.rows);
    const auto columns = static_cast<int>(
        in_buffers ? min<std::int64_t>(tiles.tile_columns, whole.columns) : whole.columns);
    const bool by_columns = plan.split.partials.stride[0] < plan.split.partials.stride[1];

    for_each(workers, std::int64_t{in_buffers ? tiles.count() : 1} * rows * columns,
             [&](std::int64_t index) {
               const int tile = static_cast<int>(index) / (rows * columns);
               const int within = static_cast<int>(index) % (rows * columns);
               const Rectangle part = in_buffers ? tiles[tile] : whole;
               const int row = by_columns ? within % rows : within / columns;
               const int column = by_columns ? within / rows : within % columns;
               if (row >= part.rows || column >= part.columns) return;
               add(part_of(plan.split.partials, part),
                   in_buffers ? plan.buffer(tile, part) : plan.c, row, column);
             });
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(const Matrix& partials, const Matrix& out, int row,
                                       int column) const {
    const auto parts = static_cast<int>(partials.element_bytes / sizeof(Accumulator));
    const std::int64_t step = plan.split.partial_bytes / sizeof(Accumulator);
    for (int part = 0; part < parts; ++part) {
      const Accumulator* first = &element_at<Accumulator>(partials, row, column) + part;
      Accumulator sum = 0;
      IRIDA_IMPL_UNROLL(8)
      for (int slice = 0; slice < plan.split.slices; ++slice) sum += first[slice * step];
      with_real_type(Outputs(), plan.product.output, [&]<class Output>(std::type_identity<Output>) {
        store_result<Output>(out, row, parts * column + part, plan.product.alpha, sum);
      });
    }
  }
};

}  // namespace

void add_slices(const Instance& instance, int teams, const GemmPlan& plan) {
  static const std::string label = "Irida::gemm::add_slices";
  if (real_part_of(plan.product.output) == Precision::Double)
    return run_everywhere(instance, label, teams, AddSlices<double, TypeList<double>>{plan});
  run_everywhere(instance, label, teams, AddSlices<float, TypeList<Half, BFloat, float>>{plan});
}

}  // namespace Irida::Impl
