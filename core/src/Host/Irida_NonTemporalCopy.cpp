#include <Host/Irida_NonTemporalCopy.hpp>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>

namespace Irida::Impl {
namespace {

/// Only whole cache lines of the target bypass the cache.
void copy_row_non_temporal(std::byte* to, const std::byte* from, std::size_t bytes) {
  constexpr std::size_t cache_line = 64;
  std::size_t done = std::min(bytes, (0 - reinterpret_cast<std::uintptr_t>(to)) % cache_line);
  std::memcpy(to, from, done);
#if defined(__x86_64__)
  for (; bytes - done >= cache_line; done += cache_line) {
    for (std::size_t at = done; at < done + cache_line; at += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

void copy_non_temporal(std::byte* to, std::int64_t to_stride, const std::byte* from,
                       std::int64_t from_stride, std::int64_t rows, std::int64_t row_bytes) {
  for (std::int64_t row = 0; row < rows; ++row)
    copy_row_non_temporal(to + row * to_stride, from + row * from_stride,
                          static_cast<std::size_t>(row_bytes));
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace Irida::Impl
