#include "worker/runtime/cuda/gpu.h"

#include <ATen/Context.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "absl/strings/escaping.h"

namespace discern {
namespace {

// Always returns the same stream, since cuBLAS keeps a workspace for each stream.
c10::cuda::CUDAStream GetSideStream() {
  static const c10::cuda::CUDAStream kStream = c10::cuda::getStreamFromPool();
  return kStream;
}

// Makes later operations on `consumer` wait for those already on `producer`. The host does not block.
void WaitForStream(const c10::cuda::CUDAStream& producer, const c10::cuda::CUDAStream& consumer) {
  at::cuda::CUDAEvent event;
  event.record(producer);
  event.block(consumer);
}

}  // namespace

GpuInfo DescribeGpu(c10::Device device) {
  cudaDeviceProp properties;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device.index()));
  std::string uuid = absl::BytesToHexString({properties.uuid.bytes, sizeof(properties.uuid.bytes)});
  // Groups of 8, 4, 4, 4 and 12 digits.
  for (const int offset : {20, 16, 12, 8}) uuid.insert(offset, "-");
  // Before Ampere (compute capability 8), bf16 is only emulated.
  return {properties.name, "GPU-" + uuid, properties.totalGlobalMem, properties.major >= 8};
}

void UseGpu(c10::Device device) {
  at::globalContext().lazyInitDevice(c10::kCUDA);
  c10::cuda::set_device(device.index());
  c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool(/*isHighPriority=*/false, device.index()));
  // Load cuBLAS now, which is slow, while the child process is still waiting for its trial.
  const at::Tensor x = at::zeros({8, 8}, at::TensorOptions(device)).requires_grad_();
  x.mm(x).sum().backward();
  c10::cuda::device_synchronize();
}

void* GetCurrentGpuStream() { return c10::cuda::getCurrentCUDAStream().stream(); }

void RunOnSideStream(absl::FunctionRef<void()> work) {
  WaitForStream(c10::cuda::getCurrentCUDAStream(), GetSideStream());
  const c10::cuda::CUDAStreamGuard guard(GetSideStream());
  work();
}

void JoinSideStream() { WaitForStream(GetSideStream(), c10::cuda::getCurrentCUDAStream()); }

}  // namespace discern
