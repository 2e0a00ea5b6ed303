// Converts between named LibTorch tensors and a safetensors file.
#pragma once

#include <ATen/core/Tensor.h>

#include "worker/models/safetensors.h"

namespace discern {

using NamedTensors = std::map<std::string, at::Tensor>;

// Adds `tensors` to `file` and returns its serialized content. They must be float32 and contiguous, and may
// be on any device.
std::string WriteTensors(const NamedTensors& tensors, Safetensors file);

// Overwrites each of `tensors` with the tensor of the same name in `file`. If one is missing or has another
// shape, returns DATA_LOSS and changes none.
absl::Status ReadTensors(const Safetensors& file, const NamedTensors& tensors);

}  // namespace discern
