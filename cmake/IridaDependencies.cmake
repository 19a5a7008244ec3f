# Finds Kokkos and MPI, and sets Irida_GPU_BACKEND to Cuda, HIP or nothing.

if(NOT TARGET Kokkos::kokkos)
  find_package(Kokkos REQUIRED)
endif()
# Kokkos's version file turns down another major version, so the range is checked here.
if(Kokkos_VERSION AND Kokkos_VERSION VERSION_LESS 4.5)
  message(FATAL_ERROR "Irida needs Kokkos 4.5 or later, and found ${Kokkos_VERSION} in "
                      "${Kokkos_DIR}. Set Kokkos_ROOT to a newer one.")
endif()

set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's removed C++ bindings")
find_package(MPI 3.0 REQUIRED COMPONENTS CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Irida runs on Linux only.")
endif()
foreach(backend SYCL OPENACC OPENMPTARGET)
  if(Kokkos_ENABLE_${backend})
    message(FATAL_ERROR "Irida supports Kokkos's host, CUDA and HIP back ends, not ${backend}.")
  endif()
endforeach()

set(Irida_GPU_BACKEND "")
if(Kokkos_ENABLE_CUDA)
  set(Irida_GPU_BACKEND Cuda)
elseif(Kokkos_ENABLE_HIP)
  set(Irida_GPU_BACKEND HIP)
endif()
