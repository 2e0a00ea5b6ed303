// An audit's result is the differential test of its highest round, with a margin and a test for each round.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/kinds/audit/plots.h"
#include "client/kinds/differential/differential.h"
#include "client/kinds/kind.h"
#include "common/base/text.h"
#include "common/kinds/audit/margin.h"

namespace discern {
namespace {

// Returns the margin as a number, or if there is none, a string that says which limit to raise.
Json GetMarginCell(const v1::Result& result) {
  const std::optional<uint32_t> margin = ComputeMargin(result);
  return margin ? Json(*margin) : Json("none: " + DescribeMarginRemedy(result));
}

void AddAuditTrialColumns(const v1::Result& result, Record& record) {
  record["highest round"] = result.highest_round();
  AddDefaultTrialColumns(result, record);
  record["margin"] = GetMarginCell(result);
}

void AddAuditRepeatColumns(std::span<const v1::Trial> repeats, Record& record) {
  AddMeanEstimateColumns(repeats, record);
  record["highest round"] = absl::StrJoin(repeats, ", ", [](std::string* out, const v1::Trial& trial) {
    absl::StrAppend(out, trial.has_result() ? absl::StrCat(trial.result().highest_round()) : "-");
  });
  AddDeviationColumn(repeats, record);
  // The summarized repeats all have the same highest round, so the first margin found is that of them all.
  const v1::Repeats summary = SummarizeRepeats(repeats);
  for (const v1::Trial& trial : repeats) {
    if (std::ranges::contains(summary.trials(), trial.number()) && !record["margin"].is_number())
      record["margin"] = GetMarginCell(trial.result());
  }
}

std::vector<FieldValue> ListChosenDifferences(const v1::Result& result) {
  std::vector<FieldValue> fields;
  if (!result.difference().empty()) fields.emplace_back("difference", result.difference());
  if (!result.audit().key_difference().empty())
    fields.emplace_back("key_difference", result.audit().key_difference());
  return fields;
}

Records TabulateAuditRounds(const v1::Result& result) {
  Records records = Records::array();
  for (const v1::AuditFindings::Round& round : result.audit().rounds()) {
    Record& record =
        records.emplace_back(Record{{"rounds", round.rounds()},
                                    {"distinguished", round.distinguished() ? "yes" : "no"},
                                    {"accuracy", round.test().accuracy()},
                                    {"low", round.test().accuracy_low()},
                                    {"high", round.test().accuracy_high()},
                                    {"p", round.p_value()},
                                    {"bit bias", round.baselines().bit_bias().accuracy()},
                                    {"sampled table", round.baselines().difference_table().accuracy()},
                                    {"difference", round.difference()}});
    if (!round.key_difference().empty()) record["key difference"] = round.key_difference();
    // The validation step identifies the round whose test was copied into `result`.
    if (round.validation().step() == result.validation().step()) record["margin"] = GetMarginCell(result);
  }
  return records;
}

std::vector<Row> FormatAuditTestRows(const v1::Result& result) {
  const std::optional<uint32_t> margin = ComputeMargin(result);
  std::vector<Row> rows = FormatDifferentialRows(result);
  rows.insert(rows.begin(), Row{"Margin", margin ? FormatCount(*margin, "round")
                                                 : "none: " + DescribeMarginRemedy(result)});
  return rows;
}

std::vector<Row> FormatAuditSpeedRows(const v1::Result& result) {
  std::vector<Row> rows = FormatTrainingSpeedRows(result);
  if (const v1::AuditFindings& audit = result.audit(); audit.searched_differences() > 0) {
    rows.push_back(
        {"Search", absl::StrFormat("%s in %.1f s", FormatCount(audit.searched_differences(), "difference"),
                                   audit.search_seconds())});
  }
  return rows;
}

}  // namespace

ClientKind MakeAuditClientKind() {
  return {
      .name = "audit",
      .add_trial_columns = AddAuditTrialColumns,
      .add_repeat_columns = AddAuditRepeatColumns,
      .list_chosen_settings = ListChosenDifferences,
      // `audit.rounds` is an upper limit, not the round count of a test.
      .unshared_fields = {"rounds"},
      .reserved_titles = {"margin"},
      .detail_table =
          DetailTable{
              .title = "Round by round",
              .caption = "Low and high are the ends of a 95% interval, and p is corrected for all rows. Bit "
                         "bias and sampled table are the accuracies of the classical distinguishers. A "
                         "complete difference table would do better.",
              .tabulate = TabulateAuditRounds,
              .replaces_result_table = true,
          },
      .format_test_rows = FormatAuditTestRows,
      .format_speed_rows = FormatAuditSpeedRows,
      .is_plotted_by_round = false,
      .make_leading_sections = MakeAuditSections,
  };
}

}  // namespace discern
