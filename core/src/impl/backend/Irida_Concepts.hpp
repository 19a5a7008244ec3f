#pragma once

// The contract of a back end. Each of Host/, Cuda/ and HIP/ checks its types against these concepts
// with static_assert. A GPU back end also implements GpuRuntime, and every back end has a Tuning.

#include <Irida_MemoryOrder.hpp>
#include <impl/backend/Irida_Platform.hpp>
#include <impl/sync/Irida_Packet.hpp>

#include <Kokkos_Core.hpp>
#include <Kokkos_Macros.hpp>

#include <concepts>

namespace Irida::Impl {

enum class AtomicOp { Add, And, Or, Xor, Min, Max, Exchange };

/// The part of `order` that applies to a load: all but its release.
KOKKOS_FORCEINLINE_FUNCTION constexpr MemoryOrder load_half(MemoryOrder order) {
  if (order == MemoryOrder::Release) return MemoryOrder::Relaxed;
  return order == MemoryOrder::AcqRel ? MemoryOrder::Acquire : order;
}

/// The part of `order` that applies to a store: all but its acquire.
KOKKOS_FORCEINLINE_FUNCTION constexpr MemoryOrder store_half(MemoryOrder order) {
  if (order == MemoryOrder::Acquire) return MemoryOrder::Relaxed;
  return order == MemoryOrder::AcqRel ? MemoryOrder::Release : order;
}

/// The order as the compilers' atomic built-ins take it.
KOKKOS_FORCEINLINE_FUNCTION constexpr int builtin_order(MemoryOrder order) {
  switch (order) {
    case MemoryOrder::Relaxed:
      return __ATOMIC_RELAXED;
    case MemoryOrder::Acquire:
      return __ATOMIC_ACQUIRE;
    case MemoryOrder::Release:
      return __ATOMIC_RELEASE;
    case MemoryOrder::AcqRel:
      return __ATOMIC_ACQ_REL;
    case MemoryOrder::SeqCst:
      break;
  }
  return __ATOMIC_SEQ_CST;
}

/// The atomics of an Architecture, on one unsigned integer type. At MemoryScope::System they are
/// atomic and ordered for other processes too.
template <class A, class Word>
concept HasAtomicsOn = requires(Word* at, Word value, MemoryOrder order, MemoryScope scope) {
  // A load ignores the release half of `order`, and a store the acquire half.
  { A::load(at, order, scope) } -> std::same_as<Word>;
  A::store(at, value, order, scope);
  // Takes the expected and the desired value, and returns the one that it found.
  { A::compare_exchange(at, value, value, order, scope) } -> std::same_as<Word>;
  // Whether fetch() takes an operation and a type. It must take Add and Exchange on integers.
  // Irida_Atomic.hpp builds the others on compare_exchange().
  requires A::template has_fetch<AtomicOp::Add, Word>;
  requires A::template has_fetch<AtomicOp::Exchange, Word>;

  // Applies the operation, and returns the old value.
  { A::template fetch<AtomicOp::Add>(at, value, order, scope) } -> std::same_as<Word>;
};

/// Stands for the units of impl/copy/Irida_CopyEngine.hpp.
struct WordUnit {
  std::uint64_t bits;
};

/// The size and the alignment of what an Architecture's discard_line() drops.
inline constexpr int discarded_line_bytes = 128;

/// What kernels need from a processor, as static members. Kernels reach them as Impl::Arch.
///
/// The header that defines such a type also defines Impl::Arch as its alias, and the macro
/// IRIDA_IMPL_UNROLL(times), which says how often a GPU's compiler should unroll the loop that
/// follows. Left to itself it unrolls short and rare loops too, and a kernel then spends its time
/// fetching instructions.
template <class A>
concept Architecture = HasAtomicsOn<A, std::uint32_t> && HasAtomicsOn<A, std::uint64_t> &&
                       requires(Packet* packet, std::byte* memory, std::uint64_t polls,
                                std::uint64_t gpu_clock_khz, std::int64_t count, int rank,
                                WordUnit* unit, const Kokkos::TeamPolicy<>::member_type& team) {
                         // Whether this code runs on a GPU.
                         { A::on_device } -> std::convertible_to<bool>;

                         // fetch() is not given a float of a smaller magnitude than this.
                         { A::min_float_operand } -> std::convertible_to<float>;

                         // Ordering.

                         // As std::atomic_thread_fence, for the threads of a scope.
                         A::fence(MemoryOrder::AcqRel, MemoryScope::System);
                         // Each half of a packet is stored and loaded atomically, at system scope.
                         // On a GPU this orders nothing else, since the end of a kernel orders one
                         // call's accesses before the next call's. A CPU has no such boundary, so
                         // there a store releases and a load acquires.
                         A::store_packet(packet, Packet{});
                         { A::load_packet(packet) } -> std::same_as<Packet>;
                         // Every thread calls this before a team barrier after which one of them
                         // releases. That release then covers the accesses of all.
                         A::drain();

                         // Waiting.

                         // The order of each load of a polled flag. If it is Relaxed, an acquire
                         // fence ends the wait.
                         { A::poll_order } -> std::convertible_to<MemoryOrder>;
                         // A wait looks at the clock and for other ranks' failures once in this
                         // many polls.
                         { A::polls_per_check } -> std::convertible_to<std::uint64_t>;
                         // A wait makes this many polls before it yields or sleeps.
                         { A::quick_polls } -> std::convertible_to<std::uint64_t>;
                         // Backs off between two polls, given how many the wait has made.
                         A::pause(polls);
                         // A clock that never goes back. It is given GpuInfo::clock_khz.
                         { A::nanoseconds(gpu_clock_khz) } -> std::same_as<std::uint64_t>;

                         // Teams.

                         // The calling thread's index among its team's threads, and their number.
                         // Vector lanes count as threads.
                         { A::thread_index(team) } -> std::same_as<int>;
                         { A::thread_count(team) } -> std::same_as<int>;
                         // A team barrier that returns whether all threads have passed true. On a
                         // CPU it is only for teams of one thread.
                         { A::all_in_team(true) } -> std::same_as<bool>;
                         // So many bytes of the fastest memory that a team's threads share: shared
                         // memory or LDS. A CPU has none, and returns the caller's own `memory`.
                         // A kernel's requests must differ in size, and only one may exceed 4 KiB.
                         { A::template team_shared_memory<64>(memory) } -> std::same_as<std::byte*>;

                         // Hints, which may do nothing.

                         // Starts to load `count` bytes into the cache.
                         A::prefetch(memory, count);
                         // The same for one cache line, which on a GPU goes to the cache that its
                         // teams share.
                         A::prefetch_line(memory);
                         // Lets the cache drop a line of this GPU's own memory without writing it
                         // back. Its bytes are undefined afterwards.
                         A::discard_line(memory);
                         // A load and a store of data that will not be needed again soon.
                         A::store_streaming(unit, A::load_streaming(unit));
                         // The same for data that will, each as one access to global memory.
                         A::store_unit(unit, A::load_unit(unit));
                         // Returns its argument, but hides the value from the optimiser. It is for
                         // the counter of an unrolled loop, from which AMD's compiler would
                         // otherwise derive a counter for each access, and run out of registers.
                         { A::opaque(count) } -> std::same_as<std::int64_t>;

                         // Throws or aborts, since SymmetricView::remote was given a rank that it
                         // cannot reach. Takes that rank and the number of ranks.
                         A::refuse_remote(rank, rank);
                       };

/// What ExecutionBackend<Space> says about launching on a Kokkos execution space.
template <class Backend, class Space>
concept ExecutionBackendFor = requires(const Space& exec) {
  { Backend::is_gpu } -> std::convertible_to<bool>;
  // Whether a launch returns only after its kernel has finished.
  { Backend::is_synchronous } -> std::convertible_to<bool>;
  // The number of threads in a team of Irida's own kernels.
  { Backend::team_size } -> std::convertible_to<int>;
  // The most threads that run in lockstep: a wavefront, or a warp.
  { Backend::wavefront_size } -> std::convertible_to<int>;
  // The instance's stream, as GpuRuntime takes it; null on a CPU.
  { Backend::stream(exec) } -> std::same_as<void*>;
};

/// Specialised, as a ProvidesHeap, for each Kokkos memory space that can hold a heap.
template <class MemorySpace>
struct HeapBackend;

/// What a context needs from a HeapBackend.
template <class Backend>
concept ProvidesHeap = requires {
  // The kind of heap and the hardware behind it. Called once for each context, while Kokkos runs.
  { Backend::platform() } -> std::same_as<Platform>;
};

}  // namespace Irida::Impl
