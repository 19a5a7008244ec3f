find_package(Catch2 3 REQUIRED)

add_library(irida_test_main OBJECT support/main.cpp support/CountingNew.cpp)
target_link_libraries(irida_test_main PUBLIC Irida::irida Catch2::Catch2)
target_include_directories(irida_test_main PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
irida_set_warnings(irida_test_main)

foreach(part core collectives scalars halo gemm robustness)
  file(GLOB sources CONFIGURE_DEPENDS ${part}/*.cpp)
  if(Irida_GPU_BACKEND)
    list(FILTER sources EXCLUDE REGEX "TestGpuLoops|TestEmulated") # they play a GPU on the host
  endif()
  irida_add_program(irida_test_${part} ${sources})
  target_link_libraries(irida_test_${part} PRIVATE irida_test_main)
endforeach()

set_source_files_properties(robustness/TestFastMath.cpp PROPERTIES COMPILE_OPTIONS -ffast-math
                                                                   SKIP_UNITY_BUILD_INCLUSION ON)
if(Irida_KOKKOS_KERNELS_TARGET)
  target_link_libraries(irida_test_core PRIVATE ${Irida_KOKKOS_KERNELS_TARGET})
  target_compile_definitions(irida_test_core PRIVATE IRIDA_TEST_KOKKOS_KERNELS)
endif()

foreach(ranks 1 2 3 4 7)
  foreach(part core collectives scalars halo gemm)
    irida_add_test(${part} RANKS ${ranks} COMMAND irida_test_${part})
    if(ranks MATCHES "[124]" AND Kokkos_ENABLE_OPENMP AND NOT Irida_GPU_BACKEND)
      irida_add_test(${part} RANKS ${ranks} THREADS 2 COMMAND irida_test_${part})
    endif()
  endforeach()
endforeach()
foreach(ranks 2 4)
  foreach(part core collectives scalars halo gemm)
    irida_add_test(quick.${part} QUICK RANKS ${ranks} COMMAND irida_test_${part} --small)
  endforeach()
endforeach()
if(Irida_GPU_BACKEND) # In a process of its own, a capture holds the first launch from each source file.
  foreach(part collectives scalars halo)
    irida_add_test(quick.first_call.${part} QUICK RANKS 2 COMMAND irida_test_${part} --small [first_call])
  endforeach()
endif()
foreach(threads 1 2)
  if(TEST core.ranks2.threads${threads}) # each takes over 4 GiB
    set_tests_properties(core.ranks2.threads${threads} PROPERTIES RESOURCE_LOCK memory)
  endif()
endforeach()
foreach(ranks 1 2 4)
  irida_add_test(robustness RANKS ${ranks} COMMAND irida_test_robustness)
endforeach()
# Large Views are unmapped when they are freed, so MPI crashes if it touches those of a failed call.
irida_add_test(robustness.unmapped RANKS 2 ENVIRONMENT MALLOC_MMAP_THRESHOLD_=1000000
               COMMAND irida_test_robustness "a partner*,two threads*")
if(Kokkos_ENABLE_OPENMP AND NOT Irida_GPU_BACKEND)
  irida_add_test(robustness RANKS 3 THREADS 2 COMMAND irida_test_robustness)
  irida_add_test(scalars.thread_limit RANKS 2 THREADS 2 ENVIRONMENT OMP_THREAD_LIMIT=1
                 COMMAND irida_test_scalars parallel_reduce*)
endif()

# The other suites' tests of faults and lifetimes, which scripts/sanitize runs beside `robustness`.
if(CMAKE_CXX_FLAGS MATCHES sanitize)
  irida_add_program(irida_test_errors core/TestContext.cpp core/TestHeap.cpp halo/TestHaloCalls.cpp
                    collectives/TestErrors.cpp gemm/TestGemmErrors.cpp)
  target_link_libraries(irida_test_errors PRIVATE irida_test_main)

  # One target for all that it runs, since make builds the targets on its command line one by one.
  add_custom_target(irida_sanitized_programs)
  add_dependencies(irida_sanitized_programs irida_soak irida_test_faults irida_test_robustness irida_test_errors)
endif()

irida_add_test(gemm RANKS 5 COMMAND irida_test_gemm)
irida_add_test(scalars.peers2 RANKS 5 ENVIRONMENT IRIDA_MAX_PEERS=2 COMMAND irida_test_scalars ~[sets_max_peers])

foreach(ranks 4 5)
  foreach(max_peers 1 2 3)
    foreach(part collectives halo gemm)
      irida_add_test(${part}.peers${max_peers} RANKS ${ranks} ENVIRONMENT IRIDA_MAX_PEERS=${max_peers}
                     COMMAND irida_test_${part} ~[sets_max_peers])
    endforeach()
  endforeach()
endforeach()
foreach(max_peers 1 2 3)
  set(with_thread RANKS 5 ENVIRONMENT IRIDA_MAX_PEERS=${max_peers} IRIDA_PROGRESS_THREAD=1)
  irida_add_test(core.thread.peers${max_peers} ${with_thread} COMMAND irida_test_core [direct])
  foreach(part collectives scalars halo gemm)
    irida_add_test(${part}.thread.peers${max_peers} ${with_thread} COMMAND irida_test_${part} ~[sets_max_peers])
  endforeach()
endforeach()
foreach(part core collectives scalars halo gemm robustness)
  irida_add_test(${part}.thread RANKS 3 ENVIRONMENT IRIDA_PROGRESS_THREAD=1 COMMAND irida_test_${part})
endforeach()
if(NOT Irida_GPU_BACKEND) # More than four groups relay their messages; here they differ in size.
  irida_add_test(collectives.peers2 RANKS 9 ENVIRONMENT IRIDA_MAX_PEERS=2
                 COMMAND irida_test_collectives --small ~[sets_max_peers])
endif()
foreach(ranks 5 6 8)
  irida_add_test(collectives RANKS ${ranks} COMMAND irida_test_collectives)
  irida_add_test(halo RANKS ${ranks} COMMAND irida_test_halo)
endforeach()

add_test(NAME layout COMMAND "${Irida_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/layout/test_layout.py")
set_tests_properties(layout PROPERTIES LABELS quick)

irida_add_program(irida_test_misbehave programs/misbehave.cpp)
irida_add_python_test(processes programs/test_processes.py irida_test_misbehave)

if(NOT Irida_GPU_BACKEND AND NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  irida_add_program(irida_test_growth programs/growth.cpp)
  irida_add_python_test(growth programs/test_growth.py irida_test_growth)
endif()

irida_add_program(irida_test_message_counts programs/message_counts.cpp)
irida_add_python_test(message_counts programs/test_message_counts.py irida_test_message_counts irida_info)

irida_add_program(irida_test_faults programs/faults.cpp)
target_link_libraries(irida_test_faults PRIVATE irida_soak_mix)
irida_add_python_test(faults programs/test_faults.py irida_test_faults)

add_library(irida_test_kokkos_tool MODULE programs/kokkos_tool.cpp)
target_compile_features(irida_test_kokkos_tool PRIVATE cxx_std_20)
irida_set_warnings(irida_test_kokkos_tool)
irida_add_python_test(tools programs/test_tools.py irida_soak irida_info irida_test_kokkos_tool)

if(NOT Irida_GPU_BACKEND AND NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  add_library(irida_test_blas64 MODULE programs/blas64.cpp)
  irida_set_warnings(irida_test_blas64)
  irida_add_test(soak.blas64 RANKS 1 ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:irida_test_blas64>
                 COMMAND irida_soak -s 10 -n 1500 -e 64K)
endif()

irida_add_script_test(
  two_hosts "${CMAKE_CURRENT_SOURCE_DIR}/hosts/run.sh" "${MPIEXEC_EXECUTABLE}" $<TARGET_FILE:irida_info>
  $<TARGET_FILE:irida_soak> $<TARGET_FILE:irida_test_core> $<TARGET_FILE:irida_test_collectives> $<TARGET_FILE:irida_test_scalars>
  $<TARGET_FILE:irida_test_halo>
  $<TARGET_FILE:irida_test_gemm>)

if(NOT Irida_GPU_BACKEND AND NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  add_subdirectory(protocol)
endif()

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
add_custom_command(OUTPUT fragments.cpp DEPENDS manual/extract.py ${pages}
                   COMMAND "${Irida_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/manual/extract.py" fragments .)
add_library(irida_test_manual OBJECT fragments.cpp)
target_link_libraries(irida_test_manual PRIVATE Irida::irida)
target_compile_options(irida_test_manual PRIVATE -O0)
set_target_properties(irida_test_manual PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# A static Kokkos is seldom position-independent, so shared libraries are tried only with a shared one.
get_target_property(kokkos_type Kokkos::kokkoscore TYPE)
string(COMPARE EQUAL "${kokkos_type}" SHARED_LIBRARY kokkos_is_shared)
function(add_package_test how)
  irida_add_script_test(
    package.${how} "${CMAKE_CURRENT_SOURCE_DIR}/package/run.sh" ${how} "${PROJECT_BINARY_DIR}"
    "${Irida_LAUNCH}" ${kokkos_is_shared} "-DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}"
    "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DKokkos_DIR=${Kokkos_DIR}" ${ARGN})
endfunction()
add_package_test(installed) # it knows its MPI
add_package_test(fetched "-DMPI_CXX_COMPILER=${MPI_CXX_COMPILER}"
                 "-DPRECOMPILE_KOKKOS=$<NOT:$<BOOL:${Irida_GPU_BACKEND}>>")
