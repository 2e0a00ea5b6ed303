#pragma once

#include <c10/core/Device.h>

namespace discern {

// The device that a network runs on, and the implementation of its layers.
struct Backend {
  c10::Device device = c10::kCPU;
  // Selects worker/kernels/gpu instead of worker/kernels/cpu. A GPU requires it. A CPU sets it only to test
  // the GPU's code.
  bool use_gpu_kernels = !device.is_cpu();
};

}  // namespace discern
