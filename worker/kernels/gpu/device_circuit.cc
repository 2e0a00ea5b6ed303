#include "worker/kernels/gpu/device_circuit.h"

#include <ATen/Parallel.h>

#include "common/data/sample_source.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/kernels/gpu/sample_kernels.h"

namespace discern {
namespace {

// 128 MiB of 64-bit words.
constexpr int64_t kMaxWireValues = int64_t{1} << 24;

}  // namespace

DeviceCircuit::DeviceCircuit(absl::FunctionRef<Wires(Wire)> trace, at::Device device)
    : device_(device), outputs_(circuit_.MakeContiguous(trace(circuit_.AddInputs(1)[0]))) {}

int64_t DeviceCircuit::GetMaxRowCount() const {
  return std::max<int64_t>(kMaxWireValues / circuit_.wire_count(), kLanes);
}

void DeviceCircuit::RunOnHost(uint64_t first_index, int64_t row_count,
                              absl::FunctionRef<void(int64_t, int, ConstWordBatchSpan)> consume) const {
  at::parallel_for(0, row_count, kLanes, [&](int64_t first, int64_t last) {
    thread_local std::vector<WordBatch> wires;
    wires.resize(circuit_.wire_count());
    for (int64_t row = first; row < last; row += kLanes) {
      const int count = FillLanes(first_index + row, first_index + last, wires[0]);
      circuit_.Run(wires);
      consume(row, count, GetWireValues(outputs_, wires));
    }
  });
}

at::Tensor DeviceCircuit::Run(uint64_t first_index, int64_t row_count) {
  const int64_t output_count = std::ssize(outputs_);
  const bool needs_host = circuit_.RequiresCpu();
  if (!wires_.defined() || wires_.size(1) < row_count) {
    wires_ = at::empty({needs_host ? output_count : circuit_.wire_count(), row_count},
                       at::TensorOptions(device_).dtype(at::kLong));
  }
  const at::Tensor wires = wires_.slice(1, 0, row_count);
  if (needs_host) {
    const at::Tensor words = at::empty({output_count, row_count}, at::kLong);
    RunOnHost(first_index, row_count, [&](int64_t row, int count, ConstWordBatchSpan outputs) {
      for (int64_t i = 0; i < output_count; ++i)
        std::memcpy(words.data_ptr<int64_t>() + i * row_count + row, outputs[i].data(),
                    count * sizeof(int64_t));
    });
    return wires.copy_(words);
  }
  if (!gates_.defined()) {
    gates_ = CopyToDevice(device_, circuit_.gates());
    table_ = CopyToDevice(device_, circuit_.table());
  }
  Launch(device_, row_count,
         RunCircuitKernel{first_index, static_cast<const Gate*>(gates_.const_data_ptr()),
                          std::ssize(circuit_.gates()), static_cast<const uint64_t*>(table_.const_data_ptr()),
                          static_cast<uint64_t*>(wires_.data_ptr()), wires_.size(1)});
  return wires.narrow(0, outputs_[0].index, output_count);
}

}  // namespace discern
