#include "common/kinds/indistinguishability/samples.h"

#include <algorithm>
#include <bit>

#include "common/ciphers/cipher_fields.h"
#include "common/kinds/indistinguishability/iv_space.h"
#include "common/schema/hex.h"

namespace discern {
namespace {

class IndistinguishabilitySource : public CircuitSource {
 public:
  IndistinguishabilitySource(const v1::Spec& spec, const TrialResources& resources)
      : seed_(spec.seed()),
        section_(spec.indistinguishability()),
        cipher_(resources.GetRunnableCipher(spec, section_)),
        key_(GetKey(spec, section_)),
        shape_(GetIndistinguishabilityShape(spec)),
        mode_(*FindSectionMode(section_).value()),
        iv_space_(cipher_, static_cast<int>(section_.iv_bits())) {}

  SampleShape shape() const override { return shape_; }

  // A sample's random words are its label, then a block for its IV.
  SampleWires Trace(RngStream stream, Wire index) const override {
    Circuit& circuit = *index.circuit;
    const int block = cipher_.block_words;
    const Wires random_words = GenerateRandomWords(seed_, stream, index, cipher_.word_bits, 1 + block);
    const Wire label = random_words[0] & 1;
    // Overlapping counters would reuse keystream, a flaw of the set-up and not of the cipher.
    const uint64_t stride = mode_.iv_use == Mode::IvUse::kStartsCounter ? section_.blocks() : 1;
    const Wires iv = iv_space_.MakeIv(section_.iv() == v1::Indistinguishability::IV_COUNTER
                                          ? iv_space_.MakeCounterBlock(stream, index * stride)
                                          : Slice(random_words, 1, block));

    const auto message = [&](int message_index) {
      return circuit.AddConstants(ParseClassMessage(section_, cipher_, message_index).value());
    };
    const Wires ciphertext =
        mode_.Encrypt({cipher_, static_cast<int>(section_.rounds()), circuit.AddConstants(key_)}, iv,
                      Select(label, message(0), message(1)));
    if (mode_.iv_use == Mode::IvUse::kNone) return {label, ciphertext};
    return {label, section_.iv_visible() ? Join(iv, ciphertext) : ciphertext,
            TraceGroup(mode_.iv_use == Mode::IvUse::kMasksPlaintext ? iv : Slice(ciphertext, 0, block)), iv};
  }

 private:
  // Returns the value of Samples::group. Two samples are in one group if some choice of their messages would
  // give them the same first block. That covers a shared IV and a shared ciphertext, and does not depend on
  // the labels. It holds if their `masked` blocks are equal or differ by the messages' XOR, so the group is
  // the smaller of `masked` and `masked` XOR that difference.
  Wires TraceGroup(const Wires& masked) const {
    Words difference = ComputeMessageDifference(section_, cipher_);
    difference.resize(masked.size());
    const auto first_nonzero = std::ranges::find_if(difference, std::identity());
    if (first_nonzero == difference.end()) return masked;
    const Wire is_larger =
        (masked[first_nonzero - difference.begin()] >> (63 - std::countl_zero<uint64_t>(*first_nonzero))) & 1;
    return Select(is_larger, masked, Xor(masked, is_larger.circuit->AddConstants(difference)));
  }

  const uint64_t seed_;
  const v1::Indistinguishability section_;
  const Cipher cipher_;
  const Words key_;
  const SampleShape shape_;
  const Mode& mode_;
  const IvSpace iv_space_;
};

}  // namespace

absl::StatusOr<const Mode*> FindSectionMode(const v1::Indistinguishability& section) {
  return FindByName(ListModes(), section.mode(), "mode", "indistinguishability.mode");
}

absl::StatusOr<Words> ParseClassMessage(const v1::Indistinguishability& section, const Cipher& cipher,
                                        int label) {
  return ParseHex(section.messages(label), cipher.word_bits,
                  static_cast<int>(section.blocks()) * cipher.block_words, kMessagesPath);
}

Words ComputeMessageDifference(const v1::Indistinguishability& section, const Cipher& cipher) {
  Words difference = ParseClassMessage(section, cipher, 0).value();
  std::ranges::transform(difference, ParseClassMessage(section, cipher, 1).value(), difference.begin(),
                         std::bit_xor());
  return difference;
}

SampleShape GetIndistinguishabilityShape(const v1::Spec& spec) {
  const v1::Indistinguishability& section = spec.indistinguishability();
  const Cipher cipher = GetCipher(spec, section);
  const int words =
      (static_cast<int>(section.blocks()) + (section.iv_visible() ? 1 : 0)) * cipher.block_words;
  return {cipher.word_bits, words, words};
}

std::unique_ptr<CircuitSource> MakeIndistinguishabilitySource(const v1::Spec& spec,
                                                              const TrialResources& resources) {
  return std::make_unique<IndistinguishabilitySource>(spec, resources);
}

}  // namespace discern
