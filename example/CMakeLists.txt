set(names all_reduce halo producer_consumer fused_all_reduce matrix_product flash_decode heat particles
          maxwell blocks molecular_dynamics conjugate_gradients pipelined_cg random_access
          block_orthogonalisation)

include(support/RowFft.cmake)
if(TARGET irida_row_fft)
  list(APPEND names fft)
endif()

foreach(name IN LISTS names)
  irida_add_program(irida_example_${name} ${name}.cpp)
  foreach(ranks 2 3 4)
    irida_add_test(example.${name} RANKS ${ranks} COMMAND irida_example_${name})
  endforeach()
  if(NOT name MATCHES "^(halo|fused_all_reduce)$") # remote() and team collectives need peers
    irida_add_test(example.${name}.thread RANKS 3 ENVIRONMENT IRIDA_MAX_PEERS=2 IRIDA_PROGRESS_THREAD=1
                   COMMAND irida_example_${name})
  endif()
endforeach()
if(TARGET irida_example_fft)
  target_link_libraries(irida_example_fft PRIVATE irida_row_fft)
endif()
irida_add_python_test(example.heat.bits ../unit_test/programs/test_heat.py irida_example_heat)
irida_add_python_test(trace ../unit_test/programs/test_trace.py irida_soak irida_example_fused_all_reduce)
