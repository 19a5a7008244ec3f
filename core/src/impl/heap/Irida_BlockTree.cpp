#include <impl/heap/Irida_BlockTree.hpp>

#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {

struct BlockTree::Node {
  std::size_t begin;
  std::size_t end;
  int holders;
  std::uint64_t priority = hash_combine(1, begin, end);
  std::unique_ptr<Node> left = nullptr;
  std::unique_ptr<Node> right = nullptr;

  // Of all the blocks in this subtree.
  std::size_t first_begin = begin;
  std::size_t last_end = end;
  std::size_t widest_gap = 0;  ///< between two of them
};

namespace {

using Subtree = std::unique_ptr<BlockTree::Node>;

/// The widest gap between `from` and `to`, given that `tree` holds all blocks in that range.
std::size_t widest_gap_in(const Subtree& tree, std::size_t from, std::size_t to) {
  if (!tree) return to - from;
  return std::max({tree->first_begin - from, tree->widest_gap, to - tree->last_end});
}

/// Brings a node up to date after its children have changed.
Subtree updated(Subtree node) {
  node->first_begin = node->left ? node->left->first_begin : node->begin;
  node->last_end = node->right ? node->right->last_end : node->end;
  node->widest_gap = std::max(widest_gap_in(node->left, node->first_begin, node->begin),
                              widest_gap_in(node->right, node->end, node->last_end));
  return node;
}

/// All blocks of `low` lie before those of `high`.
Subtree joined(Subtree low, Subtree high) {
  if (!low) return high;
  if (!high) return low;
  if (low->priority > high->priority) {
    low->right = joined(std::move(low->right), std::move(high));
    return updated(std::move(low));
  }
  high->left = joined(std::move(low), std::move(high->left));
  return updated(std::move(high));
}

/// Removes the blocks from `offset` on, and returns them.
Subtree split_off(Subtree& tree, std::size_t offset) {
  if (!tree) return nullptr;
  if (tree->begin < offset) {
    Subtree high = split_off(tree->right, offset);
    tree = updated(std::move(tree));
    return high;
  }
  Subtree high = std::move(tree);
  tree = std::move(high->left);
  high->left = split_off(tree, offset);
  return updated(std::move(high));
}

std::optional<std::size_t> first_fit_in(const Subtree& tree, std::size_t from, std::size_t to,
                                        std::size_t bytes, std::size_t alignment) {
  if (widest_gap_in(tree, from, to) < bytes) return std::nullopt;
  if (!tree) {
    const std::size_t offset = round_up(from, alignment);
    return offset + bytes <= to ? std::optional(offset) : std::nullopt;
  }
  if (const auto offset = first_fit_in(tree->left, from, tree->begin, bytes, alignment))
    return offset;
  return first_fit_in(tree->right, tree->end, to, bytes, alignment);
}

}  // namespace

BlockTree::BlockTree(std::size_t bytes) : m_bytes(bytes), m_free_bytes(bytes) {}

BlockTree::~BlockTree() = default;

std::optional<std::size_t> BlockTree::first_fit(std::size_t bytes, std::size_t alignment) const {
  return first_fit_in(m_root, 0, m_bytes, bytes, alignment);
}

std::size_t BlockTree::largest_gap() const {
  return widest_gap_in(m_root, 0, m_bytes);
}

void BlockTree::insert(std::size_t offset, std::size_t bytes, int holders) {
  Subtree block =
      std::make_unique<Node>(Node{.begin = offset, .end = offset + bytes, .holders = holders});
  Subtree high = split_off(m_root, offset);
  m_root = joined(joined(std::move(m_root), std::move(block)), std::move(high));
  m_free_bytes -= bytes;
  ++m_blocks;
}

void BlockTree::release(std::size_t offset, int holders) noexcept {
  Subtree block = split_off(m_root, offset);
  Subtree high = split_off(block, offset + 1);
  block->holders -= holders;
  if (block->holders == 0) {
    m_free_bytes += block->end - block->begin;
    --m_blocks;
    block = nullptr;
  }
  m_root = joined(joined(std::move(m_root), std::move(block)), std::move(high));
}

}  // namespace Irida::Impl
