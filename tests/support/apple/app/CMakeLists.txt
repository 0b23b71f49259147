# The iOS app for this host: all of its sources but main.mm, and no tracer, as with the published frameworks.
cmake_minimum_required(VERSION 3.28)
project(stand_in_app LANGUAGES CXX)

set(PTEBENCH_HAS_TRACER OFF CACHE BOOL "")
add_subdirectory(../../../../device_agents/runner runner EXCLUDE_FROM_ALL)

file(GLOB sources ../../../../ios/Sources/*.cpp)
add_executable(ptebench main.cpp ${sources})
target_include_directories(ptebench PRIVATE ../include ../../../../ios/Sources)
find_library(CRYPTO NAMES libcrypto.so.3 crypto REQUIRED)
target_link_libraries(ptebench PRIVATE ptebench_core "${CRYPTO}")
set_target_properties(ptebench PROPERTIES CXX_STANDARD 17 CXX_SCAN_FOR_MODULES OFF COMPILE_WARNING_AS_ERROR ON)
