#pragma once

// A GPU's workgroup on one host thread, with a fiber for each of its threads. A wave runs as far as
// it can before the next starts, and the order of the waves changes at every barrier, so code that
// lacks a barrier gives wrong results.

#include <support/Arena.hpp>

#include <ucontext.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace Test {

class Workgroup {
 public:
  static constexpr int wave_size = 64;

  /// Runs body() on every thread. Throws if the waves do not take the same number of barriers, or a
  /// wave's lanes diverge.
  static void run(int threads, const std::function<void()>& body) {
    Workgroup group(threads, body);
    current = &group;
    std::vector<int> waves(static_cast<std::size_t>(threads / wave_size));
    std::iota(waves.begin(), waves.end(), 0);
    Random random(12);
    for (Stop stop = Stop::Barrier; stop == Stop::Barrier;) {
      std::ranges::shuffle(waves, random);
      stop = group.run_wave(waves[0]);
      for (std::size_t w = 1; w < waves.size(); ++w) {
        if (group.run_wave(waves[w]) != stop) throw std::logic_error("a wave missed a barrier");
      }
    }
  }

  static int thread() { return current->m_thread; }
  static int threads() { return static_cast<int>(current->m_fibers.size()); }
  static void barrier() { current->pause(Stop::Barrier); }
  /// Returns once all lanes of the wave have come here.
  static void meet_wave() { current->pause(Stop::Wave); }

 private:
  enum class Stop { Wave, Barrier, End };
  static constexpr std::size_t stack_bytes = 64 << 10;
  static inline Workgroup* current = nullptr;

  Workgroup(int threads, const std::function<void()>& body)
      : m_body(body),
        m_fibers(static_cast<std::size_t>(threads)),
        m_stacks(std::make_unique_for_overwrite<std::byte[]>(m_fibers.size() * stack_bytes)) {
    for (std::size_t t = 0; t < m_fibers.size(); ++t)
      prepare(m_fibers[t], &m_stacks[t * stack_bytes]);
  }

  static void prepare(ucontext_t& fiber, std::byte* stack) {
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, stack_bytes};
    makecontext(
        &fiber,
        [] {
          current->m_body();
          current->pause(Stop::End);
        },
        0);
  }

  void pause(Stop stop) {
    m_stop = stop;
    swapcontext(&m_fibers[static_cast<std::size_t>(m_thread)], &m_scheduler);
  }

  Stop run_wave(int wave) {
    for (;;) {
      Stop first{};
      for (int lane = 0; lane < wave_size; ++lane) {
        m_thread = wave * wave_size + lane;
        swapcontext(&m_scheduler, &m_fibers[static_cast<std::size_t>(m_thread)]);
        if (lane == 0) first = m_stop;
        if (m_stop != first) throw std::logic_error("the lanes of a wave diverged");
      }
      if (first != Stop::Wave) return first;
    }
  }

  const std::function<void()>& m_body;
  std::vector<ucontext_t> m_fibers;
  std::unique_ptr<std::byte[]> m_stacks;
  ucontext_t m_scheduler{};
  int m_thread = 0;
  Stop m_stop = Stop::End;
};

struct EmulatedTeam {
  void team_barrier() const { Workgroup::barrier(); }
};

inline Irida::Impl::Workers<true> workers_of(const EmulatedTeam&) {
  return {Workgroup::thread(), Workgroup::threads()};
}

}  // namespace Test
