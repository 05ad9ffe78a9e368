include(CMakeFindDependencyMacro)
find_dependency(gRPC CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/TrawlTargets.cmake)
