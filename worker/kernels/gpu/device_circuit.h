#pragma once

#include <ATen/core/Tensor.h>

#include "absl/functional/function_ref.h"
#include "common/circuit/circuit.h"

namespace discern {

// Evaluates a circuit for consecutive sample indices, with a CPU's vector instructions or on a device. Not
// thread-safe.
class DeviceCircuit {
 public:
  // `trace` returns the outputs for an index. Any table that it reads must outlive this object.
  DeviceCircuit(absl::FunctionRef<Wires(Wire index)> trace, at::Device device);

  const Circuit& circuit() const { return circuit_; }
  // Returns the largest `row_count` that keeps Run's memory within a fixed limit.
  int64_t GetMaxRowCount() const;

  // Calls consume(first row, row count, outputs) for each WordBatch of rows, in parallel.
  void RunOnHost(uint64_t first_index, int64_t row_count,
                 absl::FunctionRef<void(int64_t, int, ConstWordBatchSpan)> consume) const;

  // Returns int64 [outputs, row_count] on the device, valid until the next call. Its address and strides
  // change only if `row_count` exceeds that of every earlier call.
  at::Tensor Run(uint64_t first_index, int64_t row_count);

 private:
  const at::Device device_;
  Circuit circuit_;
  Wires outputs_;
  // In the device's memory. The first call of Run allocates them.
  at::Tensor gates_;
  at::Tensor table_;
  at::Tensor wires_;
};

}  // namespace discern
