#include "worker/training/checkpoint.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/schema/writer.h"
#include "google/protobuf/json/json.h"
#include "worker/models/tensor_file.h"

namespace discern {
namespace {

// Stored checkpoints have these metadata keys, so their values must not change.
constexpr const char* kFormatKey = "discern_checkpoint_format";
constexpr const char* kTrainingStateKey = "state";
constexpr const char* kStagedStateKey = "course";
constexpr const char* kFormatVersion = "1";

// Adds a view of `flat_values` to `named` for each weight, as "prefix/name", so that a checkpoint does not
// depend on the order in memory. `flat_values` has the layout of `weights.values()`, or of a prefix of it.
void AddNamedViews(const Weights& weights, const at::Tensor& flat_values, const std::string& prefix,
                   NamedTensors& named) {
  for (const auto& [name, weight] : weights.by_name()) {
    if (weight.storage_offset() < flat_values.numel()) {
      named[absl::StrCat(prefix, "/", name)] =
          flat_values.narrow(0, weight.storage_offset(), weight.numel()).view(weight.sizes());
    }
  }
}

NamedTensors NameTrainingTensors(const TrainingTensors& tensors) {
  NamedTensors named;
  AddNamedViews(tensors.weights, tensors.weights.values(), "latest", named);
  AddNamedViews(tensors.weights, tensors.best_values, "best", named);
  AddNamedViews(tensors.weights, tensors.moments[0], "first_moment", named);
  AddNamedViews(tensors.weights, tensors.moments[1], "second_moment", named);
  return named;
}

NamedTensors NameStageTensors(const Weights& weights, std::span<const at::Tensor> stage_weights) {
  NamedTensors named;
  for (size_t i = 0; i < stage_weights.size(); ++i)
    AddNamedViews(weights, stage_weights[i], absl::StrCat("stage.", i + 1), named);
  return named;
}

// Parses the checkpoint `content`, and fills `state` from the JSON in its metadata entry `state_key`.
absl::StatusOr<Safetensors> ParseCheckpoint(std::string_view content, const std::string& state_key,
                                            google::protobuf::Message& state) {
  ASSIGN_OR_RETURN(Safetensors file, Safetensors::Parse(content));
  if (file.metadata[kFormatKey] != kFormatVersion)
    return absl::FailedPreconditionError("the trial's checkpoint is from a newer discern than this worker");
  const absl::Status status = google::protobuf::json::JsonStringToMessage(file.metadata[state_key], &state,
                                                                          {.ignore_unknown_fields = true});
  if (!status.ok())
    return absl::DataLossError(absl::StrCat("the metadata entry \"", state_key, "\" is missing or invalid"));
  return file;
}

}  // namespace

std::string SaveCheckpoint(const v1::TrainingState& state, const TrainingTensors& tensors) {
  return WriteTensors(
      NameTrainingTensors(tensors),
      {.metadata = {{kFormatKey, kFormatVersion}, {kTrainingStateKey, ToJson(state)}}, .tensors = {}});
}

absl::StatusOr<v1::TrainingState> LoadCheckpoint(std::string_view content, const TrainingTensors& tensors) {
  v1::TrainingState state;
  ASSIGN_OR_RETURN(const Safetensors file, ParseCheckpoint(content, kTrainingStateKey, state));
  if (state.plan().curve().points().empty())
    return absl::DataLossError("the training state has no learning rate schedule (plan.curve)");
  RETURN_IF_ERROR(ReadTensors(file, NameTrainingTensors(tensors)));
  return state;
}

std::string SaveStagedCheckpoint(const v1::StagedTrainingState& state, const Weights& weights,
                                 std::span<const at::Tensor> stage_weights,
                                 std::string_view training_checkpoint) {
  Safetensors file =
      training_checkpoint.empty() ? Safetensors() : Safetensors::Parse(training_checkpoint).value();
  file.metadata[kFormatKey] = kFormatVersion;
  // The format stores `stage_results` under its json_name, which ToJson ignores. Quotes within JSON strings
  // are escaped, so only the key can match.
  file.metadata[kStagedStateKey] =
      absl::StrReplaceAll(ToJson(state), {{R"("stage_results":)", R"("lessons":)"}});
  return WriteTensors(NameStageTensors(weights, stage_weights), std::move(file));
}

absl::StatusOr<StagedCheckpoint> LoadStagedCheckpoint(std::string_view content, const Weights& weights) {
  StagedCheckpoint checkpoint;
  ASSIGN_OR_RETURN(const Safetensors file, ParseCheckpoint(content, kStagedStateKey, checkpoint.state));
  checkpoint.has_training_state = file.metadata.contains(kTrainingStateKey);
  for (int i = 0; i < checkpoint.state.stage_results_size(); ++i)
    checkpoint.stage_weights.push_back(weights.values().clone());
  RETURN_IF_ERROR(ReadTensors(file, NameStageTensors(weights, checkpoint.stage_weights)));
  return checkpoint;
}

}  // namespace discern
