#include "client/report/result_table.h"

#include <cmath>
#include <map>
#include <ranges>

#include "absl/strings/str_join.h"
#include "client/kinds/kind.h"
#include "client/report/settings.h"
#include "common/base/text.h"
#include "common/planning/grid.h"
#include "common/planning/repeats.h"
#include "common/schema/names.h"

namespace discern {
namespace {

using google::protobuf::Struct;

// Chooses the column titles of parameters and settings: the last component of the field's path, unless
// another field has the same one.
class ColumnTitles {
 public:
  ColumnTitles() {
    for (const ClientKind& kind : ListClientKinds()) {
      for (const std::string_view title : kind.reserved_titles) setting_columns_by_title_.emplace(title, "");
    }
  }

  void AddParameters(const Struct& parameters) {
    for (const auto& [path, value] : parameters.fields()) Register(path, parameter_paths_by_title_);
  }

  // Call this after all parameters are added. It does not change their titles.
  void AddSetting(const ResolvedSetting& setting) { Register(setting.column, setting_columns_by_title_); }

  // `setting` must have been added. It has the same title as a parameter for the same field.
  std::string GetSettingTitle(const ResolvedSetting& setting) const {
    const std::string short_title = GetLastComponent(setting.column);
    if (const auto parameter = parameter_paths_by_title_.find(short_title);
        parameter != parameter_paths_by_title_.end())
      return GetSettingColumn(parameter->second) == setting.column ? short_title : setting.path;
    return setting_columns_by_title_.at(short_title) == setting.column ? short_title : setting.column;
  }

  // Returns (title, value) for each of `parameters`, ordered by path. They must have been added.
  std::vector<std::pair<std::string, std::string>> ListTitledValues(const Struct& parameters) const {
    std::map<std::string, std::string> values_by_path;
    for (const auto& [path, value] : parameters.fields()) values_by_path[path] = DescribeValue(value);
    std::vector<std::pair<std::string, std::string>> titled_values;
    titled_values.reserve(values_by_path.size());
    for (const auto& [path, value] : values_by_path) {
      const std::string short_title = GetLastComponent(path);
      titled_values.emplace_back(parameter_paths_by_title_.at(short_title) == path ? short_title : path,
                                 value);
    }
    return titled_values;
  }

 private:
  // Maps a short title to the one path that may use it, or to "" if the title is ambiguous.
  using PathsByTitle = std::map<std::string, std::string>;

  static std::string GetLastComponent(const std::string& path) { return path.substr(path.rfind('.') + 1); }

  static void Register(const std::string& path, PathsByTitle& paths_by_title) {
    std::string& registered_path = paths_by_title.try_emplace(GetLastComponent(path), path).first->second;
    if (registered_path != path) registered_path.clear();
  }

  // The title "name" is always ambiguous, because many sections have such a field.
  PathsByTitle parameter_paths_by_title_ = {{"name", ""}};
  PathsByTitle setting_columns_by_title_;
};

// Collects records, and adds the settings that differ between them once all are known.
class ResultTableBuilder {
 public:
  explicit ResultTableBuilder(std::span<const v1::Experiment> experiments)
      : has_several_experiments_(experiments.size() > 1) {
    for (const v1::Experiment& experiment : experiments) {
      for (const v1::Trial& trial : experiment.trials()) titles_.AddParameters(trial.parameters());
    }
  }

  void AddTrial(const v1::Experiment& experiment, const v1::Trial& trial) {
    Record& metrics = StartRecord(experiment, {&trial, 1});
    labels_.back()["trial"] = trial.number();
    AddParameterColumns(trial.parameters());
    metrics["outcome"] = FormatOutcome(trial);
    // The score of a regression is its negated MSE.
    if (trial.point().has_score()) metrics["validation"] = std::abs(trial.point().score());
    if (trial.result().has_test()) GetClientKind(trial.spec()).add_trial_columns(trial.result(), metrics);
  }

  void AddRepeats(const v1::Experiment& experiment, std::span<const v1::Trial> repeats) {
    const v1::Repeats summary = SummarizeRepeats(repeats);
    Record& metrics = StartRecord(experiment, repeats);
    AddParameterColumns(summary.parameters());
    metrics["repeats"] = summary.trials_size();
    metrics["outcome"] = FormatOutcome(repeats);
    GetClientKind(repeats[0].spec()).add_repeat_columns(repeats, metrics);
  }

