# The SDK in the published wheel. Its own CMake package would write the SDK's path into the program's
# search path, and a bundle has to work, and hash the same, wherever it is.
set(headers "${PTEBENCH_WHEEL_SDK}/include")
target_include_directories(
  ptebench_executorch SYSTEM INTERFACE "${headers}" "${headers}/executorch/runtime/core/portable_type/c10"
)
target_compile_definitions(
  ptebench_executorch INTERFACE C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED ET_USE_THREADPOOL
)
set(PTEBENCH_HAS_TRACER ON CACHE BOOL "Off, the runner acts as it does with an ExecuTorch that cannot trace")

if(NOT APPLE)
  # Kernels and backends register themselves when their library loads.
  target_link_options(ptebench_executorch INTERFACE LINKER:--no-as-needed)
endif()

foreach(part IN ITEMS "" _threadpool _kernels_optimized _kernels_quantized _kernels_torchao
                      _backend_xnnpack _backend_coreml
)
  set(library "${PTEBENCH_WHEEL_SDK}/lib/libexecutorch${part}${CMAKE_SHARED_LIBRARY_SUFFIX}")
  if(EXISTS "${library}") # TorchAO is for aarch64 only, and Core ML for macOS.
    target_link_libraries(ptebench_executorch INTERFACE "${library}")
    install(PROGRAMS "${library}" DESTINATION lib)
  endif()
endforeach()
