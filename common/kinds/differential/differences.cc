#include "common/kinds/differential/differences.h"

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace discern {

absl::StatusOr<Differences> ParseDifferences(const Cipher& cipher, const std::string& block,
                                             const std::string& key, const std::string& block_path,
                                             const std::string& key_path) {
  const Differences none = {Words(cipher.block_words), Words(cipher.key_words)};
  Differences differences = none;
  if (!block.empty()) {
    ASSIGN_OR_RETURN(differences.block, ParseHex(block, cipher.word_bits, cipher.block_words, block_path));
  }
  if (!key.empty()) {
    if (cipher.key_words == 0) return FieldError(key_path, cipher.name + " is a permutation, and has no key");
    ASSIGN_OR_RETURN(differences.key, ParseHex(key, cipher.word_bits, cipher.key_words, key_path));
  }
  if (differences == none)
    return FieldError(block_path, "must not be 0: equal plaintexts always give equal ciphertexts");
  return differences;
}

std::string DescribeDifferences(const std::string& block, const std::string& key) {
  return absl::StrCat("input difference ", block, key.empty() ? "" : " and key difference ", key);
}

}  // namespace discern
