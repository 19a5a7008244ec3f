#include <impl/dense/pipeline/Irida_PipelineMemory.hpp>

#include <impl/internode/Irida_Patterns.hpp>
#include <impl/mpi/Irida_Tags.hpp>

#include <algorithm>
#include <array>

namespace Irida::Impl {

PipelineMemory::PipelineMemory(ContextState& state)
    : in_places(static_cast<std::size_t>(state.size())), out_places(in_places) {
  // Three send buffers, three receive buffers and one scratch buffer. A sixteenth of the workspace
  // for each keeps them within the half that the channels leave free.
  constexpr std::size_t max_bytes = 4 << 20;
  const std::size_t bytes =
      round_down(std::min(max_bytes, state.settings().workspace_bytes / 16), Heap::max_alignment);
  buffer_bytes = static_cast<std::int64_t>(bytes);
  const Platform& platform = state.platform();
  const bool is_on_gpu = platform.kind == HeapKind::Device;
  for_mpi = on_host = Buffer::pinned(platform.gpu, bytes * 2 * depth);
  if (is_on_gpu && state.mpi_reaches_gpu()) for_mpi = Buffer::on_gpu(platform.gpu, on_host.bytes);
  if (state.extension<Network>().peers.largest > 1)
    scratch = (is_on_gpu ? Buffer::on_gpu : Buffer::pinned)(platform.gpu, bytes);
  if (Patterns::are_short(state.size(), 0))
    relays = Buffer::on_host(depth * Patterns::scratch_bytes(1, max_relayed_bytes()));

  static_assert(depth <= Tags::tiles.count);
  for (int tile = 0; tile < depth; ++tile) {
    transports.push_back(make_transport(state, tile));
    tasks.emplace_back(state);
  }
}

std::byte* PipelineMemory::relay_scratch(int tile) const {
  return relays.data(false) + tile * Patterns::scratch_bytes(1, max_relayed_bytes());
}

std::shared_ptr<CombiningTransport> PipelineMemory::make_transport(ContextState& state,
                                                                   int tile) const {
  constexpr std::size_t usual_steps = 128;
  return std::make_shared<CombiningTransport>(
      state, Tags::tiles[tile], usual_steps,
      std::make_shared<std::array<Buffer, 3>>(std::array{for_mpi, on_host, relays}));
}

}  // namespace Irida::Impl
