set(oldest_gcc 16)
if(CMAKE_CROSSCOMPILING)
  set(oldest_gcc 15)  # conda-forge's newest for aarch64.
endif()

option(BUILD_TESTING "Build the unit tests" ON)
option(MUSTER_LINT "Only precompile headers for clang-tidy, which cannot read GCC's" OFF)
if(MUSTER_LINT)
  # Left alone, clang would read the standard library of the system's older GCC.
  execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc_folder)
  # RapidCheck's headers use deprecated names.
  add_compile_options(--gcc-install-dir=${gcc_folder} -Wno-deprecated-declarations)
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest_gcc)
  message(FATAL_ERROR "Muster needs GCC ${oldest_gcc} or newer; ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_link_options(-static-libstdc++ -static-libgcc)

option(MUSTER_SANITIZE "Build under the address and undefined-behaviour sanitizers" OFF)
if(MUSTER_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -Wno-maybe-uninitialized)
  add_link_options(-fsanitize=address,undefined -static-libasan -static-libubsan)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT MUSTER_LINT)
  # With a base folder, checkouts share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  ${CCACHE})
endif()
