#include "worker/runtime/memory.h"

#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/kinds/differential/stages.h"
#include "common/kinds/kind.h"

namespace discern {
namespace {

// Returns the number of stages, each of which keeps a copy of the weights.
int64_t EstimateStageCount(const v1::Spec& spec) {
  // Few trials that choose their own stages have more.
  constexpr int64_t kTypicalAdaptiveStageCount = 40;
  const std::optional<StagedTraining>& staged_training = GetKind(spec).staged_training;
  if (staged_training && staged_training->is_adaptive && GetStages(spec).empty())
    return kTypicalAdaptiveStageCount;
  return GetStages(spec).size();
}

const ParameterSpec& FindLargestParameter(const NetworkDescriptor& descriptor) {
  return *std::ranges::max_element(descriptor.parameters, {}, &ParameterSpec::element_count);
}

// Lists the items that are in the memory of the device that trains, which may be the CPU.
std::vector<MemoryItem> ListDeviceItems(const v1::Spec& spec, const NetworkDescriptor& descriptor,
                                        int thread_count) {
  const v1::Training& training = spec.training();
  const uint64_t batch_size =
      std::min<uint64_t>(training.batch_size(), training.has_samples() ? training.samples() : UINT64_MAX);
  const double bytes_per_activation = training.precision() == v1::Training::PRECISION_BF16 ? 2 : 4;
  // The current weights, the best weights, two gradients, two moments, and the weights of each stage.
  const int64_t weight_copy_count = 6 + EstimateStageCount(spec);
  // Each thread also has two copies of the kernel that it is working on.
  const ParameterSpec& largest = FindLargestParameter(descriptor);
  const int64_t thread_value_count = 2 * largest.element_count() * thread_count;
  return {{bytes_per_activation * static_cast<double>(batch_size * GetKind(spec).samples_per_item()) *
               static_cast<double>(descriptor.activation_count_per_sample),
           "training.batch_size",
           absl::StrCat("batches of ", FormatWithSeparators(batch_size), " at ",
                        FormatCount(descriptor.activation_count_per_sample, "value"), " a sample")},
          {sizeof(float) *
               static_cast<double>(weight_copy_count * descriptor.CountWeights() + thread_value_count),
           largest.field, FormatCount(descriptor.CountWeights(), "weight")}};
}

// Lists the items that are in the host's memory, whichever device trains.
std::vector<MemoryItem> ListHostItems(const v1::Spec& spec, const NetworkDescriptor& descriptor,
                                      const KindMemory& kind_memory) {
  // A checkpoint is in the trial's process, in transit, and in the agent's process.
  constexpr double kCheckpointCopyCount = 3;
  // It has the current weights, the best weights, two moments, and the weights of each stage.
  const int64_t checkpoint_value_count = (4 + EstimateStageCount(spec)) * descriptor.CountWeights();
  const double bytes_per_validation_sample = 32.0 + 24.0 * GetKind(spec).get_shape(spec).label_bits;
  const v1::Evaluation& evaluation = spec.evaluation();
  std::vector<MemoryItem> items = {
      {kCheckpointCopyCount * sizeof(float) * static_cast<double>(checkpoint_value_count),
       FindLargestParameter(descriptor).field,
       "checkpoints of " + FormatCount(descriptor.CountWeights(), "weight")},
      {kind_memory.bytes_per_test_sample * evaluation.test_samples(), "evaluation.test_samples",
       FormatCount(evaluation.test_samples(), "test sample")},
      {bytes_per_validation_sample * evaluation.validation_samples(), "evaluation.validation_samples",
       FormatCount(evaluation.validation_samples(), "validation sample")}};
  items.insert(items.end(), kind_memory.extra_items.begin(), kind_memory.extra_items.end());
  return items;
}

// `owner` names what has `limit_bytes`, for the error message.
absl::Status CheckItemsFit(std::span<const MemoryItem> items, uint64_t limit_bytes, std::string_view owner) {
  double total_bytes = 0;
  for (const MemoryItem& item : items) total_bytes += item.bytes;
  if (total_bytes <= static_cast<double>(limit_bytes)) return absl::OkStatus();
  const MemoryItem& largest = *std::ranges::max_element(items, {}, &MemoryItem::bytes);
  return absl::ResourceExhaustedError(
      absl::StrCat(largest.field, ": the trial needs about ", FormatGib(total_bytes), ", of which ",
                   FormatGib(largest.bytes), " is for ", largest.description, ", and ", owner, " has ",
                   FormatGib(static_cast<double>(limit_bytes))));
}

}  // namespace

uint64_t GetUsableMemory() {
  uint64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const std::string cgroup_lines = ReadFile("/proc/self/cgroup", 1 << 16).value_or("");
  for (std::string_view line : absl::StrSplit(cgroup_lines, '\n')) {
    // This prefix marks the cgroup v2 hierarchy.
    if (!absl::ConsumePrefix(&line, "0::/")) continue;
    // The process's cgroup and each of its ancestors may have a limit.
    for (std::filesystem::path cgroup = line;; cgroup = cgroup.parent_path()) {
      const std::string limit_text = ReadFile("/sys/fs/cgroup" / cgroup / "memory.max", 100).value_or("");
      if (uint64_t limit = 0; absl::SimpleAtoi(limit_text, &limit)) bytes = std::min(bytes, limit);
      if (cgroup.empty()) break;
    }
  }
  return bytes;
}

absl::Status CheckMemory(const v1::Spec& spec, const NetworkDescriptor& descriptor,
                         const KindMemory& kind_memory, int thread_count, MemoryLimits limits) {
  const bool has_gpu = limits.gpu_bytes != 0;
  const std::vector<MemoryItem> device_items = ListDeviceItems(spec, descriptor, has_gpu ? 1 : thread_count);
  std::vector<MemoryItem> host_items = ListHostItems(spec, descriptor, kind_memory);
  if (has_gpu) {
    RETURN_IF_ERROR(CheckItemsFit(device_items, limits.gpu_bytes, "this worker's GPU"));
  } else {
    host_items.insert(host_items.begin(), device_items.begin(), device_items.end());
  }
  return CheckItemsFit(host_items, limits.host_bytes, "this worker");
}

}  // namespace discern
