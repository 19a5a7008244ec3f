irida_add_headers(collectives src)
target_sources(
  irida
  PRIVATE src/impl/dense/Irida_AllToAllV.cpp
          src/impl/dense/Irida_Call.cpp
          src/impl/dense/Irida_Dispatch.cpp
          src/impl/dense/Irida_HostAllToAll.cpp
          src/impl/dense/Irida_Validation.cpp
          src/impl/dense/pipeline/Irida_LeaderExchange.cpp
          src/impl/dense/pipeline/Irida_Pipeline.cpp
          src/impl/dense/pipeline/Irida_PipelineTiles.cpp
          src/impl/internode/Irida_Network.cpp
          src/impl/internode/Irida_Transport.cpp
          src/impl/neighbour/Irida_Exchange.cpp
          src/impl/neighbour/Irida_FieldShape.cpp
          src/impl/neighbour/Irida_Halo.cpp
          src/impl/neighbour/Irida_NeighbourCall.cpp
          src/impl/neighbour/Irida_NeighbourMessages.cpp
          src/impl/neighbour/Irida_NeighbourPlan.cpp
          src/impl/runtime/Irida_Arguments.cpp
          src/impl/runtime/Irida_OperationScope.cpp
          src/impl/runtime/Irida_StreamOrder.cpp
          src/impl/runtime/Irida_Workspace.cpp)
