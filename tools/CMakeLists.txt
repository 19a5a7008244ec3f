add_library(irida_soak_mix OBJECT soak/Batch.cpp soak/Collectives.cpp soak/InKernels.cpp soak/Messages.cpp
                                  soak/Mix.cpp soak/Mistakes.cpp soak/Neighbours.cpp soak/Products.cpp soak/Scalars.cpp)
target_link_libraries(irida_soak_mix PUBLIC Irida::irida)
target_include_directories(irida_soak_mix PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
irida_set_warnings(irida_soak_mix)

# CMake leaves a link path out if it lies in the checkout, as that of the Kokkos in .deps does.
set(library_path "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}"
                 "$<$<TARGET_EXISTS:Kokkos::kokkoscore>:$<TARGET_FILE_DIR:Kokkos::kokkoscore>>")
foreach(name soak info)
  irida_add_program(irida_${name} ${name}/main.cpp)
  target_link_libraries(irida_${name} PRIVATE irida_soak_mix irida_cli)
  set_target_properties(irida_${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON INSTALL_RPATH "${library_path}")
  install(TARGETS irida_${name})
endforeach()

irida_add_test(quick.soak QUICK RANKS 4 COMMAND irida_soak -s 5 -n 1000 -e 16K)
irida_add_test(soak RANKS 4 COMMAND irida_soak -s 1 -n 10000)
irida_add_test(soak RANKS 3 THREADS 2 COMMAND irida_soak -s 2 -n 1500)
irida_add_test(soak.peers2 RANKS 5 ENVIRONMENT IRIDA_MAX_PEERS=2 COMMAND irida_soak -s 3 -n 3000)
irida_add_test(soak.misbehaving RANKS 4 COMMAND irida_soak -s 6 -n 4000 -e 256K --misbehave)
irida_add_test(soak.misbehaving.peers2 RANKS 4 ENVIRONMENT IRIDA_MAX_PEERS=2
               COMMAND irida_soak -s 7 -n 4000 -e 256K --misbehave)
foreach(max_peers 1 2 3)
  irida_add_test(soak.thread.peers${max_peers} RANKS 5 ENVIRONMENT IRIDA_MAX_PEERS=${max_peers} IRIDA_PROGRESS_THREAD=1
                 COMMAND irida_soak -s 1${max_peers} -n 2000)
endforeach()
irida_add_test(soak.misbehaving.thread RANKS 4 ENVIRONMENT IRIDA_MAX_PEERS=2 IRIDA_PROGRESS_THREAD=1
               COMMAND irida_soak -s 14 -n 2000 -e 256K --misbehave)
if(Kokkos_ENABLE_OPENMP AND NOT Irida_GPU_BACKEND) # OpenMP gives fewer threads than Kokkos counts.
  irida_add_test(soak.thread_limit RANKS 2 THREADS 2 ENVIRONMENT KOKKOS_NUM_THREADS=3 OMP_THREAD_LIMIT=2
                 COMMAND irida_soak -s 8 -n 1500)
  irida_add_test(soak.dynamic RANKS 2 THREADS 4 ENVIRONMENT KOKKOS_NUM_THREADS=4 OMP_DYNAMIC=true
                 COMMAND irida_soak -s 9 -n 1500)
endif()
if(NOT Irida_GPU_BACKEND)
  irida_add_test(soak RANKS 32 COMMAND irida_soak -s 4 -n 500 -e 64K)
  irida_add_test(soak.peers3 RANKS 32 ENVIRONMENT IRIDA_MAX_PEERS=3 COMMAND irida_soak -s 15 -n 300 -e 256K)
endif()
