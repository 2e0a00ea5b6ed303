#include "common/ciphers/plugin/run.h"

#include "absl/log/check.h"
#include "common/ciphers/plugin/discern_cipher.h"
#include "common/ciphers/word.h"

namespace discern {

void EncryptWithPlugin(const discern_cipher* plugin, int rounds, ConstWordBatchSpan key,
                       WordBatchSpan blocks) {
  CHECK(plugin != nullptr);
  const uint64_t mask = MakeLowBitMask(static_cast<int>(plugin->word_bits));
  std::array<uint64_t, kMaxPluginBits / 8> key_words;
  std::array<uint64_t, kMaxPluginBits / 8> block;
  for (size_t first = 0; first < blocks.size(); first += plugin->block_words) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (size_t i = 0; i < plugin->key_words; ++i) key_words[i] = key[i][lane];
      for (size_t i = 0; i < plugin->block_words; ++i) block[i] = blocks[first + i][lane];
      plugin->encrypt(rounds, key_words.data(), block.data());
      for (size_t i = 0; i < plugin->block_words; ++i) blocks[first + i][lane] = block[i] & mask;
    }
  }
}

}  // namespace discern
