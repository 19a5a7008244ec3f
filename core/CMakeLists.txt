irida_add_headers(core src)
target_sources(
  irida
  PRIVATE src/Host/Irida_Runtime.cpp
          src/impl/Irida_Communicator.cpp
          src/impl/Irida_ContextState.cpp
          src/impl/Irida_Failure.cpp
          src/impl/Irida_Heap.cpp
          src/impl/Irida_PeerGroup.cpp
          src/impl/Irida_Segments.cpp
          src/impl/Irida_Settings.cpp)
if(Irida_GPU_BACKEND)
  target_sources(irida PRIVATE src/${Irida_GPU_BACKEND}/Irida_Runtime.cpp)
endif()
