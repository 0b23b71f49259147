# Puts src/xnnpack/timing.cpp between ExecuTorch and XNNPACK. Apple's linker binds such calls for good.
if(NOT APPLE)
  set(kind SHARED_LIBRARY)
  if(TARGET xnnpack_backend)
    get_target_property(kind xnnpack_backend TYPE)
  endif()
  if(kind STREQUAL STATIC_LIBRARY)
    set(hook WRAP)
    set(option --wrap)
  else()
    set(hook INTERPOSE)
    set(option --export-dynamic-symbol)
  endif()
  target_compile_definitions(ptebench_core PRIVATE PTEBENCH_${hook}_XNNPACK)
  target_link_options(
    ptebench_core INTERFACE LINKER:${option}=xnn_create_runtime_v4 LINKER:${option}=xnn_get_runtime_profiling_info
  )
endif()
