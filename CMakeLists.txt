cmake_minimum_required(VERSION 4.4)
project(discern VERSION 0.3.0 LANGUAGES C CXX)

option(DISCERN_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(DISCERN_BUILD_WORKER "Build the worker, which needs LibTorch" ON)
option(DISCERN_UNITY_BUILD "Compile the sources of each layer as one translation unit" ON)

include(GNUInstallDirs)
include(cmake/compile_time.cmake)
include(cmake/embed.cmake)
include(cmake/layers.cmake)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
# The latest that nvcc 13.0 has.
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Installed programs find the libraries that they were built against, with no environment activated.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Some packages set this as they load. Set late, it would add -pthread only at the second configuration, and so
# recompile everything.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow>")
add_link_options(LINKER:--as-needed)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(server)
add_subdirectory(worker)
add_subdirectory(client)

if(DISCERN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
