#include "common/kinds/classification/samples.h"

#include <algorithm>

#include "common/data/uploads.h"

namespace discern {
namespace {

// The rows of the file in a seeded random order, partitioned into test, validation and training, in that
// order.
class LabelledSource : public CircuitSource {
 public:
  LabelledSource(const v1::Spec& spec, const TrialResources& resources)
      : spec_(spec),
        shape_(GetClassificationShape(spec)),
        content_(resources.GetUploadContent(GetLabelledUpload(spec))) {}

  SampleShape shape() const override { return shape_; }
  uint64_t training_period() const override { return std::max<uint64_t>(CountTrainingRows(spec_), 1); }

  SampleWires Trace(RngStream stream, Wire index) const override {
    Circuit& circuit = *index.circuit;
    const uint64_t row_count = GetLabelledUpload(spec_).count();
    Wire position = index;
    if (stream == RngStream::kValidation) position = index + spec_.evaluation().test_samples();
    if (stream == RngStream::kTrain) position = index % training_period() + (row_count - training_period());
    const Wires shuffle_keys =
        circuit.AddConstants(GenerateRandomWords(spec_.seed(), RngStream::kSplits, 0, 64, kShuffleKeyCount));
    const Wire first_bit = Shuffle(row_count, shuffle_keys, position) * (shape_.bits() + 8);
    const std::span table(reinterpret_cast<const uint64_t*>(content_->bytes().data()),
                          content_->bytes().size() / 8);
    return {circuit.ReadBits(table, first_bit + (shape_.bits() + 7), 1)[0],
            circuit.ReadBits(table, first_bit, shape_.word_bits, shape_.words)};
  }

 private:
  const v1::Spec spec_;
  const SampleShape shape_;
  const std::shared_ptr<const MappedFile> content_;
};

}  // namespace

const v1::Upload& GetLabelledUpload(const v1::Spec& spec) {
  return *FindUpload(spec, spec.classification().file(), v1::Upload::USE_LABELLED);
}

bool HasTraining(const v1::Spec& spec) {
  return !spec.training().has_epochs() || spec.training().epochs() > 0;
}

uint64_t CountTrainingRows(const v1::Spec& spec) {
  return GetLabelledUpload(spec).count() - spec.evaluation().test_samples() -
         (HasTraining(spec) ? spec.evaluation().validation_samples() : 0);
}

SampleShape GetClassificationShape(const v1::Spec& spec) {
  const v1::Upload& upload = GetLabelledUpload(spec);
  const int words = static_cast<int>(upload.bits() / upload.word_bits());
  return {static_cast<int>(upload.word_bits()), words, words};
}

std::unique_ptr<CircuitSource> MakeClassificationSource(const v1::Spec& spec,
                                                        const TrialResources& resources) {
  return std::make_unique<LabelledSource>(spec, resources);
}

}  // namespace discern
