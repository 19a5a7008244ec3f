#pragma once

// The one place outside the back ends' folders that chooses between them.
//
// Irida_Arch.hpp defines Impl::Arch for the processor that this compiler pass targets, so a GPU
// build has two: no type may depend on it. Irida_Spaces.hpp ties Kokkos's spaces to a run time.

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
