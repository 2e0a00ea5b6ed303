// The table of built-in ciphers, and the loops that apply one to blocks on a CPU or in a GPU thread.
#pragma once

#include "common/ciphers/aes.h"
#include "common/ciphers/ascon.h"
#include "common/ciphers/chacha.h"
#include "common/ciphers/gift.h"
#include "common/ciphers/gimli.h"
#include "common/ciphers/hight.h"
#include "common/ciphers/katan.h"
#include "common/ciphers/lea.h"
#include "common/ciphers/present.h"
#include "common/ciphers/simeck.h"
#include "common/ciphers/simon.h"
#include "common/ciphers/skinny.h"
#include "common/ciphers/speck.h"
#include "common/ciphers/tea.h"

namespace discern {

// Calls visit(cipher, name) for each built-in cipher, in the order of Ciphers().
template <class Visit>
DISCERN_INLINE void ForEachCipher(const Visit& visit) {
  visit(Speck<32, 64, 22>(), "speck32/64");
  visit(Speck<48, 72, 22>(), "speck48/72");
  visit(Speck<48, 96, 23>(), "speck48/96");
  visit(Speck<64, 96, 26>(), "speck64/96");
  visit(Speck<64, 128, 27>(), "speck64/128");
  visit(Speck<96, 96, 28>(), "speck96/96");
  visit(Speck<96, 144, 29>(), "speck96/144");
  visit(Speck<128, 128, 32>(), "speck128/128");
  visit(Speck<128, 192, 33>(), "speck128/192");
  visit(Speck<128, 256, 34>(), "speck128/256");
  visit(Simon<32, 64, 32, 0>(), "simon32/64");
  visit(Simon<48, 72, 36, 0>(), "simon48/72");
  visit(Simon<48, 96, 36, 1>(), "simon48/96");
  visit(Simon<64, 96, 42, 2>(), "simon64/96");
  visit(Simon<64, 128, 44, 3>(), "simon64/128");
  visit(Simon<96, 96, 52, 2>(), "simon96/96");
  visit(Simon<96, 144, 54, 3>(), "simon96/144");
  visit(Simon<128, 128, 68, 2>(), "simon128/128");
  visit(Simon<128, 192, 69, 3>(), "simon128/192");
  visit(Simon<128, 256, 72, 4>(), "simon128/256");
  visit(Simeck<32, 32, 0x9a42bb1f>(), "simeck32/64");
  visit(Simeck<48, 36, 0xf9a42bb1f>(), "simeck48/96");
  visit(Simeck<64, 44, 0x938bca3083f>(), "simeck64/128");
  visit(Present(), "present");
  visit(Gift64(), "gift64");
  visit(Skinny64<64, 32>(), "skinny64/64");
  visit(Skinny64<128, 36>(), "skinny64/128");
  visit(Skinny64<192, 40>(), "skinny64/192");
  visit(Tea(), "tea");
  visit(Xtea(), "xtea");
  visit(Hight(), "hight");
  visit(Lea(), "lea");
  visit(Katan32(), "katan32");
  visit(Aes128(), "aes128");
  visit(Gimli(), "gimli");
  visit(Ascon(), "ascon");
  visit(ChaCha(), "chacha");
  visit(Ideal(), "ideal");
}

// Calls transform(block) on each block of the cipher `C` in `blocks`, and stores the result. `blocks` has
// `word_count` words, with word i at index i * stride.
template <class C, class W, class Transform>
DISCERN_INLINE void TransformBlocks(W* blocks, int64_t word_count, int64_t stride,
                                    const Transform& transform) {
  for (int64_t first = 0; first < word_count; first += C::kBlockWords) {
    W block[C::kBlockWords];
    for (int i = 0; i < C::kBlockWords; ++i) block[i] = blocks[(first + i) * stride];
    transform(block);
    for (int i = 0; i < C::kBlockWords; ++i) blocks[(first + i) * stride] = block[i];
  }
}

// Encrypts the `word_count` words of `blocks` in place. Word i of `key` and of `blocks` is at index i *
// stride.
template <class C, class W>
DISCERN_INLINE void EncryptBlocks(int rounds, const W* key, W* blocks, int64_t word_count, int64_t stride) {
  TransformBlocks<C>(blocks, word_count, stride, [&](W* block) __attribute__((always_inline)) {
    // C::Encrypt runs its key schedule in this copy. The extra word avoids an empty array for a permutation.
    W key_words[C::kKeyWords + 1];
    for (int i = 0; i < C::kKeyWords; ++i) key_words[i] = key[i * stride];
    C::Encrypt(block, key_words, rounds);
  });
}

// Inverts the last of `rounds` rounds in place, with the layout of EncryptBlocks. Does nothing if `C` has no
// InvertRound.
template <class C, class W>
DISCERN_INLINE void InvertRoundOfBlocks(int rounds, W* blocks, int64_t word_count, int64_t stride) {
  if constexpr (C::kInverseRound.words > 0)
    TransformBlocks<C>(blocks, word_count, stride,
                       [&](W* block) __attribute__((always_inline)) { C::InvertRound(block, rounds); });
}

}  // namespace discern
