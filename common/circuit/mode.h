// The modes of NIST SP 800-38A. CFB feeds back full blocks, and CTR uses the full block as its counter.
#pragma once

#include <span>
#include <string_view>

#include "common/circuit/circuit.h"

namespace discern {

// A cipher with a fixed round count and key. Calling it adds an encryption gate.
struct KeyedCipher {
  const Cipher& cipher;
  int rounds;
  Wires key;

  Wires operator()(const Wires& blocks) const { return Encrypt(cipher, rounds, key, blocks); }
};

struct Mode {
  // How the IV enters the ciphertext. This determines what an experiment can distinguish.
  enum class IvUse : uint8_t {
    kNone,
    // XORed onto the first block before the cipher. Later blocks depend on it through the ciphertext alone.
    kMasksPlaintext,
    // Encrypted and XORed onto the first block. Later blocks depend on it through the ciphertext alone.
    kMasksCiphertext,
    // Starts a keystream for the whole message.
    kStartsKeystream,
    // Starts a keystream by being incremented, so a message consumes one IV value for each block.
    kStartsCounter,
  };

  std::string_view name;
  IvUse iv_use;
  // Encrypts one block. `state` is a block that starts as the IV and passes from block to block.
  Wires (*encrypt_block)(const KeyedCipher& cipher, Wires& state, const Wires& block);

  // Encrypts `message`, whose length must be a multiple of the block size.
  Wires Encrypt(const KeyedCipher& cipher, Wires iv, const Wires& message) const;
};

std::span<const Mode> ListModes();

}  // namespace discern
