// Finds the resolved spec fields whose values differ between the rows of a result table.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "discern/v1/resources.pb.h"

namespace discern {

struct ResolvedSetting {
  // The field's path, such as "differential.rounds".
  std::string path;
  // GetSettingColumn(path), such as "rounds".
  std::string column;
  std::string value;
  // Whether it is a field of the model, and has the default that the model's name implies.
  bool is_model_default = false;

  bool operator==(const ResolvedSetting&) const = default;
};

using ResolvedSettings = std::vector<ResolvedSetting>;

// Returns `path` without the leading name of a kind, so that all kinds share one column for the field.
// Returns it unchanged for one of the kind's `unshared_fields`.
std::string GetSettingColumn(const std::string& path);

// Returns the settings that all of `trials` have in common. `trials` are one trial of `experiment`, or its
// repeats of one point. The result is empty for a search point that could not be built.
ResolvedSettings ListSettings(const v1::Experiment& experiment, std::span<const v1::Trial> trials);

// Erases each setting that has the same value in all non-empty `rows`. Also erases a model field that has its
// default wherever it occurs, since the model's name already implies it.
void EraseCommonSettings(std::span<ResolvedSettings> rows);

}  // namespace discern
