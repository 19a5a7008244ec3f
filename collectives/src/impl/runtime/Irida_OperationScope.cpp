#include <impl/runtime/Irida_OperationScope.hpp>

#include <impl/util/Irida_Text.hpp>

#include <utility>

namespace Irida::Impl {

void refuse_agreement(Communicator& comm, const std::string& function, const std::string& reason) {
  try {
    comm.agree(0, function, [&](std::string& description) {
      append(description, "a call that it refused (", reason, ')');
    });
  } catch (const Disagreement&) {
    return;  // the caller throws the reason, which says more
  }
}

namespace {

CallSequence::RefuseByMpi refusal_of_collectives(const ContextState& state) {
  if (state.all_are_peers()) return {};
  return [&comm = state.communicator()](const std::string& function, const std::string& reason) {
    refuse_agreement(comm, function, reason);
  };
}

}  // namespace

RuntimeState::RuntimeState(const ContextState& state)
    : collectives(std::make_shared<CallSequence>(state.status(), refusal_of_collectives(state))),
      stream_order(state.platform()) {
  const HeapKind kind = state.platform().kind;
  Workspace blank = workspace_among_peers(state);
  workspace = among_peers =
      fit_workspace(blank, kind, state.workspace(), state.peers().max_channels);
  if (state.all_are_peers()) return;
  blank.peers = state.peer_table();
  blank.rank = state.rank();
  workspace = lay_out_workspace(blank, kind, 1,
                                static_cast<std::int64_t>(state.settings().workspace_bytes));
}

RuntimeState& RuntimeState::of(ContextState& state) {
  return state.extension<RuntimeState>();
}

OperationScope::OperationScope(ContextState& state, const Instance& instance,
                               const std::string& function,
                               const std::shared_ptr<CallSequence>* calls)
    : m_state(state),
      m_runtime(RuntimeState::of(state)),
      m_instance(instance),
      m_function(function),
      m_calls(calls != nullptr ? *calls : m_runtime.collectives) {
  if (!m_calls->uses_mpi()) {
    state.throw_if_broken();
    return;
  }
  m_mpi_use.emplace(function);
  state.abandon_if_broken();
}

void OperationScope::validate(FunctionRef<void()> check, bool refuses) {
  try {
    // Kokkos lets an MI300A's host access device memory. But that need not hold for a peer's
    // memory, and the protocols on a device heap are those of a GPU.
    const HeapKind out_of_reach = m_instance.is_gpu ? HeapKind::Host : HeapKind::Device;
    if (m_instance.exists && m_state.platform().kind == out_of_reach)
      reject(
          "the execution space cannot access the context's heap; use a context in its memory "
          "space");
    check();
  } catch (const std::exception&) {
    const std::string reason = encode_error();
    if (refuses) {
      refuse_interrupted_call();
      calls().refuse(m_function, reason.substr(1));
      if (m_second_calls) m_second_calls->refuse(m_function, reason.substr(1));
    }
    // A failed DeviceContext call came first, and may be the cause.
    if (!m_state.is_broken()) m_state.check();
    throw_encoded(text(m_function, " on rank ", m_state.rank(), ": "), reason);
  }
}

void OperationScope::resume_or_interrupt(std::uint64_t arguments_hash,
                                         FunctionRef<std::uint64_t()> hash_inputs) {
  if (m_runtime.is_nested) return;
  const std::uint64_t fingerprint = hash_combine(arguments_hash, hash_inputs());
  std::optional<InterruptedCall>& interrupted = m_runtime.interrupted;
  if (interrupted && interrupted->fingerprint != fingerprint) refuse_interrupted_call();
  interrupted.reset();
  try {
    m_state.check();
  } catch (const Error&) {
    interrupted = InterruptedCall{{m_calls, m_second_calls}, m_function, fingerprint};
    throw;
  }
}

void OperationScope::refuse_interrupted_call() {
  const std::optional<InterruptedCall> call = std::exchange(m_runtime.interrupted, std::nullopt);
  if (!call) return;
  for (const std::weak_ptr<CallSequence>& calls : call->sequences) {
    if (const std::shared_ptr<CallSequence> sequence = calls.lock())
      sequence->refuse(
          call->function,
          "it reported a failed DeviceContext call, and was not made again with the same data");
  }
}

void OperationScope::throw_failure_of_progress_thread() const {
  m_state.communicator().progress().await_poll();
  m_state.abandon_if_broken();
}

std::uint64_t OperationScope::hash_contents(const StridedArray<max_view_rank>& array) const {
  GpuRuntime* gpu = m_instance.is_gpu ? m_state.platform().gpu.get() : nullptr;
  if (array.size() == 0 || (gpu != nullptr && gpu->is_capturing(m_instance.stream))) return 0;
  fence();
  const std::byte* data = array.data;
  Buffer copy;
  if (gpu != nullptr) {
    copy = Buffer::on_host(static_cast<std::size_t>(array.span_bytes()));
    gpu->download(copy.data(false), data, copy.bytes);
    data = copy.data(false);
  }
  std::uint64_t hash = 0;
  const Order order = array.natural_order();
  for (std::int64_t number = 0; number < array.size();) {
    const StridedRow row = array.row_at(number, order);
    for (std::int64_t i = 0; i < row.length; ++i) {
      const auto* element = reinterpret_cast<const char*>(data + row.offset + i * row.stride);
      hash = hash_combine(hash, hash_of({element, static_cast<std::size_t>(array.element_bytes)}));
    }
    number += row.length;
  }
  return hash;
}

void OperationScope::run_nested(FunctionRef<void()> operations) {
  m_runtime.is_nested = true;
  m_holding.unlock();
  try {
    operations();
  } catch (...) {
    m_runtime.is_nested = false;
    throw;
  }
  m_holding.lock();
  m_runtime.is_nested = false;
}

}  // namespace Irida::Impl
