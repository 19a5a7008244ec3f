#include <impl/Irida_MpiStage.hpp>

#include <Host/Irida_Runtime.hpp>
#include <impl/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace Irida::Impl {

/// Host memory for what is sent and what is received, which the GPU can reach too.
class MpiBuffers {
 public:
  MpiBuffers(const ContextState& state, std::size_t each)
      : counts(3 * static_cast<std::size_t>(state.size())),
        peers(static_cast<std::size_t>(state.size())),
        m_gpu(state.platform().gpu),
        m_memory(SharedMemory::create(2 * each)),
        m_each(static_cast<std::int64_t>(each)) {
    m_memory.reserve(0, 2 * each, state.peers().node->size());
    if (m_gpu) m_on_gpu = m_gpu->pin(m_memory.data(), 2 * each);
  }
  MpiBuffers(const MpiBuffers&) = delete;
  MpiBuffers& operator=(const MpiBuffers&) = delete;
  ~MpiBuffers() {
    if (m_gpu) m_gpu->unpin(m_memory.data());
  }

  std::int64_t bytes() const { return m_each; }
  std::byte* send() const { return m_memory.data(); }
  std::byte* receive() const { return send() + m_each; }
  std::byte* on_gpu(const std::byte* address) const { return m_on_gpu + (address - send()); }

  std::vector<int> counts;  ///< for MPI_Ialltoallv
  std::vector<Peer> peers;  ///< for combine()

 private:
  std::shared_ptr<GpuRuntime> m_gpu;
  SharedMemory m_memory;
  std::int64_t m_each;
  std::byte* m_on_gpu = nullptr;
};

namespace {

struct PackKernel {
  Operand<max_view_rank> operand;
  Order order;
  Piece piece;
  std::byte* packed;
  bool pack;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    copy_piece(all_workers_of(team), operand, order, piece, packed, pack);
  }
};

/// Runs a plan tile by tile. In the buffers, the tiles of consecutive blocks are `pitch` apart.
template <class PlanType>
class Stage {
 public:
  Stage(Call& call, const PlanType& plan)
      : m_call(call), m_plan(plan), m_comm(call.state().communicator()), m_size(m_comm.size()) {
    std::shared_ptr<MpiBuffers>& buffers = call.shared().mpi_buffers;
    if (!buffers) {
      constexpr std::size_t enough = std::size_t{4} << 20;
      const std::size_t each = round_down(
          std::min(enough, call.state().settings().workspace_bytes / 2), Heap::max_alignment);
      std::shared_ptr<MpiBuffers> made;
      m_comm.fail_together(call.function(),
                           [&] { made = std::make_shared<MpiBuffers>(call.state(), each); });
      buffers = made;
    }
    m_buffers = buffers;
  }

  /// exchange(first, length) moves one tile from send() to receive().
  template <class Exchange>
  void run(const Exchange& exchange) {
    const Pattern pattern = m_plan.pattern;
    const std::int64_t per_rank = m_buffers->bytes() / m_size / m_plan.element_bytes;
    if (per_rank == 0) {
      throw InvalidArgument(text(m_call.function(), ": elements of ", m_plan.element_bytes,
                                 " bytes from ", m_size, " ranks do not fit in the ",
                                 format_bytes(m_buffers->bytes()),
                                 " that go through MPI at a time"));
    }
    const std::int64_t tile = pattern.split_in || pattern.split_out ? per_rank : per_rank * m_size;
    for (std::int64_t first = 0; first < m_plan.count; first += tile) {
      const std::int64_t length = std::min(tile, m_plan.count - first);
      const std::int64_t pitch = length * m_plan.element_bytes;
      for (int b = 0; m_plan.in.present && b < (pattern.split_in ? m_size : 1); ++b) {
        copy(m_plan.in, m_plan.in_piece(b, first, length), send() + b * pitch, true);
      }
      fence();
      exchange(first, length);
      for (int b = 0; m_plan.out.present && b < (pattern.split_out ? m_size : 1); ++b) {
        copy(m_plan.out, m_plan.out_piece(b, first, length), receive() + b * pitch, false);
      }
    }
    fence();
  }

  std::byte* send() const { return m_buffers->send(); }
  std::byte* receive() const { return m_buffers->receive(); }
  MpiBuffers& buffers() const { return *m_buffers; }

  /// Calls an MPI function with these arguments, the communicator and a request, and waits.
  template <class Function, class... Arguments>
  void mpi(Function function, Arguments... arguments) const {
    m_comm.complete(m_call.function(), m_buffers, [&](MPI_Request* request) {
      return function(arguments..., m_comm.handle(), request);
    });
  }

 private:
  void fence() const { m_call.instance().fence(m_call.instance().exec); }

