#include "common/planning/grid.h"

#include <cmath>
#include <ranges>
#include <set>

#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/ciphers/random.h"
#include "common/schema/field_error.h"
#include "common/schema/writer.h"
#include "common/schema/yaml_reader.h"

namespace discern {
namespace {

struct GridAxis {
  // The axis's path under `sweep.grid`, in the user's spelling.
  std::string error_path;
  FieldChain fields;
  const google::protobuf::ListValue* values;
};

// Keyed by canonical field path, so that iteration sets a section before a field inside it.
using GridAxes = std::map<std::string, GridAxis>;

absl::StatusOr<GridAxes> ReadGridAxes(const v1::Sweep& sweep) {
  GridAxes axes;
  for (const auto& [typed_path, values] : sweep.grid()) {
    const std::string error_path = absl::StrCat("sweep.grid.", typed_path);
    const absl::StatusOr<FieldChain> fields = FindFields(typed_path);
    if (!fields.ok()) return WrapFieldError(fields.status(), error_path);
    const std::string path = FormatFieldPath(*fields);
    if (IsPathWithin(path, "sweep")) return FieldError(error_path, "a sweep cannot vary itself");
    if (values.values().empty()) return FieldError(error_path, "has no values");
    if (!axes.emplace(path, GridAxis{error_path, *fields, &values}).second)
      return FieldError(error_path, "is given twice");
  }
  return axes;
}

// Sets the parameters, the varied fields and the seed of `trial` from its number.
absl::Status ApplyGridValues(const GridAxes& axes, size_t repeats, v1::Trial& trial) {
  auto& parameters = *trial.mutable_parameters()->mutable_fields();
  const size_t repeat = (trial.number() - 1) % repeats;
  if (repeats > 1) parameters[kRepeatParameter].set_number_value(static_cast<double>(repeat + 1));
  size_t point_index = (trial.number() - 1) / repeats;
  for (const auto& [path, axis] : std::views::reverse(axes)) {
    parameters[path] = axis.values->values(static_cast<int>(point_index % axis.values->values_size()));
    point_index /= axis.values->values_size();
  }
  v1::Spec& spec = *trial.mutable_spec();
  // Holds only the grid's values, to detect two axes that select different fields of one oneof.
  v1::Spec grid_values_only;
  for (const auto& [path, axis] : axes) {
    if (ChangesOneofCase(axis.fields, grid_values_only))
      return FieldError(path,
                        "conflicts with an alternative that another entry of sweep.grid selects; list "
                        "complete sections as the values of one entry");
    const std::string value = ToJson(parameters[path]);
    for (v1::Spec* target : {&spec, &grid_values_only})
      RETURN_IF_ERROR(SetField(*target, path, value).status());
  }

  // Each trial of a sweep derives its own seed. A single trial keeps the experiment's seed, and a seed that
  // the grid sets is kept unless there are repeats.
  if (spec.has_seed() && (repeats > 1 || (!axes.empty() && !axes.contains("seed"))))
    spec.set_seed(GenerateRandomWords(spec.seed(), RngStream::kTrialSeeds, trial.number(), 48, 1)[0]);
  return absl::OkStatus();
}

// If `error` is about a field that an axis sets, reports it under that axis with the trial's parameters.
absl::Status AnnotateGridError(const absl::Status& error, const GridAxes& axes, const v1::Trial& trial) {
  for (const auto& [path, axis] : std::views::reverse(axes)) {
    if (IsPathWithin(GetErrorPath(error), path))
      return WrapFieldError(error, axis.error_path,
                            absl::StrCat("with ", DescribeParameters(trial.parameters()), ": "));
  }
  return error;
}

}  // namespace

absl::Status ForEachGridTrial(const v1::Spec& spec, absl::FunctionRef<absl::Status(v1::Trial&)> visit) {
  const size_t repeats = spec.sweep().has_repeats() ? spec.sweep().repeats() : 1;
  RETURN_IF_ERROR(CheckRange("sweep.repeats", repeats, 1, kMaxTrials));
  ASSIGN_OR_RETURN(const GridAxes axes, ReadGridAxes(spec.sweep()));
  size_t trial_count = repeats;
  for (const auto& [path, axis] : axes) {
    trial_count *= axis.values->values_size();
    if (trial_count > kMaxTrials)
      return FieldError("sweep.grid", absl::StrCat("makes more than ", FormatCount(kMaxTrials, "trial")));
  }

  v1::Trial base_trial;
  *base_trial.mutable_spec() = spec;
  base_trial.mutable_spec()->clear_sweep();
  for (size_t number = 1; number <= trial_count; ++number) {
    v1::Trial trial = base_trial;
    trial.set_number(number);
    absl::Status status = ApplyGridValues(axes, repeats, trial);
    if (status.ok()) status = visit(trial);
    if (!status.ok()) return AnnotateGridError(status, axes, trial);
  }
  return absl::OkStatus();
}

std::string DescribeValue(const google::protobuf::Value& value) {
  if (value.has_string_value()) return value.string_value();
  if (value.has_null_value()) return "default";
  if (const double number = value.number_value(); value.has_number_value())
    return number == std::floor(number) ? ToJson(value) : absl::StrCat(number);
  if (value.has_bool_value()) return ToJson(value);
  std::vector<std::string> parts;
  for (const auto& [key, field] : value.struct_value().fields())
    parts.push_back(absl::StrCat(key, ": ", DescribeValue(field)));
  std::ranges::sort(parts);
  for (const auto& item : value.list_value().values()) parts.push_back(DescribeValue(item));
  const std::string joined = absl::StrJoin(parts, ", ");
  return value.has_list_value() ? "[" + joined + "]" : "{" + joined + "}";
}

std::string DescribeParameters(const google::protobuf::Struct& parameters) {
  std::set<std::string> settings;
  for (const auto& [path, value] : parameters.fields())
    settings.insert(absl::StrCat(path, "=", DescribeValue(value)));
  return EscapeControlCharacters(absl::StrJoin(settings, ", "), 400);
}

}  // namespace discern
