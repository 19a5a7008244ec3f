# Finds Kokkos, MPI and the optional libraries, and sets Irida_GPU_BACKEND to Cuda, HIP or nothing.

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
find_package(Threads REQUIRED)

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

# Sets `result` to the CBLAS header of the BLAS in `libraries`, if a program built from the two gets
# a product right. Otherwise it is empty, and Irida does not use that BLAS.
function(irida_find_cblas_header result libraries)
  set(name cblas.h)
  if(libraries MATCHES "mkl")
    set(name mkl_cblas.h)
  endif()
  set(hints "")
  foreach(library IN LISTS libraries)
    if(IS_ABSOLUTE "${library}")
      cmake_path(GET library PARENT_PATH directory)
      list(APPEND hints "${directory}/../include" "${directory}/../../include")
    endif()
  endforeach()
  find_path(Irida_CBLAS_INCLUDE_DIR ${name} HINTS ${hints} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES}
            PATH_SUFFIXES openblas blis flexiblas mkl)
  mark_as_advanced(Irida_CBLAS_INCLUDE_DIR)
  set(${result} "" PARENT_SCOPE)
  if(NOT Irida_CBLAS_INCLUDE_DIR)
    return()
  endif()

  set(program "#include <${name}>
    int main() {
      const float x[] = {2, 3};
      const double y[] = {4, 5};
      float xx = 0;
      double yy = 0;
      cblas_sgemm(CblasColMajor, CblasTrans, CblasNoTrans, 1, 1, 2, 1, x, 2, x, 2, 0, &xx, 1);
      cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, 1, 1, 2, 1, y, 2, y, 2, 0, &yy, 1);
      return xx == 13 && yy == 41 ? 0 : 1;
    }")
  set(CMAKE_REQUIRED_INCLUDES ${Irida_CBLAS_INCLUDE_DIR})
  set(CMAKE_REQUIRED_LIBRARIES ${libraries})
  set(CMAKE_REQUIRED_QUIET ON)
  # The answer is cached, so its name depends on what was asked.
  string(MD5 key "${Irida_CBLAS_INCLUDE_DIR};${libraries}")
  if(CMAKE_CROSSCOMPILING)
    include(CheckSourceCompiles)
    check_source_compiles(CXX "${program}" Irida_CBLAS_WORKS_${key})
  else()
    include(CheckSourceRuns)
    check_source_runs(CXX "${program}" Irida_CBLAS_WORKS_${key})
  endif()
  if(Irida_CBLAS_WORKS_${key})
    set(${result} "${Irida_CBLAS_INCLUDE_DIR}/${name}" PARENT_SCOPE)
  endif()
endfunction()

set(Irida_BLAS_FOUND OFF)
set(Irida_BLAS_LIBRARIES "")
set(Irida_CBLAS_HEADER "")
if(Irida_ENABLE_BLAS)
  block(PROPAGATE Irida_BLAS_FOUND Irida_BLAS_LIBRARIES Irida_CBLAS_HEADER)
    set(BLA_SIZEOF_INTEGER 4)
    find_package(BLAS QUIET)
    if(BLAS_FOUND)
      irida_find_cblas_header(Irida_CBLAS_HEADER "${BLAS_LIBRARIES};${BLAS_LINKER_FLAGS}")
    endif()
    if(Irida_CBLAS_HEADER)
      # The list is empty where the compiler links BLAS by itself, as Cray's does.
      set(Irida_BLAS_FOUND ON)
      set(Irida_BLAS_LIBRARIES ${BLAS_LIBRARIES} ${BLAS_LINKER_FLAGS})
    endif()
  endblock()
endif()

set(Irida_GPU_BLAS_TARGETS "")
if(Irida_GPU_BACKEND STREQUAL "Cuda" AND Irida_ENABLE_CUBLAS)
  find_package(CUDAToolkit 11.8 QUIET) # the first with FP8
  if(TARGET CUDA::cublas AND TARGET CUDA::cublasLt)
    set(Irida_GPU_BLAS_TARGETS CUDA::cublas CUDA::cublasLt)
  endif()
elseif(Irida_GPU_BACKEND STREQUAL "HIP" AND Irida_ENABLE_ROCBLAS)
  find_package(rocblas QUIET HINTS ${ROCBLAS_ROOT} $ENV{ROCBLAS_ROOT} $ENV{ROCM_PATH} /opt/rocm)
  if(TARGET roc::rocblas)
    set(Irida_GPU_BLAS_TARGETS roc::rocblas)
  endif()
endif()

set(Irida_KOKKOS_KERNELS_TARGET "")
if(Irida_ENABLE_KOKKOS_KERNELS)
  if(NOT TARGET Kokkos::kokkoskernels)
    find_package(KokkosKernels QUIET)
  endif()
  foreach(target KokkosKernels::all_libs Kokkos::kokkoskernels)
    if(TARGET ${target})
      set(Irida_KOKKOS_KERNELS_TARGET ${target})
    endif()
  endforeach()
endif()
message(STATUS "Irida: BLAS is '${Irida_BLAS_LIBRARIES}', its CBLAS header is '${Irida_CBLAS_HEADER}', "
               "the GPU's BLAS is '${Irida_GPU_BLAS_TARGETS}', Kokkos Kernels is '${Irida_KOKKOS_KERNELS_TARGET}'")
