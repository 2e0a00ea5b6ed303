#include "common/kinds/siamese/source_spec.h"

#include <algorithm>

#include "common/ciphers/cipher_fields.h"
#include "common/ciphers/word.h"
#include "common/data/symbol_stream.h"

namespace discern {
namespace {

// Sequences are compared and chained word by word, so two ciphers need the same word size as well as the same
// block size.
absl::Status CheckSameBlockLayout(const Cipher& cipher, const Cipher& other, const std::string& path) {
  if (cipher.block_bits() != other.block_bits()) {
    return FieldError(path + ".name", absl::StrCat(cipher.name, " has blocks of ", cipher.block_bits(),
                                                   " bits, and ", other.name, " of ", other.block_bits()));
  }
  if (cipher.word_bits != other.word_bits) {
    return FieldError(path + ".name", absl::StrCat(cipher.name, " has ", cipher.word_bits, "-bit words, and ",
                                                   other.name, " has ", other.word_bits,
                                                   "-bit words; both ciphers must have the same word size"));
  }
  return absl::OkStatus();
}

// A fixed key that is not given is derived from the seed and the key number `first_key`, or `first_key` + 1
// for the `then` cipher.
absl::Status ResolveCipherSource(v1::CipherSource& section, const std::string& path, const v1::Spec& spec,
                                 uint64_t first_key) {
  ASSIGN_OR_RETURN(const Cipher cipher, ResolveCipher(spec, section, path));
  if (section.has_then()) {
    ASSIGN_OR_RETURN(const Cipher second, ResolveCipher(spec, *section.mutable_then(), path + ".then"));
    RETURN_IF_ERROR(CheckSameBlockLayout(second, cipher, path + ".then"));
  }
  if (section.plaintexts() == v1::CipherSource::PLAINTEXTS_UNSPECIFIED)
    section.set_plaintexts(v1::CipherSource::PLAINTEXTS_RANDOM);
  const bool has_key = !section.key().empty() || !section.then().key().empty();
  if (section.keys() == v1::CipherSource::KEYS_UNSPECIFIED)
    section.set_keys(has_key ? v1::CipherSource::KEYS_FIXED : v1::CipherSource::KEYS_RANDOM);
  if (section.keys() == v1::CipherSource::KEYS_RANDOM) {
    return has_key ? FieldError(path + ".keys", "is random, and a key is given; keep one") : absl::OkStatus();
  }
  RETURN_IF_ERROR(ResolveKey(section, path, spec, first_key));
  return section.has_then() ? ResolveKey(*section.mutable_then(), path + ".then", spec, first_key + 1)
                            : absl::OkStatus();
}

// Returns SymbolSize::range of `source`, or 0 if its symbols cover all or nearly all values. No test
// detects a missing fraction below 2^-16, such as MINSTD's one value.
uint64_t GetDetectableRange(const v1::Spec& spec, const v1::SequenceSource& source) {
  const SymbolSize size =
      StreamDescriptor::HasStream(source) ? StreamDescriptor(spec, source).size() : SymbolSize();
  return size.range > MakeLowBitMask(size.bits) - MakeLowBitMask(std::max(size.bits - 16, 0)) ? 0
                                                                                              : size.range;
}

}  // namespace

absl::Status ResolveSequenceSources(v1::Spec& spec) {
  v1::SequenceSource& first = *spec.mutable_siamese()->mutable_first();
  v1::SequenceSource& second = *spec.mutable_siamese()->mutable_second();
  if (GetOneofFieldName(first).empty())
    return FieldError("siamese.first", "is required, as in `first: {cipher: {name: speck32/64}}`");
  if (GetOneofFieldName(second).empty()) second.mutable_random();
  if (first.has_cipher())
    RETURN_IF_ERROR(ResolveCipherSource(*first.mutable_cipher(), "siamese.first.cipher", spec, 0));
  if (second.has_cipher())
    RETURN_IF_ERROR(ResolveCipherSource(*second.mutable_cipher(), "siamese.second.cipher", spec, 2));
  if (first.has_generator())
    RETURN_IF_ERROR(ResolveGenerator(spec, *first.mutable_generator(), "siamese.first.generator"));
  if (second.has_generator())
    RETURN_IF_ERROR(ResolveGenerator(spec, *second.mutable_generator(), "siamese.second.generator"));
  const uint64_t first_range = GetDetectableRange(spec, first);
  const uint64_t second_range = GetDetectableRange(spec, second);
  if (first_range != second_range) {
    return FieldError(
        "siamese.second",
        absl::StrCat(
            "must have the same range as siamese.first, or that alone would tell them apart; one has ",
            FormatCount(std::max(first_range, second_range), "value")));
  }
  if (!first.has_cipher() || !second.has_cipher()) return absl::OkStatus();
  return CheckSameBlockLayout(GetCipher(spec, second.cipher()), GetCipher(spec, first.cipher()),
                              "siamese.second.cipher");
}

void InheritSourceKeys(const v1::SequenceSource& ancestor, v1::SequenceSource& source) {
  if (source.cipher().keys() != v1::CipherSource::KEYS_FIXED) return;
  InheritKey(ancestor.cipher(), *source.mutable_cipher());
  if (source.cipher().has_then())
    InheritKey(ancestor.cipher().then(), *source.mutable_cipher()->mutable_then());
}

}  // namespace discern
