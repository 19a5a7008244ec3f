#include <impl/remote/Irida_RemoteAccess.hpp>

#include <thread>

namespace Irida::Impl {
namespace {

/// The base-2 logarithms of the numbers of slots in the queues of a processor.
struct QueueShifts {
  int elements;
  int copies;
};
constexpr QueueShifts host_queues{.elements = 8, .copies = 3};
constexpr QueueShifts gpu_queues{.elements = 12, .copies = 5};

}  // namespace

RemoteAccess::RemoteAccess(ContextState& state) : m_state(state), m_client(state), m_server(state) {
  Progress::reset(*this);
  const auto make_port = [&](const std::shared_ptr<GpuRuntime>& gpu, QueueShifts shifts) {
    return AccessPort{.elements = m_client.add_queue(gpu, shifts.elements, false),
                      .copies = m_client.add_queue(gpu, shifts.copies, true),
                      .inbox = m_server.inbox(),
                      .status_page = state.status_page(),
                      .progress = &state.communicator().progress()};
  };
  m_host_port = make_port(nullptr, host_queues);
  if (const std::shared_ptr<GpuRuntime>& gpu = state.platform().gpu) {
    const AccessPort port = make_port(gpu, gpu_queues);
    m_gpu_port = Buffer::on_gpu(gpu, sizeof(port));
    gpu->upload(m_gpu_port.data(true), &port, sizeof(port));
  }
}

RemoteAccess::~RemoteAccess() {
  m_state.communicator().progress().recall(*this);
}

HostDevicePointer<const AccessPort> RemoteAccess::port() const {
  return {&m_host_port, reinterpret_cast<const AccessPort*>(m_gpu_port.data(true))};
}

Task::State RemoteAccess::advance(bool /*is_awaited*/) {
  // If only the communicator has been abandoned, the client throws at the next request.
  const bool has_failed = m_state.spread_failure();
  if (m_state.is_broken()) return State::Idle;
  try {
    const bool client_works = m_client.advance();
    const bool server_works = !has_failed && m_server.advance(true);
    return client_works || server_works ? State::Working : State::Idle;
  } catch (...) {
    m_state.break_in_background(0);
    return State::Idle;
  }
}

void RemoteAccess::shut_down() noexcept {
  try {
    while (!m_state.spread_failure() && m_server.advance(false)) std::this_thread::yield();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the rank that asked reports it
  }
  m_client.shut_down();
  m_server.shut_down();
}

}  // namespace Irida::Impl
