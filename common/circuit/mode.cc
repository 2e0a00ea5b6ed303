#include "common/circuit/mode.h"

#include <ranges>

namespace discern {
namespace {

Wires EncryptEcbBlock(const KeyedCipher& cipher, Wires& /*state*/, const Wires& block) {
  return cipher(block);
}

Wires EncryptCbcBlock(const KeyedCipher& cipher, Wires& state, const Wires& block) {
  state = cipher(Xor(block, state));
  return state;
}

Wires EncryptOfbBlock(const KeyedCipher& cipher, Wires& state, const Wires& block) {
  state = cipher(state);
  return Xor(block, state);
}

Wires EncryptCfbBlock(const KeyedCipher& cipher, Wires& state, const Wires& block) {
  state = Xor(block, cipher(state));
  return state;
}

Wires EncryptCtrBlock(const KeyedCipher& cipher, Wires& state, const Wires& block) {
  Wires ciphertext = Xor(block, cipher(state));
  Operand carry = 1;
  for (Wire& word : std::views::reverse(state)) {
    word = (word + carry) & MakeLowBitMask(cipher.cipher.word_bits);
    carry = Equal(word, 0) & carry;
  }
  return ciphertext;
}

constexpr Mode kModes[] = {
    {"ecb", Mode::IvUse::kNone, EncryptEcbBlock},
    {"cbc", Mode::IvUse::kMasksPlaintext, EncryptCbcBlock},
    {"cfb", Mode::IvUse::kMasksCiphertext, EncryptCfbBlock},
    {"ofb", Mode::IvUse::kStartsKeystream, EncryptOfbBlock},
    {"ctr", Mode::IvUse::kStartsCounter, EncryptCtrBlock},
};

}  // namespace

Wires Mode::Encrypt(const KeyedCipher& cipher, Wires iv, const Wires& message) const {
  const size_t block_words = cipher.cipher.block_words;
  Wires ciphertext;
  for (size_t first = 0; first < message.size(); first += block_words)
    ciphertext = Join(std::move(ciphertext), encrypt_block(cipher, iv, Slice(message, first, block_words)));
  return ciphertext;
}

std::span<const Mode> ListModes() { return kModes; }

}  // namespace discern
