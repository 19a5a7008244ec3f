#pragma once

#include <cstddef>
#include <memory>
#include <optional>

namespace Irida::Impl {

/// The blocks of a heap, ordered by their offsets. Each operation takes logarithmic time, finding
/// the first gap that fits included, and only insert() allocates.
///
/// It is a treap: a search tree that stays balanced because it is also a heap of random priorities.
class BlockTree {
 public:
  explicit BlockTree(std::size_t bytes);
  BlockTree(const BlockTree&) = delete;
  BlockTree& operator=(const BlockTree&) = delete;
  ~BlockTree();

  /// The lowest multiple of `alignment` at which `bytes` are free.
  std::optional<std::size_t> first_fit(std::size_t bytes, std::size_t alignment) const;

  /// Adds a block that is in use by `holders` ranks.
  void insert(std::size_t offset, std::size_t bytes, int holders);

  /// Takes `holders` away from the block at `offset`, and frees it if none are left.
  void release(std::size_t offset, int holders) noexcept;

  std::size_t blocks() const { return m_blocks; }
  std::size_t free_bytes() const { return m_free_bytes; }
  std::size_t largest_gap() const;

  struct Node;

 private:
  std::size_t m_bytes;
  std::size_t m_free_bytes;
  std::size_t m_blocks = 0;
  std::unique_ptr<Node> m_root;
};

}  // namespace Irida::Impl
