irida_add_headers(collectives src)
target_sources(
  irida
  PRIVATE src/impl/Irida_AllToAllV.cpp
          src/impl/Irida_Call.cpp
          src/impl/Irida_Dispatch.cpp
          src/impl/Irida_Exchange.cpp
          src/impl/Irida_FieldShape.cpp
          src/impl/Irida_Halo.cpp
          src/impl/Irida_MpiCrossing.cpp
          src/impl/Irida_MpiStage.cpp
          src/impl/Irida_MpiTiles.cpp
          src/impl/Irida_NeighbourCall.cpp
          src/impl/Irida_NeighbourMessages.cpp
          src/impl/Irida_NeighbourPlan.cpp
          src/impl/Irida_Network.cpp
          src/impl/Irida_TeamWorkspace.cpp
          src/impl/Irida_Turn.cpp
          src/impl/Irida_Validation.cpp
          src/impl/Irida_Workspace.cpp)
