# The same stand-in under the name of each torch library that the LLM kernels link: macOS looks for a symbol
# only in the library that it was linked from.
add_library(ptebench_torch OBJECT torch_stand_in/torch_stand_in.cpp)
set_target_properties(ptebench_torch PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(ptebench_torch PRIVATE "${PTEBENCH_TORCH_SYMBOLS}")
target_include_directories(ptebench_torch SYSTEM PRIVATE "${PTEBENCH_WHEEL_SDK}/include")
target_compile_options(ptebench_torch PRIVATE -Wall -Wextra)

foreach(name IN LISTS PTEBENCH_TORCH_LIBRARIES)
  string(MAKE_C_IDENTIFIER "ptebench_${name}" target)
  add_library(${target} SHARED $<TARGET_OBJECTS:ptebench_torch>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME "${name}" PREFIX "" SUFFIX "")
  target_link_libraries(${target} PRIVATE "${PTEBENCH_WHEEL_SDK}/lib/libexecutorch${CMAKE_SHARED_LIBRARY_SUFFIX}")
  if(APPLE) # The kernels of 1.5.1 take cpuinfo from torch. The thread pool has it too.
    target_link_options(
      ${target} PRIVATE "LINKER:-reexport_library,${PTEBENCH_WHEEL_SDK}/lib/libexecutorch_threadpool.dylib"
    )
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endforeach()
