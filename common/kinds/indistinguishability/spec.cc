// The indistinguishability kind: its spec and its registry row.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/ciphers/cipher_fields.h"
#include "common/kinds/indistinguishability/iv_space.h"
#include "common/kinds/indistinguishability/samples.h"
#include "common/kinds/kind.h"
#include "common/schema/hex.h"

namespace discern {
namespace {

constexpr uint32_t kMaxBlocks = 16;

absl::Status ResolveMessages(v1::Indistinguishability& section, const Cipher& cipher) {
  if (section.messages().empty()) {
    section.add_messages("0x0");
    section.add_messages("0x1");
  }
  if (section.messages_size() != 2)
    return FieldError(kMessagesPath, "needs two messages, one for each class");
  if (!section.has_blocks()) {
    const size_t block_digits = cipher.block_bits() / 4;
    const size_t digits =
        std::max({block_digits, CountHexDigits(section.messages(0)), CountHexDigits(section.messages(1))});
    if (digits % block_digits != 0 || digits > kMaxBlocks * block_digits) {
      return FieldError(kMessagesPath,
                        absl::StrCat("a message of ", 4 * digits, " bits is not 1 to ", kMaxBlocks,
                                     " whole blocks of ", cipher.block_bits(), " bits"));
    }
    section.set_blocks(digits / block_digits);
  }
  RETURN_IF_ERROR(CheckRange("indistinguishability.blocks", section.blocks(), 1, kMaxBlocks));
  for (const int label : {0, 1}) {
    ASSIGN_OR_RETURN(const Words message, ParseClassMessage(section, cipher, label));
    section.set_messages(label, FormatHex(message, cipher.word_bits));
  }
  return absl::OkStatus();
}

absl::Status ResolveIv(v1::Indistinguishability& section, const Cipher& cipher, const Mode& mode) {
  if (mode.iv_use == Mode::IvUse::kNone) {
    // The IV fields are cleared instead of rejected, so that a sweep over modes can include ECB.
    section.clear_iv();
    section.clear_iv_bits();
    section.clear_iv_visible();
    return absl::OkStatus();
  }
  if (section.iv() == v1::Indistinguishability::IV_UNSPECIFIED)
    section.set_iv(v1::Indistinguishability::IV_RANDOM);
  if (!section.has_iv_bits()) section.set_iv_bits(cipher.block_bits());
  if (!section.has_iv_visible()) section.set_iv_visible(false);
  // A counter needs 2 bits for the stream's number, and at least 1 to count.
  return CheckRange("indistinguishability.iv_bits", section.iv_bits(),
                    section.iv() == v1::Indistinguishability::IV_COUNTER ? 3 : 0, cipher.block_bits());
}

absl::Status ResolveIndistinguishability(v1::Spec& spec) {
  v1::Indistinguishability& section = *spec.mutable_indistinguishability();
  ASSIGN_OR_RETURN(const Cipher cipher, ResolveCipher(spec, section, "indistinguishability"));
  if (cipher.key_words == 0)
    return FieldError("indistinguishability.cipher",
                      cipher.name + " is a permutation, and a mode needs a key");
  RETURN_IF_ERROR(ResolveKey(section, "indistinguishability", spec, 0));
  if (section.mode().empty()) section.set_mode("cbc");
  ASSIGN_OR_RETURN(const Mode* mode, FindSectionMode(section));
  section.set_mode(mode->name);
  RETURN_IF_ERROR(ResolveMessages(section, cipher));
  return ResolveIv(section, cipher, *mode);
}

void InheritIndistinguishability(const v1::Spec& ancestor, v1::Spec& spec) {
  InheritKey(ancestor.indistinguishability(), *spec.mutable_indistinguishability());
}

// Whether each ciphertext of one message also results from the other message under an equally likely IV.
bool DoesHiddenIvMaskMessage(const v1::Spec& spec, const Mode& mode) {
  const v1::Indistinguishability& section = spec.indistinguishability();
  const Cipher cipher = GetCipher(spec, section);
  Words difference = ComputeMessageDifference(section, cipher);
  if (std::ranges::any_of(difference.begin() + cipher.block_words, difference.end(), std::identity()))
    return false;
  difference.resize(cipher.block_words);

  const bool is_random_iv = section.iv() == v1::Indistinguishability::IV_RANDOM;
  const int iv_bits = static_cast<int>(section.iv_bits());
  if (mode.iv_use != Mode::IvUse::kMasksPlaintext) {
    return is_random_iv && iv_bits == cipher.block_bits() &&
           (section.blocks() == 1 || mode.iv_use == Mode::IvUse::kMasksCiphertext);
  }
  const std::optional<int> bits = IvSpace(cipher, iv_bits).GetValueBitWidth(difference);
  if (!bits || is_random_iv) return bits.has_value();
  // XOR with the difference permutes each aligned run of 2^bits counter values. So the classes are identical
  // if the test consists of complete runs, apart from a remainder too small to detect (at most a tenth of the
  // square root of the test size).
  const uint64_t test_samples = spec.evaluation().test_samples();
  if (*bits > std::min(iv_bits - 2, 32)) return false;
  const uint64_t remainder = test_samples % (uint64_t{1} << *bits);
  return remainder * remainder <= test_samples / 100;
}

ExperimentDescription DescribeIndistinguishability(const v1::Spec& spec) {
  const v1::Indistinguishability& section = spec.indistinguishability();
  const Mode& mode = *FindSectionMode(section).value();
  const bool has_iv = mode.iv_use != Mode::IvUse::kNone;
  ExperimentDescription description;
  description.subject =
      absl::StrCat(DescribeCipher(section), " in ", absl::AsciiStrToUpper(mode.name), " mode");
  if (has_iv) {
    absl::StrAppend(&description.subject, " with a ", section.iv_visible() ? "visible " : "hidden ",
                    section.iv_bits(), "-bit ", GetShortName(section.iv()), " IV");
  }

  if (section.messages(0) == section.messages(1)) {
    description.has_identical_classes = true;
    description.caveat =
        absl::StrCat(kIdenticalClassesCaveat, "since the messages are equal. To give it power, change ",
                     kMessagesPath, ".");
  } else if (!has_iv) {
    description.caveat = "ECB is broken with any cipher: equal messages always give equal ciphertexts.";
  } else if (!section.iv_visible() && DoesHiddenIvMaskMessage(spec, mode)) {
    description.has_identical_classes = true;
    description.caveat =
        absl::StrCat(kIdenticalClassesCaveat,
                     "whatever the cipher, since the hidden IV masks the message. To give it power, "
                     "set indistinguishability.iv_visible to true.");
  }
  return description;
}

}  // namespace

Kind MakeIndistinguishabilityKind() {
  return {.name = "indistinguishability",
          .description = "Tells which of two messages was encrypted under a fixed key",
          .resolve = ResolveIndistinguishability,
          .describe = DescribeIndistinguishability,
          .inherit = InheritIndistinguishability,
          .get_shape = GetIndistinguishabilityShape,
          .make_source = MakeIndistinguishabilitySource};
}

}  // namespace discern
