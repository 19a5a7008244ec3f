irida_add_headers(gemm src)
target_sources(
  irida
  PRIVATE src/Host/Irida_Blas.cpp
          src/Host/Irida_GemmKernels.cpp
          src/Host/Irida_KokkosKernels.cpp
          src/impl/Irida_BulkProduct.cpp
          src/impl/Irida_GemmChoices.cpp
          src/impl/Irida_GemmCosts.cpp
          src/impl/Irida_GemmDispatch.cpp
          src/impl/Irida_GemmValidation.cpp
          src/impl/blas/Irida_BlasCall.cpp
          src/impl/kernel/Irida_SplitK.cpp
          src/impl/scratch/Irida_GemmMemory.cpp
          src/impl/scratch/Irida_GemmScratch.cpp
          src/impl/scratch/Irida_OperandCopies.cpp)

if(Irida_GPU_BLAS_TARGETS)
  target_sources(irida PRIVATE src/${Irida_GPU_BACKEND}/Irida_VendorBlas.cpp)
  target_link_libraries(irida PRIVATE ${Irida_GPU_BLAS_TARGETS})
else()
  target_sources(irida PRIVATE src/impl/blas/Irida_NoGpuBlas.cpp)
endif()

set_property(SOURCE src/Host/Irida_Blas.cpp TARGET_DIRECTORY irida PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
if(Irida_BLAS_FOUND)
  # The installed package looks for these libraries again, on the machine that uses it.
  target_link_libraries(irida PRIVATE "$<BUILD_INTERFACE:${Irida_BLAS_LIBRARIES}>" $<INSTALL_INTERFACE:Irida::blas>)
  set_property(SOURCE src/Host/Irida_Blas.cpp src/Host/Irida_KokkosKernels.cpp TARGET_DIRECTORY irida
               APPEND PROPERTY COMPILE_DEFINITIONS IRIDA_HAS_BLAS)
  cmake_path(GET Irida_CBLAS_HEADER PARENT_PATH cblas_directory)
  cmake_path(GET Irida_CBLAS_HEADER FILENAME cblas_name)
  target_include_directories(irida SYSTEM PRIVATE ${cblas_directory})
  if(cblas_name STREQUAL "mkl_cblas.h")
    set_property(SOURCE src/Host/Irida_Blas.cpp TARGET_DIRECTORY irida APPEND PROPERTY COMPILE_DEFINITIONS IRIDA_HAS_MKL)
  endif()
endif()
if(Irida_KOKKOS_KERNELS_TARGET)
  target_link_libraries(irida PRIVATE ${Irida_KOKKOS_KERNELS_TARGET})
  set_property(SOURCE src/Host/Irida_KokkosKernels.cpp TARGET_DIRECTORY irida APPEND PROPERTY COMPILE_DEFINITIONS IRIDA_HAS_KOKKOS_KERNELS)
endif()

# wgmma needs sm_90a where Kokkos asks for sm_90, and nvcc_wrapper takes one architecture. So this
# file gets all of the library's flags but that one.
if(Irida_GPU_BACKEND STREQUAL "Cuda" AND (Kokkos_ARCH_HOPPER90 OR "HOPPER90" IN_LIST Kokkos_ARCH))
  add_library(irida_hopper OBJECT src/Cuda/Irida_HopperKernel.cpp)
  set_target_properties(irida_hopper PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(irida_hopper PRIVATE cxx_std_20)
  target_include_directories(irida_hopper PRIVATE $<TARGET_PROPERTY:irida,INCLUDE_DIRECTORIES>)
  target_include_directories(irida_hopper SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS}
                             $<TARGET_PROPERTY:Kokkos::kokkos,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(irida_hopper PRIVATE $<TARGET_PROPERTY:irida,COMPILE_DEFINITIONS>)
  # Every context would otherwise launch a kernel from this file, which no later GPU can run.
  target_compile_definitions(irida_hopper PRIVATE IRIDA_IMPL_LAUNCHES_WITHOUT_KOKKOS)
  set(architecture -gencode=arch=compute_90a,code=sm_90a)
  if("${Kokkos_CXX_COMPILER_ID};${KOKKOS_CXX_COMPILER_ID}" MATCHES "Clang")
    set(architecture --cuda-gpu-arch=sm_90a)
  endif()
  target_compile_options(irida_hopper PRIVATE ${architecture}
                         $<FILTER:$<TARGET_PROPERTY:irida,COMPILE_OPTIONS>,EXCLUDE,sm_90>)
  target_sources(irida PRIVATE $<TARGET_OBJECTS:irida_hopper>)
elseif(Irida_GPU_BACKEND)
  target_sources(irida PRIVATE src/${Irida_GPU_BACKEND}/Irida_GemmKernels.cpp)
endif()

# LLVM would keep the constants of a kernel's transfers in vector registers throughout. The AMD main
# loop needs those registers, and would spill.
if(Irida_GPU_BACKEND STREQUAL "HIP")
  set_property(SOURCE src/HIP/Irida_GemmKernels.cpp TARGET_DIRECTORY irida
               APPEND PROPERTY COMPILE_OPTIONS -mllvm -disable-machine-licm)
endif()
