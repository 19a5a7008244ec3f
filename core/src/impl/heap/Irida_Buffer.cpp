#include <impl/heap/Irida_Buffer.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Text.hpp>

#include <unistd.h>

#include <new>

namespace Irida::Impl {
namespace {

/// 4 KiB on x86-64, and often 64 KiB on Arm.
std::size_t page_bytes() {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

/// A buffer takes whole pages, since a page that it shared with other memory might be pinned twice.
std::size_t whole_pages(std::size_t bytes) {
  return round_up(max<std::size_t>(bytes, 1), page_bytes());
}

}  // namespace

Buffer Buffer::on_host(std::size_t bytes) {
  auto* memory = static_cast<std::byte*>(
      ::operator new(whole_pages(bytes), std::align_val_t{page_bytes()}, std::nothrow));
  if (memory == nullptr) throw OutOfMemory(text("the host has no room for ", format_bytes(bytes)));
  const auto free = [](std::byte* old) { ::operator delete(old, std::align_val_t{page_bytes()}); };
  return {.owner = {memory, free}, .bytes = bytes};
}

Buffer Buffer::on_gpu(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes) {
  std::byte* memory = gpu->allocate(max<std::size_t>(bytes, 1));
  const auto free = [gpu](std::byte* old) {
    gpu->synchronize();
    gpu->deallocate(old);
  };
  return {.owner = {memory, free}, .gpu_address = memory, .bytes = bytes};
}

Buffer Buffer::pinned(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes) {
  Buffer pages = on_host(bytes);
  if (!gpu) return pages;
  std::byte* gpu_address = gpu->pin(pages.data(false), whole_pages(bytes));
  // This holds on to `pages`, so they are freed only after they have been unpinned.
  const auto unpin = [gpu, pages](std::byte* old) {
    gpu->synchronize();
    gpu->unpin(old);
  };
  return {.owner = {pages.data(false), unpin}, .gpu_address = gpu_address, .bytes = bytes};
}

}  // namespace Irida::Impl
