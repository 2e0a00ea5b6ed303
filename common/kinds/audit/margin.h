// An audit's security margin. It has one only if it distinguished the full cipher, or if the round after the
// highest failed despite enough training and test samples.
#pragma once

#include <optional>
#include <string>

#include "discern/v1/result.pb.h"

namespace discern {

// The functions below take an audit's result whose `highest_round` and `evidence.trials` are set.

// Returns the test of round `highest_round` + 1, or null if that round was not tested.
const v1::AuditFindings::Round* FindNextRound(const v1::Result& result);

// Returns the significance level for one round's test, with Bonferroni's correction for all tests and trials.
double GetRoundAlpha(const v1::Result& result);

// Returns the reason why the audit did not distinguish more rounds.
v1::AuditFindings::Limit FindAuditLimit(const v1::Result& result);

// Returns `full_rounds` - `highest_round`, or nothing if the audit has no margin.
std::optional<uint32_t> ComputeMargin(const v1::Result& result);

// Returns the change that would let the audit find a margin, such as "raise audit.rounds", or "" if it has
// one.
std::string DescribeMarginRemedy(const v1::Result& result);

}  // namespace discern
