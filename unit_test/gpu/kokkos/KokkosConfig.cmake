# Stands in for the package of a Kokkos that was built for a GPU, which Debian does not have. It is
# enough to compile against. Debian's Kokkos ships the CUDA and HIP headers but is configured for
# OpenMP, so a few configuration headers in front of it switch the back end.
#
# CHECK_KOKKOS_HEADERS is Debian's include folder, CHECK_ARCH an architecture as Kokkos names it, and
# CHECK_FLAGS what the compiler needs to target it.

set(Kokkos_ARCH ${CHECK_ARCH})
block(PROPAGATE Kokkos_ENABLE_HIP Kokkos_ENABLE_CUDA)
  if(CHECK_ARCH MATCHES "^AMD_")
    set(backend HIP)
    set(setup HIP)
    set(family AMD_GPU)
  else()
    set(backend CUDA)
    set(setup Cuda)
    string(REGEX REPLACE "[0-9]+$" "" family ${CHECK_ARCH})
  endif()
  set(Kokkos_ENABLE_${backend} ON)

  set(folder "${CMAKE_BINARY_DIR}/kokkos")
  file(READ "${CHECK_KOKKOS_HEADERS}/KokkosCore_config.h" config)
  string(REPLACE "#define KOKKOS_ENABLE_OPENMP\n" "" config "${config}")
  foreach(macro ENABLE_SERIAL ENABLE_${backend} ARCH_${family} ARCH_${CHECK_ARCH})
    string(APPEND config "#define KOKKOS_${macro}\n")
  endforeach()
  # Kokkos does not know gfx1250, so its headers are told of the nearest GPU with waves of 32.
  if(CHECK_ARCH STREQUAL "AMD_GFX1250")
    string(APPEND config "#define KOKKOS_ARCH_AMD_GFX1201\n")
  endif()
  file(GENERATE OUTPUT "${folder}/KokkosCore_config.h" CONTENT "${config}")
  file(GENERATE OUTPUT "${folder}/KokkosCore_Config_FwdBackend.hpp"
       CONTENT "#include <fwd/Kokkos_Fwd_SERIAL.hpp>\n#include <fwd/Kokkos_Fwd_${backend}.hpp>\n")
  file(GENERATE OUTPUT "${folder}/KokkosCore_Config_DeclareBackend.hpp"
       CONTENT "#include <decl/Kokkos_Declare_SERIAL.hpp>\n#include <decl/Kokkos_Declare_${backend}.hpp>\n")
  file(GENERATE OUTPUT "${folder}/KokkosCore_Config_SetupBackend.hpp"
       CONTENT "#include <setup/Kokkos_Setup_${setup}.hpp>\n")
  file(GENERATE OUTPUT "${folder}/desul/atomics/Config.hpp"
       CONTENT "#pragma once\n#define DESUL_ATOMICS_ENABLE_${backend}\n")
  file(MAKE_DIRECTORY "${folder}")

  add_library(Kokkos::kokkos INTERFACE IMPORTED GLOBAL)
  target_include_directories(Kokkos::kokkos INTERFACE "${folder}" "${CHECK_KOKKOS_HEADERS}")
  target_compile_options(Kokkos::kokkos INTERFACE ${CHECK_FLAGS})
endblock()
