// The regression kind: its spec and its registry row.

#include <algorithm>

#include "common/base/status.h"
#include "common/kinds/kind.h"
#include "common/kinds/regression/samples.h"
#include "common/kinds/regression/summary.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"

namespace discern {
namespace {

SampleShape GetRegressionShape(const v1::Spec& /*spec*/) { return kRealSample; }

std::vector<FileReference> ListRegressionFiles(const v1::Spec& spec) {
  return ListSectionFiles(spec.regression(), v1::Upload::USE_VALUES, "regression");
}

absl::Status ResolveRegressionStream(v1::Spec& spec) {
  v1::Regression& section = *spec.mutable_regression();
  if (section.has_generator())
    RETURN_IF_ERROR(ResolveGenerator(spec, *section.mutable_generator(), "regression.generator"));
  const StreamDescriptor stream = GetRegressionStream(spec);
  const std::string path = absl::StrCat("regression.", GetOneofFieldName(section));
  RETURN_IF_ERROR(stream.CheckCapacity(100, path));
  // Each of the three partitions has one more value than it has samples.
  const uint64_t max_samples = stream.capacity() - 3;
  v1::Evaluation& evaluation = *spec.mutable_evaluation();
  if (!evaluation.has_test_samples())
    evaluation.set_test_samples(std::min<uint64_t>(max_samples / 5, 1'000'000));
  if (!evaluation.has_validation_samples())
    evaluation.set_validation_samples(
        std::min<uint64_t>({max_samples / 10, 100'000, evaluation.test_samples()}));
  if (!section.has_sequence_length())
    section.set_sequence_length(std::min<uint64_t>(max_samples * 7 / 10, 1'000'000));
  return stream.CheckCapacity(CountRequiredValues(spec), path);
}

absl::Status ResolveRegression(v1::Spec& spec) {
  v1::Regression& section = *spec.mutable_regression();
  RETURN_IF_ERROR(StreamDescriptor::HasStream(section) ? ResolveRegressionStream(spec)
                                                       : ResolveRealMap(section));
  if (!section.has_sequence_length()) section.set_sequence_length(1'000'000);
  RETURN_IF_ERROR(CheckRange("regression.sequence_length", section.sequence_length(), 2, 100'000'000));

  v1::Training& training = *spec.mutable_training();
  if (training.loss() == v1::Training::LOSS_UNSPECIFIED) training.set_loss(v1::Training::LOSS_MSE);
  if (training.loss() != v1::Training::LOSS_MSE)
    return FieldError("training.loss", "must be mse for a regression");
  // An epoch is one pass over the sequence.
  if (training.has_samples() || (training.has_max_seconds() && !training.has_epochs()))
    return absl::OkStatus();
  training.set_samples(section.sequence_length());
  if (!training.has_epochs()) training.set_epochs(50);
  return absl::OkStatus();
}

ExperimentDescription DescribeRegression(const v1::Spec& spec) {
  ExperimentDescription description;
  const v1::Regression& section = spec.regression();
  description.subject = StreamDescriptor::HasStream(section) ? GetRegressionStream(spec).Describe()
                                                             : MakeRealMap(section)->Describe();
  return description;
}

}  // namespace

Kind MakeRegressionKind() {
  return {.name = "regression",
          .description = "Forecasts a generator's next value from the one before",
          .task = Task::kRegression,
          .default_model = "grids",
          .resolve = ResolveRegression,
          .describe = DescribeRegression,
          .list_files = ListRegressionFiles,
          .get_shape = GetRegressionShape,
          .make_source = MakeSource<RegressionSource>,
          .summarize = SummarizeRegression};
}

}  // namespace discern
