// Symbol generators: the built-in PRNGs, and any cipher in counter mode.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "common/ciphers/word_batch.h"
#include "common/data/trial_resources.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Fills its argument with the next symbols. Stateful, and not thread-safe.
using SymbolGenerator = std::function<void(std::span<uint64_t>)>;

struct SymbolSize {
  int bits = 0;
  // The number of values that a symbol can have, or 0 for all 2^bits.
  uint64_t range = 0;
};

// A built-in generator that is not a block cipher in counter mode.
struct GeneratorFamily {
  std::string_view name;
  std::string_view description;
  // The width of one output, or 0 if it depends on the parameters in the spec.
  int bits;
  // The seed is `state_size` numbers of `state_bits` each. An LFSR's count follows from its taps, and RC4
  // accepts any key length up to 256.
  int state_size;
  int state_bits;
  SymbolGenerator (*make)(const v1::Generator& section, const Words& state);
};

std::span<const GeneratorFamily> ListGeneratorFamilies();

// Validates `section` and fills in its defaults. `path` is its field path, for errors.
absl::Status ResolveGenerator(const v1::Spec& spec, v1::Generator& section, const std::string& path);

// The functions below require a resolved `section`.

// Returns the size of a symbol after `section.shift` and `section.bits` are applied.
SymbolSize GetSymbolSize(const v1::Spec& spec, const v1::Generator& section);
// Returns a noun phrase such as "xorshift128" or "3-round speck32/64 in counter mode".
std::string DescribeGenerator(const v1::Generator& section);
// If `section` has no state, one is derived from the spec's seed and `state_index`.
SymbolGenerator MakeGenerator(const v1::Spec& spec, const v1::Generator& section, uint64_t state_index,
                              const TrialResources& resources);

}  // namespace discern
