#include "common/planning/stage_spec.h"

#include <algorithm>

#include "common/kinds/differential/stages.h"
#include "common/planning/resolve.h"

namespace discern {

v1::Spec MakeStageSpec(const v1::Spec& spec, const v1::Stage& stage, int stage_number) {
  v1::Spec stage_spec = MakeDifferentialSpec(spec, stage);
  stage_spec.set_seed(GenerateRandomWords(spec.seed(), RngStream::kStageSeeds, stage_number, 48, 1)[0]);
  v1::Training& training = *stage_spec.mutable_training();
  training.clear_max_seconds();
  training.clear_patience();
  training.clear_reuse_samples();
  training.clear_schedule();
  training.set_samples(stage.samples());
  training.set_epochs(1);
  training.clear_max_steps();
  if (stage.has_max_steps()) training.set_max_steps(stage.max_steps());
  if (stage.has_learning_rate()) training.set_learning_rate(stage.learning_rate());
  training.set_batch_size(GetStageBatchSize(stage, training.batch_size()));
  if (const auto& staged_training = GetKind(spec).staged_training;
      staged_training && staged_training->configure_training != nullptr)
    staged_training->configure_training(spec, training);
  v1::Evaluation& evaluation = *stage_spec.mutable_evaluation();
  evaluation.clear_every_epochs();
  evaluation.clear_validation_steps();
  evaluation.set_validations(1);
  // Limit validation to a quarter of the stage's samples, so that it costs less than the training.
  evaluation.set_validation_samples(
      std::min<uint64_t>(evaluation.validation_samples(), std::max<uint64_t>(stage.samples() / 4, 5000)));
  return ResolveSpec(std::move(stage_spec)).value();
}

}  // namespace discern
