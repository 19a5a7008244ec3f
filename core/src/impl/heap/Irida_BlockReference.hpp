#pragma once

#include <impl/heap/Irida_Heap.hpp>

#include <Kokkos_Macros.hpp>

#include <atomic>

namespace Irida::Impl {

/// Shares ownership of a Block. Copies made on a GPU are not counted, as with Kokkos::View.
class BlockReference {
 public:
  BlockReference() = default;
  /// Takes over the reference that `block` was created with.
  explicit BlockReference(Block* block) : m_block(block) {}

  KOKKOS_FUNCTION BlockReference(const BlockReference& other) : m_block(other.m_block) {
    KOKKOS_IF_ON_HOST(
        (if (m_block != nullptr) m_block->references.fetch_add(1, std::memory_order_relaxed);))
  }

  KOKKOS_FUNCTION BlockReference& operator=(BlockReference other) {
    Block* const previous = m_block;
    m_block = other.m_block;
    other.m_block = previous;
    return *this;
  }

  KOKKOS_FUNCTION ~BlockReference() {
    KOKKOS_IF_ON_HOST(
        (if (m_block != nullptr && m_block->references.fetch_sub(1) == 1) destroy(m_block);))
  }

  const Block* get() const { return m_block; }

 private:
  Block* m_block = nullptr;
};

}  // namespace Irida::Impl
