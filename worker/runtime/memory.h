// Estimates a trial's memory before it allocates any, so that it can move to a larger worker.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/models/network_descriptor.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Returns the machine's memory in bytes, or this process's cgroup limit if that is lower, as it may be under
// Slurm or Kubernetes.
uint64_t GetUsableMemory();

// The memory that a trial may use.
struct MemoryLimits {
  uint64_t host_bytes = 0;
  // 0 for a trial on a CPU.
  uint64_t gpu_bytes = 0;
};

// One term of a trial's memory estimate.
struct MemoryItem {
  double bytes;
  // The path of the spec field that determines the size.
  std::string field;
  // What the memory holds, as a noun phrase.
  std::string description;
};

// The terms of the estimate that depend on the experiment's kind. All are in the host's memory.
struct KindMemory {
  // For each of evaluation.test_samples: its score, its label, and its entry in the overlap analysis.
  double bytes_per_test_sample = 40;
  std::vector<MemoryItem> extra_items = {};
};

// Returns RESOURCE_EXHAUSTED if training and testing the resolved `spec` on `thread_count` threads would
// exceed `limits`. The message starts with the field of the largest item.
absl::Status CheckMemory(const v1::Spec& spec, const NetworkDescriptor& descriptor,
                         const KindMemory& kind_memory, int thread_count, MemoryLimits limits);

}  // namespace discern
