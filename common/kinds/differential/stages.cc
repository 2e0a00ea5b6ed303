#include "common/kinds/differential/stages.h"

#include <algorithm>

#include "common/kinds/differential/differences.h"

namespace discern {

absl::Status ResolveStages(const Cipher& cipher, const std::string& path, Stages& stages) {
  if (stages.size() > kMaxStages)
    return FieldError(path, absl::StrCat("must have at most ", kMaxStages, " entries"));
  for (uint32_t earlier_stage_count = 0; v1::Stage& stage : stages) {
    if (!stage.has_rounds()) return FieldError(path + ".rounds", "is required");
    RETURN_IF_ERROR(CheckRange(path + ".rounds", stage.rounds(), 1, cipher.full_rounds));
    ASSIGN_OR_RETURN(const Differences differences,
                     ParseDifferences(cipher, stage.difference(), stage.key_difference(),
                                      path + ".difference", path + ".key_difference"));
    differences.WriteTo(cipher, stage);
    RETURN_IF_ERROR(CheckRange(path + ".samples", stage.samples(), 2, kMaxTrainingSamples));
    if (stage.has_max_steps())
      RETURN_IF_ERROR(CheckRange(path + ".max_steps", stage.max_steps(), 1, kMaxTrainingSamples));
    if (stage.has_learning_rate())
      RETURN_IF_ERROR(CheckRange(path + ".learning_rate", stage.learning_rate(), 1e-12, 1e3));
    if (!stage.has_after()) stage.set_after(earlier_stage_count);
    RETURN_IF_ERROR(CheckRange(path + ".after", stage.after(), 0, earlier_stage_count++));
  }
  return absl::OkStatus();
}

const Stages& GetStages(const v1::Spec& spec) {
  const std::optional<StagedTraining>& staged_training = GetKind(spec).staged_training;
  // The default instance has an empty list with static lifetime.
  return staged_training ? staged_training->get_stages(spec) : v1::Differential::default_instance().stages();
}

v1::Spec MakeDifferentialSpec(v1::Spec spec, const v1::Stage& stage) {
  const std::optional<StagedTraining>& staged_training = GetKind(spec).staged_training;
  v1::Differential section = staged_training ? staged_training->make_differential(spec) : v1::Differential();
  section.clear_stages();
  section.set_rounds(stage.rounds());
  section.set_difference(stage.difference());
  section.set_key_difference(stage.key_difference());
  *spec.mutable_differential() = std::move(section);
  return spec;
}

uint32_t GetStageBatchSize(const v1::Stage& stage, uint32_t max_batch_size) {
  return std::min<uint64_t>(max_batch_size, std::max<uint64_t>(stage.samples() / 500, 128));
}

}  // namespace discern
