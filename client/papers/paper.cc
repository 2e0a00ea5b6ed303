#include "client/papers/paper.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "client/kinds/kind.h"
#include "client/report/result_table.h"
#include "common/base/text.h"
#include "common/planning/repeats.h"
#include "common/planning/search_space.h"
#include "common/schema/names.h"
#include "yaml-cpp/yaml.h"

namespace discern {
namespace {

// Two-sided z thresholds: for a 95% interval, and for p = 0.001.
constexpr double kIntervalZScore = 1.96;
constexpr double kDisagreementZScore = 3.29;

// Appends "PATH=VALUE" for each entry of the YAML map `values_by_path`, which may be undefined.
void AppendOverrides(const YAML::Node& values_by_path, std::vector<std::string>& overrides) {
  for (const auto& entry : values_by_path)
    overrides.push_back(entry.first.Scalar() + "=" + YAML::Dump(entry.second));
}

absl::StatusOr<PaperPart> LoadPart(const std::string& paper_name, const YAML::Node& node,
                                   bool use_full_budget, std::span<const std::string> overrides) {
  PaperPart part;
  part.name = node["name"].Scalar();
  part.description = node["about"].Scalar();
  SpecSource source = {
      .path = part.name,
      .overrides = {absl::StrCat("name=", paper_name, "/", part.name), "labels=" + paper_name},
      .yaml = YAML::Dump(node["spec"])};
  AppendOverrides(node["set"], source.overrides);
  if (use_full_budget) AppendOverrides(node["full"], source.overrides);
  source.overrides.insert(source.overrides.end(), overrides.begin(), overrides.end());
  if (node["starts_from"]) {
    std::tie(part.ancestor_name, part.ancestor_trial) =
        std::pair<std::string, std::string>(absl::StrSplit(node["starts_from"].Scalar(), '/'));
    // 0 is a placeholder for the ancestor's id, which is known only after it is submitted.
    source.overrides.push_back("start_from=0/" + part.ancestor_trial);
  }
  ASSIGN_OR_RETURN(part.loaded, LoadSpec(source));
  if (node["published"]) part.published = node["published"].as<decltype(part.published)>();
  part.published_samples = node["published_samples"].as<double>(0);
  part.expected_verdict = node["expected"].as<std::string>("");

  const size_t point_count = GroupRepeats(part.loaded.spec, part.loaded.trials).size();
  for (const auto& [metric_name, values] : part.published) {
    if (values.size() != point_count)
      return absl::InvalidArgumentError("--set may not change the grid of " + part.name +
                                        "; use --print, and run your own copy");
  }
  return part;
}

// Returns the measured value of `metric_name`, a key of PaperPart::published, if `repeats` have one.
std::optional<Estimate> FindMeasuredValue(const std::string& metric_name,
                                          std::span<const v1::Trial> repeats) {
  if (metric_name != "unseen accuracy") return GetTestEstimate(repeats);
  const v1::Overlap& overlap = repeats[0].result().overlap();
  if (overlap.unseen_samples() == 0) return std::nullopt;
  return Estimate{overlap.unseen_accuracy(),
                  Interval{overlap.unseen_accuracy_low(), overlap.unseen_accuracy_high()}};
}

// Returns "yes", "no, lower" or "no, higher". The tolerance covers the standard errors of both values, and
// the rounding of `published_text` to its last digit.
std::string DescribeAgreement(const Estimate& measured, const std::string& published_text,
                              double published_samples) {
  const double published = std::stod(published_text);
  const double nearer_bound = published > measured.value ? measured.interval.high : measured.interval.low;
  const double measured_error = std::abs(nearer_bound - measured.value) / kIntervalZScore;
  const double published_error =
      published_samples > 0 ? std::sqrt(published * (1 - published) / published_samples) : 0;
  const double rounding_error = std::pow(0.1, published_text.size() - published_text.find('.') - 1) / 2;
  const double tolerance = kDisagreementZScore * std::hypot(measured_error, published_error) + rounding_error;
  if (std::abs(measured.value - published) <= tolerance) return "yes";
  return measured.value < published ? "no, lower" : "no, higher";
}

// Compares one metric at the grid point of `repeats`. `published_text` is empty for a control.
Record MakeComparisonRecord(const PaperPart& part, std::span<const v1::Trial> repeats,
                            const std::string& metric_name, const std::string& published_text) {
  Record record = {{"part", part.name},
                   {"point", FormatParameters(SummarizeRepeats(repeats).parameters())},
                   {"figure", metric_name},
                   {"published", published_text}};
  const std::optional<Estimate> measured = FindMeasuredValue(metric_name, repeats);
  if (measured)
    record.update(
        {{"ours", measured->value}, {"low", measured->interval.low}, {"high", measured->interval.high}});
  const std::string outcome = FormatOutcome(repeats);
  record["verdict"] = outcome;
  if (!measured) return record;
  if (published_text.empty()) {
    record["agrees"] =
        outcome == part.expected_verdict ? "as expected" : "no, expected " + part.expected_verdict;
  } else {
    record["agrees"] = DescribeAgreement(*measured, published_text, part.published_samples);
  }
  return record;
}

}  // namespace

std::vector<std::string> ListPaperNames() {
  std::vector<std::string> names;
  for (const char* file : ListPaperFiles()) names.push_back(YAML::Load(file)["name"].Scalar());
  return names;
}

absl::StatusOr<Paper> LoadPaper(std::string_view name, std::string_view part_name, bool use_full_budget,
                                std::span<const std::string> overrides) {
  ASSIGN_OR_RETURN(const size_t index, FindName(ListPaperNames(), name, "paper", ""));
  const YAML::Node node = YAML::Load(ListPaperFiles()[index]);
  Paper paper = {node["name"].Scalar(),
                 node["title"].Scalar(),
                 node["scaled_down"].Scalar(),
                 node["remarks"].Scalar(),
                 {}};
  const auto parts = node["parts"].as<std::vector<YAML::Node>>();
  std::vector<std::string> names;
  std::ranges::transform(parts, std::back_inserter(names),
                         [](const YAML::Node& part) { return part["name"].Scalar(); });
  std::string required_name;
  if (!part_name.empty()) {
    ASSIGN_OR_RETURN(const size_t part_index, FindName(names, part_name, "part", "--part"));
    required_name = names[part_index];
  }
  // An ancestor precedes its dependents, so one backward pass follows the chain of ancestors.
  for (size_t i = parts.size(); i-- > 0;) {
    if (!part_name.empty() && names[i] != required_name) continue;
    ASSIGN_OR_RETURN(PaperPart part, LoadPart(paper.name, parts[i], use_full_budget, overrides));
    required_name = part.ancestor_name;
    paper.parts.insert(paper.parts.begin(), std::move(part));
  }
  return paper;
}

std::string DescribeBudget(std::span<const PaperPart> parts) {
  size_t trial_count = 0;
  double sample_count = 0;
  double seconds = 0;
  for (const PaperPart& part : parts) {
    const v1::Sweep& sweep = part.loaded.spec.sweep();
    const uint32_t trial_budget = sweep.has_search() ? GetTrialBudget(sweep.search()) : 1;
    for (const v1::Trial& grid_trial : part.loaded.trials) {
      const v1::Training& training = grid_trial.spec().training();
      trial_count += trial_budget;
      sample_count += static_cast<double>(training.samples()) * training.epochs() * trial_budget;
      seconds += training.max_seconds() * trial_budget;
    }
  }
  return absl::StrCat(
      FormatCount(parts.size(), "experiment"), " of up to ", FormatCount(trial_count, "trial"), " in all",
      sample_count > 0 ? absl::StrFormat(", with about %.2g training samples", sample_count) : "",
      seconds > 0 ? ", with time budgets of " + absl::FormatDuration(absl::Seconds(seconds)) : "");
}

void AppendComparisonRecords(const PaperPart& part, const v1::Experiment& experiment, Records& records) {
  const std::vector<v1::Trial> grid_trials = ListGridTrials(experiment);
  const std::string test_metric_name = GetColumnTitle(GetClientKind(experiment.spec()).test_metric);
  for (size_t point_index = 0;
       const std::span<const v1::Trial> repeats : GroupRepeats(experiment.spec(), grid_trials)) {
    for (const auto& [metric_name, values] : part.published)
      records.push_back(MakeComparisonRecord(part, repeats, metric_name, values.at(point_index)));
    if (part.published.empty()) records.push_back(MakeComparisonRecord(part, repeats, test_metric_name, ""));
    ++point_index;
  }
}

}  // namespace discern
