// The samples of a Siamese experiment, in the protocol of "On Pseudorandomness and Deep Learning: A Case
// Study", section 5. Each `spec` must be resolved.
#pragma once

#include <memory>

#include "common/data/circuit_source.h"
#include "common/data/trial_resources.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// With `siamese.pool_samples`, training uses kPoolPairs fixed pairs, from pools of kPoolSize sequences.
inline constexpr uint64_t kPoolSize = 50;
inline constexpr uint64_t kPoolPairs = 4 * kPoolSize * kPoolSize;

// Implements Kind::make_source.
std::unique_ptr<CircuitSource> MakeSiameseSource(const v1::Spec& spec, const TrialResources& resources);

// Returns how many one-shot tasks the test split can supply without using any sequence twice, if each source
// has `sequence_count` sequences.
uint64_t CountDisjointTestTasks(uint64_t sequence_count);

// Returns the number of leading one-shot tasks of the test that have no sequence in common.
uint64_t CountIndependentTasks(const v1::Spec& spec);

// Returns the source of the Pseudo-R games, which ignores the stream. Samples 2i and 2i + 1 are a pair: a
// fresh oracle's answer to one query, and the sequence that the player compares it with.
std::unique_ptr<SampleSource> MakeGameSource(const v1::Spec& spec, const TrialResources& resources);

}  // namespace discern
