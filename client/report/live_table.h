#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "discern/v1/resources.pb.h"

namespace discern {

// The table above a sweep's progress bar. It shows the running trials and those that ended most recently.
class LiveTable {
 public:
  // Called only for a trial that is displayed, and again only after its state changes.
  using GetTrial = std::function<v1::Trial(uint32_t trial_number)>;

  explicit LiveTable(GetTrial get_trial) : get_trial_(std::move(get_trial)) {}

  void ApplyEvent(const v1::Event& event);
  // Returns a header and up to `max_rows` rows, or no lines if there is no row.
  std::vector<std::string> FormatLines(size_t max_rows);

 private:
  struct Entry {
    bool is_running = false;
    // The sequence number of the trial's latest state event.
    int64_t state_sequence = 0;
    double progress = 0;
    std::string validation_score;
    std::optional<v1::Trial> cached_trial;
  };

  const GetTrial get_trial_;
  std::map<uint32_t, Entry> entries_by_trial_;
};

}  // namespace discern
