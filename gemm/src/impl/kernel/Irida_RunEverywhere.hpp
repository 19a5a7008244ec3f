#pragma once

#include <impl/runtime/Irida_Instance.hpp>

#include <string>

namespace Irida::Impl {

/// Launches `teams` teams on the instance, whose threads all call work(workers).
template <class Work>
void run_everywhere(const Instance& instance, const std::string& label, int teams,
                    const Work& work) {
  if (instance.is_gpu) return launch_on_gpu(instance, label, teams, AllWorkersKernel<Work>{work});
  instance.launch_on_host(label, teams,
                          [&](int team, int count) { work(Workers<false>{team, count}); });
}

}  // namespace Irida::Impl
