#include "client/report/settings.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "client/kinds/kind.h"
#include "common/planning/network.h"
#include "common/schema/names.h"
#include "common/schema/writer.h"

namespace discern {
namespace {

constexpr size_t kShownDigestLength = 12;

// Returns the fields of the spec's model family at their default values.
std::vector<FieldValue> ListModelDefaults(v1::Spec spec) {
  const auto* family = v1::Model::descriptor()->FindFieldByName(GetOneofFieldName(spec.model()));
  if (family == nullptr) return {};
  v1::Model::GetReflection()->MutableMessage(spec.mutable_model(), family)->Clear();
  return ResolveModel(spec).ok() ? ListFieldValues(spec.model(), "model") : std::vector<FieldValue>();
}

// Adds a setting with the SHA-256 prefixes of `files`, which are uploads or plug-ins. Their names do not
// identify their content.
template <class Files>
void AddDigests(const std::string& column, const Files& files, ResolvedSettings& settings) {
  if (files.empty()) return;
  settings.push_back({column, column, absl::StrJoin(files, ", ", [](std::string* out, const auto& file) {
                        out->append(file.sha256().substr(0, kShownDigestLength));
                      })});
}

ResolvedSettings ListTrialSettings(const v1::Trial& trial) {
  if (trial.point().outcome() == v1::SearchPoint::OUTCOME_INFEASIBLE) return {};
  v1::Spec spec = trial.spec();
  const std::vector<FieldValue> model_defaults = ListModelDefaults(spec);
  // The name and labels do not affect a result, and AddDigests summarizes the uploads and plug-ins.
  spec.clear_name();
  spec.clear_labels();
  spec.clear_uploads();
  spec.clear_plugins();
  std::vector<FieldValue> fields = ListFieldValues(spec, "");
  if (const ClientKind& kind = GetClientKind(spec); kind.list_chosen_settings != nullptr)
    std::ranges::move(kind.list_chosen_settings(trial.result()), std::back_inserter(fields));

  ResolvedSettings settings;
  for (const FieldValue& field : fields) {
    const auto& [path, value] = field;
    settings.push_back({path, GetSettingColumn(path), value,
                        path != "model" && std::ranges::contains(model_defaults, field)});
  }
  AddDigests("data sha256", trial.spec().uploads(), settings);
  AddDigests("plug-in sha256", trial.spec().plugins(), settings);
  return settings;
}

}  // namespace

std::string GetSettingColumn(const std::string& path) {
  const size_t dot = path.find('.');
  if (dot == std::string::npos) return path;
  const std::span<const ClientKind> kinds = ListClientKinds();
  const auto kind = std::ranges::find(kinds, path.substr(0, dot), &ClientKind::name);
  const std::string field = path.substr(dot + 1);
  return kind != kinds.end() && !std::ranges::contains(kind->unshared_fields, field) ? field : path;
}

ResolvedSettings ListSettings(const v1::Experiment& experiment, std::span<const v1::Trial> trials) {
  ResolvedSettings common_settings = ListTrialSettings(trials[0]);
  for (const v1::Trial& trial : trials.subspan(1)) {
    const ResolvedSettings trial_settings = ListTrialSettings(trial);
    std::erase_if(common_settings, [&](const ResolvedSetting& setting) {
      return !std::ranges::contains(trial_settings, setting);
    });
  }
  // Each repeat has its own seed, which is derived from the experiment's.
  if (trials.size() > 1 && !common_settings.empty())
    common_settings.push_back({"seed", "seed", absl::StrCat(experiment.spec().seed())});
  return common_settings;
}

void EraseCommonSettings(std::span<ResolvedSettings> rows) {
  struct ColumnStats {
    std::set<std::string> values;
    size_t row_count = 0;
    bool is_model_default = true;
  };
  std::map<std::string, ColumnStats> columns;
  size_t row_count = 0;
  for (const ResolvedSettings& row : rows) {
    row_count += row.empty() ? 0 : 1;
    for (const ResolvedSetting& setting : row) {
      ColumnStats& column = columns[setting.column];
      column.values.insert(setting.value);
      ++column.row_count;
      column.is_model_default = column.is_model_default && setting.is_model_default;
    }
  }
  for (ResolvedSettings& row : rows) {
    std::erase_if(row, [&](const ResolvedSetting& setting) {
      const ColumnStats& column = columns.at(setting.column);
      return column.values.size() == 1 && (column.row_count == row_count || column.is_model_default);
    });
  }
}

}  // namespace discern
