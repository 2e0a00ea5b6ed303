// Runs kernels on any device. Here a kernel is a small functor whose pointers refer to the device's memory. A
// GPU runs it asynchronously, after the work already on the current stream. A CPU runs it in a serial loop,
// which is how kernels are tested. Each kernel type needs an explicit instantiation in a cuda/*.cu file.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>

#include <span>

#include "worker/kernels/gpu/cuda/launch.h"
#include "worker/kernels/gpu/elementwise_kernels.h"
#include "worker/kernels/gpu/row_kernels.h"
#include "worker/kernels/norm_channels.h"
#include "worker/runtime/cuda/gpu.h"

namespace discern {

// Calls kernel(i) for each i below `count`, in any order.
template <class Kernel>
void Launch(at::Device device, int64_t count, const Kernel& kernel) {
  if constexpr (kBuiltForCuda) {
    if (device.is_cuda()) return LaunchOnGpu(count, kernel, GetCurrentGpuStream());
  }
  Specialize(kernel, [&](const auto& variant) {
    for (int64_t i = 0; i < count; ++i) variant(i);
  });
}

// Returns `count` as an int, or throws std::range_error if it is too large. Kernels index rows with 32 bits,
// since 64-bit index arithmetic would cost a GPU more than their actual work.
inline int NarrowCount(int64_t count) {
  // Half of the range of int, since a strided loop's index passes `count` by up to `count`.
  constexpr int kMaxCount = 1 << 30;
  if (count > kMaxCount) {
    throw std::range_error(
        c10::str("a layer's index count (", count, ") exceeds ", kMaxCount, "; lower training.batch_size"));
  }
  return static_cast<int>(count);
}

// Calls kernel.Store(row, channel, kernel.Compute(row, channel)) for each row, and each `channel` that starts
// a vector.
template <class Kernel>
void MapRows(at::Device device, int64_t rows, int channels, const Kernel& kernel) {
  // Below this many vectors, each gets its own thread. The CPU's limit is low so that tests cover both cases.
  const int64_t min_unrolled_vectors = device.is_cpu() ? 1 << 8 : 1 << 18;
  const int vector_count = RoundUpToVectorWidth(channels) / kVectorWidth;
  const int64_t row_stride =
      rows * vector_count >= min_unrolled_vectors ? (rows + kMappedRows - 1) / kMappedRows : rows;
  Launch(device, NarrowCount(row_stride * vector_count),
         RowMapper<Kernel>{kernel, NarrowCount(rows), static_cast<int>(row_stride), Divisor(vector_count)});
}

// Sums kernel.ComputeTerms(row, channel) over the rows, for each `channel` that starts a vector. Then calls
// kernel.Finish(channel, sums) for every channel. The order of the additions depends only on the sizes.
template <class Kernel>
void SumRows(at::Device device, int64_t rows, int channels, const Kernel& kernel) {
  const int row_count = NarrowCount(rows);
  if constexpr (kBuiltForCuda) {
    if (device.is_cuda()) {
      const at::Tensor workspace =
          at::empty({kReduceWorkspaceSize}, at::TensorOptions(device).dtype(at::kFloat));
      return SumRowsOnGpu(rows, channels, kernel, workspace.data_ptr<float>(), GetCurrentGpuStream());
    }
  }
  for (int first = 0; first < channels; first += kVectorWidth) {
    std::array<Moments, kVectorWidth> sums = {};
    Specialize(kernel, [&](const auto& variant) {
      for (int row = 0; row < row_count; ++row) {
        const Float8Pair terms = variant.ComputeTerms(row, first);
        for (int i = 0; i < kVectorWidth; ++i)
          sums[i] = {sums[i].first + terms.first[i], sums[i].second + terms.second[i]};
      }
    });
    for (int i = 0; i < std::min(kVectorWidth, channels - first); ++i) kernel.Finish(first + i, sums[i]);
  }
}

// Computes `count` short sums. For each vector `item` of them, sums kernel.SumTerms(item, lane, lane_count)
// over the `lane_count` lanes among which its terms are divided. Then calls kernel.Finish(index, sum) for
// each sum.
template <class Kernel>
void SumItems(at::Device device, int64_t count, int lane_count, const Kernel& kernel) {
  SumRows(device, lane_count, NarrowCount(count), ItemSummer<Kernel>{kernel, lane_count});
}

// Runs GPU work on a second stream, concurrently with the current one. On a CPU, it runs the work
// synchronously.
class SideStream {
 public:
  explicit SideStream(at::Device device) : on_gpu_(device.is_cuda()) {}

  // Enqueues `work` after everything already on the current stream. The memory that it uses must stay valid
  // until Join.
  void Start(absl::FunctionRef<void()> work) {
    if constexpr (kBuiltForCuda) {
      if (busy_ = on_gpu_; busy_) return RunOnSideStream(work);
    }
    work();
  }

  // Makes the current stream wait for the work that Start has enqueued.
  void Join() {
    if constexpr (kBuiltForCuda) {
      if (std::exchange(busy_, false)) JoinSideStream();
    }
  }

 private:
  [[maybe_unused]] bool on_gpu_;
  [[maybe_unused]] bool busy_ = false;
};

// A value that kernels read from their device's memory, so that it can change between replays of one CUDA
// graph.
template <class T>
class DeviceValue {
 public:
  explicit DeviceValue(at::Device device)
      : bytes_(at::zeros({sizeof(T)}, at::TensorOptions(device).dtype(at::kByte))) {}

  // `value` is passed as a kernel argument, so the host does not wait for a transfer.
  void Set(const T& value) {
    Launch(bytes_.device(), 1, StoreValueKernel<T>{value, static_cast<T*>(bytes_.data_ptr())});
  }
  const T* address() const { return static_cast<const T*>(bytes_.const_data_ptr()); }

 private:
  at::Tensor bytes_;
};

// Returns the bytes of `values` in the device's memory. On a CPU they are not copied, and must outlive the
// result.
template <class T>
at::Tensor CopyToDevice(at::Device device, std::span<const T> values) {
  return at::from_blob(const_cast<T*>(values.data()), {static_cast<int64_t>(values.size_bytes())}, at::kByte)
      .to(device);
}

}  // namespace discern
