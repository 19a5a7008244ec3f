#include <support/CountingNew.hpp>

#include <Kokkos_Macros.hpp>

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)

#if defined(KOKKOS_ENABLE_HIP)
extern "C" const char __executable_start, etext;  // from the linker
#endif

namespace {

std::atomic<std::int64_t> calls;
std::atomic<std::int64_t> bytes_held;
thread_local int calls_until_failure = 0;

/// HIP's libraries keep their queued commands with new, and free them when they please. So there
/// only the calls from the program's own code count, which holds a static Irida and all of its
/// templates.
bool counts([[maybe_unused]] const void* caller) {
#if defined(KOKKOS_ENABLE_HIP)
  return caller >= &__executable_start && caller < &etext;
#else
  return true;
#endif
}

/// Each block has a byte more than was asked for, and its last says whether it is counted.
bool& is_counted(void* memory) {
  return static_cast<bool*>(memory)[malloc_usable_size(memory) - 1];
}

void* counted(void* memory, const void* caller) {
  if (memory == nullptr) throw std::bad_alloc();
  is_counted(memory) = counts(caller);
  if (!is_counted(memory)) return memory;
  const bool fails = calls_until_failure == 1;
  if (calls_until_failure > 0) --calls_until_failure;
  if (fails) {
    std::free(memory);
    throw std::bad_alloc();
  }
  ++calls;
  bytes_held += static_cast<std::int64_t>(malloc_usable_size(memory));
  return memory;
}

void release(void* memory) {
  if (memory != nullptr && is_counted(memory))
    bytes_held -= static_cast<std::int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

}  // namespace

Test::NewCount Test::count_of_new() {
  return {calls, bytes_held};
}

bool Test::fail_new(int nth) {
  return std::exchange(calls_until_failure, nth) > 0;
}

// The forms for arrays call these, or under AddressSanitizer pair with its own delete[].

void* operator new(std::size_t bytes) {
  return counted(std::malloc(bytes + 1), __builtin_return_address(0));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return counted(memalign(static_cast<std::size_t>(alignment), bytes + 1),
                 __builtin_return_address(0));
}
// AddressSanitizer's own would not call the two above, but their memory would reach delete below.
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept try {
  return operator new(bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept
    try {
  return operator new(bytes, alignment);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept {
  release(memory);
}
void operator delete(void* memory, std::size_t) noexcept {
  release(memory);
}
void operator delete(void* memory, std::align_val_t) noexcept {
  release(memory);
}
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  release(memory);
}
void operator delete(void* memory, const std::nothrow_t&) noexcept {
  release(memory);
}
void operator delete(void* memory, std::align_val_t, const std::nothrow_t&) noexcept {
  release(memory);
}

#endif
