// The commands that export experiments: table, report and tensorboard.

#include <iostream>
#include <map>

#include "client/commands/commands.h"
#include "client/kinds/kind.h"
#include "client/output/files.h"
#include "client/output/path_redaction.h"
#include "client/output/tensorboard.h"
#include "client/report/page.h"
#include "client/report/plots.h"
#include "client/report/result_table.h"
#include "common/base/status.h"
#include "common/schema/resource_name.h"

namespace discern {
namespace {

// Returns a record for each grid point, or the detail table of a single result whose kind prefers that.
Records TabulateResults(std::span<const v1::Experiment> experiments) {
  const v1::Result& first_result = experiments[0].result();
  const std::optional<DetailTable>& detail_table = GetClientKind(first_result.spec()).detail_table;
  if (experiments.size() == 1 && detail_table && detail_table->replaces_result_table)
    return detail_table->tabulate(first_result);
  return TabulateGridPoints(experiments);
}

// Fills in the downsampled `metric_points` of those `trials` that belong to `experiment`.
absl::Status FetchMetricPoints(Connection& connection, const v1::Experiment& experiment,
                               std::span<PlottedTrial> trials) {
  std::vector<uint32_t> trial_numbers;
  for (const PlottedTrial& plotted : trials) {
    if (plotted.experiment == &experiment) trial_numbers.push_back(plotted.trial.number());
  }
  if (trial_numbers.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::SampleMetricsResponse response,
                   connection.SampleMetrics(experiment.id(), trial_numbers));
  for (PlottedTrial& plotted : trials) {
    for (const v1::Event& event : response.events()) {
      if (plotted.experiment == &experiment && plotted.trial.number() == event.trial())
        plotted.metric_points.push_back(event.metric());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExecuteTable(const GlobalOptions& global, const TableOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(std::vector<v1::Experiment> experiments, connection->GetExperiments(options.ids));
  const TableFormat format = global.ResolveFormat(options.format);
  // These formats are meant for publication.
  if (format == TableFormat::kLatex || format == TableFormat::kMarkdown) RedactAbsolutePaths(experiments);
  PrintRecords(options.lists_trials ? TabulateTrials(experiments) : TabulateResults(experiments), format,
               std::cout);
  return absl::OkStatus();
}

absl::Status ExecuteReport(const GlobalOptions& global, const ReportOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(std::vector<v1::Experiment> experiments, connection->GetExperiments(options.ids));
  RedactAbsolutePaths(experiments);
  std::vector<PlottedTrial> trials = SelectPlottedTrials(experiments);
  for (const v1::Experiment& experiment : experiments)
    RETURN_IF_ERROR(FetchMetricPoints(*connection, experiment, trials));
  RETURN_IF_ERROR(
      WriteOutputFile(options.output_path, RenderReportPage(experiments, trials), kPrivateFileMode));
  PrintPaths({&options.output_path, 1}, global.json);
  return absl::OkStatus();
}

absl::Status ExecuteTensorBoard(const GlobalOptions& global, const TensorBoardOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Experiment> experiments, connection->GetExperiments(options.ids));
  std::vector<std::filesystem::path> written_paths;
  for (const v1::Experiment& experiment : experiments) {
    ASSIGN_OR_RETURN(const int64_t id, ParseExperimentName(experiment.name()));
    ASSIGN_OR_RETURN(const std::vector<v1::Event> events,
                     connection->ListEvents(experiment.id(), v1::ListEventsRequest::TYPE_METRIC));
    std::map<uint32_t, std::string> contents_by_trial;
    for (const v1::Event& event : events) AppendToEventFile(event, contents_by_trial[event.trial()]);
    for (const auto& [trial_number, content] : contents_by_trial) {
      const std::filesystem::path directory =
          options.output_directory / absl::StrCat("experiment-", id) / absl::StrCat("trial-", trial_number);
      RETURN_IF_ERROR(CreateOutputDirectory(directory));
      written_paths.push_back(directory / kEventFileName);
      RETURN_IF_ERROR(WriteOutputFile(written_paths.back(), content, kDefaultFileMode));
    }
  }
  if (written_paths.empty()) return absl::FailedPreconditionError("there are no metrics to write");
  PrintPaths(written_paths, global.json);
  return absl::OkStatus();
}

}  // namespace discern
