// The project's only __global__ functions. They call a kernel functor with each of its indices.
#pragma once

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <string>

#include "worker/kernels/gpu/cuda/launch.h"
#include "worker/kernels/gpu/float8.h"
#include "worker/kernels/gpu/specialize.h"
#include "worker/kernels/norm_channels.h"

namespace discern {

// Small, so that a batch of a few thousand samples still spreads over many multiprocessors.
inline constexpr int kElementwiseThreads = 128;
inline constexpr int kWarpSize = 32;
inline constexpr int kSumThreads = 512;
// In a long sum, each thread block reads this many vectors of a row, which in bf16 is one cache line.
inline constexpr int kSumLanes = 8;
inline constexpr int kSumBlocks = kReduceWorkspaceSize / (2 * kSumLanes * kVectorWidth);

inline void CheckLaunch() {
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    throw std::runtime_error(std::string("could not start a CUDA kernel: ") + cudaGetErrorString(error));
}

template <class Kernel>
__global__ void ElementwiseKernel(int64_t count, const __grid_constant__ Kernel kernel) {
  const int64_t index = int64_t{blockIdx.x} * kElementwiseThreads + threadIdx.x;
  if (index < count) kernel(index);
}

template <class Kernel>
void LaunchOnGpu(int64_t count, const Kernel& kernel, void* stream) {
  const auto blocks = static_cast<unsigned>((count + kElementwiseThreads - 1) / kElementwiseThreads);
  Specialize(kernel, [&](const auto& variant) {
    ElementwiseKernel<<<blocks, kElementwiseThreads, 0, static_cast<cudaStream_t>(stream)>>>(count, variant);
  });
  CheckLaunch();
}

// Sums one partition of the rows. threadIdx.x selects a vector of channels, threadIdx.y the first row, and
// blockIdx.y the partition. With one partition, it calls kernel.Finish. With several, it writes their sums to
// `partial_sums`, as [partitions, 2, channels rounded up to the vector width].
template <class Kernel>
__global__ void __launch_bounds__(kSumThreads)
    SumPartition(int64_t rows, int channels, const __grid_constant__ Kernel kernel, float* partial_sums) {
  __shared__ float warp_sums[kSumThreads / kWarpSize][2][kWarpSize * kVectorWidth];
  const int lane_count = blockDim.x;
  const int thread = threadIdx.y * lane_count + threadIdx.x;
  const int first_channel = blockIdx.x * lane_count * kVectorWidth;

  Float8Pair sums = {};
  if (const int channel = first_channel + threadIdx.x * kVectorWidth; channel < channels) {
    for (int64_t row = blockIdx.y * blockDim.y + threadIdx.y; row < rows; row += gridDim.y * blockDim.y) {
      const Float8Pair terms = kernel.ComputeTerms(row, channel);
      sums = {sums.first + terms.first, sums.second + terms.second};
    }
  }
  for (int distance = lane_count; distance < kWarpSize; distance *= 2) {
    const auto add_other = [=](float sum) { return sum + __shfl_xor_sync(~0U, sum, distance); };
    sums = {MapLanes(add_other, sums.first), MapLanes(add_other, sums.second)};
  }
  if (thread % kWarpSize < lane_count) {
    for (int i = 0; i < kVectorWidth; ++i) {
      warp_sums[thread / kWarpSize][0][threadIdx.x * kVectorWidth + i] = sums.first[i];
      warp_sums[thread / kWarpSize][1][threadIdx.x * kVectorWidth + i] = sums.second[i];
    }
  }
  __syncthreads();

  const int channel = first_channel + thread;
  if (thread >= lane_count * kVectorWidth || channel >= RoundUpToVectorWidth(channels)) return;
  float first = 0;
  float second = 0;
  for (const auto& warp_sum : warp_sums) {
    first += warp_sum[0][thread];
    second += warp_sum[1][thread];
  }
  if (gridDim.y > 1) {
    partial_sums[2 * blockIdx.y * RoundUpToVectorWidth(channels) + channel] = first;
    partial_sums[(2 * blockIdx.y + 1) * RoundUpToVectorWidth(channels) + channel] = second;
  } else if (channel < channels) {
    kernel.Finish(channel, {first, second});
  }
}

// The second stage of a sum with several partitions, with a row for each.
template <class Kernel>
struct SumPartitionsKernel {
  Kernel kernel;
  TensorView partial_sums;

  __device__ Float8Pair ComputeTerms(int partition, int channel) const {
    return {partial_sums.Load({partition, 0, channel}), partial_sums.Load({partition, 1, channel})};
  }
  __device__ void Finish(int channel, Moments sums) const { kernel.Finish(channel, sums); }
};

template <class Kernel>
void SumRowsOnGpu(int64_t rows, int channels, const Kernel& kernel, float* workspace, void* stream) {
  const int width = RoundUpToVectorWidth(channels);
  const int lane_count = std::min<int>(std::bit_ceil<unsigned>(width / kVectorWidth),
                                       rows * kWarpSize <= kSumThreads * 2 ? kWarpSize : kSumLanes);
  const dim3 threads(lane_count, kSumThreads / lane_count);
  const int columns = (width / kVectorWidth + lane_count - 1) / lane_count;
  // Summing a few rows per thread takes less time than a second launch.
  const int64_t rows_per_thread = (rows + threads.y - 1) / threads.y;
  const int partition_count =
      rows_per_thread <= 3 ? 1 : std::clamp<int64_t>(kSumBlocks / columns, 1, rows_per_thread);
  const auto cuda_stream = static_cast<cudaStream_t>(stream);
  Specialize(kernel, [&](const auto& variant) {
    SumPartition<<<dim3(columns, partition_count), threads, 0, cuda_stream>>>(rows, channels, variant,
                                                                              workspace);
  });
  if (partition_count > 1) {
    const SumPartitionsKernel<Kernel> total = {kernel, {workspace, /*bf16=*/false, 2 * width, width}};
    SumPartition<<<columns, threads, 0, cuda_stream>>>(partition_count, channels, total, nullptr);
  }
  CheckLaunch();
}

}  // namespace discern
