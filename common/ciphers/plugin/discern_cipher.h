/* The interface of a discern cipher plug-in: a shared library that defines `discern_plugin`. This header is
   valid C99 and C++. */
#ifndef DISCERN_CIPHER_H_
#define DISCERN_CIPHER_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DISCERN_CIPHER_ABI 1

/* A known-answer test vector, in hex with the left word first. A permutation's key is "". */
struct discern_vector {
  uint32_t rounds;
  const char* key;
  const char* plaintext;
  const char* ciphertext;
};

struct discern_cipher {
  /* Must be DISCERN_CIPHER_ABI. It stays the first member in every version. */
  uint32_t abi;
  /* The cipher's name in specs: up to 40 characters from a-z 0-9 - _ . / that start with a letter. */
  const char* name;
  /* A multiple of 8, up to 64. Convolutions run along a word's bits, so use the cipher's own word size. */
  uint32_t word_bits;
  /* A block has 16 to 2,048 bits, and a key up to 2,048. A permutation has 0 key words. */
  uint32_t block_words;
  uint32_t key_words;
  /* The round count of the full cipher, up to 10,000. */
  uint32_t rounds;
  /* Encrypts a block in place, with 1 to `rounds` rounds. Each word is the low bits of an element, and the
     left word comes first. Threads call it concurrently, so it must not write to static memory. */
  void (*encrypt)(uint32_t rounds, const uint64_t* key, uint64_t* block);
  /* An array of `vector_count` test vectors. At least one is required. */
  const struct discern_vector* vectors;
  uint32_t vector_count;
};

extern __attribute__((visibility("default"))) const struct discern_cipher discern_plugin;

#ifdef __cplusplus
}
#endif

#endif
