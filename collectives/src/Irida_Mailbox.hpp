#pragma once

// Messages that your own kernels pack and unpack; see docs/messages.md.

#include <Irida_Context.hpp>
#include <impl/neighbour/mailbox/Irida_MailRound.hpp>
#include <impl/runtime/Irida_Arguments.hpp>
#include <impl/runtime/Irida_Instance.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace Irida {

/// One message in each round, of up to `capacity` elements. `rank` is the other end.
struct Link {
  int rank;
  std::int64_t capacity;
};

namespace Impl {

class MailboxPlan;

std::shared_ptr<MailboxPlan> plan_mailbox(ContextState& state, std::span<const Link> links,
                                          std::string_view type, std::size_t element_bytes);

/// The calls of a round, in their order.
enum class MailStep { SendBegin, SendEnd, ReceiveBegin, ReceiveEnd };

struct MailAccess {
  MailTables tables;
  StatusPageHandle status_page;
};

// In these three, `plan` is null if the Mailbox was default-constructed.
MailAccess take_mail_step(MailboxPlan* plan, const Instance& instance, MailStep step);
bool mail_is_ready(MailboxPlan* plan);
const std::vector<Link>& mail_sources(const MailboxPlan* plan);

}  // namespace Impl

/// The messages that this rank sends in one round. Kernels capture it by value, and may use it
/// between the round's send_begin() and send_end(). None of its members blocks or throws.
template <class T, class MemorySpace = Kokkos::DefaultExecutionSpace::memory_space>
class Outbox {
 public:
  using view_type = Kokkos::View<T*, MemorySpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  Outbox() = default;
  /// For Irida's own use.
  explicit Outbox(const Impl::MailAccess& access)
      : m_tables(access.tables), m_status_page(access.status_page) {}

  /// \return The number of links. The host may call this too.
  KOKKOS_FUNCTION int size() const { return m_tables.link_count; }

  /// \param link its place in the list that the Mailbox was made with
  /// \return The rank that it goes to.
  KOKKOS_FUNCTION int rank(int link) const { return m_tables.links[link].rank; }

  /// \param link its place in the list that the Mailbox was made with
  /// \return Room for the link's capacity, with unspecified contents. It lies in the receiver's
  ///   memory if that is a peer, so write it with plain stores, and read it as little as you can.
  KOKKOS_FUNCTION view_type operator()(int link) const {
    const Impl::MailLink& to = m_tables.links[link];
    return view_type(reinterpret_cast<T*>(to.room_in(*m_tables.rounds + 1)),
                     static_cast<std::size_t>(to.capacity));
  }

  /// Says how many elements a link carries in this round; without that, it carries its capacity.
  /// \param link its place in the list that the Mailbox was made with
  /// \param count from 0 to the capacity. With any other, the link arrives empty, and both of its
  ///   ranks get an InvalidArgument, from receive_end() or from a later call or fence.
  KOKKOS_FUNCTION void set_count(int link, std::int64_t count) const {
    if (link >= 0 && link < size()) return m_tables.set_count(link, count);
    Impl::post_access_failure(
        m_status_page, {Impl::Activity::Mailbox, Impl::Fault::NoLink, 0,
                        static_cast<std::uint64_t>(size()), static_cast<std::uint64_t>(link), 0});
  }

 private:
  Impl::MailTables m_tables;
  Impl::StatusPageHandle m_status_page;
};

/// The messages that this rank has received in one round. Kernels capture it by value, and may use
/// it between the round's receive_begin() and receive_end(). None of its members blocks or throws.
template <class T, class MemorySpace = Kokkos::DefaultExecutionSpace::memory_space>
class Inbox {
 public:
  using view_type = Kokkos::View<const T*, MemorySpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  Inbox() = default;
  /// For Irida's own use.
  explicit Inbox(const Impl::MailAccess& access) : m_tables(access.tables) {}

  /// \return The number of sources. The host may call this too.
  KOKKOS_FUNCTION int size() const { return m_tables.source_count; }

  /// \param source its place in Mailbox::sources()
  /// \return The rank that it comes from.
  KOKKOS_FUNCTION int rank(int source) const { return m_tables.sources[source].rank; }

  /// \param source its place in Mailbox::sources()
  /// \return Its message, whose size is the count that the sender gave.
  KOKKOS_FUNCTION view_type operator()(int source) const {
    return view_type(reinterpret_cast<const T*>(m_tables.sources[source].room_in(*m_tables.rounds)),
                     static_cast<std::size_t>(m_tables.arrived(source)));
  }

