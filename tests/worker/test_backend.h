#pragma once

#include "worker/runtime/backend.h"
#include "worker/runtime/device.h"

namespace discern {

// Returns a backend that uses the GPU kernels, on the first GPU if there is one and otherwise on the CPU.
inline Backend GetTestBackend() {
  static const c10::Device kDevice = [] {
    const c10::Device device = ChooseDevices("auto").value()[0];
    PrepareProcess(device, 2);
    return device;
  }();
  return {kDevice, /*use_gpu_kernels=*/true};
}

}  // namespace discern
