#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/ciphers/plugin/run.h"
#include "common/ciphers/word.h"
#include "common/ciphers/word_batch.h"

namespace discern {

// A block cipher or a permutation, either built in or from a plug-in. A built-in cipher's functions use this
// CPU's vector instructions. All functions are thread-safe.
struct Cipher {
  static constexpr int kPluginIndex = -1;

  std::string name;
  // The index in ListCiphers(), or kPluginIndex.
  int index = kPluginIndex;
  int word_bits = 0;
  int block_words = 0;
  // 0 for a permutation.
  int key_words = 0;
  int full_rounds = 0;
  InverseRoundInfo inverse_round;
  // The default input difference of a differential experiment. Empty for a plug-in.
  Words difference;
  // Inverts the last of `rounds` rounds on one or more blocks in place, with a round key of zero. Requires
  // inverse_round.words > 0.
  void (*invert_round)(int rounds, WordBatchSpan blocks) = nullptr;
  // Null for a plug-in. Call it through Encrypt.
  void (*encrypt_built_in)(int rounds, ConstWordBatchSpan key, WordBatchSpan blocks) = nullptr;
  // Null unless the cipher is a plug-in whose code this process has loaded.
  const discern_cipher* plugin = nullptr;

  // Encrypts one or more blocks in place, each lane under its own key, with 1 to full_rounds rounds.
  void Encrypt(int rounds, ConstWordBatchSpan key, WordBatchSpan blocks) const {
    if (index == kPluginIndex) {
      EncryptWithPlugin(plugin, rounds, key, blocks);
    } else {
      encrypt_built_in(rounds, key, blocks);
    }
  }
  int block_bits() const { return word_bits * block_words; }
  int key_bits() const { return word_bits * key_words; }
};

// Returns the built-in ciphers.
std::span<const Cipher> ListCiphers();

}  // namespace discern
