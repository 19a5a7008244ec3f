# shellcheck shell=bash disable=SC2154  # common.sh sets the folders
# Configuring unit_test/gpu, which compiles Irida for GPUs on a machine without one.

kokkos_headers=$deps/kokkos/usr/include/kokkos

# configure_gpu NAME COMPILER KOKKOS_ARCH FLAGS [CMAKE_ARGUMENT...]: in build/gpu/NAME. FLAGS is a
# CMake list.
configure_gpu() {
  say "Configuring build/gpu/$1"
  cmake -S "$root/unit_test/gpu" -B "$root/build/gpu/$1" --log-level=WARNING -G "Unix Makefiles" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DIrida_ENABLE_WERROR=ON \
    "-DKokkos_DIR=$root/unit_test/gpu/kokkos" "-DCHECK_KOKKOS_HEADERS=$kokkos_headers" \
    "-DCMAKE_CXX_COMPILER=$2" "-DCHECK_ARCH=$3" "-DCHECK_FLAGS=$4" "${@:5}"
}

# configure_hip NAME TARGET KOKKOS_ARCH MORE_FLAGS [CMAKE_ARGUMENT...], for a TARGET such as gfx942.
configure_hip() {
  local rocm=$deps/rocm/usr flags bitcode wave_size=64
  bitcode=$(find "$rocm" -type d -name bitcode -print -quit)
  if [[ $2 == gfx1250 ]]; then
    # Debian's device libraries do not know it, so it borrows the version number of gfx1201.
    local libraries=$root/build/gpu/$1/bitcode
    mkdir -p "$libraries"
    ln -sf "$bitcode"/*.bc "$libraries"
    ln -sf oclc_isa_version_1201.bc "$libraries/oclc_isa_version_1250.bc"
    bitcode=$libraries wave_size=32
  fi
  flags="-xhip;--offload-arch=$2;--rocm-path=$rocm;-isystem$rocm/include;-D__HIP_PLATFORM_AMD__"
  flags+=";--rocm-device-lib-path=$bitcode"
  # HIP 6's headers still use a macro that clang 22 no longer defines.
  flags+=";-D__AMDGCN_WAVEFRONT_SIZE=$wave_size;-Wno-unused-command-line-argument"
  configure_gpu "$1" clang++-22 "$3" "$flags;$4" "${@:5}"
}

# configure_mi300a host|device [CMAKE_ARGUMENT...]: one of the compiler's two passes, in
# build/gpu/mi300a_host or mi300a_device. The device code stays unoptimised LLVM IR, since the
# instructions would be those of gfx942.
configure_mi300a() {
  configure_hip "mi300a_$1" gfx942 AMD_GFX942_APU \
    "--offload-$1-only;-S;-fgpu-rdc;-DDESUL_ATOMICS_ENABLE_HIP_SEPARABLE_COMPILATION" \
    "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG" "${@:2}"
}

# configure_cuda TARGET KOKKOS_ARCH MORE_FLAGS [CMAKE_ARGUMENT...], for a TARGET such as sm_90.
configure_cuda() {
  configure_gpu "$1" "$deps/kokkos/usr/bin/nvcc_wrapper" "$2" \
    "-arch=$1;-extended-lambda;--Werror=all-warnings;$3" "${@:4}"
}

# Sets `cuda` to the prefix of the toolkit, and fails if there is none.
find_cuda() {
  have nvcc || return 1
  cuda=$(nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p' | head -n 1)
  [[ -e $cuda/include/cuda_runtime_api.h ]]
}
