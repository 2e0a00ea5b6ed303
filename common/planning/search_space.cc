#include "common/planning/search_space.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "common/base/status.h"
#include "common/planning/grid.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"
#include "common/schema/writer.h"
#include "common/schema/yaml_reader.h"

namespace discern {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::ListValue;
using google::protobuf::Value;

constexpr int kMaxDimensions = 64;
// A search cannot vary these: its points are comparable only if they have the same validation samples.
constexpr std::string_view kUnsearchableSections[] = {"seed",   "evaluation", "sweep",     "name",
                                                      "labels", "device",     "start_from"};

struct ParameterEntry {
  // The entry's path under `sweep.search.space`, in the user's spelling.
  std::string error_path;
  FieldChain fields;
  const v1::Search::Parameter* parameter;
};

absl::StatusOr<std::map<std::string, ParameterEntry>> SortParametersByPath(const v1::Search& search) {
  std::map<std::string, ParameterEntry> sorted;
  for (const auto& [typed_path, parameter] : search.space()) {
    const std::string error_path = "sweep.search.space." + typed_path;
    const absl::StatusOr<FieldChain> fields = FindFields(typed_path);
    if (!fields.ok()) return WrapFieldError(fields.status(), error_path);
    const bool is_kind = fields->size() == 1 && fields->front()->real_containing_oneof() != nullptr;
    if (is_kind || fields->back()->name() == "key" ||
        std::ranges::contains(kUnsearchableSections, fields->front()->name()))
      return FieldError(error_path, "must be the same for all points of a search; vary it in sweep.grid");
    if (!sorted.emplace(FormatFieldPath(*fields), ParameterEntry{error_path, *fields, &parameter}).second)
      return FieldError(error_path, "is given twice");
  }
  return sorted;
}

absl::StatusOr<Dimension> ReadDimension(const ParameterEntry& entry) {
  const v1::Search::Parameter& parameter = *entry.parameter;
  const auto make_error = [&](std::string_view problem) { return FieldError(entry.error_path, problem); };
  Dimension dimension = {.path = FormatFieldPath(entry.fields)};
  if (parameter.has_choices()) {
    if (parameter.has_min() || parameter.has_max() || parameter.log())
      return make_error("has choices and a range; keep one");
    if (parameter.choices().values().empty()) return make_error("has no choices");
    dimension.choices.assign(parameter.choices().values().begin(), parameter.choices().values().end());
    return dimension;
  }
  if (!parameter.has_min() || !parameter.has_max()) return make_error("needs choices, or min and max");
  const FieldDescriptor::CppType type = entry.fields.back()->cpp_type();
  dimension.is_integer = type == FieldDescriptor::CPPTYPE_UINT32 || type == FieldDescriptor::CPPTYPE_UINT64;
  if (!dimension.is_integer && type != FieldDescriptor::CPPTYPE_DOUBLE)
    return make_error("is not numeric, so it needs choices");
  if (!std::isfinite(parameter.max() - parameter.min()) || parameter.min() >= parameter.max())
    return make_error(absl::StrCat("the range from ", parameter.min(), " to ", parameter.max(),
                                   " is empty or one value; min must be below max"));
  if (parameter.log() && parameter.min() <= 0) return make_error("needs a min above 0 for a log scale");
  dimension.min = parameter.min();
  dimension.max = parameter.max();
  dimension.log = parameter.log();
  return dimension;
}

// Whether `a` and `b` set the field at `path` to the same value, whatever their spelling.
bool AreEquivalentValues(const std::string& path, const Value& a, const Value& b) {
  if (a.has_string_value() && b.has_string_value() && !absl::ascii_isdigit(a.string_value()[0]))
    return NormalizeName(a.string_value()) == NormalizeName(b.string_value());
  v1::Spec with_a;
  v1::Spec with_b;
  return SetField(with_a, path, ToJson(a)).ok() && SetField(with_b, path, ToJson(b)).ok() &&
         with_a.SerializeAsString() == with_b.SerializeAsString();
}

// Adds to `dimension` one entry of its `when`: the field at `typed_path` must have one of `values`.
absl::Status AddCondition(const std::string& error_path, const std::string& typed_path,
                          const ListValue& values, const v1::Trial& grid_trial, SearchSpace& space,
                          Dimension& dimension) {
  const absl::StatusOr<FieldChain> fields = FindFields(typed_path);
  if (!fields.ok()) return WrapFieldError(fields.status(), error_path);
  const std::string path = FormatFieldPath(*fields);
  const auto is_listed = [&](const Value& value) {
    return std::ranges::any_of(values.values(),
                               [&](const Value& other) { return AreEquivalentValues(path, value, other); });
  };
  if (const auto& grid_values = grid_trial.parameters().fields(); grid_values.contains(path)) {
    dimension.applies = dimension.applies && is_listed(grid_values.at(path));
    return absl::OkStatus();
  }
  const auto parent = std::ranges::find(space, path, &Dimension::path);
  if (parent == space.end() || parent->choices.empty())
    return FieldError(error_path, path + " is neither in sweep.grid nor a parameter with choices");
  Dimension::Condition condition = {static_cast<size_t>(parent - space.begin()), {}};
  std::ranges::transform(parent->choices, std::back_inserter(condition.allowed), is_listed);
  if (!std::ranges::contains(condition.allowed, true))
    return FieldError(error_path, "has none of the choices of " + path);
  dimension.conditions.push_back(std::move(condition));
  return absl::OkStatus();
}

// A field inside an alternative of a oneof, such as one model or schedule, is active only where that
// alternative is selected. Adds this condition to `dimension`, whose path is `fields`.
void AddImpliedCondition(const FieldChain& fields, const v1::Trial& grid_trial, SearchSpace& space,
                         Dimension& dimension) {
  const bool matches_grid_trial = !ChangesOneofCase(fields, grid_trial.spec());
  bool chosen_by_search = false;
  for (size_t parent = 0; &space[parent] != &dimension; ++parent) {
    if (!IsPathWithin(dimension.path, space[parent].path)) continue;
    chosen_by_search = true;
    Dimension::Condition condition = {parent, {}, matches_grid_trial};
    for (const Value& choice : space[parent].choices) {
      v1::Spec spec;
      condition.allowed.push_back(SetField(spec, space[parent].path, ToJson(choice)).ok() &&
                                  !ChangesOneofCase(fields, spec));
    }
    dimension.conditions.push_back(std::move(condition));
  }
  dimension.applies = dimension.applies && (chosen_by_search || matches_grid_trial);
}

bool HasCycle(const SearchSpace& space) {
  std::vector<bool> is_acyclic(space.size());
  for (size_t pass = 0; pass < space.size(); ++pass) {
    for (size_t i = 0; i < space.size(); ++i)
      is_acyclic[i] = std::ranges::all_of(
          space[i].conditions, [&](const auto& condition) -> bool { return is_acyclic[condition.parent]; });
  }
  return std::ranges::contains(is_acyclic, false);
}

// Returns the bounds of `range` on its linear or logarithmic scale. An integer range is widened by 0.5 on
// each side, so that its end values get a full rounding interval.
std::pair<double, double> GetScaledBounds(const Dimension& range) {
  const double margin = range.is_integer ? 0.5 : 0;
  const double low = range.min - margin;
  const double high = range.max + margin;
  return range.log ? std::pair(std::log(low), std::log(high)) : std::pair(low, high);
}

}  // namespace

