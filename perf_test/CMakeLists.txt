find_package(nlohmann_json 3.9 REQUIRED) # the first with ordered_json

# Timing and reports, which all benchmarks share.
add_library(irida_perf_support OBJECT support/Harness.cpp support/Report.cpp)
target_link_libraries(irida_perf_support PUBLIC Irida::irida irida_cli PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(irida_perf_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
irida_set_warnings(irida_perf_support)

# The MPI versions of exchanges that more than one benchmark times.
add_library(irida_perf_mpi OBJECT support/MpiMigration.cpp support/MpiTranspose.cpp)
target_link_libraries(irida_perf_mpi PRIVATE irida_perf_support)
irida_set_warnings(irida_perf_mpi)

file(GLOB calls CONFIGURE_DEPENDS collectives/calls/*.cpp)
irida_add_program(irida_perf_collectives collectives/main.cpp ${calls} collectives/CopyBaseline.cpp
                  collectives/Data.cpp collectives/MpiBaseline.cpp)
irida_add_program(irida_perf_remote_access remote_access/main.cpp remote_access/MpiWindow.cpp)
irida_add_program(irida_perf_gemm gemm/main.cpp gemm/Shapes.cpp)
irida_add_program(irida_perf_halo halo/main.cpp)
irida_add_program(irida_perf_neighbours neighbours/main.cpp neighbours/Mail.cpp neighbours/Particles.cpp
                  neighbours/Shifts.cpp neighbours/Transposes.cpp)
irida_add_program(irida_perf_apps apps/main.cpp apps/AppBench.cpp apps/ConjugateGradients.cpp apps/Heat.cpp
                  apps/Particles.cpp)
irida_add_program(irida_perf_latency latency/main.cpp)
irida_add_program(irida_perf_layouts layouts/main.cpp)
irida_add_program(irida_perf_late_rank late_rank/main.cpp)
irida_add_program(irida_perf_delay_line slow_link/delay_line.cpp)
foreach(name collectives remote_access gemm halo neighbours apps latency layouts late_rank)
  target_link_libraries(irida_perf_${name} PRIVATE irida_perf_support irida_cli)
endforeach()
foreach(name neighbours apps)
  target_link_libraries(irida_perf_${name} PRIVATE irida_perf_mpi)
endforeach()

include(../example/support/RowFft.cmake)
if(TARGET irida_row_fft)
  target_sources(irida_perf_apps PRIVATE apps/Fft.cpp)
  target_compile_definitions(irida_perf_apps PRIVATE IRIDA_PERF_FFT)
  target_link_libraries(irida_perf_apps PRIVATE irida_row_fft)
endif()

foreach(name plain all_reduce)
  add_library(irida_compile_${name} OBJECT EXCLUDE_FROM_ALL compile_time/${name}.cpp)
  target_link_libraries(irida_compile_${name} PRIVATE Irida::irida)
endforeach()

# Builds `source` into `program` and defines IRIDA_PERF_<name>, if the header and the library are
# found. <name>_ROOT, and any further arguments, say where to look.
function(irida_add_baseline name program source header library)
  option(Irida_ENABLE_${name} "Time ${name} in the benchmarks, where it is found" ON)
  if(NOT Irida_ENABLE_${name})
    return()
  endif()
  set(hints ${${name}_ROOT} $ENV{${name}_ROOT} ${ARGN})
  find_path(Irida_${name}_INCLUDE_DIR ${header} HINTS ${hints} PATH_SUFFIXES include)
  find_library(Irida_${name}_LIBRARY ${library} HINTS ${hints} PATH_SUFFIXES lib lib64)
  if(Irida_${name}_INCLUDE_DIR AND Irida_${name}_LIBRARY)
    message(STATUS "Benchmarks: found ${name}")
    target_sources(${program} PRIVATE ${source})
    target_compile_definitions(${program} PRIVATE IRIDA_PERF_${name})
    target_include_directories(${program} SYSTEM PRIVATE "${Irida_${name}_INCLUDE_DIR}")
    target_link_libraries(${program} PRIVATE "${Irida_${name}_LIBRARY}")
  endif()
endfunction()

list(TRANSFORM MPI_CXX_INCLUDE_DIRS APPEND "/.." OUTPUT_VARIABLE mpi_prefixes)
irida_add_baseline(SHMEM irida_perf_remote_access remote_access/ShmemHeap.cpp shmem.h oshmem ${mpi_prefixes})
if(Irida_GPU_BACKEND STREQUAL "Cuda")
  irida_add_baseline(NCCL irida_perf_collectives collectives/NcclBaseline.cpp nccl.h nccl "${CUDAToolkit_BIN_DIR}/..")
  irida_add_baseline(NVSHMEM irida_perf_collectives collectives/NvshmemBaseline.cpp nvshmem_host.h
                     nvshmem_host)
elseif(Irida_GPU_BACKEND STREQUAL "HIP")
  irida_add_baseline(RCCL irida_perf_collectives collectives/NcclBaseline.cpp rccl/rccl.h rccl $ENV{ROCM_PATH} /opt/rocm)
endif()

# These check the results and the reports, never a time.
set(briefly -e 64K -f 16 -n 1 -w 0 --samples 1)
irida_add_test(perf.collectives RANKS 3 COMMAND irida_perf_collectives all -d all -o all --algorithm all -r 1
               --peers mpi,copy ${briefly})
irida_add_test(perf.latency RANKS 3 COMMAND irida_perf_latency --length 5000 ${briefly})
irida_add_test(perf.layouts RANKS 3 COMMAND irida_perf_layouts --edge 50 -n 1 -w 0 --samples 1)
irida_add_test(perf.remote_access RANKS 2 COMMAND irida_perf_remote_access ${briefly})
irida_add_test(perf.remote_access.thread RANKS 2 ENVIRONMENT IRIDA_MAX_PEERS=1 IRIDA_PROGRESS_THREAD=1
               COMMAND irida_perf_remote_access ${briefly})
irida_add_test(perf.late_rank RANKS 3 ENVIRONMENT IRIDA_MAX_PEERS=2 IRIDA_PROGRESS_THREAD=1
               COMMAND irida_perf_late_rank --late 10 -n 1)
irida_add_test(perf.gemm RANKS 3 COMMAND irida_perf_gemm all -d all -s 96x120x60 --peers all -n 1 -w 0 --samples 1)
irida_add_test(perf.gemm.ordinary RANKS 2 COMMAND irida_perf_gemm all -d half,complex_float --output float -s 34x10x18
               --layouts LLL,RL --views ordinary --peers all -n 1 -w 0 --samples 1)
irida_add_test(perf.halo RANKS 4 COMMAND irida_perf_halo -b 3 -e 24 -n 1 -w 0 --samples 1)
irida_add_test(perf.halo.left RANKS 3 COMMAND irida_perf_halo -b 5 -e 5 --layout left -n 1 -w 0 --samples 1)
irida_add_test(perf.neighbours RANKS 4 COMMAND irida_perf_neighbours --particles 20000 --edge 20 ${briefly})
irida_add_test(perf.apps RANKS 4 COMMAND irida_perf_apps all -b 5 -e 10 --particles 2000 --fft_edge 13 -n 1 -w 0
               --samples 1)
irida_add_python_test(perf.reports ../unit_test/programs/test_benchmark.py irida_perf_collectives
                      irida_perf_remote_access irida_perf_gemm irida_perf_halo irida_perf_apps
                      irida_soak irida_info irida_perf_latency irida_perf_layouts)
