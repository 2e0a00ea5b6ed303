#include "client/report/experiment_view.h"

#include <map>

#include "absl/strings/str_format.h"
#include "client/kinds/kind.h"
#include "client/output/text_format.h"
#include "client/report/metric_rows.h"
#include "client/report/result_table.h"
#include "common/base/text.h"
#include "common/planning/repeats.h"
#include "common/schema/names.h"

namespace discern {
namespace {

std::string FormatVerdictCell(const v1::Result& result) {
  return result.verdict() == v1::VERDICT_UNSPECIFIED ? "" : GetUpperCaseName(result.verdict());
}

std::string FormatEstimateCell(const v1::Result& result) {
  if (!result.has_test()) return "";
  if (GetClientKind(result.spec()).test_metric == TestMetric::kMse)
    return absl::StrFormat("MSE %.3g", result.test().mse());
  return absl::StrFormat("%.4f", result.test().accuracy());
}

// This and the next three functions print an empty line before each block, and nothing if they have no data.
void PrintParagraphs(std::initializer_list<std::string> paragraphs, std::ostream& out) {
  for (const std::string& paragraph : paragraphs) {
    if (!paragraph.empty()) PrintParagraph(paragraph, out << "\n");
  }
}

void PrintWaitReasons(const v1::Experiment& experiment, std::ostream& out) {
  std::map<std::string, size_t> counts_by_reason;
  for (const v1::Trial& trial : experiment.trials()) {
    if (!trial.waiting().empty()) ++counts_by_reason[trial.waiting()];
  }
  for (const auto& [reason, count] : counts_by_reason)
    PrintParagraph(absl::StrCat(FormatCount(count, "trial"), " waiting: ", reason, "."), out << "\n");
}

void PrintTestResult(const v1::Result& result, std::ostream& out) {
  if (!result.has_test()) return;
  if (const std::optional<DetailTable>& detail_table = GetClientKind(result.spec()).detail_table) {
    if (const Records details = detail_table->tabulate(result); !details.empty())
      PrintRecords(details, TableFormat::kText, out << "\n");
  }
  PrintAlignedRows(FormatMetricRows(result), out << "\n");
}

void PrintSweepTables(const v1::Experiment& experiment, std::ostream& out) {
  if (experiment.trials_size() == 1) return;
  const v1::Sweep& sweep = experiment.spec().sweep();
  // A row for every point of several searches would be too many, so only their winners are listed.
  const bool has_several_searches = sweep.has_search() && ListGridTrials(experiment).size() > 1;
  if (!has_several_searches) PrintRecords(TabulateTrials({&experiment, 1}), TableFormat::kText, out << "\n");
  if (has_several_searches || sweep.repeats() > 1)
    PrintRecords(TabulateGridPoints({&experiment, 1}), TableFormat::kText, out << "\n");
}

}  // namespace

std::string FormatExperimentTitle(const v1::Experiment& experiment) {
  const std::string& name = experiment.spec().name();
  return EscapeControlCharacters(
      absl::StrCat("Experiment ", experiment.id(), name.empty() ? "" : " (" + name + ")"));
}

void PrintExperiment(const v1::Experiment& experiment, std::ostream& out) {
  out << FormatExperimentTitle(experiment) << ": " << FormatOutcome(experiment) << "\n";
  PrintParagraphs({experiment.error(), experiment.result().summary()}, out);
  PrintWaitReasons(experiment, out);
  PrintTestResult(experiment.result(), out);
  PrintSweepTables(experiment, out);
}

void PrintTrial(const std::string& experiment_id, const v1::Trial& trial, std::ostream& out) {
  const std::string parameters = FormatParameters(trial.parameters());
  out << "Experiment " << experiment_id << ", trial " << trial.number()
      << (parameters.empty() ? "" : " (" + parameters + ")") << ": " << FormatOutcome(trial) << "\n";
  PrintParagraphs({trial.error(), trial.result().summary(),
                   trial.waiting().empty() ? "" : "Waiting: " + trial.waiting() + "."},
                  out);
  PrintTestResult(trial.result(), out);
}

std::vector<Row> FormatExperimentRows(std::span<const v1::Experiment> experiments) {
  std::vector<Row> rows = {{"id", "submitted", "kind", "trials", "state", "verdict", "accuracy", "name"}};
  for (const v1::Experiment& experiment : experiments) {
    rows.push_back({experiment.id(), FormatLocalTime(experiment.create_time()),
                    std::string(GetOneofFieldName(experiment.spec())), absl::StrCat(experiment.trial_count()),
                    GetUpperCaseName(experiment.state()), FormatVerdictCell(experiment.result()),
                    FormatEstimateCell(experiment.result()), experiment.spec().name()});
  }
  return rows;
}

}  // namespace discern
