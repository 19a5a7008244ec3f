irida_add_headers(collectives src)
target_sources(
  irida
  PRIVATE src/impl/Irida_AllToAllV.cpp
          src/impl/Irida_Call.cpp
          src/impl/Irida_Dispatch.cpp
          src/impl/Irida_MpiStage.cpp
          src/impl/Irida_TeamWorkspace.cpp
          src/impl/Irida_Turn.cpp
          src/impl/Irida_Validation.cpp
          src/impl/Irida_Workspace.cpp)
