#pragma once

// The one place outside the back ends' folders that chooses between them.
//
// Irida_Arch.hpp defines Impl::Arch for the processor that this compiler pass targets. A GPU build
// compiles each file for the host and for the device, with a different Arch each time, so neither
// the layout of a type nor the template arguments of a kernel may depend on it.
//
// Irida_Spaces.hpp defines the HeapBackend and ExecutionBackend of Kokkos's spaces.
// Irida_Concepts.hpp says what all three must offer.

#include <Kokkos_Core.hpp>

#if defined(KOKKOS_ENABLE_CUDA) && defined(__CUDA_ARCH__)
#include <Cuda/Irida_Arch.hpp>
#elif defined(KOKKOS_ENABLE_HIP) && defined(__HIP_DEVICE_COMPILE__)
#include <HIP/Irida_Arch.hpp>
#else
#include <Host/Irida_Arch.hpp>
#endif

#include <Host/Irida_Spaces.hpp>
#if defined(KOKKOS_ENABLE_CUDA)
#include <Cuda/Irida_Spaces.hpp>
#elif defined(KOKKOS_ENABLE_HIP)
#include <HIP/Irida_Spaces.hpp>
#endif
