# The toolchain file of the `aarch64` preset. `./dev build --arch aarch64` installs what these variables name.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES MUSTER_CROSS_COMPILER MUSTER_SYSROOT)
if(NOT MUSTER_CROSS_COMPILER OR NOT MUSTER_SYSROOT)
  message(FATAL_ERROR "Set MUSTER_CROSS_COMPILER to an aarch64 g++, and MUSTER_SYSROOT to Debian's arm64 libraries.")
endif()

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER ${MUSTER_CROSS_COMPILER})
set(CMAKE_SYSROOT ${MUSTER_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# conda-forge's compiler does not know Debian's layout.
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_CXX_FLAGS_INIT
    "-idirafter ${MUSTER_SYSROOT}/usr/include/aarch64-linux-gnu -B${MUSTER_SYSROOT}/usr/lib/aarch64-linux-gnu")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath-link,${MUSTER_SYSROOT}/lib/aarch64-linux-gnu")

# As on x86-64, where the unit tests run.
string(APPEND CMAKE_CXX_FLAGS_INIT " -fsigned-char")
