// The scoring kind, which applies a saved model to samples that a client uploaded.

#include "common/base/crypto.h"
#include "common/kinds/kind.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

absl::Status ResolveScoring(v1::Spec& spec) {
  if (spec.start_from().empty()) return FieldError("start_from", "is required for scoring");
  if (spec.has_model() || spec.has_training() || spec.has_evaluation())
    return FieldError("scoring", "uses the saved model as it is; leave out model, training and evaluation");
  if (!IsSha256(spec.scoring().data())) return FieldError("scoring.data", "needs 64 lower-case hex digits");
  return absl::OkStatus();
}

}  // namespace

Kind MakeScoringKind() {
  return {.name = "scoring",
          .description = "Scores uploaded samples with a saved model; `discern score` writes its spec",
          .task = Task::kScoring,
          .resolve = ResolveScoring,
          .describe = [](const v1::Spec& /*spec*/) { return ExperimentDescription(); },
          .get_input_data = [](const v1::Spec& spec) { return spec.scoring().data(); },
          .search_error = "needs training, whose validation ranks its points",
          .start_from_error = "only scored samples, and has no weights",
          .correction = Correction::kNone};
}

}  // namespace discern
