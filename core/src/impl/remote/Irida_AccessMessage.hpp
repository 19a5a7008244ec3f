#pragma once

// The MPI messages of remote access. A request is an AccessHead, and then:
//
// - for Elements, `count` times an Access. The reply has them back, with their results;
// - for Bulk, a BulkAccess, and from BulkSlot::head_bytes on the bytes of a put. The reply has
//   those of a get, or none;
// - for UnstagedBulk, a BulkAccess. The bytes of a put follow as a message of their own.
//
// The address in a BulkAccess travels as an offset in the heap.

#include <impl/remote/Irida_AccessQueue.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The `caller` of all that the progress thread does for remote access.
inline constexpr const char* remote_access_caller = "Irida::DeviceContext";

struct alignas(alignof(Access)) AccessHead {
  static constexpr int max_count = 1024;
  enum class Kind : std::int32_t { Elements, Bulk, UnstagedBulk };

  std::uint64_t context;  ///< its identity
  Kind kind;
  std::int32_t count;
  std::int32_t number;  ///< which of the sender's requests in flight it is; this gives the tags
};

inline constexpr std::size_t max_access_message_bytes = BulkSlot::head_bytes + BulkSlot::max_bytes;

static_assert(sizeof(AccessHead) + sizeof(BulkAccess) <= BulkSlot::head_bytes);
static_assert(sizeof(AccessHead) + AccessHead::max_count * sizeof(Access) <=
              max_access_message_bytes);

}  // namespace Irida::Impl
