// Staged training. Each stage is a differential experiment that starts from the weights of an earlier stage.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "common/ciphers/cipher.h"
#include "common/kinds/kind.h"

namespace discern {

inline constexpr int kMaxStages = 400;
// An audit starts no stage with fewer samples left in its budget. A round that fails after at most this many
// training samples does not establish a margin.
inline constexpr uint64_t kMinAuditStageSamples = 20'000;

// Validates `stages` and fills in their defaults. Each stage must already have `samples` and a difference.
// `path` is the field path of the list.
absl::Status ResolveStages(const Cipher& cipher, const std::string& path, Stages& stages);

// The stages that `spec` lists. Empty if its kind has no staged training.
const Stages& GetStages(const v1::Spec& spec);

// Returns `spec` as a differential experiment with no stages, on the rounds and differences of `stage`.
v1::Spec MakeDifferentialSpec(v1::Spec spec, const v1::Stage& stage);

// Returns the batch size of `stage`. A short stage gets smaller batches, down to 128, so that it still has
// about 500 steps.
uint32_t GetStageBatchSize(const v1::Stage& stage, uint32_t max_batch_size);

// Whether two stages, candidates or rounds have the same differences.
bool HaveSameDifferences(const auto& a, const auto& b) {
  return a.difference() == b.difference() && a.key_difference() == b.key_difference();
}

}  // namespace discern
