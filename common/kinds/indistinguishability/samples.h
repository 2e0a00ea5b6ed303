// The samples of MIND-Crypt's game: one of two messages, encrypted under a fixed key and a fresh IV. The
// label is the index of the message.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/circuit/mode.h"
#include "common/data/circuit_source.h"
#include "common/data/trial_resources.h"
#include "discern/v1/spec.pb.h"

namespace discern {

inline constexpr std::string_view kMessagesPath = "indistinguishability.messages";

// Returns the mode of operation that `section.mode` names, or a FieldError.
absl::StatusOr<const Mode*> FindSectionMode(const v1::Indistinguishability& section);

// Parses the message of class `label` as `section.blocks` blocks of `cipher`.
absl::StatusOr<Words> ParseClassMessage(const v1::Indistinguishability& section, const Cipher& cipher,
                                        int label);

// Returns the XOR of the two messages of a resolved `section`.
Words ComputeMessageDifference(const v1::Indistinguishability& section, const Cipher& cipher);

// Implements Kind::get_shape.
SampleShape GetIndistinguishabilityShape(const v1::Spec& spec);

// Implements Kind::make_source.
std::unique_ptr<CircuitSource> MakeIndistinguishabilitySource(const v1::Spec& spec,
                                                              const TrialResources& resources);

}  // namespace discern
