// The differential kind: its spec and its registry row.

#include "common/kinds/differential/differences.h"
#include "common/kinds/differential/pair_features.h"
#include "common/kinds/differential/samples.h"
#include "common/kinds/differential/stages.h"
#include "common/kinds/kind.h"

namespace discern {
namespace {

constexpr uint32_t kMaxPairs = 128;

// Fills in the batch size and the sample counts that depend on `differential.pairs`, and gives `differences`
// to each stage that has none.
void SetTrainingAndStageDefaults(const Cipher& cipher, const Differences& differences, v1::Spec& spec) {
  v1::Differential& section = *spec.mutable_differential();
  v1::Training& training = *spec.mutable_training();
  if (section.pairs() > 1 && !training.has_batch_size())
    training.set_batch_size(std::max(2000 / section.pairs(), 32U));
  // The default budget is 10 million pairs, whatever the number of pairs in a sample.
  const uint64_t default_samples = 10'000'000 / section.pairs();
  if (section.pairs() > 1 && !training.has_samples() &&
      (!training.has_max_seconds() || training.has_epochs()))
    training.set_samples(default_samples);
  if (training.has_epochs() && training.epochs() == 0) section.clear_stages();
  for (v1::Stage& stage : *section.mutable_stages()) {
    if (stage.difference().empty() && stage.key_difference().empty()) differences.WriteTo(cipher, stage);
    // By default, a stage has a fifth of the samples of the final training.
    if (stage.has_samples()) continue;
    const uint64_t samples = training.has_samples() ? training.samples() : default_samples;
    stage.set_samples(std::max<uint64_t>(samples * std::max(training.epochs(), 1U) / 5, 2));
  }
}

absl::Status ResolveDifferential(v1::Spec& spec) {
  v1::Differential& section = *spec.mutable_differential();
  ASSIGN_OR_RETURN(const Cipher cipher, ResolveCipher(spec, section, "differential"));
  if (section.difference().empty() && section.key_difference().empty()) {
    // An arbitrary difference would give NOT_DISTINGUISHED for rounds that a good one breaks.
    if (cipher.difference.empty()) {
      return FieldError("differential.difference",
                        absl::StrCat("is required, since the plug-in ", cipher.name,
                                     " has no default; `discern audit ", cipher.name, "` searches for one"));
    }
    section.set_difference(FormatHex(cipher.difference, cipher.word_bits));
  }
  ASSIGN_OR_RETURN(const Differences differences,
                   ParseDifferences(cipher, section.difference(), section.key_difference(),
                                    "differential.difference", "differential.key_difference"));
  differences.WriteTo(cipher, section);
  if (!section.has_real_differences()) section.set_real_differences(false);
  // If the inverse round recovers exactly one word, a network that also gets the XORs tends to learn only
  // from them, so they are off by default. With `real_differences`, the XORs alone reveal nothing, and only
  // help training to start.
  ResolveFeatures(spec, section.real_differences() || cipher.inverse_round.words != 1, section);
  if (!section.has_pairs()) section.set_pairs(1);
  RETURN_IF_ERROR(CheckRange("differential.pairs", section.pairs(), 1, kMaxPairs));
  SetTrainingAndStageDefaults(cipher, differences, spec);
  return ResolveStages(cipher, "differential.stages", *section.mutable_stages());
}

void InheritDifferential(const v1::Spec& ancestor, v1::Spec& spec) {
  const v1::Differential saved = MakeDifferentialSpec(ancestor, {}).differential();
  v1::Differential& section = *spec.mutable_differential();
  if (section.features() == v1::Differential::FEATURES_UNSPECIFIED)
    section.set_features(saved.cipher().empty() ? v1::Differential::FEATURES_RAW : saved.features());
  if (!section.has_xor_features()) section.set_xor_features(saved.xor_features());
  if (!section.has_pairs() && saved.has_pairs()) section.set_pairs(saved.pairs());
}

// Two sets of features can have the same number of words, so equal shapes do not prove equal inputs.
absl::Status CheckSavedFeatures(const v1::Spec& ancestor, const v1::Spec& spec) {
  const v1::Differential::Features saved = MakeDifferentialSpec(ancestor, {}).differential().features();
  const v1::Differential::Features requested = spec.differential().features();
  if (saved == v1::Differential::FEATURES_UNSPECIFIED || saved == requested) return absl::OkStatus();
  return FieldError("differential.features",
                    absl::StrCat("is ", GetShortName(requested), ", and the saved model reads ",
                                 GetShortName(saved), " features; omit the field"));
}

ExperimentDescription DescribeDifferential(const v1::Spec& spec) {
  const v1::Differential& section = spec.differential();
  ExperimentDescription description;
  description.subject = absl::StrCat(
      DescribeCipher(section), " with ", DescribeDifferences(section.difference(), section.key_difference()),
      " (", section.pairs() > 1 ? FormatCount(section.pairs(), "pair") + " a sample, " : "",
      section.real_differences() ? "real differences, " : "",
      DescribeFeatures(section, GetCipher(spec, section)), ")");
  return description;
}

}  // namespace

Kind MakeDifferentialKind() {
  return {
      .name = "differential",
      .description = "Tells ciphertext pairs with a fixed input difference from random pairs",
      .prefers_muon = true,
      .resolve = ResolveDifferential,
      .describe = DescribeDifferential,
      .inherit = InheritDifferential,
      .check_ancestor = CheckSavedFeatures,
      .get_shape = GetDifferentialShape,
      .make_source = MakeDifferentialSource,
      .staged_training = {{
          .get_stages = [](const v1::Spec& spec) -> const Stages& { return spec.differential().stages(); },
          .make_differential = [](const v1::Spec& spec) { return spec.differential(); },
      }}};
}

}  // namespace discern
