#include <impl/dense/pipeline/Irida_Packing.hpp>

#include <algorithm>

namespace Irida::Impl {

void PackKernel::launch(const OperationScope& scope) const {
  if (piece.length == 0) return;
  if (!scope.instance().is_gpu) return (*this)(Workers<false>{0, 1});
  static const std::string label = "Irida::mpi_stage::copy";
  constexpr std::int64_t bytes_per_team = 4 << 10;
  const ContextState& state = scope.state();
  const auto teams = static_cast<int>(std::min<std::int64_t>(
      {divide_up(piece.length * operand.block.element_bytes, bytes_per_team),
       state.peers().resident_teams, state.platform().tuning().mpi_pack_teams}));
  launch_on_gpu(scope.instance(), label, teams, AllWorkersKernel<PackKernel>{*this});
}

}  // namespace Irida::Impl
