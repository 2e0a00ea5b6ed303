#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/data/circuit_source.h"
#include "common/data/real_map.h"
#include "common/data/symbol_stream.h"
#include "common/data/trial_resources.h"
#include "discern/v1/result.pb.h"

namespace discern {

// Returns the stream of a regression that has a `generator` or a `file`.
StreamDescriptor GetRegressionStream(const v1::Spec& spec);

// Returns how many values of its stream a regression reads. Each of the training, validation and test
// partitions has one more value than it has samples.
uint64_t CountRequiredValues(const v1::Spec& spec);

// A generator's value, labelled with the next value. Training iterates repeatedly over one sequence.
//
// For a real map, a second sequence would not be an independent test, since sequences from different seeds
// converge to the same cycle. So each validation and test sample has its own seed, followed by a few burn-in
// steps.
//
// A symbol stream cannot be reseeded, so its validation and test samples follow the training sequence.
class RegressionSource : public CircuitSource {
 public:
  RegressionSource(const v1::Spec& spec, const TrialResources& resources);

  SampleShape shape() const override;
  uint64_t training_period() const override { return period_; }
  // Supports only the training stream.
  SampleWires Trace(RngStream stream, Wire index) const override;
  bool CanTrace(RngStream stream) const override { return stream == RngStream::kTrain; }
  void Generate(RngStream stream, const WordBatch& indices, Samples& samples) const override;

  // The training sequence: a value for each sample, and the last one's label.
  std::span<const double> sequence() const { return std::span(sequence_).first(period_ + 1); }
  const std::optional<v1::Fit::Cycle>& cycle() const { return cycle_; }

 private:
  const uint64_t seed_;
  const uint64_t period_;
  const uint64_t validation_samples_;
  // Null for a symbol stream.
  const std::unique_ptr<RealMap> map_;
  // The training sequence, followed by the validation and test values of a symbol stream, or else by one
  // padding word.
  std::vector<double> sequence_;
  std::optional<v1::Fit::Cycle> cycle_;
};

}  // namespace discern
