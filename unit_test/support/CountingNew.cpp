#include <support/CountingNew.hpp>

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)

namespace {

std::atomic<std::int64_t> calls;
std::atomic<std::int64_t> bytes_held;

void* counted(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  ++calls;
  bytes_held += static_cast<std::int64_t>(malloc_usable_size(memory));
  return memory;
}

void release(void* memory) {
  bytes_held -= static_cast<std::int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

}  // namespace

Test::NewCount Test::count_of_new() {
  return {calls, bytes_held};
}

// The forms for arrays, and those that do not throw, call these.

void* operator new(std::size_t bytes) {
  return counted(std::malloc(bytes));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return counted(memalign(static_cast<std::size_t>(alignment), bytes));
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

#endif
