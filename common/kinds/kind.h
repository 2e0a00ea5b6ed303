// The interface of an experiment kind. Each kind implements it in its own subdirectory, and has one row in
// registry.cc. worker/kinds and client/kinds have a registry with the same keys.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/data/circuit_source.h"
#include "common/data/trial_resources.h"
#include "common/data/uploads.h"
#include "common/kinds/p_values.h"
#include "common/kinds/summary.h"
#include "discern/v1/spec.pb.h"

namespace discern {

inline constexpr uint64_t kMaxTrainingSamples = 1'000'000'000'000'000;

// What is known about an experiment before it runs.
struct ExperimentDescription {
  // What is tested, as a noun phrase for use inside a sentence.
  std::string subject;
  // Sentences about an outcome that follows from the spec alone, or "".
  std::string caveat = {};
  // Whether both classes have the same distribution by construction.
  bool has_identical_classes = false;
};

// Starts the caveat of an experiment with `has_identical_classes`.
inline constexpr std::string_view kIdenticalClassesCaveat =
    "The design forces chance accuracy: both classes have the same distribution by construction, ";

// What a network computes from a kind's samples.
enum class Task : uint8_t {
  // The class of one sample.
  kClassification,
  // Whether two samples have the same class. Training samples 2i and 2i + 1 are a pair. In the other streams,
  // each three in a row are a one-shot task: an anchor, a sample of its class, and one of the other class.
  kSimilarity,
  // A real number from a real number.
  kRegression,
  // Each bit of the symbol that follows a window of symbols.
  kPrediction,
  // The output of a saved model, with no training and no verdict.
  kScoring,
};

// How the p-values of an experiment's trials are corrected for their number.
enum class Correction : uint8_t {
  // The kind has no verdict.
  kNone,
  // Holm's method, applied to the p-values that Kind::compute_p_values returns.
  kHolm,
  // Bonferroni's method, which Kind::compute_p_values applies itself. A trial is told the trial count.
  kBonferroni,
};

using Stages = google::protobuf::RepeatedPtrField<v1::Stage>;

// For a kind that can train in stages, each of which is a differential experiment.
struct StagedTraining {
  // The stages that `spec` lists, which may be none.
  const Stages& (*get_stages)(const v1::Spec& spec);
  // Returns the differential section that all stages share. Each stage sets its own rounds and differences.
  v1::Differential (*make_differential)(const v1::Spec& spec);
  // Applies the kind's own settings to the training of one stage of `spec`. May be null.
  void (*configure_training)(const v1::Spec& spec, v1::Training& stage_training) = nullptr;
  // Whether the worker chooses stages while it runs, and so always trains in stages.
  bool is_adaptive = false;
};

// A row of the registry. Unless stated otherwise, its functions take a spec whose section is resolved.
struct Kind {
  // Its field in v1::Spec.
  std::string_view name;
  // One line for `discern catalog`.
  std::string_view description;
  Task task = Task::kClassification;

  // Specs.

  std::string_view default_model = "resnet";
  // Whether Muon is the default optimizer for the models that suit it.
  bool prefers_muon = false;
  // Validates the kind's section and fills in its defaults. May also set fields of `training` and
  // `evaluation` that the spec leaves unset.
  absl::Status (*resolve)(v1::Spec& spec) = nullptr;
  ExperimentDescription (*describe)(const v1::Spec& spec) = nullptr;
  // The data files that a spec names. It need not be resolved or valid. May be null.
  std::vector<FileReference> (*list_files)(const v1::Spec& spec) = nullptr;
  // The SHA-256 in the section's field `data`, of uploaded bytes that a trial receives as an input. The spec
  // need not be resolved or valid. May be null.
  std::string (*get_input_data)(const v1::Spec& spec) = nullptr;
  // The error for `sweep.search`, or "" if a search can rank the kind's trials.
  std::string_view search_error = {};

  // Warm starts.

  // Copies into the valid, unresolved `spec` the settings of `ancestor` that its weights depend on. May be
  // null.
  void (*inherit)(const v1::Spec& ancestor, v1::Spec& spec) = nullptr;
  // Rejects an `ancestor` whose inputs have the same shape as those of `spec` but another meaning. May be
  // null.
  absl::Status (*check_ancestor)(const v1::Spec& ancestor, const v1::Spec& spec) = nullptr;
  // Why `start_from` cannot name a trial of this kind, to follow the trial's name. "" if it can.
  std::string_view start_from_error = {};

  // Samples.

  // Null for Task::kScoring.
  SampleShape (*get_shape)(const v1::Spec& spec) = nullptr;
  // `spec` must have a seed, and `resources` its plug-ins and uploads. The source refers to neither after the
  // call. Null if the kind has no samples of its own.
  std::unique_ptr<CircuitSource> (*make_source)(const v1::Spec& spec,
                                                const TrialResources& resources) = nullptr;
  std::optional<StagedTraining> staged_training = std::nullopt;

  // Verdicts.

  Correction correction = Correction::kHolm;
  // May also set fields of `result` that depend on `trial_count`.
  PValues (*compute_p_values)(v1::Result& result, size_t trial_count) = ComputeDefaultPValues;
  // Sets the summary of a result that has its evidence and verdict, and any other field that depends on them.
  void (*summarize)(v1::Result& result) = SummarizeClassifier;

  // The number of samples in one training item.
  int samples_per_item() const { return task == Task::kSimilarity ? 2 : 1; }
};

// A value for Kind::make_source, if `Source` has a constructor with these parameters.
template <class Source>
std::unique_ptr<CircuitSource> MakeSource(const v1::Spec& spec, const TrialResources& resources) {
  return std::make_unique<Source>(spec, resources);
}

// The rows of the registry.
std::span<const Kind> ListKinds();

// Returns null if `spec` has no kind.
const Kind* FindKind(const v1::Spec& spec);

// `spec` must have a kind.
const Kind& GetKind(const v1::Spec& spec);

// ListFiles and GetInputData call the function of the spec's kind. They return an empty value if the spec has
// no kind or the function is null.
std::vector<FileReference> ListFiles(const v1::Spec& spec);
std::string GetInputData(const v1::Spec& spec);

}  // namespace discern
