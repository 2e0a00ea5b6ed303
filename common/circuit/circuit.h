// A circuit is a straight-line program on 64-bit words that generates one sample. A sample source builds it
// once, by computing with Wire values as if they were integers. It then runs on a CPU or on a GPU.
#pragma once

#include <span>
#include <vector>

#include "common/ciphers/cipher.h"
#include "common/circuit/gate.h"

namespace discern {

class Circuit;

// A variable of a circuit, which has one 64-bit value for each sample. Each operation on it adds a gate.
struct Wire {
  Circuit* circuit = nullptr;
  int32_t index = 0;
};

// A block, key or message, left word first.
using Wires = std::vector<Wire>;

// A wire or a constant.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): so that formulas read as they would on words.
  Operand(Wire wire) : wire_(wire) {}
  Operand(uint64_t constant) : constant_(constant) {}
  // NOLINTEND(google-explicit-constructor)

  // Returns the wire, or adds a gate for the constant to `circuit`.
  Wire ToWire(Circuit& circuit) const;

 private:
  Wire wire_;
  uint64_t constant_ = 0;
};

// The const methods are thread-safe. A Circuit is not movable, since each Wire points to it.
class Circuit {
 public:
  Circuit() = default;
  Circuit(const Circuit&) = delete;
  Circuit& operator=(const Circuit&) = delete;

  // Adds `count` wires whose values the caller of Run provides. Call it before adding any gate, so that the
  // inputs start at index 0.
  Wires AddInputs(int count);
  // Appends `gate`, with `gate.count` new wires as its output, and returns those wires.
  Wires AddGate(Gate gate);
  Wires AddConstants(const Words& words);
  // Returns consecutive wires with the values of `wires`, and copies them only if necessary. With
  // `force_copy`, always copies, so that a gate may modify the result in place.
  Wires MakeContiguous(const Wires& wires, bool force_copy = false);
  // Copies `blocks`, appends `gate` to modify the copies in place, and returns the copies.
  Wires AddInPlaceGate(Gate gate, const Wires& blocks);
  // Reads `word_count` consecutive words of `word_bits` bits from `table`, starting at bit `first_bit`.
  // `table` has the layout of packed_bits.h, must be the same in every call, and must outlive the circuit.
  Wires ReadBits(std::span<const uint64_t> table, Wire first_bit, int word_bits, int word_count = 1);

  int wire_count() const { return wire_count_; }
  std::span<const Gate> gates() const { return gates_; }
  std::span<const uint64_t> table() const { return table_; }

  // Whether the circuit calls a plug-in, which cannot run on a GPU.
  bool RequiresCpu() const;
  // Computes kLanes samples with SIMD instructions. `wires` has wire_count() elements, with the inputs set.
  void Run(WordBatchSpan wires) const;

 private:
  std::vector<Gate> gates_;
  std::span<const uint64_t> table_;
  int wire_count_ = 0;
};

Wire operator+(Wire a, Operand b);
Wire operator-(Wire a, Operand b);
Wire operator*(Wire a, Operand b);
Wire operator&(Wire a, Operand b);
Wire operator|(Wire a, Operand b);
Wire operator^(Wire a, Operand b);
Wire operator/(Wire a, uint64_t divisor);
Wire operator%(Wire a, uint64_t divisor);
// `bits` must be less than 64.
Wire operator<<(Wire a, int bits);
Wire operator>>(Wire a, int bits);
// Unsigned comparisons, with a result of 1 for true and 0 for false.
Wire Equal(Wire a, Operand b);
Wire Less(Wire a, Operand b);
// Returns `if_zero` or `if_one` according to `condition`, which must be 0 or 1.
Wire Select(Wire condition, Operand if_zero, Operand if_one);
Wires Select(Wire condition, const Wires& if_zero, const Wires& if_one);
// XORs each word of `a` with the same word of `b`, which may be longer.
Wires Xor(const Wires& a, const Wires& b);

Wires Slice(const Wires& wires, size_t first, size_t count);
Wires Join(Wires left, const Wires& right);

// The circuit versions of Cipher::Encrypt, Cipher::invert_round and GenerateRandomWords in random.h.
Wires Encrypt(const Cipher& cipher, int rounds, const Wires& key, const Wires& blocks);
Wires InvertRound(const Cipher& cipher, int rounds, const Wires& blocks);
Wires GenerateRandomWords(uint64_t seed, RngStream stream, Wire item_index, int word_bits, int count);

// Applies a pseudorandom permutation of [0, size) to `index`, which must be less than `size`. `keys` are the
// kShuffleKeyCount random words that select the permutation.
Wire Shuffle(uint64_t size, const Wires& keys, Wire index);

// Returns the values of `wires`, which must be consecutive. `all_values` is the argument of Circuit::Run.
inline ConstWordBatchSpan GetWireValues(const Wires& wires, ConstWordBatchSpan all_values) {
  return wires.empty() ? ConstWordBatchSpan() : all_values.subspan(wires[0].index, wires.size());
}

}  // namespace discern
