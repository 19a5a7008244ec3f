#include <impl/internode/Irida_Patterns.hpp>

#include <algorithm>
#include <bit>

namespace Irida::Impl {

// Each group starts with another partner, so that none is flooded. A group's n-th receive matches
// its sender's n-th send, so the limit on the messages in flight cannot cause a deadlock.
void Patterns::exchange_directly(PartOf sent, PartOf received) const {
  for (std::int64_t distance = 1; distance < size(); ++distance) {
    if (const Bytes room = received(ahead(-distance)); !room.empty())
      m_transport.receive(room, rank_ahead(-distance));
    if (const Bytes data = sent(ahead(distance)); !data.empty())
      m_transport.send(data, rank_ahead(distance));
  }
}

// Bruck's algorithm. Slot i holds a part that travels i groups ahead in all. In each round it
// travels by one digit of i. A larger radix means fewer rounds, of more and shorter messages.
void Patterns::all_to_all(PartOf sent, PartOf received) const {
  if (m_scratch == nullptr) return exchange_directly(sent, received);
  const std::int64_t radix =
      std::clamp<std::int64_t>(size() * m_part_bytes / mpi_relay_bytes, 2, size());
  const std::int64_t outgoing = size(), incoming = 2 * size();
  for (std::int64_t i = 1; i < size(); ++i) store(i, sent(ahead(i)));
  for (std::int64_t place = 1; place < size(); place *= radix) {
    // Calls run(first slot, slots, place in the messages) for each run of slots that travel, and
    // message(distance, place in the messages, slots) after the last run of each digit.
    const auto for_each_run = [&](const auto& run, const auto& message) {
      std::int64_t packed = 0;
      for (std::int64_t step = place; step < std::min(place * radix, size()); step += place) {
        const std::int64_t begin = packed;
        for (std::int64_t first = step; first < size(); first += place * radix) {
          const std::int64_t count = std::min(place, size() - first);
          run(first, count, std::exchange(packed, packed + count));
        }
        message(step, begin, packed - begin);
      }
    };
    using Index = std::int64_t;
    for_each_run(
        [&](Index first, Index count, Index at) {
          m_transport.copy(slots(outgoing + at, count), slots(first, count).data());
        },
        [&](Index distance, Index at, Index count) {
          m_transport.receive(slots(incoming + at, count), rank_ahead(-distance));
          m_transport.send(slots(outgoing + at, count), rank_ahead(distance));
        });
    m_transport.end_round();
    for_each_run(
        [&](Index first, Index count, Index at) {
          m_transport.copy(slots(first, count), slots(incoming + at, count).data());
        },
        [](Index, Index, Index) {});
  }
  for (std::int64_t i = 1; i < size(); ++i) load(received(ahead(-i)), i);
}

// Slot i is for the part of the group i ahead. Each round doubles the slots that are filled.
void Patterns::all_gather(Bytes mine, PartOf received) const {
  if (m_scratch == nullptr) return exchange_directly([&](int) { return mine; }, received);
  store(0, mine);
  for (std::int64_t filled = 1; filled < size(); filled *= 2) {
    const std::int64_t count = std::min(filled, size() - filled);
    m_transport.receive(slots(filled, count), rank_ahead(filled));
    m_transport.send(slots(0, count), rank_ahead(-filled));
    m_transport.end_round();
  }
  for (std::int64_t i = 1; i < size(); ++i) load(received(ahead(i)), i);
}

Patterns::Branch Patterns::branch_under(int root) const {
  const std::int64_t place = ahead(-root);
  const std::int64_t to_parent = place & -place;
  return {place == 0 ? size() : std::min(to_parent, size() - place), to_parent};
}

void Patterns::gather(int root, Bytes mine, PartOf received) const {
  const bool is_root = m_groups.mine == root;
  if (m_scratch == nullptr) {
    return exchange_directly([&](int to) { return to == root ? mine : Bytes{}; },
                             [&](int from) { return is_root ? received(from) : Bytes{}; });
  }
  const auto [extent, to_parent] = branch_under(root);
  for (std::int64_t child = 1; child < extent; child *= 2)
    m_transport.receive(slots(child, std::min(child, extent - child)), rank_ahead(child));
  m_transport.end_round();
  if (is_root) {
    for (std::int64_t i = 1; i < size(); ++i) load(received(ahead(i)), i);
  } else {
    store(0, mine);
    m_transport.send(slots(0, extent), rank_ahead(-to_parent));
  }
}

void Patterns::scatter(int root, PartOf sent, Bytes mine) const {
  const bool is_root = m_groups.mine == root;
  if (m_scratch == nullptr) {
    return exchange_directly([&](int to) { return is_root ? sent(to) : Bytes{}; },
                             [&](int from) { return from == root ? mine : Bytes{}; });
  }
  const auto [extent, to_parent] = branch_under(root);
  if (is_root) {
    for (std::int64_t i = 1; i < size(); ++i) store(i, sent(ahead(i)));
  } else {
    m_transport.receive(slots(0, extent), rank_ahead(-to_parent));
    m_transport.end_round();
    load(mine, 0);
  }
  for (auto child = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(extent - 1)); child > 0;
       child /= 2)
    m_transport.send(slots(child, std::min(child, extent - child)), rank_ahead(child));
}

void Patterns::broadcast(int root, Bytes data) const {
  const auto [extent, to_parent] = branch_under(root);
  if (to_parent != 0) {
    m_transport.receive(data, rank_ahead(-to_parent));
    m_transport.end_round();
  }
  for (auto child = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(extent - 1)); child > 0;
       child /= 2)
    m_transport.send(data, rank_ahead(child));
}

}  // namespace Irida::Impl
