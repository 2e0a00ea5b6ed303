# The agent does not use LibTorch.
add_layer(worker/agent DEPENDS common/planning common/rpc)
if(NOT DISCERN_BUILD_WORKER)
  return()
endif()

if(NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0+PTX" CACHE STRING "The GPUs to compile for; later ones use the PTX")
endif()
# Global, so that the tests need not set CUDA up again.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
find_package(Torch CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# Our Protobuf's headers must come before any in PyTorch's wheel, and so discern_options before torch.
# at::parallel_for is inline, and runs on one thread unless its caller is built with OpenMP.
add_library(discern_torch INTERFACE)
target_link_libraries(discern_torch INTERFACE discern_options torch OpenMP::OpenMP_CXX)
target_compile_definitions(discern_torch INTERFACE DISCERN_CUDA=$<TARGET_EXISTS:torch_cuda>)
add_precompiled_header(discern_torch_pch discern_torch <ATen/core/Tensor.h>)

# These have loops that rely on the vectorizer.
set_source_options(-O3
  evaluation/baselines.cc
  kernels/cpu/tile_cells.cc
  kernels/cpu/tile_passes.cc
  kinds/audit/bias_probe.cc
  kinds/prediction/binary_recurrence.cc
  kinds/prediction/bit_error_counts.cc
  kinds/prediction/markov.cc
  training/data_loader.cc)
set_source_options("-O3;-Wno-psabi" evaluation/flips.cc)
set_source_options("-O3;-fno-math-errno" kernels/cpu/update_weights.cc)
set_source_options("${DISCERN_COLD_CODE_OPTIONS}" child_main.cc)

set(pch PCH discern_torch_pch)
add_layer(worker/runtime ${pch} DEPENDS common/planning LIBRARIES discern_torch)
add_layer(worker/kernels FLAT ${pch} DEPENDS worker/runtime)
add_layer(worker/kernels/cpu ${pch} DEPENDS worker/kernels)
add_layer(worker/kernels/gpu ${pch} DEPENDS worker/kernels)
add_layer(worker/kernels/reference ${pch} DEPENDS worker/kernels)
add_layer(worker/models ${pch} DEPENDS worker/kernels/cpu worker/kernels/gpu worker/kernels/reference
  LIBRARIES nlohmann_json::nlohmann_json)
add_layer(worker/training ${pch} DEPENDS worker/models)
add_layer(worker/evaluation ${pch} DEPENDS worker/training LIBRARIES hwy::hwy_contrib)
add_layer(worker/tasks ${pch} DEPENDS worker/evaluation)
add_layer(worker/kinds ${pch} DEPENDS worker/tasks)
add_layer(worker FLAT ${pch} DEPENDS worker/agent worker/kinds)

# A LibTorch that has CUDA turns that language on, for the GPUs in TORCH_CUDA_ARCH_LIST.
if(TARGET torch_cuda)
  file(GLOB cuda_sources CONFIGURE_DEPENDS kernels/gpu/cuda/*.cu)
  add_library(discern_cuda_kernels OBJECT ${cuda_sources})
  target_include_directories(discern_cuda_kernels SYSTEM PRIVATE ${TORCH_INCLUDE_DIRS})
  target_include_directories(discern_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(discern_cuda_kernels PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
  target_compile_options(discern_cuda_kernels PRIVATE --expt-relaxed-constexpr)
  target_sources(discern_worker_runtime PRIVATE runtime/cuda/gpu.cc)
  target_sources(discern_worker_kernels_gpu PRIVATE
    kernels/gpu/cuda/graph_queue.cc $<TARGET_OBJECTS:discern_cuda_kernels>)
  include(${PROJECT_SOURCE_DIR}/cmake/cuda_check.cmake)
endif()

add_executable(discern-worker main.cc)
target_link_libraries(discern-worker PRIVATE discern_worker CLI11::CLI11)
target_compile_options(discern-worker PRIVATE ${DISCERN_COLD_CODE_OPTIONS})
install(TARGETS discern-worker COMPONENT worker)
