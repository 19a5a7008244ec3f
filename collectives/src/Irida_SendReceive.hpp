#pragma once

// Messages between two ranks, without a plan; see docs/messages.md.

#include <Irida_Context.hpp>
#include <impl/runtime/Irida_Arguments.hpp>
#include <impl/runtime/Irida_Instance.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <optional>
#include <string_view>
#include <type_traits>

namespace Irida {

namespace Impl {

/// A View to send or to receive, and the rank at the other end.
struct MessageView {
  StridedArray<max_view_rank> array;
  std::uint64_t type_hash;
  std::string_view type;
  LazyLabel label;
  int rank;
};

template <class View>
MessageView message_view(const View& view, int rank) {
  using Element = std::remove_const_t<typename View::value_type>;
  return {strided_array_of<max_view_rank>(view), type_hash<Element>, name_of_type<Element>,
          label_of(view), rank};
}

void exchange_messages(ContextState& state, const Instance& instance,
                       const std::optional<MessageView>& received,
                       const std::optional<MessageView>& sent);

}  // namespace Impl

/// Sends a View. The n-th message from one rank to another meets the n-th receive from that rank.
///
/// It is ordered on `exec`, after which the View may be changed. It waits for no rank but `to`, and
/// not for that if the message fits in the buffer. With a GPU's instance it returns at once if `to`
/// is a peer, and the kernel does any waiting. Otherwise it fences `exec`, unless there is a
/// progress thread.
/// \param exec the execution space instance, which must be able to access the View
/// \param ctx the context
/// \param view a View or a SymmetricView of any layout. The receiver's must have its element type
///   and its extents.
/// \param to any rank, this one included. With MPI_PROC_NULL the call does nothing.
/// \throws InvalidArgument if `to` is out of range, the View has no memory or too large an element,
///   or a message to this rank itself does not fit in the buffer. The receiver is told.
/// \throws Disagreement, Timeout if it has to wait, and the receiver expects another message, has
///   left or does not come. A GPU's kernel reports that at the next call or Context::fence. The
///   context is then broken.
template <class ExecutionSpace, class MemorySpace, class View>
void send(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const View& view, int to) {
  Impl::require_access<ExecutionSpace, typename View::memory_space>();
  Impl::exchange_messages(ctx.impl_state(), Impl::instance_of(exec), std::nullopt,
                          Impl::message_view(view, to));
}

/// Receives the next message from a rank. It is ordered on `exec`, and waits for that rank only.
/// With a GPU's instance it returns at once if `from` is a peer or there is a progress thread, and
/// otherwise it blocks.
/// \param exec,ctx as in send()
/// \param view where the message goes. It must have the element type and the extents of the
///   sender's, in any layout.
/// \param from any rank, this one included. With MPI_PROC_NULL the call does nothing.
/// \throws InvalidArgument, Disagreement, Timeout as send() does
template <class ExecutionSpace, class MemorySpace, class View>
void receive(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const View& view,
             int from) {
  Impl::require_access<ExecutionSpace, typename View::memory_space>();
  static_assert(!std::is_const_v<typename View::value_type>,
                "Irida::receive: the View must be writable");
  Impl::exchange_messages(ctx.impl_state(), Impl::instance_of(exec), Impl::message_view(view, from),
                          std::nullopt);
}

/// A receive() and a send() that proceed together, so that ranks in a ring cannot deadlock. It
/// blocks as they do, and the partners may use either form.
/// \param exec,ctx as in send()
/// \param out,from the View to fill, and the rank to receive from
/// \param in,to the View to send, and the rank to send it to
/// \throws InvalidArgument also if the two Views overlap
/// \throws Disagreement, Timeout as send() does
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void send_receive(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                  int from, const In& in, int to) {
  Impl::require_access<ExecutionSpace, typename Out::memory_space, typename In::memory_space>();
  static_assert(!std::is_const_v<typename Out::value_type>,
                "Irida::send_receive: `out` must be writable");
  Impl::exchange_messages(ctx.impl_state(), Impl::instance_of(exec), Impl::message_view(out, from),
                          Impl::message_view(in, to));
}

}  // namespace Irida
