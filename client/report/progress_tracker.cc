#include "client/report/progress_tracker.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "client/output/text_format.h"
#include "common/base/text.h"
#include "common/planning/search_space.h"
#include "common/schema/metric_names.h"

namespace discern {
namespace {

// Only a trial that trains in stages reports this metric.
constexpr char kStageRoundsMetric[] = "rounds";

// A search creates its trials while it runs, so it counts with its budget.
uint32_t CountPlannedTrials(const v1::Experiment& experiment) {
  uint32_t search_count = 0;
  for (const v1::Trial& trial : experiment.trials())
    search_count = std::max(search_count, trial.point().search());
  return search_count > 0 ? search_count * GetTrialBudget(experiment.spec().sweep().search())
                          : experiment.trial_count();
}

}  // namespace

ProgressTracker::ProgressTracker(const v1::Experiment& experiment)
    : trial_count_(CountPlannedTrials(experiment)) {}

bool ProgressTracker::ApplyEvent(const v1::Event& event) {
  latest_event_time_ = ToUnixSeconds(event.create_time());
  if (first_event_time_ == 0) first_event_time_ = latest_event_time_;
  if (event.has_log()) return ApplyLogEvent(event);
  if (event.has_metric()) {
    stage_log_line_.clear();
    running_trials_[event.trial()] = event.metric();
    for (const auto& [name, value] : event.metric().values()) metric_values_[name] = value;
  } else if (event.has_state()) {
    stage_log_line_.clear();
    running_trials_.erase(event.trial());
    if (event.state() == v1::STATE_RUNNING) running_trials_[event.trial()] = {};
    finished_trials_.erase(event.trial());
    if (event.state() > v1::STATE_RUNNING) finished_trials_.insert(event.trial());
  }
  return event.has_state();
}

// A trial that trains in stages logs a line at the end of each stage, with that stage's validation accuracy,
// and an audit also logs one before each test. No metric reports either event.
bool ProgressTracker::ApplyLogEvent(const v1::Event& event) {
  const auto running = running_trials_.find(event.trial());
  if (running == running_trials_.end() || !running->second.values().contains(kStageRoundsMetric))
    return false;
  stage_log_line_ = EscapeControlCharacters(event.log());
  // The validation scores belong to the stage that has ended.
  std::erase_if(metric_values_, [](const auto& entry) { return IsValidationMetric(entry.first); });
  return true;
}

double ProgressTracker::ComputeFractionDone() const {
  auto trials_done = static_cast<double>(finished_trials_.size());
  for (const auto& [trial_number, point] : running_trials_) trials_done += point.progress();
  return std::max(0.0, std::min(trials_done / trial_count_, 1.0));
}

std::string ProgressTracker::FormatStatusLine() const {
  const std::string trial_counts =
      trial_count_ > 1 ? absl::StrFormat("%d/%d trials  ", finished_trials_.size(), trial_count_) : "";
  return absl::StrFormat("%3.0f%%  %s%s", std::floor(100 * ComputeFractionDone()), trial_counts,
                         FormatActivity());
}

std::string ProgressTracker::FormatActivity() const {
  if (running_trials_.empty()) return "waiting for a worker";
  if (!stage_log_line_.empty()) return stage_log_line_;
  const double fraction_done = ComputeFractionDone();
  if (fraction_done == 0) return "starting";
  return (fraction_done == 1 ? "testing" : FormatTimeLeft()) + FormatMetricValues();
}

std::string ProgressTracker::FormatTimeLeft() const {
  // A single trial's own clock is more accurate, because it excludes the time spent in the queue.
  const double elapsed_seconds =
      trial_count_ == 1 ? running_trials_.begin()->second.seconds() : latest_event_time_ - first_event_time_;
  const double fraction_done = ComputeFractionDone();
  const double seconds_left = std::ceil(elapsed_seconds * (1 - fraction_done) / fraction_done);
  return absl::FormatDuration(absl::Seconds(seconds_left)) + " left";
}

std::string ProgressTracker::FormatMetricValues() const {
  const std::map<std::string, double>& values = metric_values_;
  std::string text;
  if (values.contains(kStageRoundsMetric))
    absl::StrAppendFormat(&text, "  round %g", values.at(kStageRoundsMetric));
  if (values.contains("loss")) absl::StrAppendFormat(&text, "  loss %.4g", values.at("loss"));
  if (values.contains(kValidationAccuracyMetric))
    absl::StrAppendFormat(&text, "  val %.4f", values.at(kValidationAccuracyMetric));
  if (values.contains(kValidationRocAucMetric))
    absl::StrAppendFormat(&text, "  val AUC %.4f", values.at(kValidationRocAucMetric));
  if (values.contains(kValidationMseMetric))
    absl::StrAppendFormat(&text, "  val MSE %.3g", values.at(kValidationMseMetric));
  if (values.contains(kSamplesPerSecondMetric))
    absl::StrAppendFormat(&text, "  %.0fk samples/s", values.at(kSamplesPerSecondMetric) / 1000);
  return text;
}

}  // namespace discern
