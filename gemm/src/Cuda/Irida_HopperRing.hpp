#pragma once

// How operands reach the main loops on Hopper. One warp has the TMA (Tensor Memory Accelerator)
// fill a ring of stages in shared memory, running ahead into the next tile, while eight warps
// multiply from it.
//
// Operands arrive in square boxes with lines of 128 bytes, which run along K or across it
// as they do in memory. Chunk c of 16 bytes of line l lies at place c ^ (l % 8), against bank
// conflicts. The template arguments AAcrossK and BAcrossK say which way the lines run.

#include <Cuda/Irida_HopperInstructions.hpp>
#include <impl/kernel/Irida_GemmPlan.hpp>

namespace Irida::Impl::Hopper {

inline constexpr int line_bytes = 128;
inline constexpr int tile_rows = 128;
template <class T>
inline constexpr bool uses_wgmma = sizeof(T) <= 2;
template <class T>
inline constexpr int tile_columns = uses_wgmma<T> ? 256 : 128;
/// A tile with no more rows than this leaves out the work for the others.
template <class T>
inline constexpr int thin_rows = uses_wgmma<T> ? 64 : 32;
/// The side of a box, and the extent of a stage along K.
template <class T>
inline constexpr int box = line_bytes / sizeof(T);

/// A stage holds the rows of A, and then those of B.
inline constexpr int b_offset = tile_rows * line_bytes;
inline constexpr int stage_bytes = (tile_rows + 256) * line_bytes;
inline constexpr int stages = 4;
inline constexpr int multiplying_warps = 8;
/// Where a warp turns 16 by 64 halves into whole vectors, with padding against bank conflicts.
inline constexpr int store_buffer_bytes = 64 * 48;
inline constexpr int stage_alignment = 1024;
inline constexpr int memory_bytes =
    stage_alignment + stages * (stage_bytes + 16) + multiplying_warps * store_buffer_bytes;

/// One side's place in the ring. Each stage has a barrier that says it is full, and one for empty.
class StageRing {
 public:
  __device__ explicit StageRing(std::uint32_t memory)
      : m_base(round_up<std::uint32_t>(memory, stage_alignment)) {}

  __device__ void initialize() {
    for (int stage = 0; stage < stages; ++stage, advance()) {
      init_barrier(full(), 1);
      init_barrier(empty(), multiplying_warps);
    }
    fence_for_tma();
  }

  __device__ std::uint32_t data() const { return m_base + m_count % stages * stage_bytes; }
  __device__ std::uint32_t full() const { return barriers() + m_count % stages * 16; }
  __device__ std::uint32_t empty() const { return full() + 8; }
  __device__ std::uint32_t lap() const { return m_count / stages % 2; }
  __device__ std::uint32_t store_buffer(int warp) const {
    return barriers() + stages * 16 + warp * store_buffer_bytes;
  }
  __device__ void advance() { ++m_count; }

 private:
  __device__ std::uint32_t barriers() const { return m_base + stages * stage_bytes; }

  std::uint32_t m_base;
  std::uint32_t m_count = 0;
};

struct OperandMaps {
  CUtensorMap a;
  CUtensorMap b;
};

template <class T>
__device__ __forceinline__ bool is_thin(std::int64_t rows) {
  return rows <= thin_rows<T>;
}

/// One thread loads everything that an item needs. Past the edges the TMA gives zeros.
template <class T>
__device__ __forceinline__ void feed(StageRing& ring, const OperandMaps& maps,
                                     const Product& product, const WorkItem& item) {
  const bool a_along = is_k_major(product.a);
  const bool b_along = is_k_major(product.b);
  const auto top = static_cast<int>(item.top);
  const auto left = static_cast<int>(item.left);
  const int rows = is_thin<T>(product.a.extent[0] - top) ? max(thin_rows<T>, box<T>) : tile_rows;
  const int end = item.first_k + item.k;
  for (int k = item.first_k; k < end; k += box<T>, ring.advance()) {
    await_phase(ring.empty(), ring.lap() ^ 1);
    arrive_expecting(ring.full(), (rows + tile_columns<T>)*line_bytes);
#pragma unroll
    for (int line = 0; line < tile_rows + tile_columns<T>; line += box<T>) {
      const bool is_a = line < tile_rows;
      const bool along = is_a ? a_along : b_along;
      const int row = is_a ? top + line : left + line - tile_rows;
      if (is_a && line >= rows) continue;
      copy_box(ring.data() + line * line_bytes, is_a ? maps.a : maps.b, along ? k : row,
               along ? row : k, ring.full());
    }
  }
}

/// Where element (row, k) of an operand is in its part of a stage.
template <class T, bool AcrossK>
__device__ __forceinline__ int offset_in_stage(int row, int k) {
  const unsigned line = AcrossK ? (row & -box<T>)+k : row;
  const unsigned byte = (AcrossK ? row & (box<T> - 1) : k) * sizeof(T);
  return static_cast<int>(line * line_bytes + (byte ^ line % 8 * 16));
}

/// Loads the element that is `row` rows and `k` steps along K beyond a place that offset_in_stage()
/// gave. Both must be constants whose bits are disjoint from those of that place's own row and k.
/// Then the addresses cost only one register for each distinct swizzle.
template <class T, bool AcrossK, class Loaded = T>
__device__ __forceinline__ Loaded load_beyond(std::uint32_t place, int row, int k) {
  const int offset = offset_in_stage<T, AcrossK>(row, k);
  const auto* swizzled =
      static_cast<const std::byte*>(__cvta_shared_to_generic(place ^ (offset & 0x70)));
  return *reinterpret_cast<const Loaded*>(swizzled + (offset & ~0x70));
}

/// Calls add(stage) for each of a tile's stages, for loops that read them with ordinary loads.
template <class Add>
__device__ __forceinline__ void for_each_stage(StageRing& ring, int steps, const Add& add) {
#pragma unroll 1
  for (int step = 0; step < steps; ++step, ring.advance()) {
    await_phase(ring.full(), ring.lap());
    add(ring.data());
    __syncwarp();
    if (threadIdx.x % 32 == 0) arrive(ring.empty());
  }
}

/// For a warp that has no rows of a thin tile.
__device__ __forceinline__ void skip_stages(StageRing& ring, int steps) {
  for_each_stage(ring, steps, [](std::uint32_t) {});
}

/// Tells the compiler that a warp's threads agree on a value. It can then work out wgmma's
/// descriptors in the uniform registers that the instruction takes them in.
__device__ __forceinline__ std::uint32_t same_in_warp(std::uint32_t value) {
  return __shfl_sync(~0U, value, 0);
}

__device__ __forceinline__ std::uint32_t warp_group() {
  return same_in_warp(threadIdx.x / 128);
}

/// Calls use<AAcrossK, BAcrossK>().
template <class Use>
__device__ __forceinline__ void with_layouts(const Product& product, const Use& use) {
  const bool b_along = is_k_major(product.b);
  if (is_k_major(product.a)) {
    b_along ? use.template operator()<false, false>() : use.template operator()<false, true>();
  } else {
    b_along ? use.template operator()<true, false>() : use.template operator()<true, true>();
  }
}

}  // namespace Irida::Impl::Hopper
