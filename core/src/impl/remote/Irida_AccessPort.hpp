#pragma once

// A kernel's side of an access to a rank that is not a peer. Each function returns once the access
// is complete there. If it cannot be, the progress thread breaks the context, and it gives up.

#include <impl/mpi/Irida_Progress.hpp>
#include <impl/remote/Irida_AccessQueue.hpp>
#include <impl/remote/Irida_Inbox.hpp>

#include <cstdint>

// A call keeps the rare path's code out of every place where a user's kernel reaches a peer.
#define IRIDA_IMPL_NOINLINE_FUNCTION KOKKOS_FUNCTION __attribute__((noinline))

namespace Irida::Impl {

/// All that the kernels of one processor need. It lies in that processor's memory.
struct AccessPort {
  AccessQueue elements;
  AccessQueue copies;
  Inbox inbox;
  StatusPageHandle status_page;
  Progress* progress = nullptr;  ///< for host code

  /// A wait for another node calls this between its polls. On a CPU it does the progress thread's
  /// work, which saves waking that up.
  KOKKOS_FORCEINLINE_FUNCTION void help([[maybe_unused]] std::uint64_t polls) const {
    KOKKOS_IF_ON_HOST((if (progress != nullptr) progress->poll();))
    KOKKOS_IF_ON_DEVICE((if (is_time_to_help(polls)) inbox.run_overdue_job();))
  }

  KOKKOS_FORCEINLINE_FUNCTION bool is_time_to_help(std::uint64_t polls) const {
    return !Arch::on_device || (polls % 64 == 0 && inbox.page != nullptr);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool is_broken() const {
    return load_relaxed(pointer_here(status_page.header)->broken) != 0;
  }
};

template <class Port>
IRIDA_IMPL_NOINLINE_FUNCTION void call_help(const Port* port) {
  port->help(0);
}

/// AccessPort::help() for code that is inlined into a user's kernel. `port` may be null.
KOKKOS_FORCEINLINE_FUNCTION void help_other_nodes(const AccessPort* port, std::uint64_t polls) {
  if (port != nullptr && port->is_time_to_help(polls)) call_help(port);
}

/// Polls until arrived(polls) is true, and returns false if the context is broken instead. The
/// progress thread has time-outs of its own, which name the rank. So this one is twice as long.
template <class Arrived>
KOKKOS_FORCEINLINE_FUNCTION bool await_progress_thread(const StatusPageHandle& status_page,
                                                       const Arrived& arrived) {
  std::uint64_t polls = 0;
  IRIDA_IMPL_UNROLL(1)
  for (int time_outs = 0; time_outs < 2; ++time_outs) {
    const Outcome outcome =
        poll(status_page, [&] { return arrived(++polls); }, [] { return false; });
    if (outcome != Outcome::TimedOut) return outcome == Outcome::Arrived;
  }
  post_fatal_failure(status_page,
                     {Activity::Collective, Fault::ThreadStalled, status_page.index, 0, 0, 0});
  return false;
}

/// One thread's request: fill(ticket) writes it, and take(ticket) reads the answer.
///
/// The threads of a wavefront leave a loop together. If one kept its slot until then, another that
/// needs the slot would wait for ever. So all steps are in one loop, which a GPU's thread leaves
/// only in the round after its last.
template <class Fill, class Take, class Help>
KOKKOS_FORCEINLINE_FUNCTION bool make_request(const AccessPort& port, const AccessQueue& queue,
                                              const Fill& fill, const Take& take,
                                              const Help& help) {
  constexpr std::int64_t queued = 0, posted = 1, done = 2;
  if (port.is_broken()) return false;
  const AccessTicket ticket = AccessTicket::draw(queue);
  std::int64_t stage = queued;
  return await_progress_thread(port.status_page, [&](std::uint64_t polls) {
    stage = Arch::opaque(stage);
    if (stage == done) return true;
    if (stage == queued && ticket.has_turn()) {
      fill(ticket);
      ticket.post();
      stage = posted;
    }
    if (stage != posted) return false;
    help(polls);
    if (!ticket.is_answered()) return false;
    take(ticket);
    ticket.leave();
    stage = done;
    return !Arch::on_device;
  });
}

/// Returns the result of the access, or zeros. `how` is the second word of an Access.
template <class Port>
IRIDA_IMPL_NOINLINE_FUNCTION AccessValue request_access(const Port* port, std::uint64_t offset,
                                                        std::uint64_t how, AccessValue value) {
  AccessValue result{0, 0};
  make_request(
      *port, port->elements,
      [&](const AccessTicket& ticket) {
        auto* halves = reinterpret_cast<Vec128*>(&ticket.access());
        assign(halves[0], Vec128{offset, how});
        assign(halves[1], Vec128{value.first, value.second});
      },
      [&](const AccessTicket& ticket) { result = ticket.access().value; },
      [&](std::uint64_t polls) { port->help(polls); });
  return result;
}

/// The parts are passed as integers, which stay in registers.
KOKKOS_FORCEINLINE_FUNCTION AccessValue request_access(const AccessPort* port,
                                                       const Access& access) {
  static_assert(offsetof(Access, rank) == 8 && offsetof(Access, number) == 15);
  const std::uint64_t how =
      static_cast<std::uint32_t>(access.rank) | static_cast<std::uint64_t>(access.kind) << 32 |
      std::uint64_t{access.bytes} << 40 | std::uint64_t{access.operation} << 48 |
      static_cast<std::uint64_t>(access.number) << 56;
  return request_access(port, access.offset, how, access.value);
}

}  // namespace Irida::Impl
