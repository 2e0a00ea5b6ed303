#pragma once

#include "common/data/circuit_source.h"
#include "common/data/symbol_stream.h"

namespace discern {

// Predictors combine the symbols of a bit or byte stream into words of at most this width.
inline constexpr int kWidestWordBits = 64;

// The maximum number of words on which the classical predictors are validated.
inline constexpr uint64_t kMaxValidationWords = 1 << 20;

// Returns how many symbols of `size` form a word of kWidestWordBits, or 1 if such symbols are not combined.
constexpr uint64_t CountSymbolsPerWidestWord(SymbolSize size) {
  return (size.bits == 1 || size.bits == 8) && size.range == 0 ? kWidestWordBits / size.bits : 1;
}

// Returns how many symbols of `symbol_bits` are packed into one word of the network's input. Symbols of up to
// 8 bits share a 32-bit word.
uint32_t CountSymbolsPerInputWord(int symbol_bits);

// Implements Kind::get_shape.
SampleShape GetPredictionShape(const v1::Spec& spec);

// Returns the number of distinct windows that the network trains on.
uint64_t CountTrainingWindows(const v1::Spec& spec);

// The end indices, in symbols, of a stream's consecutive training, validation and test partitions.
struct StreamPartitions {
  // `spec.prediction` and `spec.evaluation.test_samples` must be resolved.
  explicit StreamPartitions(const v1::Spec& spec);

  uint64_t training_end;
  uint64_t validation_end;
  uint64_t test_end;
};

// Windows of a stream, each labelled with the symbol that follows it. No window crosses a partition boundary.
// Validation and test samples are the last windows of their partitions, in stream order.
class PredictionSource : public CircuitSource {
 public:
  PredictionSource(const v1::Spec& spec, const TrialResources& resources);

  SampleShape shape() const override { return shape_; }
  uint64_t training_period() const override { return period_; }
  SampleWires Trace(RngStream stream, Wire index) const override;

  const SymbolStream& symbols() const { return symbols_; }
  const StreamPartitions& parts() const { return parts_; }

 private:
  const v1::Spec spec_;
  const SampleShape shape_;
  const StreamPartitions parts_;
  const SymbolStream symbols_;
  const uint64_t period_;
};

}  // namespace discern