Value Dimension::GetValue(double coordinate) const {
  if (!choices.empty()) return choices[static_cast<size_t>(coordinate)];
  const auto [low, high] = GetScaledBounds(*this);
  const double number = log ? std::exp(std::lerp(low, high, coordinate)) : std::lerp(low, high, coordinate);
  Value value;
  value.set_number_value(std::clamp(is_integer ? std::round(number) : number, min, max));
  return value;
}

double Dimension::SnapCoordinate(double coordinate) const {
  if (!is_integer) return coordinate;
  const auto [low, high] = GetScaledBounds(*this);
  const double number = GetValue(coordinate).number_value();
  return ((log ? std::log(number) : number) - low) / (high - low);
}

absl::StatusOr<SearchSpace> ReadSearchSpace(const v1::Search& search, const v1::Trial& grid_trial) {
  ASSIGN_OR_RETURN(const auto sorted, SortParametersByPath(search));
  SearchSpace space;
  for (const auto& [path, entry] : sorted) {
    for (const auto& [grid_path, value] : grid_trial.parameters().fields()) {
      if (IsPathWithin(grid_path, path))
        return FieldError(entry.error_path, "would replace what sweep.grid sets for " + grid_path);
    }
    ASSIGN_OR_RETURN(space.emplace_back(), ReadDimension(entry));
  }
  for (Dimension& dimension : space) {
    const ParameterEntry& entry = sorted.at(dimension.path);
    for (const auto& [path, values] : entry.parameter->when())
      RETURN_IF_ERROR(AddCondition(entry.error_path + ".when", path, values, grid_trial, space, dimension));
    AddImpliedCondition(entry.fields, grid_trial, space, dimension);
  }
  if (HasCycle(space))
    return FieldError("sweep.search.space", "has conditions that depend on each other in a cycle");
  return space;
}

