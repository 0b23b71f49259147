# What the runner's CMake project needs beyond the NDK's toolchain file. Pass it as CMAKE_PROJECT_INCLUDE.
if(NOT ANDROID_ABI MATCHES "^(arm64-v8a|x86_64)$")
  message(FATAL_ERROR "The runner is 64-bit: set ANDROID_ABI to arm64-v8a or x86_64, not '${ANDROID_ABI}'.")
endif()

# Android 15 phones may have 16 KB pages, and NDKs before r28 align to 4 KB.
add_link_options(LINKER:-z,max-page-size=16384)
# The NDK always compiles with -g. Profilers need the symbols, but the rest would only slow the push.
add_link_options(LINKER:--strip-debug)
