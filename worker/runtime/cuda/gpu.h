// The worker's direct uses of the CUDA runtime. Only a build for CUDA defines these functions, so callers
// must be inside `if constexpr (kBuiltForCuda)`. They throw on a CUDA error.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"

namespace discern {

inline constexpr bool kBuiltForCuda = DISCERN_CUDA != 0;

struct GpuInfo {
  std::string model;
  // In the format of nvidia-smi. It identifies the GPU, whose index Slurm may change for each job.
  std::string uuid;
  uint64_t memory_bytes = 0;
  bool has_bf16 = false;
};

// Allocates no memory on the GPU.
GpuInfo DescribeGpu(c10::Device device);

// Makes `device` this thread's current GPU, with a stream that supports graph capture.
void UseGpu(c10::Device device);

// Returns this thread's cudaStream_t.
void* GetCurrentGpuStream();

// Calls `work`, whose GPU operations go to a second stream and start after those already on the current
// stream.
void RunOnSideStream(absl::FunctionRef<void()> work);

// Makes the current stream wait for the operations already on the second stream.
void JoinSideStream();

}  // namespace discern
