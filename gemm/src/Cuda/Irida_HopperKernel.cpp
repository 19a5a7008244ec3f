// The kernel around the Hopper loops. This file alone is compiled for sm_90a. It launches on the
// instance's stream by itself, since it needs more shared memory than Kokkos gives before 5.2, and
// a team in which only some warps meet at the barriers.

#include <Cuda/Irida_GemmTuning.hpp>
#include <Cuda/Irida_HopperDoubles.hpp>
#include <Cuda/Irida_HopperFloats.hpp>
#include <Cuda/Irida_HopperFp8.hpp>
#include <Cuda/Irida_HopperHalves.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>

#include <string>

namespace Irida::Impl {
namespace Hopper {

constexpr int multiplying_threads = 32 * multiplying_warps;
constexpr int threads = multiplying_threads + 128;

/// The team that run_gemm_team() sees: all threads but those of the feeder.
struct MultiplyingWarps {
  __device__ void team_barrier() const {
    asm volatile("barrier.sync 1, %0;" ::"n"(multiplying_threads) : "memory");
  }
};

__device__ Workers<true> workers_of(const MultiplyingWarps&) {
  return {static_cast<int>(threadIdx.x), multiplying_threads};
}

/// The MainLoop for these elements.
template <class Types, class T = typename Types::Input>
struct Loop {
  static constexpr bool has_feeder = true;

  StageRing ring;

  __device__ __forceinline__ void multiply(const MultiplyingWarps&, const Product& product,
                                           std::int64_t, std::int64_t, const Matrix& out) {
    const int steps = divide_up(product.k(), box<T>);
    if constexpr (is_fp8<T>) {
      Fp8Loop<Types>::multiply(ring, steps, product, out);
    } else if constexpr (uses_wgmma<T>) {
      HalfLoop<Types>::multiply(ring, steps, product, out);
    } else if constexpr (std::is_same_v<T, float>) {
      FloatLoop::multiply(ring, steps, product, out);
    } else {
      DoubleLoop::multiply(ring, steps, product, out);
    }
  }
};

template <class T>
__device__ __forceinline__ void run_feeder(StageRing ring, const OperandMaps& maps,
                                           const GemmPlan& plan) {
  const auto lane = static_cast<int>(threadIdx.x % 32);
  const int position = plan.role_of(static_cast<int>(blockIdx.x)).position;
  if (position < 0 || !plan.multiplies()) return;
  for (int item = position; item < plan.items(); item += plan.compute_teams) {
    if (plan.task == KernelTask::GatherA) {
      await_operand(Workers<true>{lane, 32}, plan, item);
      __syncwarp();
      fence_for_tma();
    }
    if (lane == 0) feed<T>(ring, maps, plan.product, plan.item(item));
    __syncwarp();
  }
}

/// run_gemm_team() for KernelTask::MultiplyOnly. In a kernel without the transfers, the compiler
/// keeps the loop's state in uniform registers, which the FP8 loop needs for its full speed.
template <class Loop>
__device__ __forceinline__ void multiply_items(const GemmPlan& plan, Loop& loop) {
  const MultiplyingWarps team;
  const auto track = static_cast<int>(blockIdx.x);
  for (int item = track; item < plan.items(); item += plan.compute_teams) {
    begin_span(plan.workspace.status_page, team, track, SpanName::Compute);
    multiply_item(team, plan, loop, item, 0);
    end_span(plan.workspace.status_page, team, track, SpanName::Compute);
  }
}

template <class Types, bool MayTransfer, class T = typename Types::Input>
__global__ __launch_bounds__(threads, 1) void kernel(const __grid_constant__ GemmPlan plan,
                                                     const __grid_constant__ OperandMaps maps) {
#if defined(__CUDA_ARCH__)
  extern __shared__ std::byte memory[];
  const StageRing ring(static_cast<std::uint32_t>(__cvta_generic_to_shared(memory)));
  if (threadIdx.x == 0) StageRing(ring).initialize();
  __syncthreads();

  // Registers move between groups of four warps, so the feeder has three idle companions.
  if (threadIdx.x < multiplying_threads) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    Loop<Types> loop{ring};
    if constexpr (MayTransfer) {
      run_gemm_team<Types>(MultiplyingWarps{}, static_cast<int>(blockIdx.x), plan, loop);
    } else {
      multiply_items(plan, loop);
    }
  } else {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x < multiplying_threads + 32) run_feeder<T>(ring, maps, plan);
  }
#endif
}

