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
  Buffer buffer;
  buffer.m_memory = {
      memory, [](std::byte* old) { ::operator delete(old, std::align_val_t{page_bytes()}); }};
  buffer.m_bytes = bytes;
  return buffer;
}

Buffer Buffer::on_gpu(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes) {
  Buffer buffer;
  buffer.m_for_gpu = gpu->allocate(max<std::size_t>(bytes, 1));
  buffer.m_memory = {buffer.m_for_gpu, [gpu](std::byte* old) {
                       gpu->synchronize();
                       gpu->deallocate(old);
                     }};
  buffer.m_bytes = bytes;
  return buffer;
}

Buffer Buffer::pinned(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes) {
  Buffer buffer = on_host(bytes);
  if (!gpu) return buffer;
  buffer.m_for_gpu = gpu->pin(buffer.data(false), whole_pages(bytes));
  // The deleter holds on to `pages`, so they are freed only after they have been unpinned.
  buffer.m_memory = {buffer.data(false), [gpu, pages = buffer.m_memory](std::byte* old) {
                       gpu->synchronize();
                       gpu->unpin(old);
                     }};
  return buffer;
}

}  // namespace Irida::Impl
