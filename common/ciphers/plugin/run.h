#pragma once

#include "common/ciphers/word_batch.h"

struct discern_cipher;

namespace discern {

// The maximum size of a plug-in's block, and of its key.
inline constexpr int kMaxPluginBits = 2048;

// Implements Cipher::Encrypt by calling `plugin`, which must not be null, for each block of each lane.
void EncryptWithPlugin(const discern_cipher* plugin, int rounds, ConstWordBatchSpan key,
                       WordBatchSpan blocks);

}  // namespace discern
