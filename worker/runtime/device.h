// Selects, describes and initializes the device that a worker computes on.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <string>

#include "absl/status/statusor.h"
#include "common/models/network_descriptor.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Returns the devices that `name` selects: "cpu", "cuda:N", "cuda" (every GPU) or "auto" (every GPU, or the
// CPU if there is none). Returns INVALID_ARGUMENT for another name or a missing GPU.
absl::StatusOr<std::vector<c10::Device>> ChooseDevices(const std::string& name);

// Sets the device, device_name, gpu_uuid and gpu_memory_bytes of `worker`.
void DescribeDevice(c10::Device device, v1::Worker& worker);

// Returns OMP_NUM_THREADS if it is set, and otherwise the number of physical cores that this process may use.
int GetDefaultThreadCount();

// Configures this process's threads, allocator and GPU for training. Must be called before the first tensor
// is created.
void PrepareProcess(c10::Device device, int thread_count);

// Resolves PRECISION_AUTO to bf16 if `device` supports it for this network and the network does not need
// float32. Returns FAILED_PRECONDITION if `requested` is bf16 and that is unsupported.
absl::StatusOr<v1::Training::Precision> ChoosePrecision(v1::Training::Precision requested, c10::Device device,
                                                        const NetworkDescriptor& descriptor);

// Returns the element type of a network's activations. `precision` must be resolved.
c10::ScalarType GetActivationType(v1::Training::Precision precision);

// Returns the code version, library versions and hardware settings that a result records.
v1::Provenance DescribeProvenance(c10::Device device, v1::Training::Precision precision);

}  // namespace discern