absl::Status CheckSearch(const v1::Search& search) {
  RETURN_IF_ERROR(CheckRange("sweep.search.trials", GetTrialBudget(search), 1, kMaxTrials));
  if (search.has_max_seconds())
    RETURN_IF_ERROR(CheckRange("sweep.search.max_seconds", search.max_seconds(), 0.01, 1e8));
  if (search.has_parallel())
    RETURN_IF_ERROR(CheckRange("sweep.search.parallel", search.parallel(), 1, kMaxTrials));
  if (search.space().empty() || search.space_size() > kMaxDimensions)
    return FieldError("sweep.search.space", absl::StrCat("needs 1 to ", kMaxDimensions, " parameters"));
  ASSIGN_OR_RETURN(const auto sorted, SortParametersByPath(search));
  for (const auto& [path, entry] : sorted) {
    ASSIGN_OR_RETURN(Dimension dimension, ReadDimension(entry));
    if (dimension.choices.empty()) {
      for (const double end : {dimension.min, dimension.max})
        dimension.choices.emplace_back().set_number_value(end);
    }
    for (const Value& value : dimension.choices) {
      v1::Spec spec;
      if (const absl::Status status = SetField(spec, path, ToJson(value)).status(); !status.ok())
        return WrapFieldError(status, entry.error_path);
    }
  }
  return absl::OkStatus();
}

void ClearInactiveCoordinates(const SearchSpace& space, std::span<double> point) {
  const auto holds = [&](const Dimension::Condition& condition) -> bool {
    const double choice = point[condition.parent];
    return choice == kAbsent ? condition.holds_without_parent
                             : condition.allowed[static_cast<size_t>(choice)];
  };
  for (bool dropped = true; std::exchange(dropped, false);) {
    for (size_t i = 0; i < space.size(); ++i) {
      if (point[i] == kAbsent || (space[i].applies && std::ranges::all_of(space[i].conditions, holds)))
        continue;
      point[i] = kAbsent;
      dropped = true;
    }
  }
}

absl::Status ApplyPoint(const SearchSpace& space, std::span<const double> point, v1::Trial& grid_trial) {
  auto& parameters = *grid_trial.mutable_parameters()->mutable_fields();
  absl::Status status;
  for (size_t i = 0; i < space.size(); ++i) {
    if (point[i] == kAbsent) continue;
    const std::string& path = space[i].path;
    parameters[path] = space[i].GetValue(point[i]);
    if (ChangesOneofCase(FindFields(path).value(), grid_trial.spec()))
      status.Update(FieldError(path,
                               "conflicts with an alternative that another parameter selects; let the search "
                               "or the grid choose between them"));
    status.Update(SetField(*grid_trial.mutable_spec(), path, ToJson(parameters[path])).status());
  }
  return status;
}

}  // namespace discern
