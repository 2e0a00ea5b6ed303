#include "common/kinds/regression/samples.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/log/check.h"

namespace discern {
namespace {

// The number of steps after which uniform seeds have approximately the map's stationary distribution.
constexpr int kBurnInSteps = 8;

uint64_t SeedAndBurnIn(const RealMap& map, uint64_t bits) {
  uint64_t state = map.Seed(bits);
  for (int step = 0; step < kBurnInSteps; ++step) state = map.Next(state);
  return state;
}

// Returns the cycle that `states` enters, if any. A sequence never leaves a cycle, so it has one if and only
// if the last state occurred before.
std::optional<v1::Fit::Cycle> FindCycle(const std::vector<uint64_t>& states) {
  const auto previous_occurrence = std::find(states.rbegin() + 1, states.rend(), states.back());
  if (previous_occurrence == states.rend()) return std::nullopt;
  v1::Fit::Cycle cycle;
  cycle.set_length(previous_occurrence - states.rbegin());
  while (states[cycle.start()] != states[cycle.start() + cycle.length()]) cycle.set_start(cycle.start() + 1);
  return cycle;
}

}  // namespace

StreamDescriptor GetRegressionStream(const v1::Spec& spec) {
  return {spec, spec.regression(), /*state_index=*/0, v1::Upload::USE_VALUES};
}

uint64_t CountRequiredValues(const v1::Spec& spec) {
  return uint64_t{3} + spec.regression().sequence_length() + spec.evaluation().validation_samples() +
         spec.evaluation().test_samples();
}

RegressionSource::RegressionSource(const v1::Spec& spec, const TrialResources& resources)
    : seed_(spec.seed()),
      period_(spec.regression().sequence_length()),
      validation_samples_(spec.evaluation().validation_samples()),
      map_(StreamDescriptor::HasStream(spec.regression()) ? nullptr : MakeRealMap(spec.regression())) {
  if (map_ == nullptr) {
    const SymbolStream symbols(GetRegressionStream(spec), CountRequiredValues(spec), resources);
    const auto [bits, range] = symbols.size();
    const double value_count = range != 0 ? static_cast<double>(range) : std::ldexp(1, bits);
    sequence_.resize(symbols.count());
    for (size_t i = 0; i < sequence_.size(); ++i)
      sequence_[i] = std::min(static_cast<double>(symbols[i]) / value_count, 1.0);
    return;
  }
  std::vector<uint64_t> states(size_t{1} + spec.regression().sequence_length());
  states[0] = SeedAndBurnIn(*map_, GenerateRandomWords(seed_, RngStream::kTrain, 0, 64, 1)[0]);
  for (size_t i = 1; i < states.size(); ++i) states[i] = map_->Next(states[i - 1]);
  cycle_ = FindCycle(states);
  sequence_.reserve(states.size() + 1);
  for (const uint64_t state : states) sequence_.push_back(map_->Value(state));
  // Pad with one word: ReadBits always loads words[i + 1].
  sequence_.push_back(0);
}

SampleShape RegressionSource::shape() const { return kRealSample; }

SampleWires RegressionSource::Trace(RngStream stream, Wire index) const {
  CHECK(stream == RngStream::kTrain);
  const std::span table(reinterpret_cast<const uint64_t*>(sequence_.data()), period_ + 2);
  const Wires values = index.circuit->ReadBits(table, index % period_ * 64, 64, 2);
  return {values[1], {values[0]}};
}

void RegressionSource::Generate(RngStream stream, const WordBatch& indices, Samples& samples) const {
  if (stream == RngStream::kTrain) return CircuitSource::Generate(stream, indices, samples);
  samples.words.resize(1);
  if (map_ == nullptr) {
    const double* partition =
        &sequence_[period_ + 1 + (stream == RngStream::kTest ? validation_samples_ + 1 : 0)];
    for (int lane = 0; lane < kLanes; ++lane) {
      samples.words[0][lane] = std::bit_cast<uint64_t>(partition[indices[lane]]);
      samples.labels[lane] = std::bit_cast<uint64_t>(partition[indices[lane] + 1]);
    }
    return;
  }
  GenerateRandomWords(seed_, stream, indices, 64, samples.words);
  for (int lane = 0; lane < kLanes; ++lane) {
    const uint64_t state = SeedAndBurnIn(*map_, samples.words[0][lane]);
    samples.words[0][lane] = std::bit_cast<uint64_t>(map_->Value(state));
    samples.labels[lane] = std::bit_cast<uint64_t>(map_->Value(map_->Next(state)));
  }
}

}  // namespace discern
