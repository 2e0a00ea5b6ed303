// The audit kind: its spec and its registry row. Its samples are those of its differential stages.

#include "common/kinds/audit/verdict.h"
#include "common/kinds/differential/differences.h"
#include "common/kinds/differential/pair_features.h"
#include "common/kinds/differential/samples.h"
#include "common/kinds/differential/stages.h"
#include "common/kinds/kind.h"

namespace discern {
namespace {

constexpr int kMaxCandidates = 16;

absl::Status ResolveAuditDifferences(const Cipher& cipher, v1::Audit& section) {
  if (section.differences_size() > kMaxCandidates)
    return FieldError("audit.differences", absl::StrCat("must have at most ", kMaxCandidates, " entries"));
  const bool has_key_differences = !section.key_differences().empty();
  if (has_key_differences && section.key_differences_size() != section.differences_size())
    return FieldError("audit.key_differences",
                      absl::StrCat("must have as many entries as audit.differences (",
                                   section.differences_size(), "), not ", section.key_differences_size()));
  for (int i = 0; i < section.differences_size(); ++i) {
    ASSIGN_OR_RETURN(const Differences differences,
                     ParseDifferences(cipher, section.differences(i),
                                      has_key_differences ? section.key_differences(i) : "",
                                      "audit.differences", "audit.key_differences"));
    section.set_differences(i, FormatHex(differences.block, cipher.word_bits));
    if (has_key_differences) section.set_key_differences(i, FormatHex(differences.key, cipher.word_bits));
  }
  if (!section.has_related_key()) section.set_related_key(has_key_differences);
  if (section.related_key() && cipher.key_words == 0)
    return FieldError("audit.related_key", cipher.name + " is a permutation, and has no key");
  if (!section.differences().empty() && section.related_key() != has_key_differences)
    return FieldError("audit.related_key",
                      "contradicts audit.key_differences; omit it if audit.differences is set, since it "
                      "applies only to the difference search");
  if (!section.has_candidates()) section.set_candidates(3);
  return CheckRange("audit.candidates", section.candidates(), 1, kMaxCandidates);
}

// Rejects the fields that would schedule the whole run. An audit schedules each stage itself, and would
// ignore them.
absl::Status CheckNoScheduleFields(const v1::Spec& spec) {
  const v1::Training& training = spec.training();
  const v1::Evaluation& evaluation = spec.evaluation();
  const v1::Schedule& schedule = training.schedule();
  const std::pair<const char*, bool> fields[] = {
      {"start_from", !spec.start_from().empty()},
      {"training.epochs", training.has_epochs() && (training.epochs() != 1 || !training.has_samples())},
      {"training.max_steps", training.has_max_steps()},
      {"training.patience", training.has_patience()},
      {"training.reuse_samples", training.reuse_samples()},
      {"training.schedule", !GetOneofFieldName(schedule).empty() && !schedule.has_decay()},
      {"evaluation.validations", evaluation.validations() > 1},
      {"evaluation.validation_steps", !evaluation.validation_steps().empty()},
      {"evaluation.every_epochs", evaluation.has_every_epochs()},
  };
  for (const auto& [path, is_set] : fields) {
    if (is_set) return FieldError(path, "is not supported in an audit, which plans its own stages");
  }
  return absl::OkStatus();
}

absl::Status ResolveAudit(v1::Spec& spec) {
  v1::Audit& section = *spec.mutable_audit();
  ASSIGN_OR_RETURN(const Cipher cipher, ResolveCipher(spec, section, "audit"));
  RETURN_IF_ERROR(ResolveAuditDifferences(cipher, section));
  ResolveFeatures(spec, /*xor_by_default=*/true, section);
  RETURN_IF_ERROR(ResolveStages(cipher, "audit.stages", *section.mutable_stages()));
  RETURN_IF_ERROR(CheckNoScheduleFields(spec));
  v1::Training& training = *spec.mutable_training();
  if (!training.has_max_seconds() && !training.has_samples()) training.set_max_seconds(300);
  v1::Evaluation& evaluation = *spec.mutable_evaluation();
  evaluation.set_validations(1);
  if (!evaluation.has_validation_samples())
    evaluation.set_validation_samples(evaluation.has_test_samples() ? evaluation.test_samples() : 1'000'000);
  return absl::OkStatus();
}

v1::Differential MakeAuditDifferential(const v1::Spec& spec) {
  v1::Differential section;
  section.set_cipher(spec.audit().cipher());
  section.set_features(spec.audit().features());
  section.set_xor_features(spec.audit().xor_features());
  section.set_pairs(1);
  return section;
}

// Each stage uses the audit's decay schedule, with a warm-up of at most a tenth of its steps.
void ConfigureAuditStage(const v1::Spec& spec, v1::Training& stage_training) {
  v1::Schedule::Decay& decay = *stage_training.mutable_schedule()->mutable_decay();
  decay = spec.training().schedule().decay();
  decay.set_warmup_steps(
      std::min<uint64_t>(decay.warmup_steps(), stage_training.samples() / stage_training.batch_size() / 10));
}

}  // namespace

Kind MakeAuditKind() {
  return {
      .name = "audit",
      .description = "Finds an input difference, and the most rounds that a network distinguishes",
      .prefers_muon = true,
      .resolve = ResolveAudit,
      .describe = [](const v1::Spec& spec) { return ExperimentDescription{spec.audit().cipher()}; },
      .search_error = "cannot rank audits; use sweep.grid",
      .get_shape = [](const v1::Spec& spec) { return GetDifferentialShape(MakeDifferentialSpec(spec, {})); },
      .staged_training = {{
          .get_stages = [](const v1::Spec& spec) -> const Stages& { return spec.audit().stages(); },
          .make_differential = MakeAuditDifferential,
          .configure_training = ConfigureAuditStage,
          .is_adaptive = true,
      }},
      .correction = Correction::kBonferroni,
      .compute_p_values = ComputeAuditPValues,
      .summarize = SummarizeAudit};
}

}  // namespace discern
