// The scoring kind, which applies a saved model to uploaded samples and reports its outputs as a file.

#include "common/base/npy.h"
#include "common/base/status.h"
#include "common/base/stopwatch.h"
#include "common/base/text.h"
#include "common/planning/warm_start.h"
#include "common/schema/field_error.h"
#include "worker/kinds/kind.h"
#include "worker/kinds/scoring/packed_source.h"
#include "worker/kinds/trial_model.h"

namespace discern {
namespace {

absl::StatusOr<v1::Result> RunScoring(const TrialContext& trial) {
  const std::string& saved_model = trial.assignment.inputs().at(kWeightsInput);
  ASSIGN_OR_RETURN(const History history, ReadHistory(saved_model));
  v1::Result result;
  *result.mutable_spec() = trial.spec;
  // The network and the task are those of the spec that trained the model. Its memory estimate does not
  // apply.
  ASSIGN_OR_RETURN(const std::unique_ptr<TrialModel> model,
                   BuildTrialModel(trial, MakeBf16Optional(history.back()),
                                   {.saved_model = saved_model, .checks_memory = false}, result));

  const std::string& data = trial.assignment.inputs().at(kDataInput);
  const size_t item_bytes =
      size_t{1} * model->source->shape().bytes() * GetKind(model->spec).samples_per_item();
  if (data.empty() || data.size() % item_bytes != 0) {
    return FieldError("scoring.data",
                      absl::StrCat("has ", FormatCount(data.size(), "byte"),
                                   ", which is not a positive multiple of the model's sample size (",
                                   FormatCount(item_bytes, "byte"), ")"));
  }
  const Stopwatch stopwatch;
  const uint64_t item_count = data.size() / item_bytes;
  const at::Tensor scores =
      model->task->ComputeScores(PackedSource(data, *model->source), static_cast<int64_t>(item_count));
  result.mutable_speed()->set_test_seconds(stopwatch.GetElapsedSeconds());
  result.set_summary(absl::StrCat("Scored ", FormatCount(item_count, "sample"),
                                  " with the model of experiment ", trial.spec.start_from(), "."));
  trial.listener.OnFile(std::string(kScoresFile),
                        FormatNpyHeader("<f4", {&item_count, 1})
                            .append(static_cast<const char*>(scores.data_ptr()), scores.nbytes()));
  return result;
}

}  // namespace

WorkerKind MakeScoringWorkerKind() { return {.name = "scoring", .run = RunScoring}; }

}  // namespace discern
