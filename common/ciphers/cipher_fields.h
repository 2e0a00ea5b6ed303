// Resolves and reads the fields `cipher`, `rounds` and `key`, which several sections of a spec have.
// `Section` is the message type of such a section, and a `path` parameter is its path in the spec.
#pragma once

#include "common/ciphers/cipher.h"
#include "common/ciphers/plugin/load.h"
#include "common/ciphers/random.h"
#include "common/schema/field_error.h"
#include "common/schema/hex.h"
#include "common/schema/names.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Whether `Section` names its cipher in the field `name` instead of the field `cipher`.
template <class Section>
constexpr bool kHasNameField = requires(const Section& section) { section.name(); };

template <class Section>
const std::string& GetCipherName(const Section& section) {
  if constexpr (kHasNameField<Section>) {
    return section.name();
  } else {
    return section.cipher();
  }
}

// Looks up `name` among the plug-ins of `spec`, and then among the built-in ciphers. A plug-in's Cipher has
// its sizes but no code. An error is about the field `name_path`, and satisfies IsUnknownCipherError.
inline absl::StatusOr<Cipher> FindCipher(const v1::Spec& spec, std::string_view name,
                                         std::string_view name_path) {
  for (const v1::Plugin& plugin : spec.plugins()) {
    if (NormalizeName(plugin.name()) == NormalizeName(name)) return MakePluginCipher(plugin);
  }
  const absl::StatusOr<const Cipher*> cipher = FindByName(ListCiphers(), name, "cipher", name_path);
  if (cipher.ok()) return **cipher;
  return MakeUnknownCipherError(cipher.status());
}

// Replaces the cipher's name in `section` with its canonical spelling, sets `rounds` to the full round count
// if it is unset, and validates both.
template <class Section>
absl::StatusOr<Cipher> ResolveCipher(const v1::Spec& spec, Section& section, std::string_view path) {
  const std::string cipher_path = absl::StrCat(path, kHasNameField<Section> ? ".name" : ".cipher");
  if (GetCipherName(section).empty())
    return FieldError(cipher_path, "is required; `discern catalog` lists the ciphers");
  ASSIGN_OR_RETURN(Cipher cipher, FindCipher(spec, GetCipherName(section), cipher_path));
  if constexpr (kHasNameField<Section>) {
    section.set_name(cipher.name);
  } else {
    section.set_cipher(cipher.name);
  }
  if (!section.has_rounds()) section.set_rounds(cipher.full_rounds);
  if (section.rounds() < 1 || std::cmp_greater(section.rounds(), cipher.full_rounds)) {
    return FieldError(
        absl::StrCat(path, ".rounds"),
        absl::StrCat(cipher.name, " takes 1 to ", cipher.full_rounds, " rounds, not ", section.rounds()));
  }
  return cipher;
}

// Returns the cipher of a resolved `section`. To encrypt with a plug-in, use
// TrialResources::GetRunnableCipher.
template <class Section>
Cipher GetCipher(const v1::Spec& spec, const Section& section) {
  return FindCipher(spec, GetCipherName(section), "").value();
}

// Validates the `key` of `section`, whose cipher must be resolved, and rewrites it in canonical hex. If `key`
// is empty and `spec` has a seed, generates it from item `key_index` of RngStream::kKey.
template <class Section>
absl::Status ResolveKey(Section& section, std::string_view path, const v1::Spec& spec, uint64_t key_index) {
  const Cipher cipher = GetCipher(spec, section);
  const std::string key_path = absl::StrCat(path, ".key");
  if (cipher.key_words == 0) {
    if (section.key().empty()) return absl::OkStatus();
    return FieldError(key_path, cipher.name + " is a permutation, and has no key");
  }
  if (section.key().empty()) {
    if (!spec.has_seed()) return absl::OkStatus();
    section.set_key(FormatHex(
        GenerateRandomWords(spec.seed(), RngStream::kKey, key_index, cipher.word_bits, cipher.key_words),
        cipher.word_bits));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Words key, ParseHex(section.key(), cipher.word_bits, cipher.key_words, key_path));
  // A key of up to 32 bits is a small number, which is zero-padded. A longer one that is still too short has
  // probably lost a digit, and padding it would shift every word.
  if (const size_t bits = 4 * CountHexDigits(section.key());
      bits > 32 && std::cmp_less(bits, cipher.key_bits())) {
    return FieldError(key_path, absl::StrCat("has ", bits / 4, " hex digits, and ", cipher.name, " needs ",
                                             cipher.key_bits() / 4));
  }
  section.set_key(FormatHex(key, cipher.word_bits));
  return absl::OkStatus();
}

// Copies the key of `ancestor`, so that a warm start keeps the key that its model was trained under. Does
// nothing if `section` has its own key or a different cipher.
template <class Section>
void InheritKey(const Section& ancestor, Section& section) {
  if (section.key().empty() && !ancestor.key().empty() &&
      NormalizeName(GetCipherName(section)) == NormalizeName(GetCipherName(ancestor)))
    section.set_key(ancestor.key());
}

// Returns the key of a resolved `section`, which is empty for a permutation.
template <class Section>
Words GetKey(const v1::Spec& spec, const Section& section) {
  const Cipher cipher = GetCipher(spec, section);
  return cipher.key_words == 0 ? Words()
                               : ParseHex(section.key(), cipher.word_bits, cipher.key_words, "").value();
}

// Returns a phrase such as "5-round speck32/64".
template <class Section>
std::string DescribeCipher(const Section& section) {
  return absl::StrCat(section.rounds(), "-round ", GetCipherName(section));
}

}  // namespace discern
