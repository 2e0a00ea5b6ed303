// The gates of a circuit. A CPU applies one gate at a time to kLanes samples, and a GPU thread applies every
// gate to one sample.
#pragma once

#include "common/ciphers/cipher_list.h"
#include "common/ciphers/random.h"
#include "common/circuit/packed_bits.h"

namespace discern {

// The comments give the meaning of Gate's fields `a`, `b`, `c` and `value` for each operation.
enum class Operation : uint8_t {
  // Arithmetic on the wires `a`, `b` and `c` and the immediate `value`, defined in VisitArithmeticFunction.
  kConstant,
  kCopy,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kEqual,
  kLess,
  kSelect,
  // GenerateRandomWords. `a`: the item index's wire. `b`: the RngStream. `c`: word_bits. `value`: the seed.
  kRandomWords,
  // Encrypts the output wires in place. `a`: the key's first wire. `b`: rounds. `value`: Cipher::index.
  kEncrypt,
  // Like kEncrypt, but `value` is the address of a discern_cipher. Only Circuit::Run supports it.
  kEncryptWithPlugin,
  // Inverts the last round of the output wires in place. `b`: rounds. `value`: Cipher::index.
  kInvertRound,
  // PermuteIndex. `a`: the index's wire. `b`: the first key's wire. `c`: the bits in each half of the Feistel
  // network. `value`: the number of items.
  kShuffle,
  // ReadBits on the circuit's table. `a`: the bit offset's wire. `value`: the bit count.
  kReadBits,
};

// One instruction of a circuit. It writes `count` consecutive wires, starting at index `out`.
struct Gate {
  Operation operation;
  int32_t out = 0;
  int32_t count = 1;
  int32_t a = 0;
  int32_t b = 0;
  int32_t c = 0;
  uint64_t value = 0;
};

// Calls visit(function), where function(a, b, c) computes the output of `gate` from the values of its input
// wires. Does nothing unless the operation is arithmetic, from kConstant to kSelect.
template <class Visit>
DISCERN_INLINE void VisitArithmeticFunction(const Gate& gate, const Visit& visit) {
  using U = uint64_t;
  const U value = gate.value;
  // clang-format off
  switch (gate.operation) {
    case Operation::kConstant:   return visit([=](U, U, U) { return value; });
    case Operation::kCopy:       return visit([](U a, U, U) { return a; });
    case Operation::kAdd:        return visit([](U a, U b, U) { return a + b; });
    case Operation::kSubtract:   return visit([](U a, U b, U) { return a - b; });
    case Operation::kMultiply:   return visit([](U a, U b, U) { return a * b; });
    case Operation::kDivide:     return visit([=](U a, U, U) { return a / value; });
    case Operation::kRemainder:  return visit([=](U a, U, U) { return a % value; });
    case Operation::kAnd:        return visit([](U a, U b, U) { return a & b; });
    case Operation::kOr:         return visit([](U a, U b, U) { return a | b; });
    case Operation::kXor:        return visit([](U a, U b, U) { return a ^ b; });
    case Operation::kShiftLeft:  return visit([=](U a, U, U) { return a << value; });
    case Operation::kShiftRight: return visit([=](U a, U, U) { return a >> value; });
    case Operation::kEqual:      return visit([](U a, U b, U) { return U{a == b}; });
    case Operation::kLess:       return visit([](U a, U b, U) { return U{a < b}; });
    case Operation::kSelect:     return visit([](U a, U b, U c) { return b ^ ((b ^ c) & (0 - a)); });
    default:                     return;
  }
  // clang-format on
}

inline constexpr int kShuffleKeyCount = 4;

// Applies a pseudorandom permutation of [0, gate.value) to `index`, with no table. It uses cycle walking
// (Black and Rogaway, "Ciphers with Arbitrary Finite Domains"): a Feistel network on 2 * gate.c bits is
// repeated until the result is in range. The key of round i is keys[i * stride].
DISCERN_INLINE uint64_t PermuteIndex(const Gate& gate, uint64_t index, const uint64_t* keys, int64_t stride) {
  const uint64_t half_mask = MakeLowBitMask(gate.c);
  do {
    for (int i = 0; i < kShuffleKeyCount; ++i) {
      const uint64_t right = index & half_mask;
      index = (right << gate.c) | (((index >> gate.c) ^ Mix64(right ^ keys[i * stride])) & half_mask);
    }
  } while (index >= gate.value);
  return index;
}

// Applies `gate` to one sample, whose wire i is wires[i * stride]. `table` is the data of Circuit::table().
DISCERN_INLINE void ApplyGateToSample(const Gate& gate, const uint64_t* table, uint64_t* wires,
                                      int64_t stride) {
  uint64_t* out = wires + gate.out * stride;
  const uint64_t* a = wires + gate.a * stride;
  switch (gate.operation) {
    case Operation::kRandomWords: {
      const int step = CountKeystreamWords(gate.c);
      for (int word = 0; word < gate.count;) {
        const auto block =
            ComputeKeystreamBlock(gate.value, static_cast<RngStream>(gate.b), static_cast<uint32_t>(*a),
                                  static_cast<uint32_t>(*a >> 32), word * step / kChaChaWords);
        for (int i = 0; i < kChaChaWords && word < gate.count; i += step)
          out[word++ * stride] = (block[i] | uint64_t{block[i + step - 1]} << 32) & MakeLowBitMask(gate.c);
      }
      return;
    }
    case Operation::kEncrypt:
    case Operation::kInvertRound: {
      uint64_t cipher_index = 0;
      return ForEachCipher([&](auto cipher, const char* /*name*/) {
        if (cipher_index++ != gate.value) return;
        if (gate.operation == Operation::kEncrypt) {
          EncryptBlocks<decltype(cipher)>(gate.b, a, out, gate.count, stride);
        } else {
          InvertRoundOfBlocks<decltype(cipher)>(gate.b, out, gate.count, stride);
        }
      });
    }
    case Operation::kShuffle:
      *out = PermuteIndex(gate, *a, wires + gate.b * stride, stride);
      return;
    case Operation::kReadBits:
      *out = ReadBits(table, *a, static_cast<int>(gate.value));
      return;
    default:
      VisitArithmeticFunction(
          gate, [&](auto function) { *out = function(*a, wires[gate.b * stride], wires[gate.c * stride]); });
  }
}

}  // namespace discern
