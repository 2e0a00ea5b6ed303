// Derived features: words that can be computed from a ciphertext pair without the key, and that a network
// would otherwise have to learn.
#pragma once

#include <string>

#include "common/circuit/circuit.h"
#include "common/schema/names.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Adds the gates that compute the features of `pair`, which is two blocks. `section` must be resolved. Saved
// models depend on the features and their order, so neither may change.
Wires TracePairFeatures(const v1::Differential& section, const Cipher& cipher, const Wires& pair);

// Returns the number of words that TracePairFeatures returns.
int CountPairFeatures(const v1::Differential& section, const Cipher& cipher);

// Returns text such as "derived features with XORs" for a resolved v1::Differential or v1::Audit.
template <class Section>
std::string DescribeFeatures(const Section& section, const Cipher& cipher) {
  // For a cipher with no inverse round, such as a plug-in, the pair's XOR is the only derived feature.
  if (cipher.inverse_round.words == 0) {
    const bool has_xor = section.features() == v1::Differential::FEATURES_DEEP || section.xor_features();
    return has_xor ? "raw features and the pair's XOR" : "raw features";
  }
  return GetShortName(section.features()) + (section.xor_features() ? " features with XORs" : " features");
}

// Fills in `features` and `xor_features` of a v1::Differential or v1::Audit.
template <class Section>
void ResolveFeatures(const v1::Spec& spec, bool xor_by_default, Section& section) {
  if (section.features() == v1::Differential::FEATURES_UNSPECIFIED) {
    // DBitNet's first layer combines each bit with the one that is half the input length away. That is the
    // same bit of the other ciphertext only with raw features.
    section.set_features(spec.model().has_dbitnet()   ? v1::Differential::FEATURES_RAW
                         : section.has_xor_features() ? v1::Differential::FEATURES_DERIVED
                                                      : v1::Differential::FEATURES_DEEP);
  }
  if (!section.has_xor_features()) section.set_xor_features(xor_by_default);
  if (section.features() != v1::Differential::FEATURES_DERIVED) section.clear_xor_features();
}

}  // namespace discern
