#include "common/kinds/differential/pair_features.h"

#include "common/ciphers/word.h"

namespace discern {

Wires TracePairFeatures(const v1::Differential& section, const Cipher& cipher, const Wires& pair) {
  Wires features;
  if (section.features() == v1::Differential::FEATURES_RAW) return features;
  const size_t block_words = cipher.block_words;
  const size_t recovered_words = cipher.inverse_round.words;
  const auto add = [&](const Wires& new_features) { features = Join(std::move(features), new_features); };
  // Appends the XOR of the last `words` words of the two blocks.
  const auto add_xor = [&](const Wires& blocks, size_t words) {
    add(Xor(Slice(blocks, block_words - words, words), Slice(blocks, 2 * block_words - words, words)));
  };
  const auto invert_round = [&](const Wires& blocks) {
    return InvertRound(cipher, static_cast<int>(section.rounds()), blocks);
  };

  Wires inverted = recovered_words > 0 ? invert_round(pair) : pair;
  for (const size_t end : {block_words, 2 * block_words})
    add(Slice(inverted, end - recovered_words, recovered_words));
  const bool is_deep = section.features() == v1::Differential::FEATURES_DEEP;
  if (!is_deep && !section.xor_features()) return features;
  add_xor(pair, block_words);
  if (recovered_words == 0) return features;
  add_xor(inverted, is_deep ? recovered_words : block_words);
  if (!is_deep) return features;
  // The differences that propagate through a modular addition depend on where adjacent bits of an operand
  // differ.
  if (cipher.inverse_round.reveals_adder_input)
    add({(inverted[block_words - 1] ^ (inverted[block_words - 1] << 1)) & MakeLowBitMask(cipher.word_bits)});
  for (int depth = 1; depth < cipher.inverse_round.depth; ++depth)
    add_xor(inverted = invert_round(inverted), recovered_words);
  return features;
}

int CountPairFeatures(const v1::Differential& section, const Cipher& cipher) {
  Circuit circuit;
  return static_cast<int>(
      TracePairFeatures(section, cipher, circuit.AddInputs(2 * cipher.block_words)).size());
}

}  // namespace discern
