// An evolutionary search for good input differences, following ePrint 2022/1467.
#pragma once

#include "common/base/stopwatch.h"
#include "common/ciphers/cipher.h"
#include "discern/v1/result.pb.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// A candidate needs at least this fraction of the best score, unless it is the one whose bias lasts for the
// most rounds.
inline constexpr double kMinCandidateScoreFraction = 0.85;

// Sets `findings.candidates`, best first: audit.differences if the resolved `spec` lists any, and otherwise
// the result of a search. `findings.avalanche` must be set, and `cipher` must be the audit's and able to
// encrypt. No generation starts after `max_seconds`, and no further round is scored after `deadline`.
void FindDifferences(const v1::Spec& spec, const Cipher& cipher, double max_seconds, const Deadline& deadline,
                     v1::AuditFindings& findings);

}  // namespace discern