  void copy(const Operand<max_view_rank>& operand, const Piece& piece, std::byte* packed,
            bool pack) const {
    if (!m_call.instance().is_gpu) {
      copy_piece(Workers<false>{0, 1}, operand, m_plan.order, piece, packed, pack);
      return;
    }
    constexpr int teams = 16;  // enough to fill the link to the host
    launch_on_gpu(m_call.instance().exec, "Irida::mpi_stage::copy", teams,
                  PackKernel{operand, m_plan.order, piece, m_buffers->on_gpu(packed), pack});
  }

  Call& m_call;
  const PlanType& m_plan;
  Communicator& m_comm;
  int m_size;
  std::shared_ptr<MpiBuffers> m_buffers;
};

void reduce_tile(const Stage<CallPlan>& stage, const CallPlan& plan, const AnyCombiner& combiner,
                 int rank, int size, std::int64_t length) {
  const bool scatters = plan.pattern.split_in;
  const std::int64_t share = scatters ? length : divide_up<std::int64_t>(length, size);
  const auto bytes = static_cast<int>(share * plan.element_bytes);
  stage.mpi(MPI_Ialltoall, stage.send(), bytes, MPI_BYTE, stage.receive(), bytes, MPI_BYTE);

  std::vector<Peer>& peers = stage.buffers().peers;
  for (int r = 0; r < size; ++r) {
    peers[static_cast<std::size_t>(r)] = {stage.receive() + std::int64_t{r} * bytes,
                                          scatters ? stage.receive() : stage.send(), 0};
  }
  combiner.run(combiner.op, peers.data(), size,
               scatters ? length : std::clamp<std::int64_t>(length - rank * share, 0, share));

  if (plan.pattern.to_root) {
    stage.mpi(MPI_Igather, stage.send(), bytes, MPI_BYTE, stage.receive(), bytes, MPI_BYTE,
              plan.root);
  } else if (!scatters) {
    stage.mpi(MPI_Iallgather, stage.send(), bytes, MPI_BYTE, stage.receive(), bytes, MPI_BYTE);
  }
}

}  // namespace

void agree_through_mpi(Call& call) {
  call.instance().fence(call.instance().exec);
  Communicator& comm = call.state().communicator();
  CallPlan& plan = call.plan();
  call.agree_through_mpi(plan.call.signature, call.description());
  if (call.request().in.rank() > 1 &&
      !comm.agree(static_cast<std::uint64_t>(plan.order), call.function())) {
    plan.order = Order::LastFastest;
  }
}

void run_through_mpi(Call& call, const CallPlan& plan, const AnyCombiner& combiner) {
  Stage stage(call, plan);
  const int rank = call.state().rank();
  stage.run([&](std::int64_t, std::int64_t length) {
    const auto bytes = static_cast<int>(length * plan.element_bytes);
    std::byte* send = stage.send();
    std::byte* receive = stage.receive();
    switch (call.request().collective) {
      case Collective::AllGather:
        return stage.mpi(MPI_Iallgather, send, bytes, MPI_BYTE, receive, bytes, MPI_BYTE);
      case Collective::AllToAll:
        return stage.mpi(MPI_Ialltoall, send, bytes, MPI_BYTE, receive, bytes, MPI_BYTE);
      case Collective::Gather:
        return stage.mpi(MPI_Igather, send, bytes, MPI_BYTE, receive, bytes, MPI_BYTE, plan.root);
      case Collective::Scatter:
        return stage.mpi(MPI_Iscatter, send, bytes, MPI_BYTE, receive, bytes, MPI_BYTE, plan.root);
      case Collective::Broadcast:
        return stage.mpi(MPI_Ibcast, rank == plan.root ? send : receive, bytes, MPI_BYTE,
                         plan.root);
      default:
        return reduce_tile(stage, plan, combiner, rank, call.state().size(), length);
    }
  });
}

void run_through_mpi(Call& call, const HostRaggedPlan& plan) {
  Stage stage(call, plan);
  const int size = call.state().size();
  int* sent = stage.buffers().counts.data();
  int* received = sent + size;
  int* starts = received + size;
  stage.run([&](std::int64_t first, std::int64_t length) {
    for (int r = 0; r < size; ++r) {
      sent[r] = static_cast<int>(plan.in_piece(r, first, length).length * plan.element_bytes);
      received[r] = static_cast<int>(plan.out_piece(r, first, length).length * plan.element_bytes);
      starts[r] = static_cast<int>(r * length * plan.element_bytes);
    }
    stage.mpi(MPI_Ialltoallv, stage.send(), sent, starts, MPI_BYTE, stage.receive(), received,
              starts, MPI_BYTE);
  });
}

}  // namespace Irida::Impl
