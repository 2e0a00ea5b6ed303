#include "client/report/live_table.h"

#include <algorithm>
#include <sstream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "client/report/result_table.h"
#include "common/planning/repeats.h"
#include "common/schema/metric_names.h"

namespace discern {

void LiveTable::ApplyEvent(const v1::Event& event) {
  Entry& entry = entries_by_trial_[event.trial()];
  if (event.has_state()) {
    entry.is_running = event.state() == v1::STATE_RUNNING;
    entry.state_sequence = event.sequence();
    entry.cached_trial.reset();
  }
  if (event.has_metric()) entry.progress = event.metric().progress();
  // If a point has several of these, the last is shown.
  for (const std::string_view name :
       {kValidationAccuracyMetric, kValidationRocAucMetric, kValidationMseMetric}) {
    if (event.metric().values().contains(name))
      entry.validation_score = absl::StrFormat("%.4g", event.metric().values().at(name));
  }
}

std::vector<std::string> LiveTable::FormatLines(size_t max_rows) {
  std::vector<uint32_t> trial_numbers;
  trial_numbers.reserve(entries_by_trial_.size());
  for (const auto& [number, entry] : entries_by_trial_) trial_numbers.push_back(number);
  std::ranges::sort(trial_numbers, std::greater(), [&](uint32_t number) {
    return std::pair(entries_by_trial_[number].is_running, entries_by_trial_[number].state_sequence);
  });
  trial_numbers.resize(std::min(trial_numbers.size(), max_rows));
  if (trial_numbers.empty()) return {};
  std::ranges::sort(trial_numbers);

  std::vector<Row> rows = {{"TRIAL", "OUTCOME", "VALIDATION", "TEST", "PARAMETERS"}};
  for (const uint32_t number : trial_numbers) {
    Entry& entry = entries_by_trial_[number];
    const v1::Trial& trial =
        entry.cached_trial ? *entry.cached_trial : entry.cached_trial.emplace(get_trial_(number));
    rows.push_back(
        {absl::StrCat(number),
         entry.is_running ? absl::StrFormat("RUNNING %.0f%%", 100 * entry.progress) : FormatOutcome(trial),
         entry.validation_score,
         trial.result().has_test() ? absl::StrFormat("%.4g", GetTestEstimate(trial.result()).value) : "",
         FormatParameters(trial.parameters())});
  }
  std::ostringstream text;
  PrintAlignedRows(std::move(rows), text);
  return absl::StrSplit(text.str(), '\n', absl::SkipEmpty());
}

}  // namespace discern
