#include <impl/Irida_MatrixCopy.hpp>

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
  std::size_t done = std::min(bytes, (0 - address_of(to)) % cache_line);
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

void copy_non_temporal(const Matrix& to, FunctionRef<std::int64_t(int)> distance, int targets,
                       const Matrix& from) {
  const auto bytes = static_cast<std::size_t>(from.extent[1] * from.element_bytes);
  for (int t = 0; t < targets; ++t) {
    std::byte* target = to.data + distance(t);
    for (std::int64_t row = 0; row < from.extent[0]; ++row)
      copy_row_non_temporal(target + row * to.stride[0], from.data + row * from.stride[0], bytes);
  }
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace Irida::Impl
