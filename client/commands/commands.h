// The commands of the CLI: a function for each, with the options that it takes. client/command_line.cc binds
// flags to those options. A command prints its result on standard output and its progress on standard error.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/commands/global_options.h"
#include "client/output/table.h"
#include "client/service/spec_file.h"

namespace discern {

// Commands that submit an experiment (submit.cc).

struct RunOptions {
  SpecSource spec;
  int priority = 0;
};
absl::Status ExecuteRun(const GlobalOptions& global, const RunOptions& options);
absl::Status ExecuteSubmit(const GlobalOptions& global, const RunOptions& options);

struct AuditOptions {
  std::string cipher;
  std::optional<double> max_seconds;
  std::vector<std::string> differences;
  bool related_key = false;
  std::vector<std::string> overrides;
  std::vector<std::filesystem::path> plugin_files;
  int priority = 0;
};
absl::Status ExecuteAudit(const GlobalOptions& global, const AuditOptions& options);

struct PredictOptions {
  std::filesystem::path data_path;
  // Unparsed flag values, keyed by the name of their field in v1::DataFile. An empty value is ignored.
  std::map<std::string, std::string> file_fields;
  bool big_endian = false;
  std::optional<double> max_seconds;
  std::vector<std::string> overrides;
  int priority = 0;
};
absl::Status ExecutePredict(const GlobalOptions& global, const PredictOptions& options);

struct EvaluateOptions {
  // "ID" or "ID/TRIAL".
  std::string model_id;
  SpecSource spec;
  int priority = 0;
};
absl::Status ExecuteEvaluate(const GlobalOptions& global, const EvaluateOptions& options);

// score.cc

struct ScoreOptions {
  // "ID" or "ID/TRIAL".
  std::string model_id;
  std::filesystem::path samples_path;
  std::filesystem::path output_path;
  int priority = 0;
};
absl::Status ExecuteScore(const GlobalOptions& global, const ScoreOptions& options);

// reproduce.cc

struct ReproduceOptions {
  std::string paper_name;
  // If empty, all parts.
  std::string part_name;
  bool use_full_budget = false;
  bool print_only = false;
  std::vector<std::string> overrides;
  TableFormat format = TableFormat::kText;
  int priority = 0;
};
absl::Status ExecuteReproduce(const GlobalOptions& global, const ReproduceOptions& options);

// Commands on one existing experiment (experiment.cc).

// For a command whose only argument is an experiment.
struct ExperimentOptions {
  std::string id;
};
absl::Status ExecuteWatch(const GlobalOptions& global, const ExperimentOptions& options);
absl::Status ExecuteCancel(const GlobalOptions& global, const ExperimentOptions& options);
absl::Status ExecuteRetry(const GlobalOptions& global, const ExperimentOptions& options);
absl::Status ExecuteDelete(const GlobalOptions& global, const ExperimentOptions& options);

struct GetOptions {
  // "ID" or "ID/TRIAL".
  std::string id;
};
absl::Status ExecuteGet(const GlobalOptions& global, const GetOptions& options);

struct DownloadOptions {
  // "ID" or "ID/TRIAL".
  std::string id;
  std::filesystem::path output_directory;
};
absl::Status ExecuteDownload(const GlobalOptions& global, const DownloadOptions& options);

// Commands that print a list from the server (lists.cc).

struct ListOptions {
  // Unparsed filters. An empty one matches every experiment.
  std::string state;
  std::string kind;
  std::string cipher;
  std::string verdict;
  std::string label;
  // 0 means no limit.
  size_t limit = 0;
  TableFormat format = TableFormat::kText;
};
absl::Status ExecuteList(const GlobalOptions& global, const ListOptions& options);

struct MetricsOptions {
  std::string id;
  TableFormat format = TableFormat::kText;
};
absl::Status ExecuteMetrics(const GlobalOptions& global, const MetricsOptions& options);

absl::Status ExecuteLogs(const GlobalOptions& global, const ExperimentOptions& options);
absl::Status ExecuteWorkers(const GlobalOptions& global);

struct DrainOptions {
  std::string worker_name;
};
absl::Status ExecuteDrain(const GlobalOptions& global, const DrainOptions& options);

// Commands that export experiments (exports.cc). `ids` must not be empty.

struct TableOptions {
  std::vector<std::string> ids;
  // Whether each trial has a row, and not each grid point.
  bool lists_trials = false;
  TableFormat format = TableFormat::kText;
};
absl::Status ExecuteTable(const GlobalOptions& global, const TableOptions& options);

struct ReportOptions {
  std::vector<std::string> ids;
  std::filesystem::path output_path;
};
absl::Status ExecuteReport(const GlobalOptions& global, const ReportOptions& options);

struct TensorBoardOptions {
  std::vector<std::string> ids;
  std::filesystem::path output_directory;
};
absl::Status ExecuteTensorBoard(const GlobalOptions& global, const TensorBoardOptions& options);

// Commands that need no server (offline.cc and generate.cc).

struct CheckOptions {
  SpecSource spec;
};
absl::Status ExecuteCheck(const GlobalOptions& global, const CheckOptions& options);

absl::Status ExecuteCatalog(const GlobalOptions& global);
absl::Status ExecuteHeader(const GlobalOptions& global);

struct GenerateOptions {
  SpecSource spec;
  // Unparsed, since it may be written as "1e6".
  std::optional<std::string> sample_count;
  // "-" selects a generator's raw bytes on standard output.
  std::filesystem::path output_path;
};
absl::Status ExecuteGenerate(const GlobalOptions& global, const GenerateOptions& options);

}  // namespace discern
