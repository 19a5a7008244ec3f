// The kernel around the Hopper loops. This file alone is compiled for sm_90a. It launches on the
// instance's stream by itself, since it needs more team memory than Kokkos gives before 5.2, and a
// team in which only some warps meet at the barriers.

#include <Cuda/Irida_HopperDoubles.hpp>
#include <Cuda/Irida_HopperFloats.hpp>
#include <Cuda/Irida_HopperHalves.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>

#include <string>

namespace Irida::Impl {
namespace Hopper {

constexpr int multiplying_threads = 32 * multiplying_warps;
constexpr int threads = multiplying_threads + 128;

/// The team of the communication patterns.
struct MultiplyingWarps {
  __device__ void team_barrier() const {
    asm volatile("barrier.sync 1, %0;" ::"n"(multiplying_threads) : "memory");
  }
};

__device__ Workers<true> workers_of(const MultiplyingWarps&) {
  return {static_cast<int>(threadIdx.x), multiplying_threads};
}

template <class T>
using SumsFor = std::conditional_t<sizeof(T) == 2, HalfSums<T>,
                                   std::conditional_t<sizeof(T) == 4, FloatSums, DoubleSums>>;

template <class T>
__device__ __forceinline__ void run_feeder(StageRing ring, const OperandMaps& maps,
                                           const GemmJob& job) {
  const auto lane = static_cast<int>(threadIdx.x % 32);
  const int position = job.role_of(static_cast<int>(blockIdx.x)).position;
  for (int tile = position; position >= 0 && tile < job.tiles.count(); tile += job.computers) {
    if (job.fusion == Fusion::AllGather) {
      await_operand(Workers<true>{lane, 32}, job, tile);
      __syncwarp();
      fence_for_copy_engine();
    }
    if (lane == 0) {
      const Rectangle part = job.tiles[tile];
      feed<T>(ring, maps, job.product, static_cast<int>(job.swapped ? part.left : part.top),
              static_cast<int>(job.swapped ? part.top : part.left));
    }
    __syncwarp();
  }
}

template <class T>
__global__ __launch_bounds__(threads, 1) void kernel(const __grid_constant__ GemmJob job,
                                                     const __grid_constant__ OperandMaps maps) {
#if defined(__CUDA_ARCH__)
  extern __shared__ std::byte memory[];
  const StageRing ring(static_cast<std::uint32_t>(__cvta_generic_to_shared(memory)));
  if (threadIdx.x == 0) StageRing(ring).initialize();
  __syncthreads();

  // Registers move between groups of four warps, so the feeder has three idle companions.
  if (threadIdx.x < multiplying_threads) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    Loop<T, SumsFor<T>> loop{ring};
    run_gemm_team<T>(MultiplyingWarps{}, static_cast<int>(blockIdx.x), job, loop);
  } else {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x < multiplying_threads + 32) run_feeder<T>(ring, maps, job);
  }
#endif
}

void check(cudaError_t status, const std::string& label) {
  if (status != cudaSuccess) throw Error(label + ": " + cudaGetErrorString(status));
}

template <class T>
CUtensorMap map_of(const Matrix& operand, const std::string& label) {
  const Matrix lines = runs_along_depth(operand) ? operand : transposed(operand);
  const cuuint64_t extents[] = {static_cast<cuuint64_t>(lines.extent[1]),
                                static_cast<cuuint64_t>(lines.extent[0])};
  const auto pitch = static_cast<cuuint64_t>(lines.stride[0]);
  const cuuint32_t box_extents[] = {box<T>, box<T>};
  const cuuint32_t steps[] = {1, 1};
  constexpr CUtensorMapDataType bits = sizeof(T) == 2   ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                       : sizeof(T) == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                        : CU_TENSOR_MAP_DATA_TYPE_UINT64;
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

template <class T>
void launch(const Instance& instance, const std::string& label, int teams, const GemmJob& job) {
  const auto& exec = *instance.gpu;
  check(cudaSetDevice(exec.cuda_device()), label);
  check(cudaFuncSetAttribute(kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, memory_bytes),
        label);
  const OperandMaps maps{map_of<T>(job.product.x, label), map_of<T>(job.product.y, label)};
  std::uint64_t id = 0;
  Kokkos::Profiling::beginParallelFor(label, Kokkos::Tools::Experimental::device_id(exec), &id);
  kernel<T><<<teams, threads, memory_bytes, exec.cuda_stream()>>>(job, maps);
  Kokkos::Profiling::endParallelFor(id);
  check(cudaGetLastError(), label);
}

}  // namespace Hopper

GemmKernel gpu_gemm_kernel(Precision precision) {
  // Code for sm_90a runs on no later GPU, unlike the rest of a build for sm_90.
  if (Kokkos::Cuda().cuda_device_prop().major != 9)
    throw Error("Irida: this build's GEMM kernels are for Hopper; build Kokkos for the GPU in use");
  return visit_precision(precision, []<class T>(std::type_identity<T>) {
    return GemmKernel{Hopper::tile_rows, Hopper::tile_columns<T>, 16, Hopper::launch<T>, nullptr};
  });
}

}  // namespace Irida::Impl
