// The classification kind, which trains on an uploaded labelled data set: its spec and its registry row.

#include "absl/strings/str_format.h"
#include "common/data/uploads.h"
#include "common/kinds/classification/samples.h"
#include "common/kinds/kind.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

constexpr uint64_t kMinRows = 100;

absl::Status ResolveClassification(v1::Spec& spec) {
  if (!spec.classification().has_file())
    return FieldError("classification.file", "is required, as in `file: {path: pairs.npz}`");
  const uint64_t row_count = GetLabelledUpload(spec).count();
  if (row_count < kMinRows)
    return FieldError(
        "classification.file",
        absl::StrCat("is too short: it has ", FormatCount(row_count, "row"), ", and this needs ", kMinRows));
  v1::Evaluation& evaluation = *spec.mutable_evaluation();
  if (!evaluation.has_test_samples())
    evaluation.set_test_samples(std::min<uint64_t>(HasTraining(spec) ? row_count / 5 : row_count, 1'000'000));
  if (!evaluation.has_validation_samples())
    evaluation.set_validation_samples(std::min<uint64_t>(row_count / 10, 100'000));
  // Training needs at least 2 rows.
  const uint64_t required_rows = uint64_t{evaluation.test_samples()} +
                                 (HasTraining(spec) ? uint64_t{evaluation.validation_samples()} + 2 : 0);
  if (required_rows > row_count) {
    return FieldError(
        "evaluation.test_samples",
        absl::StrCat("test_samples (", evaluation.test_samples(), ")",
                     HasTraining(spec) ? absl::StrCat(" + validation_samples (",
                                                      evaluation.validation_samples(), ") + 2 training rows")
                                       : "",
                     " exceeds the file's row count (", row_count, ")"));
  }
  // An epoch is one pass over the training rows.
  v1::Training& training = *spec.mutable_training();
  if (training.has_samples() || (training.has_max_seconds() && !training.has_epochs()) || !HasTraining(spec))
    return absl::OkStatus();
  training.set_samples(CountTrainingRows(spec));
  if (!training.has_reuse_samples()) training.set_reuse_samples(true);
  if (!training.has_epochs())
    training.set_epochs(std::clamp<uint64_t>(10'000'000 / training.samples(), 1, 20));
  return absl::OkStatus();
}

ExperimentDescription DescribeClassification(const v1::Spec& spec) {
  return {.subject = "the classes of " + spec.classification().file().path()};
}

void SummarizeClassification(v1::Result& result) {
  SummarizeClassifierWithRepetition(
      result,
      absl::StrFormat("Rows in %s repeat: %.1f%% of test rows, or near-duplicates of them, occurred in "
                      "training or validation",
                      DescribeClassification(result.spec()).subject, 100 * result.overlap().seen_fraction()));
}

std::vector<FileReference> ListClassificationFiles(const v1::Spec& spec) {
  return ListSectionFiles(spec.classification(), v1::Upload::USE_LABELLED, "classification");
}

}  // namespace

Kind MakeClassificationKind() {
  return {.name = "classification",
          .description = "Tells the two classes of a labelled file",
          .resolve = ResolveClassification,
          .describe = DescribeClassification,
          .list_files = ListClassificationFiles,
          .get_shape = GetClassificationShape,
          .make_source = MakeClassificationSource,
          .summarize = SummarizeClassification};
}

}  // namespace discern
