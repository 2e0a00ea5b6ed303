// Runs a circuit on a CPU, by applying each gate in turn to all kLanes samples.

#include <bit>

#include "common/circuit/circuit.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/circuit/run.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::HWY_NAMESPACE {
namespace {

template <class Function>
HWY_NOINLINE void ForEachLane(Function function, const uint64_t* a, const uint64_t* b, const uint64_t* c,
                              uint64_t* HWY_RESTRICT out) {
  for (int lane = 0; lane < kLanes; ++lane) out[lane] = function(a[lane], b[lane], c[lane]);
}

void RunGates(const Circuit& circuit, WordBatchSpan wires) {
  for (const Gate& gate : circuit.gates()) {
    const WordBatchSpan out = wires.subspan(gate.out, gate.count);
    const WordBatch& a = wires[gate.a];
    switch (gate.operation) {
      case Operation::kRandomWords:
        GenerateRandomWords(gate.value, static_cast<RngStream>(gate.b), a, gate.c, out);
        break;
      case Operation::kEncrypt:
        ListCiphers()[gate.value].Encrypt(gate.b, wires.subspan(gate.a), out);
        break;
      case Operation::kEncryptWithPlugin:
        EncryptWithPlugin(std::bit_cast<const discern_cipher*>(gate.value), gate.b, wires.subspan(gate.a),
                          out);
        break;
      case Operation::kInvertRound:
        ListCiphers()[gate.value].invert_round(gate.b, out);
        break;
      case Operation::kShuffle:
        for (int lane = 0; lane < kLanes; ++lane)
          out[0][lane] = PermuteIndex(gate, a[lane], &wires[gate.b][lane], kLanes);
        break;
      case Operation::kReadBits:
        for (int lane = 0; lane < kLanes; ++lane)
          out[0][lane] = ReadBits(circuit.table().data(), a[lane], static_cast<int>(gate.value));
        break;
      default:
        VisitArithmeticFunction(gate, [&](auto function) {
          ForEachLane(function, a.data(), wires[gate.b].data(), wires[gate.c].data(), out[0].data());
        });
    }
  }
}

}  // namespace
}  // namespace discern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern {

HWY_EXPORT(RunGates);

void Circuit::Run(WordBatchSpan wires) const { HWY_DYNAMIC_DISPATCH(RunGates)(*this, wires); }

}  // namespace discern
#endif
