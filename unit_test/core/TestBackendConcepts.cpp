// The back ends' concepts must turn down a type that lacks a member or has a mistyped one.

#include <impl/backend/Irida_Backend.hpp>

#include <catch2/catch_test_macros.hpp>

namespace BackendConcepts {

using namespace Irida::Impl;

struct CompleteArch : Arch {};

struct ArchWithoutDrain : Arch {
  static void drain(int);  // hides drain(); nvcc lets a deleted function satisfy a concept
};

struct ArchWithShortClock : Arch {
  static std::uint32_t nanoseconds(std::uint64_t);
};

struct ArchWithoutWideLoads : Arch {
  static std::uint32_t load(const std::uint32_t*, Irida::MemoryOrder, Irida::MemoryScope);
};

TEST_CASE("an architecture needs every member, with its type") {
  STATIC_CHECK(Architecture<CompleteArch>);
  STATIC_CHECK_FALSE(Architecture<ArchWithoutDrain>);
  STATIC_CHECK_FALSE(Architecture<ArchWithShortClock>);
  STATIC_CHECK_FALSE(Architecture<ArchWithoutWideLoads>);
}

using Space = Kokkos::DefaultExecutionSpace;

struct BackendWithoutStream {
  static constexpr bool is_gpu = false;
  static constexpr bool is_synchronous = true;
  static constexpr int team_size = 1;
  static constexpr int wavefront_size = 1;
};

struct BackendWithStream : BackendWithoutStream {
  static void* stream(const Space&);
};

TEST_CASE("an execution back end needs a stream") {
  STATIC_CHECK(ExecutionBackendFor<BackendWithStream, Space>);
  STATIC_CHECK_FALSE(ExecutionBackendFor<BackendWithoutStream, Space>);
}

struct HeapWithoutPlatform {
  static HeapKind platform();
};

TEST_CASE("a heap back end needs a platform") {
  STATIC_CHECK(ProvidesHeap<HeapBackend<Space::memory_space>>);
  STATIC_CHECK_FALSE(ProvidesHeap<HeapWithoutPlatform>);
  STATIC_CHECK_FALSE(ProvidesHeap<HeapBackend<Kokkos::AnonymousSpace>>);
}

}  // namespace BackendConcepts