  // Joins each record's labels, settings and metrics, in that order. Call it once.
  Records Build() {
    EraseCommonSettings(settings_);
    for (const ResolvedSetting& setting : std::views::join(settings_)) titles_.AddSetting(setting);
    for (size_t i = 0; i < labels_.size(); ++i) {
      // emplace() does not overwrite, so a swept parameter keeps the value as the user wrote it.
      for (const ResolvedSetting& setting : settings_[i])
        labels_[i].emplace(titles_.GetSettingTitle(setting), setting.value);
      labels_[i].update(metrics_[i]);
    }
    return std::move(labels_);
  }

 private:
  // Starts the record of `trials`, and returns its empty metrics.
  Record& StartRecord(const v1::Experiment& experiment, std::span<const v1::Trial> trials) {
    Record& labels = labels_.emplace_back(Record::object());
    if (has_several_experiments_) {
      labels["experiment"] = experiment.id();
      if (!experiment.spec().name().empty()) labels["experiment name"] = experiment.spec().name();
    }
    settings_.push_back(ListSettings(experiment, trials));
    return metrics_.emplace_back(Record::object());
  }

  void AddParameterColumns(const Struct& parameters) {
    for (const auto& [title, value] : titles_.ListTitledValues(parameters)) labels_.back()[title] = value;
  }

  const bool has_several_experiments_;
  ColumnTitles titles_;
  // These three have one element for each record.
  Records labels_ = Records::array();
  std::vector<ResolvedSettings> settings_;
  Records metrics_ = Records::array();
};

}  // namespace

std::string FormatOutcome(const v1::Trial& trial) {
  if (trial.result().has_test()) return GetUpperCaseName(trial.result().verdict());
  const v1::SearchPoint::Outcome outcome = trial.point().outcome();
  return outcome == v1::SearchPoint::OUTCOME_UNSPECIFIED || outcome == v1::SearchPoint::OUTCOME_WINNER
             ? GetUpperCaseName(trial.state())
             : GetUpperCaseName(outcome);
}

std::string FormatOutcome(std::span<const v1::Trial> repeats) {
  std::map<std::string, size_t> counts_by_outcome;
  for (const v1::Trial& trial : repeats) ++counts_by_outcome[FormatOutcome(trial)];
  if (counts_by_outcome.size() == 1) return counts_by_outcome.begin()->first;
  return absl::StrJoin(counts_by_outcome, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " ", entry.first);
  });
}

std::string FormatOutcome(const v1::Experiment& experiment) {
  const v1::Verdict verdict = experiment.result().verdict();
  return experiment.state() == v1::STATE_SUCCEEDED && verdict != v1::VERDICT_UNSPECIFIED
             ? GetUpperCaseName(verdict)
             : GetUpperCaseName(experiment.state());
}

Records TabulateTrials(std::span<const v1::Experiment> experiments) {
  ResultTableBuilder builder(experiments);
  for (const v1::Experiment& experiment : experiments) {
    for (const v1::Trial& trial : experiment.trials()) builder.AddTrial(experiment, trial);
  }
  return builder.Build();
}

Records TabulateGridPoints(std::span<const v1::Experiment> experiments) {
  ResultTableBuilder builder(experiments);
  for (const v1::Experiment& experiment : experiments) {
    const std::vector<v1::Trial> grid_trials = ListGridTrials(experiment);
    for (const std::span<const v1::Trial> repeats : GroupRepeats(experiment.spec(), grid_trials)) {
      if (repeats.size() > 1) {
        builder.AddRepeats(experiment, repeats);
      } else if (repeats[0].result().has_test()) {
        // Unlike its copy in `grid_trials`, the experiment's own trial has the parameters that a search
        // chose.
        builder.AddTrial(experiment, experiment.trials(static_cast<int>(repeats[0].number()) - 1));
      } else {
        builder.AddTrial(experiment, repeats[0]);
      }
    }
  }
  return builder.Build();
}

std::string FormatParameters(const Struct& parameters) {
  constexpr size_t kMaxLength = 200;
  ColumnTitles titles;
  titles.AddParameters(parameters);
  return EscapeControlCharacters(
      absl::StrJoin(titles.ListTitledValues(parameters), ", ", absl::PairFormatter("=")), kMaxLength);
}

}  // namespace discern
