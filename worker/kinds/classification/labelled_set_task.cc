// The classification kind, whose samples are the rows of an uploaded labelled set.

#include "worker/evaluation/labelled.h"
#include "worker/kinds/kind.h"
#include "worker/runtime/watchdog.h"
#include "worker/tasks/classification_task.h"

namespace discern {
namespace {

// Replaces the classification task's test by one that allows unbalanced classes and near-duplicate rows.
class LabelledSetTask : public ClassificationTask {
 public:
  using ClassificationTask::ClassificationTask;

  void Test(const History& history, v1::Result& result) const override {
    const Batch scored = RunInference(source(), RngStream::kTest, spec().evaluation().test_samples());
    MeasureLabelledSet(AsSpan<float>(scored.values), AsSpan<uint8_t>(scored.labels), MatchTestRows(history),
                       spec().evaluation().alpha(), result);
  }

 private:
  // Adds the ROC AUC, since with a rare class a constant output is as accurate as a trained network.
  void ExtendValidation(const Batch& scored, v1::Validation& validation) const override {
    validation.set_roc_auc(ComputeRocAuc(AsSpan<float>(scored.values), AsSpan<uint8_t>(scored.labels)));
  }

  // Matches each test row against the samples that any spec of `history` trained or validated on.
  std::vector<RowMatch> MatchTestRows(const History& history) const {
    const uint32_t test_row_count = spec().evaluation().test_samples();
    // Owns the sources that `references` points to.
    std::vector<std::unique_ptr<CircuitSource>> sources;
    std::vector<RowRange> references;
    for (const v1::Spec& trained_spec : history) {
      const uint64_t training_count = TrainingPlan(trained_spec).CountDistinctSamples();
      if (!trained_spec.has_classification() || training_count == 0) continue;
      const SampleSource* rows =
          sources.emplace_back(GetKind(trained_spec).make_source(trained_spec, resources())).get();
      references.push_back({rows, RngStream::kTrain, std::min(training_count, rows->training_period())});
      references.push_back({rows, RngStream::kValidation, trained_spec.evaluation().validation_samples()});
    }
    std::vector<RowMatch> matches =
        MatchRows({&source(), RngStream::kTest, test_row_count}, references, ReportProgress);
    if (std::ranges::all_of(history, &v1::Spec::has_classification)) return matches;

    // An ancestor of another kind generated its samples. They have no noisy copies and may be far too many to
    // cluster, so only exact matches are searched for.
    const std::unique_ptr<OverlapAnalysis> overlap = StartOverlapSearch(history, test_row_count).Run();
    for (uint32_t i = 0; i < test_row_count; ++i) {
      if (matches[i].has_equal_row || !overlap->IsSeen(i)) continue;
      matches[i].has_equal_row = true;
      matches[i].reference_count += std::max<int64_t>(std::abs(overlap->GetVotes(i)), 1);
      matches[i].votes += overlap->GetVotes(i);
    }
    return matches;
  }
};

}  // namespace

WorkerKind MakeClassificationWorkerKind() {
  return {.name = "classification", .make_task = MakeTask<LabelledSetTask>};
}

}  // namespace discern