 private:
  Impl::MailTables m_tables;
};

/// A plan for rounds of messages along fixed links. In each round every rank makes the four calls
/// below in their order, even if it only sends or only receives. They are ordered on `exec`. Each
/// throws InvalidArgument if there is no plan, or if it is not the next in the round; the right one
/// can then still be made.
///
/// Copies share one plan, which keeps its context alive. Destroying the last is not collective.
template <class T>
class Mailbox {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T> && alignof(T) <= 128,
                "Irida::Mailbox: the element type must be trivially copyable, not const, and "
                "aligned to at most 128 bytes");

 public:
  /// Has no plan until one is assigned.
  Mailbox() = default;

  /// Makes the plan. Collective: it fences, and blocks until all ranks have called it. It throws on
  /// all ranks or on none.
  /// \param ctx the context, whose heap holds the messages
  /// \param links whom this rank sends to. Several may go to one rank, or to this one.
  /// \throws InvalidArgument if a rank is out of range or a capacity is negative
  /// \throws Disagreement if the ranks' element types differ
  /// \throws OutOfMemory if the heap has no room for the messages
  /// \throws Timeout if a rank does not arrive
  template <class MemorySpace>
  Mailbox(const Context<MemorySpace>& ctx, std::span<const Link> links)
      : m_plan(Impl::plan_mailbox(ctx.impl_state(), links, Impl::name_of_type<T>, sizeof(T))) {}

  /// The same with a list in braces.
  template <class MemorySpace>
  Mailbox(const Context<MemorySpace>& ctx, std::initializer_list<Link> links)
      : Mailbox(ctx, std::span(links.begin(), links.size())) {}

  /// \return The links to this rank, each with its sender's rank. They are ordered by that, and
  ///   then as the sender listed them.
  const std::vector<Link>& sources() const { return Impl::mail_sources(m_plan.get()); }

  /// Starts a round. It launches nothing, and waits for no other rank.
  /// \param exec the instance that will run the kernels which pack
  /// \return What those kernels write to.
  /// \throws InvalidArgument if the last round has not ended. The neighbours are told.
  template <class ExecutionSpace>
  Outbox<T, typename ExecutionSpace::memory_space> send_begin(const ExecutionSpace& exec) const {
    return Outbox<T, typename ExecutionSpace::memory_space>(take(Impl::MailStep::SendBegin, exec));
  }

  /// Sends what the kernels before it have packed. It waits for no other rank, but blocks until
  /// `exec` is idle if a neighbour is not a peer and there is no progress thread.
  /// \param exec the instance that runs those kernels
  template <class ExecutionSpace>
  void send_end(const ExecutionSpace& exec) const {
    take(Impl::MailStep::SendEnd, exec);
  }

  /// Waits until the ranks that this one has links to or from have called send_end(). With a GPU's
  /// instance it returns at once if they are all peers, and the kernels after it wait.
  /// \param exec the instance that will run the kernels which unpack
  /// \return What those kernels read from.
  /// \throws Disagreement, Timeout if a neighbour has refused the round, or does not come. A GPU's
  ///   kernel reports that at the next call or Context::fence. The context is then broken.
  template <class ExecutionSpace>
  Inbox<T, typename ExecutionSpace::memory_space> receive_begin(const ExecutionSpace& exec) const {
    return Inbox<T, typename ExecutionSpace::memory_space>(
        take(Impl::MailStep::ReceiveBegin, exec));
  }

  /// Ends the round. It launches nothing, and waits for no other rank.
  /// \param exec the instance that runs the kernels which unpack
  /// \throws InvalidArgument also if a count has not fitted its link. The round has ended even so.
  template <class ExecutionSpace>
  void receive_end(const ExecutionSpace& exec) const {
    take(Impl::MailStep::ReceiveEnd, exec);
  }

  /// Whether receive_begin() would return at once; see Halo::ready().
  /// \throws InvalidArgument unless the last call was send_end()
  bool ready() const { return Impl::mail_is_ready(m_plan.get()); }

 private:
  template <class ExecutionSpace>
  Impl::MailAccess take(Impl::MailStep step, const ExecutionSpace& exec) const {
    Impl::require_access<ExecutionSpace>();
    return Impl::take_mail_step(m_plan.get(), Impl::instance_of(exec), step);
  }

  std::shared_ptr<Impl::MailboxPlan> m_plan;
};

}  // namespace Irida
