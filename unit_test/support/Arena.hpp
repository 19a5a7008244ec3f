#pragma once

// Three-dimensional arrays of any layout and alignment, between guard bands, in symmetric or
// ordinary memory. All have one C++ type, so that one instantiation of a call covers them.

#include <support/Testing.hpp>

#include <array>
#include <cstring>
#include <random>

namespace Test {

using Extents = std::array<std::int64_t, 3>;
using Random = std::mt19937_64;

inline int pick(Random& random, std::int64_t count) {
  return static_cast<int>(random() % static_cast<std::uint64_t>(count));
}

template <class T, std::size_t Count>
T pick_from(Random& random, const std::array<T, Count>& choices) {
  return choices[static_cast<std::size_t>(pick(random, Count))];
}

inline std::int64_t size_of(const Extents& extents) {
  return extents[0] * extents[1] * extents[2];
}

enum class Layout { Right, Left, PaddedRight, PaddedLeft, Strided };

inline Layout random_layout(Random& random) {
  return pick_from(random, std::array{Layout::Right, Layout::Left, Layout::PaddedRight,
                                      Layout::PaddedLeft, Layout::Strided});
}

inline bool is_left(Layout layout) {
  return layout == Layout::Left || layout == Layout::PaddedLeft;
}

/// Whether an unused element follows each run along the fastest dimension.
inline bool is_padded(Layout layout) {
  return layout == Layout::PaddedLeft || layout == Layout::PaddedRight;
}

struct Placement {
  bool symmetric = true;
  Layout layout = Layout::Right;
  int misalignment = 0;  ///< elements
};

inline Placement random_placement(Random& random) {
  return {.symmetric = pick(random, 2) == 0,
          .layout = random_layout(random),
          .misalignment = pick(random, 2) * pick(random, 8)};
}

/// Where the elements of an array are in its arena.
struct Geometry {
  std::int64_t origin;
  Extents extents;
  Extents strides;

  Geometry block(int index, int blocks, int dim) const {
    const auto d = static_cast<std::size_t>(dim);
    Geometry part = *this;
    part.extents[d] /= blocks;
    part.origin += index * part.extents[d] * strides[d];
    return part;
  }
};

/// Memory for one array at a time, with an image on the host of what it should hold.
template <class T>
class Arena {
 public:
  using View =
      Kokkos::View<T***, Kokkos::LayoutStride, Memory, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  Arena(const Context& ctx, std::size_t capacity)
      : m_symmetric(ctx, "symmetric arena", capacity), m_ordinary("ordinary arena", capacity) {}

  /// Poisons the image, guard bands and gaps included.
  Geometry place(const Extents& extents, const Placement& placement) {
    constexpr std::int64_t guard = 64;
    const Layout layout = placement.layout;
    std::array<std::size_t, 3> fastest_first{2, 1, 0};
    if (is_left(layout)) fastest_first = {0, 1, 2};
    if (layout == Layout::Strided) fastest_first = {1, 2, 0};
    Geometry geometry{guard + placement.misalignment, extents, {}};
    std::int64_t stride = layout == Layout::Strided ? 2 : 1;
    for (const std::size_t d : fastest_first) {
      geometry.strides[d] = stride;
      const bool pads = is_padded(layout) && d == fastest_first[0];
      stride *= std::max<std::int64_t>(extents[d], 1) + (pads ? 1 : 0);
    }
    m_image.resize(static_cast<std::size_t>(geometry.origin + stride + guard));
    if (m_image.size() > m_ordinary.size()) throw std::length_error("the arena is too small");
    std::memset(static_cast<void*>(m_image.data()), 0xA5, m_image.size() * sizeof(T));
    m_data = placement.symmetric ? m_symmetric.data() : m_ordinary.data();
    return geometry;
  }

  View view(const Geometry& at) const {
    const auto n = [](std::int64_t value) { return static_cast<std::size_t>(value); };
    return View(m_data + at.origin,
                Kokkos::LayoutStride(n(at.extents[0]), n(at.strides[0]), n(at.extents[1]),
                                     n(at.strides[1]), n(at.extents[2]), n(at.strides[2])));
  }

  /// Writes values to the image, with the last index fastest.
  void expect(const Geometry& at, const T* values) {
    for (std::int64_t i = 0; i < at.extents[0]; ++i) {
      for (std::int64_t j = 0; j < at.extents[1]; ++j) {
        const std::int64_t row = at.origin + i * at.strides[0] + j * at.strides[1];
        for (std::int64_t k = 0; k < at.extents[2]; ++k)
          m_image[static_cast<std::size_t>(row + k * at.strides[2])] = *values++;
      }
    }
  }

  void upload() {
    Kokkos::deep_copy(Flat<Memory>(m_data, m_image.size()),
                      Flat<Kokkos::HostSpace>(m_image.data(), m_image.size()));
  }

  /// How many elements differ from the image in any bit.
  std::int64_t wrong() const {
    return wrong_unless([](const T&, const T&) { return false; });
  }

  /// The same, but for those that is_as_good(found, expected) accepts.
  template <class IsAsGood>
  std::int64_t wrong_unless(const IsAsGood& is_as_good) const {
    const auto found = on_host(Flat<Memory>(m_data, m_image.size()));
    std::int64_t count = 0;
    for (std::size_t i = 0; i < m_image.size(); ++i) {
      const bool differs =
          std::memcmp(reinterpret_cast<const std::byte*>(&found(i)),
                      reinterpret_cast<const std::byte*>(&m_image[i]), sizeof(T)) != 0;
      if (differs && !is_as_good(found(i), m_image[i])) ++count;
    }
    return count;
  }

 private:
  template <class Space>
  using Flat = Kokkos::View<T*, Space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  Irida::SymmetricView<T*, Memory> m_symmetric;
  Kokkos::View<T*, Memory> m_ordinary;
  std::vector<T> m_image;
  T* m_data = nullptr;
};

/// Elements whose every byte is noise.
template <class T>
std::vector<T> noisy_values(std::int64_t count, int rank, int round) {
  std::vector<T> values(static_cast<std::size_t>(count));
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(values));
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    const std::uint64_t bits = noise(rank, static_cast<std::int64_t>(at), round);
    std::memcpy(&bytes[at], &bits, std::min<std::size_t>(8, bytes.size() - at));
  }
  return values;
}

}  // namespace Test
