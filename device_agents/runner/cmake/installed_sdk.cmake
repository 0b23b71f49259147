# An ExecuTorch that was built from source and installed. The runner links whichever backends and kernels it
# has; their exported targets carry the options that keep the linker from dropping their registrations.
find_package(
  executorch CONFIG REQUIRED
  PATHS "${PTEBENCH_EXECUTORCH_PREFIX}/lib/cmake/ExecuTorch" "${PTEBENCH_EXECUTORCH_PREFIX}/lib64/cmake/ExecuTorch"
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
)

set(parts executorch)
foreach(extension IN ITEMS data_loader flat_tensor named_data_map)
  if(NOT TARGET extension_${extension})
    string(TOUPPER "${extension}" option)
    message(FATAL_ERROR "This ExecuTorch was built without -DEXECUTORCH_BUILD_EXTENSION_${option}=ON.")
  endif()
  list(APPEND parts extension_${extension})
endforeach()
if(NOT TARGET extension_threadpool)
  message(FATAL_ERROR "This ExecuTorch has no thread pool: build it with -DEXECUTORCH_BUILD_PTHREADPOOL=ON.")
endif()
list(APPEND parts extension_threadpool)

# Both register the same operators, and the runtime aborts on a second registration.
if(TARGET optimized_native_cpu_ops_lib)
  list(APPEND parts optimized_native_cpu_ops_lib)
else()
  list(APPEND parts portable_ops_lib)
endif()

foreach(optional IN ITEMS quantized_ops_lib torchao_ops_executorch xnnpack_backend vulkan_backend
                          qnn_executorch_backend neuron_backend enn_backend coremldelegate mpsdelegate
)
  if(TARGET ${optional})
    list(APPEND parts ${optional})
  endif()
endforeach()
if(TARGET custom_ops) # The LLM kernels' target does not carry that option.
  list(APPEND parts "$<LINK_LIBRARY:WHOLE_ARCHIVE,custom_ops>")
endif()

target_link_libraries(ptebench_executorch INTERFACE ${parts})
target_compile_definitions(ptebench_executorch INTERFACE C10_USING_CUSTOM_GENERATED_MACROS)
set(headers "${PTEBENCH_EXECUTORCH_PREFIX}/include")
target_include_directories(
  ptebench_executorch SYSTEM INTERFACE "${headers}" "${headers}/executorch/runtime/core/portable_type/c10"
                                       ${PTEBENCH_EXTRA_HEADERS}
)
if(NOT APPLE)
  target_link_options(ptebench_executorch INTERFACE LINKER:--no-as-needed)
endif()

get_target_property(definitions executorch INTERFACE_COMPILE_DEFINITIONS)
if("ET_EVENT_TRACER_ENABLED" IN_LIST definitions)
  set(PTEBENCH_HAS_TRACER ON)
endif()
