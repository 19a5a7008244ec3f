#include <impl/Irida_GemmScratch.hpp>

#include <impl/Irida_MatrixCopy.hpp>

namespace Irida::Impl {
namespace {

template <class Work>
void run_everywhere(const Instance& instance, const std::string& label, int teams,
                    const Work& work) {
  if (instance.is_gpu) return launch_on_gpu(instance, label, teams, AllWorkersKernel<Work>{work});
  instance.launch_on_host(label, teams,
                          [&](int team, int count) { work(Workers<false>{team, count}); });
}

template <class Bits>
struct CopyMatrix {
  Matrix to;
  Matrix from;

  template <bool Interleaved>
  KOKKOS_FUNCTION void operator()(Workers<Interleaved> workers) const {
    copy_matrix<Bits>(workers, to, [](int) { return 0; }, 1, from);
  }
};

struct ZeroVectors {
  Vec128* data;
  std::int64_t count;

  template <bool Interleaved>
  KOKKOS_FUNCTION void operator()(Workers<Interleaved> workers) const {
    for_each(workers, count, [&](std::int64_t i) { assign(data[i], Vec128{0, 0}); });
  }
};

}  // namespace

std::byte* GemmScratch::reserve(const OperationScope& scope, std::size_t bytes) {
  const bool on_gpu = scope.instance().is_gpu;
  const bool is_captured =
      on_gpu && scope.state().platform().gpu->is_capturing(scope.instance().stream);
  Buffer& buffer = on_gpu ? m_on_gpu : m_on_host;
  if (bytes > buffer.bytes) {
    if (is_captured) m_captured.push_back(buffer.owner);  // freeing it would wait for the GPU
    buffer = {};
    buffer = on_gpu ? Buffer::on_gpu(scope.state().platform().gpu, bytes) : Buffer::on_host(bytes);
  }
  if (is_captured && (m_captured.empty() || m_captured.back() != buffer.owner))
    m_captured.push_back(buffer.owner);
  return buffer.data(on_gpu);
}

const Kokkos::DefaultExecutionSpace& GemmScratch::second_instance(const OperationScope& scope) {
  if (!m_second) {
    const auto& exec = *scope.instance().gpu;
    m_second = Kokkos::Experimental::partition_space(exec, std::vector{1}).front();
  }
  return *m_second;
}

void copy_on(const Instance& instance, int teams, Precision precision, const Matrix& to,
             const Matrix& from) {
  static const std::string label = "Irida::gemm::copy";
  for_each_element_type([&]<class Types>(Types row) {
    // Only the width of an element matters to a copy.
    using Bits = UnitOfSize<sizeof(typename Types::Output)>;
    static_assert(sizeof(typename Types::Input) == sizeof(Bits), "A, B and C share a copy");
    if (row.precision == precision)
      run_everywhere(instance, label, teams, CopyMatrix<Bits>{to, from});
  });
}

void zero_on(const Instance& instance, int teams, std::byte* data, std::int64_t bytes) {
  static const std::string label = "Irida::gemm::zero";
  run_everywhere(
      instance, label, teams,
      ZeroVectors{reinterpret_cast<Vec128*>(data), divide_up<std::int64_t>(bytes, sizeof(Vec128))});
}

}  // namespace Irida::Impl