void check(cudaError_t status, const std::string& label) {
  if (status != cudaSuccess) throw Error(label + ": " + cudaGetErrorString(status));
}

template <class T>
CUtensorMap map_of(const Matrix& operand, const std::string& label) {
  const Matrix lines = lines_of(operand);
  const cuuint64_t extents[] = {static_cast<cuuint64_t>(lines.extent[1]),
                                static_cast<cuuint64_t>(lines.extent[0])};
  const auto pitch = static_cast<cuuint64_t>(lines.stride[0]);
  const cuuint32_t box_extents[] = {box<T>, box<T>};
  const cuuint32_t steps[] = {1, 1};
  // The TMA only moves bits, so it is told the width of an element and not its type.
  CUtensorMapDataType bits = CU_TENSOR_MAP_DATA_TYPE_UINT64;
  if (operand.element_bytes == 4) bits = CU_TENSOR_MAP_DATA_TYPE_UINT32;
  if (operand.element_bytes == 2) bits = CU_TENSOR_MAP_DATA_TYPE_UINT16;
  if (operand.element_bytes == 1) bits = CU_TENSOR_MAP_DATA_TYPE_UINT8;
  CUtensorMap map{};
  if (lines.size() == 0) return map;
  const CUresult status =
      cuTensorMapEncodeTiled(&map, bits, 2, lines.data, extents, &pitch, box_extents, steps,
                             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS)
    throw Error(label + ": cuTensorMapEncodeTiled failed with " + std::to_string(status));
  return map;
}

template <class Types, class T = typename Types::Input>
void launch(const Instance& instance, const std::string& label, int teams, const GemmPlan& plan) {
  const auto& exec = *instance.gpu;
  check(cudaSetDevice(exec.cuda_device()), label);
  auto* chosen = kernel<Types, true>;
  if constexpr (is_fp8<T>) {
    if (plan.task == KernelTask::MultiplyOnly) chosen = kernel<Types, false>;
  }
  check(cudaFuncSetAttribute(chosen, cudaFuncAttributeMaxDynamicSharedMemorySize, memory_bytes),
        label);
  const OperandMaps maps{map_of<T>(plan.product.a, label), map_of<T>(plan.product.b, label)};
  std::uint64_t id = 0;
  Kokkos::Profiling::beginParallelFor(label, Kokkos::Tools::Experimental::device_id(exec), &id);
  chosen<<<teams, threads, memory_bytes, exec.cuda_stream()>>>(plan, maps);
  Kokkos::Profiling::endParallelFor(id);
  check(cudaGetLastError(), label);
}

}  // namespace Hopper

GemmKernel gpu_gemm_kernel(Precision precision) {
  // Code for sm_90a runs on no later GPU, unlike the rest of a build for sm_90.
  static const bool is_hopper = Kokkos::Cuda().cuda_device_prop().major == 9;
  if (!is_hopper)
    throw Error("Irida: this build's GEMM kernels are for Hopper; build Kokkos for the GPU in use");
  return visit_real_precision<GemmKernel>(precision, []<class Types>(Types) {
    using T = typename Types::Input;
    return GemmKernel{.tile_rows = Hopper::tile_rows,
                      .tile_columns = Hopper::tile_columns<T>,
                      .thin_rows = Hopper::thin_rows<T>,
                      .alignment = sizeof(Vec128),
                      .needs_k_major = is_fp8<T>,
                      .launch = Hopper::launch<Types>,
                      .gpu_tuning = &hopper_gemm_tuning<Types>};
  });
}

}  // namespace Irida::Impl
