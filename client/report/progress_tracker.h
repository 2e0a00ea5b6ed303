#pragma once

#include <map>
#include <set>
#include <string>

#include "discern/v1/resources.pb.h"

namespace discern {

// Derives an experiment's progress and status line from its events. Does no I/O.
class ProgressTracker {
 public:
  explicit ProgressTracker(const v1::Experiment& experiment);

  // Returns true if the status line should be shown at once, because no further event may come for a while.
  bool ApplyEvent(const v1::Event& event);

  // For a search, this is the upper limit.
  uint32_t trial_count() const { return trial_count_; }
  bool is_finished() const { return finished_trials_.size() == trial_count_; }

  // From 0 to 1.
  double ComputeFractionDone() const;

  // Returns a text such as " 40%  12s left  loss 0.21  val 0.9123  850k samples/s".
  std::string FormatStatusLine() const;

 private:
  bool ApplyLogEvent(const v1::Event& event);
  std::string FormatActivity() const;
  // A trial must be running, and the fraction done must be positive.
  std::string FormatTimeLeft() const;
  std::string FormatMetricValues() const;

  const uint32_t trial_count_;
  std::set<uint32_t> finished_trials_;
  // The latest metric point of each running trial, which is empty until it reports one.
  std::map<uint32_t, v1::MetricPoint> running_trials_;
  // The latest value of each metric, from any trial.
  std::map<std::string, double> metric_values_;
  // The log line of a trial that trains in stages, if no metric or state event has followed it.
  std::string stage_log_line_;
  // The server's Unix time, in seconds, of the first and the latest event.
  double first_event_time_ = 0;
  double latest_event_time_ = 0;
};

}  // namespace discern
