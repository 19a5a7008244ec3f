irida_add_headers(core src)
target_sources(
  irida
  PRIVATE src/Host/Irida_NonTemporalCopy.cpp
          src/Host/Irida_Runtime.cpp
          src/Host/Irida_Threads.cpp
          src/impl/Irida_ContextState.cpp
          src/impl/Irida_Settings.cpp
          src/impl/backend/Irida_SourceFile.cpp
          src/impl/heap/Irida_BlockTree.cpp
          src/impl/heap/Irida_Buffer.cpp
          src/impl/heap/Irida_FloatAtomics.cpp
          src/impl/heap/Irida_Heap.cpp
          src/impl/heap/Irida_PeerFiles.cpp
          src/impl/heap/Irida_Segments.cpp
          src/impl/mpi/Irida_Agreement.cpp
          src/impl/mpi/Irida_Communicator.cpp
          src/impl/mpi/Irida_Connection.cpp
          src/impl/mpi/Irida_Environment.cpp
          src/impl/mpi/Irida_PeerGroup.cpp
          src/impl/mpi/Irida_Progress.cpp
          src/impl/os/Irida_Descriptor.cpp
          src/impl/os/Irida_ProcessMemory.cpp
          src/impl/os/Irida_Program.cpp
          src/impl/os/Irida_SharedMemory.cpp
          src/impl/os/Irida_Ticker.cpp
          src/impl/remote/Irida_AccessClient.cpp
          src/impl/remote/Irida_AccessServer.cpp
          src/impl/remote/Irida_InboxFeeder.cpp
          src/impl/remote/Irida_RemoteAccess.cpp
          src/impl/sync/Irida_StatusPage.cpp
          src/impl/trace/Irida_Trace.cpp
          src/impl/trace/Irida_TraceFile.cpp
          src/impl/util/Irida_EncodedError.cpp
          src/impl/util/Irida_Text.cpp)
target_link_libraries(irida PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
if(Irida_GPU_BACKEND)
  target_sources(irida PRIVATE src/${Irida_GPU_BACKEND}/Irida_Runtime.cpp src/Cuda/Irida_InboxKernel.cpp)
endif()
