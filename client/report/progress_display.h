#pragma once

#include "client/report/live_table.h"
#include "client/report/progress_tracker.h"
#include "common/base/stopwatch.h"
#include "discern/v1/experiment_service.pb.h"

namespace discern {

// Shows an experiment's progress on standard error. A terminal gets a bar that is redrawn in place, below a
// LiveTable if there are several trials; the destructor erases both. Any other stream gets plain lines.
class ProgressDisplay {
 public:
  ProgressDisplay(const v1::Experiment& experiment, LiveTable::GetTrial get_trial);
  ~ProgressDisplay();

  // Applies the events of `response`, and shows the new status unless the last output was too recent.
  void Update(const v1::WatchExperimentResponse& response);

 private:
  void RedrawTerminal();

  const bool is_terminal_;
  ProgressTracker tracker_;
  LiveTable live_table_;
  // The number of table lines that are now on the screen.
  size_t table_line_count_ = 0;
  // Whether the next Update prints, however recent the last output was.
  bool is_output_due_ = true;
  Stopwatch since_last_output_;
};

}  // namespace discern
