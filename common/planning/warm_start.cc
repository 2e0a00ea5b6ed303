#include "common/planning/warm_start.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/kinds/kind.h"
#include "common/planning/network.h"
#include "common/planning/resolve.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"

namespace discern {
namespace {

std::string DescribeInputShape(const SampleShape& shape) {
  return absl::StrCat(FormatCount(shape.input_words, "word"), " of ", shape.word_bits, " bits");
}

// Returns the name and shape of tensors[i], or "nothing" if `i` is out of range.
std::string DescribeTensor(const std::vector<ParameterSpec>& tensors, size_t i) {
  if (i >= tensors.size()) return "nothing";
  return absl::StrCat(tensors[i].name, " of ", absl::StrJoin(tensors[i].sizes, " x "));
}

// Fills the unset fields of `model` from `saved`, unless `model` selects another architecture.
void InheritModel(v1::Model saved, v1::Model& model) {
  if (GetOneofFieldName(model) == GetOneofFieldName(saved)) {
    const auto* architecture_field = v1::Model::descriptor()->FindFieldByName(GetOneofFieldName(model));
    google::protobuf::Message& section =
        *v1::Model::GetReflection()->MutableMessage(&saved, architecture_field);
    std::vector<const google::protobuf::FieldDescriptor*> explicit_fields;
    section.GetReflection()->ListFields(v1::Model::GetReflection()->GetMessage(model, architecture_field),
                                        &explicit_fields);
    // MergeFrom concatenates repeated fields, so clear the saved fields that `model` overrides.
    for (const auto* field : explicit_fields) section.GetReflection()->ClearField(&section, field);
  }
  saved.MergeFrom(model);
  model = std::move(saved);
}

absl::Status CheckWeightsFit(const v1::Spec& spec, const v1::Spec& ancestor) {
  ASSIGN_OR_RETURN(const NetworkDescriptor requested, BuildNetworkDescriptor(spec));
  ASSIGN_OR_RETURN(const NetworkDescriptor saved, BuildNetworkDescriptor(ancestor));
  for (size_t i = 0; i < std::max(requested.parameters.size(), saved.parameters.size()); ++i) {
    if (DescribeTensor(requested.parameters, i) == DescribeTensor(saved.parameters, i)) continue;
    return FieldError(
        "model", absl::StrCat("has ", DescribeTensor(requested.parameters, i), " where the saved model has ",
                              DescribeTensor(saved.parameters, i), "; leave model out to use the saved one"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TrialKey> ParseStartFrom(std::string_view text) {
  const std::vector<std::string> parts =
      absl::StrSplit(absl::StrReplaceAll(text, {{"experiments/", ""}, {"/trials/", "/"}}), '/');
  if (TrialKey key; parts.size() <= 2 && absl::SimpleAtoi(parts[0], &key.experiment) &&
                    (parts.size() == 1 || (absl::SimpleAtoi(parts[1], &key.number) && key.number > 0))) {
    return key;
  }
  return FieldError("start_from", QuoteForMessage(text) +
                                      " is neither an experiment's id, such as 7, nor a trial, such as 7/2");
}

absl::StatusOr<int64_t> ResolveSavedTrialNumber(const TrialKey& key, const v1::Experiment& experiment) {
  if (key.number == 0 && experiment.result().winner() != 0) return experiment.result().winner();
  const int64_t trial_count = experiment.trial_count();
  if (key.number <= trial_count && (key.number > 0 || trial_count == 1))
    return std::max<int64_t>(key.number, 1);
  return FieldError("start_from",
                    absl::StrCat("experiment ", key.experiment, " has ", FormatCount(trial_count, "trial"),
                                 "; name one, as in ", key.experiment, "/1"));
}

absl::Status CheckHasWeights(const v1::Trial& trial) {
  if (!trial.has_result())
    return FieldError("start_from", absl::StrCat(trial.name(), " is ", GetShortName(trial.state()),
                                                 ", and has no weights"));
  if (trial.has_point() && !trial.result().has_test())
    return FieldError("start_from",
                      trial.name() + " is not the tested winner of its search, and has no weights");
  if (const std::string_view error = GetKind(trial.spec()).start_from_error; !error.empty())
    return FieldError("start_from", absl::StrCat(trial.name(), " ", error));
  return absl::OkStatus();
}

absl::StatusOr<v1::Spec> ResolveWarmStart(v1::Spec spec, const v1::Spec& recorded_ancestor) {
  // An older release may have stored the ancestor, so fill in the defaults of newer fields.
  ASSIGN_OR_RETURN(const v1::Spec ancestor, ResolveSpec(recorded_ancestor));
  const Kind& kind = GetKind(spec);
  const Kind& saved_kind = GetKind(ancestor);
  // The worker regenerates the ancestors' training samples to find their overlap with the test samples, so it
  // needs their plug-ins and uploads.
  for (const v1::Plugin& plugin : ancestor.plugins()) {
    if (!std::ranges::contains(spec.plugins(), plugin.sha256(), &v1::Plugin::sha256))
      *spec.add_plugins() = plugin;
  }
  for (const v1::Upload& upload : ancestor.uploads()) {
    if (!std::ranges::contains(spec.uploads(), upload.sha256(), &v1::Upload::sha256))
      *spec.add_uploads() = upload;
  }
  if (kind.task == Task::kScoring) return ResolveSpec(std::move(spec));
  if (kind.task != saved_kind.task) {
    return FieldError("start_from", absl::StrCat("names a ", saved_kind.name,
                                                 " model, whose output does not suit ", kind.name));
  }
  if (kind.inherit != nullptr) kind.inherit(ancestor, spec);
  InheritModel(ancestor.model(), *spec.mutable_model());
  if (spec.training().precision() == v1::Training::PRECISION_UNSPECIFIED &&
      ancestor.training().precision() == v1::Training::PRECISION_FLOAT32) {
    spec.mutable_training()->set_precision(v1::Training::PRECISION_FLOAT32);
  }
  ASSIGN_OR_RETURN(spec, ResolveSpec(std::move(spec)));
  if (DescribeInputShape(kind.get_shape(spec)) != DescribeInputShape(saved_kind.get_shape(ancestor))) {
    return FieldError(
        "start_from",
        absl::StrCat("names a model that reads ", DescribeInputShape(saved_kind.get_shape(ancestor)),
                     ", and these samples have ", DescribeInputShape(kind.get_shape(spec))));
  }
  if (kind.check_ancestor != nullptr) RETURN_IF_ERROR(kind.check_ancestor(ancestor, spec));
  RETURN_IF_ERROR(CheckWeightsFit(spec, ancestor));
  return spec;
}

}  // namespace discern
