#include "common/kinds/prediction/samples.h"

#include <algorithm>

namespace discern {
namespace {

// Training accesses the stream randomly, so all that it reads stays resident in memory. This bounds it.
constexpr uint64_t kMaxTrainingBits = uint64_t{1} << 31;

}  // namespace

uint32_t CountSymbolsPerInputWord(int symbol_bits) { return symbol_bits > 8 ? 1 : 32 / symbol_bits; }

SampleShape GetPredictionShape(const v1::Spec& spec) {
  const int bits = StreamDescriptor(spec, spec.prediction()).size().bits;
  const int words = static_cast<int>(spec.prediction().window() / CountSymbolsPerInputWord(bits));
  return {.word_bits = bits > 8 ? (bits + 7) / 8 * 8 : 32,
          .words = words,
          .input_words = words,
          .label_bits = bits};
}

uint64_t CountTrainingWindows(const v1::Spec& spec) {
  const uint64_t max_symbols = kMaxTrainingBits / StreamDescriptor(spec, spec.prediction()).size().bits;
  return std::min(StreamPartitions(spec).training_end, max_symbols) - spec.prediction().window();
}

StreamPartitions::StreamPartitions(const v1::Spec& spec) : test_end(spec.prediction().length()) {
  const uint64_t symbols_per_word =
      CountSymbolsPerWidestWord(StreamDescriptor(spec, spec.prediction()).size());
  const uint64_t window = spec.prediction().window();
  validation_end =
      test_end -
      std::min(test_end / 5, symbols_per_word * (spec.evaluation().test_samples() + uint64_t{1}) + window);
  training_end = validation_end - std::min(test_end / 10, symbols_per_word * kMaxValidationWords + window);
}

PredictionSource::PredictionSource(const v1::Spec& spec, const TrialResources& resources)
    : spec_(spec),
      shape_(GetPredictionShape(spec)),
      parts_(spec),
      symbols_({spec, spec.prediction()}, parts_.test_end, resources),
      period_(CountTrainingWindows(spec)) {}

SampleWires PredictionSource::Trace(RngStream stream, Wire index) const {
  Circuit& circuit = *index.circuit;
  const uint64_t window = spec_.prediction().window();
  const v1::Evaluation& evaluation = spec_.evaluation();
  uint64_t end = period_ + window;
  Wire window_start = index;
  if (stream == RngStream::kTrain) {
    window_start = Shuffle(
        period_, GenerateRandomWords(spec_.seed(), RngStream::kTrain, index / period_, 64, kShuffleKeyCount),
        index % period_);
  } else {
    end = stream == RngStream::kTest ? parts_.test_end : parts_.validation_end;
    window_start =
        index + (end - window -
                 (stream == RngStream::kTest ? evaluation.test_samples() : evaluation.validation_samples()));
  }
  const int bits = shape_.label_bits;
  return {circuit.ReadBits(symbols_.words(end), (window_start + window) * bits, bits)[0],
          circuit.ReadBits(symbols_.words(end), window_start * bits,
                           static_cast<int>(CountSymbolsPerInputWord(bits)) * bits, shape_.words)};
}

}  // namespace discern
