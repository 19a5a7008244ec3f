# shellcheck shell=bash disable=SC2154  # common.sh sets the folders
# Compiling for GPUs on a machine without one. Debian's Kokkos ships the CUDA and HIP headers but is
# configured for OpenMP, so a few configuration headers in front of it switch the back end.

kokkos_headers=$deps/kokkos/usr/include/kokkos

# switch_backend FOLDER NAME MACRO...: NAME is CUDA or HIP.
switch_backend() {
  local folder=$1 name=$2 macro setup=$2
  shift 2
  if [[ $name == CUDA ]]; then setup=Cuda; fi
  mkdir -p "$folder/desul/atomics"
  {
    sed '/define KOKKOS_ENABLE_OPENMP$/d' "$kokkos_headers/KokkosCore_config.h"
    for macro in KOKKOS_ENABLE_SERIAL "KOKKOS_ENABLE_$name" "$@"; do echo "#define $macro"; done
  } | write_if_changed "$folder/KokkosCore_config.h"
  printf '#include <fwd/Kokkos_Fwd_%s.hpp>\n' SERIAL "$name" |
    write_if_changed "$folder/KokkosCore_Config_FwdBackend.hpp"
  printf '#include <decl/Kokkos_Declare_%s.hpp>\n' SERIAL "$name" |
    write_if_changed "$folder/KokkosCore_Config_DeclareBackend.hpp"
  printf '#include <setup/Kokkos_Setup_%s.hpp>\n' "$setup" |
    write_if_changed "$folder/KokkosCore_Config_SetupBackend.hpp"
  printf '#pragma once\n#define DESUL_ATOMICS_ENABLE_%s\n' "$name" |
    write_if_changed "$folder/desul/atomics/Config.hpp"
}

# set_common_flags FOLDER: sets `flags` to what both compilers take.
set_common_flags() {
  local word
  flags=(-std=c++20 -O3 -DNDEBUG -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
    "-I$root/include" "-I$root/core/src" "-I$root/collectives/src" "-I$root/gemm/src"
    "-I$root/unit_test" "-I$root/perf_test" -isystem "$1" -isystem "$kokkos_headers" -isystem "$deps/catch2/usr/include")
  for word in $(mpicxx -show); do
    if [[ $word == -I* ]]; then flags+=(-isystem "${word#-I}"); fi
  done
}

# set_hip_flags TARGET: sets `flags` for clang, for a TARGET such as gfx942.
set_hip_flags() {
  local folder=$root/build/gpu/$1/include bitcode
  switch_backend "$folder" HIP KOKKOS_ARCH_AMD_GPU "KOKKOS_ARCH_AMD_${1^^}"
  set_common_flags "$folder"
  bitcode=$(find "$deps/rocm" -type d -name bitcode -print -quit)
  # HIP 6's headers still use a macro that clang 22 no longer defines.
  flags+=(-x hip "--offload-arch=$1" "--rocm-path=$deps/rocm/usr" "--rocm-device-lib-path=$bitcode"
    -isystem "$deps/rocm/usr/include" -D__HIP_PLATFORM_AMD__ -D__AMDGCN_WAVEFRONT_SIZE=64
    -Wall -Wextra -Werror -Wno-unused-command-line-argument)
}

# Sets `flags` for nvcc.
set_cuda_flags() {
  local folder=$root/build/gpu/sm_90/include
  switch_backend "$folder" CUDA KOKKOS_ARCH_HOPPER KOKKOS_ARCH_HOPPER90
  set_common_flags "$folder"
  flags+=(-x cu -arch=sm_90 --extended-lambda -Werror all-warnings -Xcompiler "-Wall,-Wextra,-Werror")
}

# Sets `cuda` to the prefix of the toolkit, and fails if there is none.
find_cuda() {
  have nvcc || return 1
  cuda=$(nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p' | head -n 1)
  [[ -e $cuda/include/cuda_runtime_api.h ]]
}
