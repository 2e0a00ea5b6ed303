// Small kernels for Launch, which a GPU runs around the layers. nvcc compiles this file, so it has no
// tensors.
#pragma once

#include "worker/kernels/dropout.h"
#include "worker/kernels/update_rule.h"

namespace discern {

// Copies `value` to the device's memory. It has one index.
template <class T>
struct StoreValueKernel {
  T value;
  T* to;

  DISCERN_INLINE void operator()(int64_t /*index*/) const { *to = value; }
};

struct CopyFloatsKernel {
  const float* from;
  float* to;

  DISCERN_INLINE void operator()(int64_t i) const { to[i] = from[i]; }
};

// Sets is_kept[i] to whether dropout keeps value i.
struct DropoutMaskKernel {
  const uint64_t* dropout_seed;
  int64_t layer_index;
  double rate;
  bool* is_kept;

  DISCERN_INLINE void operator()(int64_t i) const {
    is_kept[i] = Dropout::ForLayer(*dropout_seed, layer_index, rate).IsKept(i);
  }
};

// The values that differ between two training steps with the same GraphKey, and so between two replays of one
// CUDA graph.
struct StepValues {
  // ForwardOptions points to these two.
  int64_t first_row = 0;
  uint64_t dropout_seed = 0;
  UpdateRules rules = {};
};

}  // namespace discern
