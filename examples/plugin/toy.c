/* A small ARX cipher with a 32-bit block and a 64-bit key, to show what a plug-in needs. */
#include "discern_cipher.h"

static uint16_t rotate_left(uint16_t x, int shift) { return (uint16_t)(x << shift | x >> (16 - shift)); }

static void encrypt(uint32_t rounds, const uint64_t* key, uint64_t* block) {
  uint16_t left = (uint16_t)block[0];
  uint16_t right = (uint16_t)block[1];
  for (uint32_t round = 0; round < rounds; ++round) {
    left = (uint16_t)((rotate_left(left, 5) + right) ^ key[round % 4] ^ round);
    right = rotate_left(right, 3) ^ left;
  }
  block[0] = left;
  block[1] = right;
}

/* Known answers: rounds, key, plaintext, ciphertext. discern checks them before it uses the plug-in. */
static const struct discern_vector vectors[] = {
    {16, "1918111009080100", "6574694c", "9663896c"},
};

const struct discern_cipher discern_plugin = {
    .abi = DISCERN_CIPHER_ABI,
    .name = "toy",
    .word_bits = 16,
    .block_words = 2,
    .key_words = 4,
    .rounds = 16,
    .encrypt = encrypt,
    .vectors = vectors,
    .vector_count = 1,
};
