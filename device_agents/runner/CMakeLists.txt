cmake_minimum_required(VERSION 3.28)
project(ptebench_runner LANGUAGES CXX)

set(PTEBENCH_WHEEL_SDK "" CACHE PATH "The executorch folder of an unpacked wheel")
set(PTEBENCH_EXECUTORCH_PREFIX "" CACHE PATH "Or an ExecuTorch that was built from source and installed")
set(PTEBENCH_EXTRA_HEADERS "" CACHE PATH "Extension headers that such an install leaves out")
set(PTEBENCH_TORCH_LIBRARIES "" CACHE STRING "The torch libraries that the wheel's LLM kernels link")
set(PTEBENCH_TORCH_SYMBOLS "" CACHE PATH "The folder of torch_symbols.h, which names what they import")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(APPLE)
  set(CMAKE_INSTALL_RPATH "@loader_path/../lib")
  set(PTEBENCH_OTHER_OS linux)
  link_libraries("-framework Foundation" objc)
else()
  set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
  set(PTEBENCH_OTHER_OS darwin)
  add_link_options(LINKER:--build-id)
endif()

# Either file fills this target in and sets PTEBENCH_HAS_TRACER.
add_library(ptebench_executorch INTERFACE)
if(PTEBENCH_WHEEL_SDK)
  include(cmake/wheel_sdk.cmake)
elseif(PTEBENCH_EXECUTORCH_PREFIX)
  include(cmake/installed_sdk.cmake)
else()
  message(FATAL_ERROR "Set PTEBENCH_WHEEL_SDK or PTEBENCH_EXECUTORCH_PREFIX.")
endif()

# The sources under `folder` that suit this system: NAME_linux.cpp and NAME_darwin.cpp build on theirs alone.
function(ptebench_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${folder}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "_${PTEBENCH_OTHER_OS}\\.cpp$")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
ptebench_sources(library_sources src)
list(FILTER library_sources EXCLUDE REGEX "^src/programs/")

# Object files, not an archive: passes register themselves, and nothing else refers to them.
add_library(ptebench_core OBJECT ${library_sources})
target_include_directories(ptebench_core PUBLIC include src)
target_compile_definitions(
  ptebench_core PUBLIC NDEBUG PTEBENCH_HAS_TRACER=$<BOOL:${PTEBENCH_HAS_TRACER}>
)
target_compile_options(ptebench_core PUBLIC -O2 -fno-omit-frame-pointer -Wall -Wextra)
target_link_libraries(ptebench_core PUBLIC ptebench_executorch Threads::Threads ${CMAKE_DL_LIBS})
# Reading the headers takes most of a file's time, so several files share that. Names in anonymous
# namespaces must then differ between files, which only the Linux builds test. The hooks replace
# functions that the other files call.
if(NOT APPLE)
  set_target_properties(ptebench_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  set_source_files_properties(
    src/xnnpack/hooks.cpp src/os/pool_spin_linux.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  )
endif()

function(ptebench_program target)
  add_executable(${target} src/programs/main.cpp ${ARGN})
  target_link_libraries(${target} PRIVATE ptebench_core)
  install(TARGETS ${target} RUNTIME DESTINATION bin)
endfunction()

ptebench_program(ptebench-runner)

# Each folder src/programs/NAME makes a variant, ptebench-runner-NAME: the runner plus that folder's sources.
file(GLOB variants CONFIGURE_DEPENDS LIST_DIRECTORIES true src/programs/*)
foreach(variant IN LISTS variants)
  ptebench_sources(variant_sources "${variant}")
  if(variant_sources)
    cmake_path(GET variant FILENAME name)
    ptebench_program(ptebench-runner-${name} ${variant_sources})
    set_target_properties(ptebench-runner-${name} PROPERTIES ENABLE_EXPORTS ON)
  endif()
endforeach()

if(PTEBENCH_TORCH_LIBRARIES)
  include(cmake/torch_stand_in.cmake)
endif()

file(GLOB extras CONFIGURE_DEPENDS cmake/extras/*.cmake)
foreach(extra IN LISTS extras)
  include("${extra}")
endforeach()

file(
  GENERATE OUTPUT features.json
  CONTENT "{\"tracer\": $<IF:$<BOOL:${PTEBENCH_HAS_TRACER}>,true,false>}\n"
)
