#include <Host/Irida_NonTemporalCopy.hpp>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>

namespace Irida::Impl {
namespace {

constexpr std::size_t cache_line_bytes = 64;

void stream_line(std::byte* to, const std::byte* from) {
#if defined(__x86_64__)
  for (std::size_t at = 0; at < cache_line_bytes; at += sizeof(__m128i))
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
#else
  std::memcpy(to, from, cache_line_bytes);
#endif
}

/// Has copy_line(to, from, ahead) copy each whole cache line. The next row is `ahead` bytes on.
template <class CopyLine>
void copy_by_cache_lines(const Matrix& to, const Matrix& from, const CopyLine& copy_line) {
  const auto bytes = static_cast<std::size_t>(from.extent[1] * from.element_bytes);
  for (std::int64_t row = 0; row < from.extent[0]; ++row) {
    std::byte* target = to.data + row * to.stride[0];
    const std::byte* source = from.data + row * from.stride[0];
    const std::int64_t ahead = row + 1 < from.extent[0] ? to.stride[0] : 0;
    std::size_t done = std::min(bytes, (0 - address_of(target)) % cache_line_bytes);
    std::memcpy(target, source, done);
    for (; bytes - done >= cache_line_bytes; done += cache_line_bytes)
      copy_line(target + done, source + done, ahead);
    std::memcpy(target + done, source + done, bytes - done);
  }
}

}  // namespace

ColdStores best_cold_stores() {
#if defined(__x86_64__)
  // A core of these Xeons streams at about half the rate at which it prefetches.
  if (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") ||
      __builtin_cpu_is("cooperlake"))
    return ColdStores::Prefetched;
#endif
  return ColdStores::Streamed;
}

void copy_to_cold(const Matrix& to, const Matrix& from, ColdStores stores) {
  if (stores == ColdStores::Prefetched) {
    return copy_by_cache_lines(to, from,
                               [](std::byte* line, const std::byte* source, std::int64_t ahead) {
                                 constexpr int for_writing = 1, into_second_level = 2;
                                 __builtin_prefetch(line + ahead, for_writing, into_second_level);
                                 std::memcpy(line, source, cache_line_bytes);
                               });
  }
  copy_by_cache_lines(to, from, [](std::byte* line, const std::byte* source, std::int64_t) {
    stream_line(line, source);
  });
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace Irida::Impl
