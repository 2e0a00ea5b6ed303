// The avalanche test: the probability that flipping one plaintext bit flips each ciphertext bit.
#pragma once

#include <string>

#include "common/base/stopwatch.h"
#include "common/ciphers/cipher.h"
#include "discern/v1/result.pb.h"

namespace discern {

inline constexpr std::string_view kAvalancheFile = "avalanche.npy";

// Sets `findings.avalanche` for 1, 2, ... rounds, until no bit is biased, `max_rounds` is reached, or
// `deadline` has passed. `cipher` must be able to encrypt. Returns the content of kAvalancheFile: the flip
// probabilities, as float32 [rounds, input bit, output bit].
std::string MeasureAvalanche(const Cipher& cipher, uint64_t seed, int max_rounds, const Deadline& deadline,
                             v1::AuditFindings& findings);

}  // namespace discern
