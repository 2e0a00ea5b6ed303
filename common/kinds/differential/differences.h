// The input and key differences of a differential experiment, a stage or an audit.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/ciphers/cipher_fields.h"

namespace discern {

// The XOR differences between the two encryptions of a class 1 pair.
struct Differences {
  Words block;
  // All zeros if both encryptions use the same key.
  Words key;

  // `section` is a resolved v1::Differential, v1::Stage or v1::AuditFindings::Candidate.
  template <class Section>
  static Differences FromSection(const Section& section, const Cipher& cipher) {
    return {ParseHex(section.difference(), cipher.word_bits, cipher.block_words, "").value(),
            section.key_difference().empty()
                ? Words(cipher.key_words)
                : ParseHex(section.key_difference(), cipher.word_bits, cipher.key_words, "").value()};
  }

  // Sets `difference` and `key_difference` of `section` in canonical hex. A zero key difference becomes "".
  template <class Section>
  void WriteTo(const Cipher& cipher, Section& section) const {
    section.set_difference(FormatHex(block, cipher.word_bits));
    section.set_key_difference(key == Words(key.size()) ? "" : FormatHex(key, cipher.word_bits));
  }

  auto operator<=>(const Differences&) const = default;
};

// Parses the hex strings `block` and `key`. An empty string means 0, and at least one must be nonzero. Errors
// are FieldErrors about `block_path` or `key_path`.
absl::StatusOr<Differences> ParseDifferences(const Cipher& cipher, const std::string& block,
                                             const std::string& key, const std::string& block_path,
                                             const std::string& key_path);

// Returns text such as "input difference 0x00400000", followed by the key difference if there is one.
std::string DescribeDifferences(const std::string& block, const std::string& key);

}  // namespace discern
