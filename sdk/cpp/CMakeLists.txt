cmake_minimum_required(VERSION 3.16)
project(Trawl VERSION 0.1.0 LANGUAGES C CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_package(gRPC CONFIG REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED)

# Generated code fits only the FlatBuffers of its flatc, so it is made here and is not installed.
set(schema ${CMAKE_CURRENT_SOURCE_DIR}/../trawl.fbs)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/trawl_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated} ${schema}
  DEPENDS ${schema}
  VERBATIM)

add_library(trawl src/client.cc src/messages.cc ${generated}/trawl_generated.h)
add_library(Trawl::trawl ALIAS trawl)
target_compile_features(trawl PUBLIC cxx_std_17)
set_target_properties(trawl PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(trawl PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Of FlatBuffers it needs only the headers.
target_include_directories(trawl SYSTEM PRIVATE
  ${generated}
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(trawl PRIVATE gRPC::grpc++)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Trawl)
write_basic_package_version_file(TrawlConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS trawl EXPORT TrawlTargets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT TrawlTargets NAMESPACE Trawl:: DESTINATION ${package})
install(FILES TrawlConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TrawlConfigVersion.cmake DESTINATION ${package})
