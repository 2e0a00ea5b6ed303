#pragma once

#include <cstdint>

#include "worker/kernels/dropout.h"

namespace discern {

// The options of one forward pass through a network. The defaults select inference.
struct ForwardOptions {
  // Training normalizes by the batch's statistics, and its result can be differentiated once. Inference uses
  // the running statistics.
  bool training = false;
  // The weight of this batch in the running statistics.
  double momentum = 0.1;
  // Points into the device's memory. Null disables dropout.
  const uint64_t* dropout_seed = nullptr;
  // For training: points to the result of Objective::SelectBatch, in the device's memory.
  const int64_t* first_row = nullptr;

  // Dereferences `dropout_seed`, so the device must be the CPU.
  Dropout GetDropout(int64_t layer_index, double rate) const {
    return dropout_seed != nullptr ? Dropout::ForLayer(*dropout_seed, layer_index, rate) : Dropout();
  }
};

}  // namespace discern
