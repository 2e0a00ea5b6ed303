// The prediction kind: its spec and its registry row.

#include <algorithm>

#include "common/kinds/kind.h"
#include "common/kinds/prediction/samples.h"
#include "common/kinds/prediction/summary.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"

namespace discern {
namespace {

constexpr uint64_t kDefaultGeneratedBits = uint64_t{1} << 29;
constexpr uint32_t kMaxWindowBits = 1 << 15;

// By default, a stream is trained on for kDefaultEpochs if that predicts at most kMaxBitsInDefaultEpochs
// bits. A longer stream gets a time budget.
constexpr uint64_t kDefaultEpochs = 4;
constexpr uint64_t kMaxBitsInDefaultEpochs = 100'000'000;

absl::Status ResolvePredictionStream(v1::Spec& spec) {
  v1::Prediction& section = *spec.mutable_prediction();
  if (!StreamDescriptor::HasStream(section))
    return FieldError("prediction", "needs `generator: {name: xorshift128}` or `file: {path: output.bin}`");
  if (section.has_generator())
    RETURN_IF_ERROR(ResolveGenerator(spec, *section.mutable_generator(), "prediction.generator"));
  const StreamDescriptor stream(spec, section);
  const int bits = stream.size().bits;
  const uint32_t symbols_per_word = CountSymbolsPerInputWord(bits);
  if (!section.has_window()) section.set_window(4 * symbols_per_word);
  RETURN_IF_ERROR(CheckRange("prediction.window", section.window(), 1,
                             kMaxWindowBits / bits / symbols_per_word * symbols_per_word));
  section.set_window((section.window() + symbols_per_word - 1) / symbols_per_word * symbols_per_word);
  // The validation partition is a tenth of the stream, and needs 100 windows.
  const uint64_t min_length = 10 * (section.window() + 100 + CountSymbolsPerWidestWord(stream.size()));
  if (section.has_length())
    RETURN_IF_ERROR(CheckRange("prediction.length", section.length(), min_length, UINT64_MAX));
  if (!section.has_length())
    section.set_length(section.has_file() ? stream.capacity() : kDefaultGeneratedBits / std::max(bits, 8));
  return stream.CheckCapacity(std::max(section.length(), min_length),
                              section.length() < min_length ? "prediction.file" : "prediction.length");
}

// Sets the default model for symbols wider than 8 bits. Shifts and additions apply the same function at every
// bit position, which a convolution as wide as the word learns once. An MLP must learn each bit's inputs
// separately, and fails on xorshift128 even with four times the samples.
void SetDefaultConvolution(v1::Spec& spec) {
  v1::Cnn& cnn = *spec.mutable_model()->mutable_cnn();
  cnn.set_layers(1);
  cnn.set_filters(64);
  cnn.set_kernel_size(2 * GetPredictionShape(spec).word_bits - 1);
  cnn.set_pool_size(1);
  cnn.set_dense_layers(0);
  if (!spec.training().has_batch_size()) spec.mutable_training()->set_batch_size(500);
}

// Fills in the test and validation sample counts, and lowers them to the windows that their partitions have.
void FitEvaluationToStream(v1::Spec& spec) {
  v1::Evaluation& evaluation = *spec.mutable_evaluation();
  const uint64_t window = spec.prediction().window();
  evaluation.set_test_samples(
      std::min<uint64_t>(evaluation.has_test_samples() ? evaluation.test_samples() : 1'000'000,
                         spec.prediction().length() / 5 - window));
  const StreamPartitions parts(spec);
  evaluation.set_validation_samples(std::min<uint64_t>(evaluation.has_validation_samples()
                                                           ? evaluation.validation_samples()
                                                           : std::min(evaluation.test_samples(), 100'000U),
                                                       parts.validation_end - parts.training_end - window));
}

void SetDefaultPredictionBudget(v1::Spec& spec) {
  v1::Training& training = *spec.mutable_training();
  if (!training.has_samples() && (!training.has_max_seconds() || training.has_epochs())) {
    const uint64_t window_count = CountTrainingWindows(spec);
    if (training.has_epochs() ||
        kDefaultEpochs * window_count * std::max(GetPredictionShape(spec).label_bits, 4) <=
            kMaxBitsInDefaultEpochs) {
      training.set_samples(window_count);
      if (!training.has_epochs()) training.set_epochs(kDefaultEpochs);
    } else {
      training.set_max_seconds(60);
    }
  }
}

absl::Status ResolvePrediction(v1::Spec& spec) {
  RETURN_IF_ERROR(ResolvePredictionStream(spec));
  v1::Prediction& section = *spec.mutable_prediction();
  if (!section.has_baselines()) section.set_baselines(true);
  if (!spec.start_from().empty())
    return FieldError("start_from", "is not supported in a prediction, which trains on its own stream");

  FitEvaluationToStream(spec);
  SetDefaultPredictionBudget(spec);
  if (GetOneofFieldName(spec.model()).empty() && GetPredictionShape(spec).label_bits > 8)
    SetDefaultConvolution(spec);
  return absl::OkStatus();
}

ExperimentDescription DescribePrediction(const v1::Spec& spec) {
  return {.subject = StreamDescriptor(spec, spec.prediction()).Describe()};
}

std::vector<FileReference> ListPredictionFiles(const v1::Spec& spec) {
  return ListSectionFiles(spec.prediction(), v1::Upload::USE_SYMBOLS, "prediction");
}

PValues ComputePredictionPValues(v1::Result& result, size_t /*trial_count*/) {
  // A repeated block is a finding wherever it is in the stream, even if no test position is seen.
  const v1::Overlap& overlap = result.overlap();
  return CorrectForModelSelection({overlap.unseen_p_value(), overlap.lookup_p_value()}, overlap);
}

}  // namespace

Kind MakePredictionKind() {
  return {.name = "prediction",
          .description = "Predicts a generator's or a file's next symbol, beside classical predictors",
          .task = Task::kPrediction,
          .default_model = "mlp",
          .resolve = ResolvePrediction,
          .describe = DescribePrediction,
          .list_files = ListPredictionFiles,
          .start_from_error = "is a prediction, whose network applies only to its own stream",
          .get_shape = GetPredictionShape,
          .make_source = MakeSource<PredictionSource>,
          .compute_p_values = ComputePredictionPValues,
          .summarize = SummarizePrediction};
}

}  // namespace discern
