#include "common/kinds/differential/samples.h"

#include "common/kinds/differential/differences.h"
#include "common/kinds/differential/pair_features.h"

namespace discern {
namespace {

class DifferentialSource : public CircuitSource {
 public:
  DifferentialSource(const v1::Spec& spec, const TrialResources& resources)
      : seed_(spec.seed()),
        section_(spec.differential()),
        cipher_(resources.GetRunnableCipher(spec, section_)),
        differences_(Differences::FromSection(section_, cipher_)),
        shape_(GetDifferentialShape(spec)),
        block_words_(cipher_.block_words) {}

  SampleShape shape() const override { return shape_; }

  // A sample's random words are, in order: its label, its key, and for each pair a plaintext and a random
  // block.
  SampleWires Trace(RngStream stream, Wire index) const override {
    const Wires random_words =
        GenerateRandomWords(seed_, stream, index, cipher_.word_bits, 1 + cipher_.key_words + shape_.words);
    SampleWires sample = {random_words[0] & 1, {}};
    const Wires key = Slice(random_words, 1, cipher_.key_words);
    for (size_t first = 1 + key.size(); first < random_words.size(); first += 2 * block_words_) {
      sample.words =
          Join(std::move(sample.words), TracePair(sample.label, key, Slice(random_words, first, block_words_),
                                                  Slice(random_words, first + block_words_, block_words_)));
    }
    return sample;
  }

  Wires TraceFeatures(const Wires& words) const override {
    Wires features;
    for (size_t first = 0; first < words.size(); first += 2 * block_words_)
      features = Join(std::move(features),
                      TracePairFeatures(section_, cipher_, Slice(words, first, 2 * block_words_)));
    return features;
  }

 private:
  // Class 1 encrypts `plaintext` and `plaintext` XOR the difference. Class 0 encrypts `random_block` as the
  // second plaintext or, with `real_differences`, masks both class 1 ciphertexts with it.
  Wires TracePair(Wire label, const Wires& key, const Wires& plaintext, const Wires& random_block) const {
    Circuit& circuit = *label.circuit;
    Wires second = Xor(plaintext, circuit.AddConstants(differences_.block));
    if (!section_.real_differences()) second = Select(label, random_block, second);
    const int rounds = static_cast<int>(section_.rounds());
    const Wires pair =
        section_.key_difference().empty()
            ? Encrypt(cipher_, rounds, key, Join(plaintext, second))
            : Join(Encrypt(cipher_, rounds, key, plaintext),
                   Encrypt(cipher_, rounds, Xor(key, circuit.AddConstants(differences_.key)), second));
    return section_.real_differences() ? Select(label, Xor(pair, Join(random_block, random_block)), pair)
                                       : pair;
  }

  const uint64_t seed_;
  const v1::Differential section_;
  const Cipher cipher_;
  const Differences differences_;
  const SampleShape shape_;
  const size_t block_words_;
};

}  // namespace

SampleShape GetDifferentialShape(const v1::Spec& spec) {
  const v1::Differential& section = spec.differential();
  const Cipher cipher = GetCipher(spec, section);
  const int pairs = static_cast<int>(section.pairs());
  const int words = 2 * cipher.block_words;
  return {.word_bits = cipher.word_bits,
          .words = pairs * words,
          .input_words = pairs * (words + CountPairFeatures(section, cipher)),
          .parts = pairs};
}

std::unique_ptr<CircuitSource> MakeDifferentialSource(const v1::Spec& spec, const TrialResources& resources) {
  return std::make_unique<DifferentialSource>(spec, resources);
}

}  // namespace discern
