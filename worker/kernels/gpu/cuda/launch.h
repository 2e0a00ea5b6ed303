// The CUDA implementations of Launch and SumRows. The .cu files instantiate them for each kernel type.
// `stream` is a cudaStream_t. They throw std::runtime_error if the launch fails.
#pragma once

#include <cstdint>

namespace discern {

template <class Kernel>
void LaunchOnGpu(int64_t count, const Kernel& kernel, void* stream);

// The number of floats in the `workspace` of SumRowsOnGpu.
inline constexpr int kReduceWorkspaceSize = 1 << 15;

template <class Kernel>
void SumRowsOnGpu(int64_t rows, int channels, const Kernel& kernel, float* workspace, void* stream);

}  // namespace discern
