#include "common/circuit/circuit.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/log/check.h"

namespace discern {
namespace {

Wire AddBinaryGate(Operation operation, Wire a, const Operand& b) {
  return a.circuit->AddGate({.operation = operation, .a = a.index, .b = b.ToWire(*a.circuit).index})[0];
}

Wire AddImmediateGate(Operation operation, Wire a, uint64_t value) {
  return a.circuit->AddGate({.operation = operation, .a = a.index, .value = value})[0];
}

}  // namespace

Wire Operand::ToWire(Circuit& circuit) const {
  return wire_.circuit != nullptr ? wire_ : circuit.AddConstants({constant_})[0];
}

Wires Circuit::AddInputs(int count) {
  Wires wires(count);
  for (Wire& wire : wires) wire = {this, wire_count_++};
  return wires;
}

Wires Circuit::AddGate(Gate gate) {
  gate.out = wire_count_;
  gates_.push_back(gate);
  return AddInputs(gate.count);
}

Wires Circuit::AddConstants(const Words& words) {
  Wires wires;
  for (const uint64_t word : words)
    wires.push_back(AddGate({.operation = Operation::kConstant, .value = word})[0]);
  return wires;
}

Wires Circuit::MakeContiguous(const Wires& wires, bool force_copy) {
  const auto has_gap = [](Wire left, Wire right) { return right.index != left.index + 1; };
  if (!force_copy && std::ranges::adjacent_find(wires, has_gap) == wires.end()) return wires;
  Wires copies;
  for (const Wire wire : wires) copies.push_back(AddImmediateGate(Operation::kCopy, wire, 0));
  return copies;
}

Wires Circuit::AddInPlaceGate(Gate gate, const Wires& blocks) {
  Wires copies = MakeContiguous(blocks, /*force_copy=*/true);
  gate.out = copies[0].index;
  gate.count = static_cast<int>(copies.size());
  gates_.push_back(gate);
  return copies;
}

Wires Circuit::ReadBits(std::span<const uint64_t> table, Wire first_bit, int word_bits, int word_count) {
  CHECK(table_.empty() || table_.data() == table.data());
  table_ = table;
  Wires words;
  for (uint64_t i = 0; std::cmp_less(i, word_count); ++i)
    words.push_back(
        AddImmediateGate(Operation::kReadBits, i == 0 ? first_bit : first_bit + i * word_bits, word_bits));
  return words;
}

bool Circuit::RequiresCpu() const {
  return std::ranges::contains(gates_, Operation::kEncryptWithPlugin, &Gate::operation);
}

Wire operator+(Wire a, Operand b) { return AddBinaryGate(Operation::kAdd, a, b); }
Wire operator-(Wire a, Operand b) { return AddBinaryGate(Operation::kSubtract, a, b); }
Wire operator*(Wire a, Operand b) { return AddBinaryGate(Operation::kMultiply, a, b); }
Wire operator&(Wire a, Operand b) { return AddBinaryGate(Operation::kAnd, a, b); }
Wire operator|(Wire a, Operand b) { return AddBinaryGate(Operation::kOr, a, b); }
Wire operator^(Wire a, Operand b) { return AddBinaryGate(Operation::kXor, a, b); }
Wire operator<<(Wire a, int bits) { return bits == 0 ? a : AddImmediateGate(Operation::kShiftLeft, a, bits); }
Wire operator>>(Wire a, int bits) {
  return bits == 0 ? a : AddImmediateGate(Operation::kShiftRight, a, bits);
}
Wire Equal(Wire a, Operand b) { return AddBinaryGate(Operation::kEqual, a, b); }
Wire Less(Wire a, Operand b) { return AddBinaryGate(Operation::kLess, a, b); }

// SIMD has no integer division, so a power-of-two divisor becomes a shift here and a mask in operator%.
Wire operator/(Wire a, uint64_t divisor) {
  return std::has_single_bit(divisor) ? a >> std::countr_zero(divisor)
                                      : AddImmediateGate(Operation::kDivide, a, divisor);
}

Wire operator%(Wire a, uint64_t divisor) {
  return std::has_single_bit(divisor) ? a & (divisor - 1)
                                      : AddImmediateGate(Operation::kRemainder, a, divisor);
}

Wire Select(Wire condition, Operand if_zero, Operand if_one) {
  Circuit& circuit = *condition.circuit;
  return circuit.AddGate({.operation = Operation::kSelect,
                          .a = condition.index,
                          .b = if_zero.ToWire(circuit).index,
                          .c = if_one.ToWire(circuit).index})[0];
}

Wires Select(Wire condition, const Wires& if_zero, const Wires& if_one) {
  Wires selected;
  for (size_t i = 0; i < if_zero.size(); ++i) selected.push_back(Select(condition, if_zero[i], if_one[i]));
  return selected;
}

Wires Xor(const Wires& a, const Wires& b) {
  Wires sum;
  for (size_t i = 0; i < a.size(); ++i) sum.push_back(a[i] ^ b[i]);
  return sum;
}

Wires Slice(const Wires& wires, size_t first, size_t count) {
  const auto part = std::span(wires).subspan(first, count);
  return {part.begin(), part.end()};
}

Wires Join(Wires left, const Wires& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Wires Encrypt(const Cipher& cipher, int rounds, const Wires& key, const Wires& blocks) {
  Circuit& circuit = *blocks[0].circuit;
  const bool is_plugin = cipher.index == Cipher::kPluginIndex;
  return circuit.AddInPlaceGate({.operation = is_plugin ? Operation::kEncryptWithPlugin : Operation::kEncrypt,
                                 .a = key.empty() ? 0 : circuit.MakeContiguous(key)[0].index,
                                 .b = rounds,
                                 .value = is_plugin ? std::bit_cast<uint64_t>(cipher.plugin) : cipher.index},
                                blocks);
}

Wires InvertRound(const Cipher& cipher, int rounds, const Wires& blocks) {
  return blocks[0].circuit->AddInPlaceGate(
      {.operation = Operation::kInvertRound, .b = rounds, .value = static_cast<uint64_t>(cipher.index)},
      blocks);
}

Wires GenerateRandomWords(uint64_t seed, RngStream stream, Wire item_index, int word_bits, int count) {
  return item_index.circuit->AddGate({.operation = Operation::kRandomWords,
                                      .count = count,
                                      .a = item_index.index,
                                      .b = static_cast<int>(stream),
                                      .c = word_bits,
                                      .value = seed});
}

Wire Shuffle(uint64_t size, const Wires& keys, Wire index) {
  const int index_bits = 64 - std::countl_zero<uint64_t>(size - 1);
  return index.circuit->AddGate({.operation = Operation::kShuffle,
                                 .a = index.index,
                                 .b = index.circuit->MakeContiguous(keys)[0].index,
                                 .c = (index_bits + 1) / 2,
                                 .value = size})[0];
}

}  // namespace discern
