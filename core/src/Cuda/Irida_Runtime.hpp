#pragma once

#include <impl/backend/Irida_Platform.hpp>

#include <memory>

namespace Irida::Impl {

std::shared_ptr<GpuRuntime> make_cuda_runtime(int device);

}  // namespace Irida::Impl
