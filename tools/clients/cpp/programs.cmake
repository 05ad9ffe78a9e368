
# Added to the CMakeLists.txt of the client's README.
add_executable(checks checks.cc)
target_link_libraries(checks PRIVATE Trawl::trawl)

find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)
add_executable(driver driver.cc)
target_link_libraries(driver PRIVATE Trawl::trawl CURL::libcurl nlohmann_json::nlohmann_json)
