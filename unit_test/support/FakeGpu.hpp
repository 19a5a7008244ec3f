#pragma once

#include <HIP/Irida_Tuning.hpp>
#include <Irida_Error.hpp>
#include <impl/backend/Irida_Platform.hpp>
#include <impl/mpi/Irida_Environment.hpp>
#include <impl/os/Irida_SharedMemory.hpp>
#include <impl/remote/Irida_Inbox.hpp>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace Test {

/// A GPU run time on shared memory, under which the logic that CUDA and HIP share runs on a CPU.
class FakeGpu final : public Irida::Impl::GpuRuntime {
  using SharedMemory = Irida::Impl::SharedMemory;
  using WorkState = Irida::Impl::WorkState;

 public:
  explicit FakeGpu(int device) {
    std::snprintf(description.bus_id.data(), description.bus_id.size(), "fake:%d", device);
    description.compute_units = 12;
    description.visible_devices = 64;
  }

  Irida::Impl::GpuInfo description;
  bool linked_with_atomics = true;
  bool pins_elsewhere = false;
  std::string failing_call;
  int pinned = 0;
  std::vector<std::string> stream_calls;
  std::map<std::byte*, SharedMemory> allocated;
  std::map<std::byte*, SharedMemory> opened;
  std::set<std::byte*> fine_grained;
  bool has_events = false;
  std::atomic<bool> is_full = false;  ///< the inbox's kernel never starts
  std::function<void()> on_synchronize = [] {};

  Irida::Impl::GpuInfo info() override {
    fail_if_asked("info");
    return description;
  }
  const Irida::Impl::Tuning& tuning() const override { return Irida::Impl::hip_tuning; }
  bool has_atomics_on(const Irida::Impl::GpuInfo&) override { return linked_with_atomics; }

  std::byte* allocate(std::size_t bytes) override {
    fail_if_asked("allocate");
    SharedMemory memory = SharedMemory::create(bytes);
    std::memset(memory.data(), 0xEE, bytes);
    m_last_bytes = bytes;
    return allocated.emplace(memory.data(), std::move(memory)).first->first;
  }
  std::byte* allocate_fine_grained(std::size_t bytes) override {
    fail_if_asked("allocate_fine_grained");
    return *fine_grained.insert(allocate(bytes)).first;
  }
  void require_fine_grained(std::byte*) override { fail_if_asked("require_fine_grained"); }
  void deallocate(std::byte* memory) noexcept override {
    allocated.erase(memory);
    fine_grained.erase(memory);
  }

  Irida::Impl::MemoryHandle share(std::byte* memory) override {
    fail_if_asked("share");
    return allocated.at(memory).handle();
  }
  std::byte* open(const Irida::Impl::MemoryHandle& handle) override {
    fail_if_asked("open");
    SharedMemory memory = SharedMemory::open(handle, m_last_bytes);
    return opened.emplace(memory.data(), std::move(memory)).first->first;
  }
  void close(std::byte* memory) noexcept override { opened.erase(memory); }

  std::byte* pin(std::byte* memory, std::size_t) override {
    fail_if_asked("pin");
    ++pinned;
    return pins_elsewhere ? memory + 1 : memory;
  }
  void unpin(std::byte*) noexcept override { --pinned; }

  void zero(std::byte* memory, std::size_t bytes) override {
    fail_if_asked("zero");
    std::memset(memory, 0, bytes);
  }
  void upload(std::byte* to, const void* from, std::size_t bytes) override {
    fail_if_asked("upload");
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const std::byte* from, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void synchronize() noexcept override { on_synchronize(); }
  WorkState query_stream(void*) noexcept override { return WorkState::Finished; }
  WorkState query_event() noexcept override { return WorkState::Finished; }

  /// A stream here is the address of its name.
  bool is_capturing(void* stream) override { return name_of(stream) == "capturing"; }
  void record_event(void* stream) override {
    has_events = true;
    stream_calls.push_back("record " + name_of(stream));
  }
  void wait_event(void* stream) override { stream_calls.push_back("wait " + name_of(stream)); }
  void order_streams(void* leader, void* follower) override {
    stream_calls.push_back("order " + name_of(leader) + " " + name_of(follower));
  }
  void destroy_events() noexcept override { has_events = false; }

  void serve_inbox(const Irida::Impl::Inbox& inbox, std::uint64_t launch) override {
    if (!is_full) inbox.serve(Irida::Impl::SingleThread{}, 0, launch);
  }
  void close_inbox() noexcept override {}

 private:
  static const std::string& name_of(void* stream) {
    return *static_cast<const std::string*>(stream);
  }

  void fail_if_asked(const std::string& call) const {
    if (call == failing_call) throw Irida::Error(call + " failed on purpose");
  }

  std::size_t m_last_bytes = 0;  ///< peers open segments of the size that they have just allocated
};

}  // namespace Test
