// The commands that print a list from the server: list, metrics, logs, workers and drain.

#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/commands/commands.h"
#include "client/output/table.h"
#include "client/output/text_format.h"
#include "client/report/experiment_view.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/cipher.h"
#include "common/kinds/kind.h"
#include "common/schema/names.h"
#include "common/schema/scalar.h"

namespace discern {
namespace {

// Returns a header with a column for each metric that occurs in `events`, and a row for each event.
std::vector<Row> FormatMetricPointRows(const std::vector<v1::Event>& events, bool full_precision) {
  const auto format_number = [full_precision](double value) {
    return full_precision ? FormatFullPrecision(value) : absl::StrCat(value);
  };
  std::set<std::string> metric_names;
  for (const v1::Event& event : events) {
    for (const auto& [name, value] : event.metric().values()) metric_names.insert(name);
  }
  std::vector<Row> rows = {{"trial", "attempt", "step", "samples", "seconds"}};
  rows[0].insert(rows[0].end(), metric_names.begin(), metric_names.end());
  for (const v1::Event& event : events) {
    const v1::MetricPoint& point = event.metric();
    Row& row = rows.emplace_back(Row{absl::StrCat(event.trial()), absl::StrCat(event.attempt()),
                                     absl::StrCat(point.step()), absl::StrCat(point.samples()),
                                     format_number(point.seconds())});
    for (const std::string& name : metric_names)
      row.push_back(point.values().contains(name) ? format_number(point.values().at(name)) : "");
  }
  return rows;
}

void PrintLog(const std::vector<v1::Event>& events, std::ostream& out) {
  std::vector<Row> rows;
  rows.reserve(events.size());
  for (const v1::Event& event : events) {
    rows.push_back({FormatLocalTime(event.create_time()), absl::StrCat("trial ", event.trial()),
                    absl::StrCat("attempt ", event.attempt()), event.log()});
  }
  PrintAlignedRows(std::move(rows), out);
}

void PrintWorkers(const std::vector<v1::Worker>& workers, std::ostream& out) {
  const auto append_plugin = [](std::string* text, const v1::Plugin& plugin) {
    absl::StrAppend(text, plugin.name(), "@", plugin.sha256().substr(0, 12));
  };
  std::vector<Row> rows = {{"WORKER", "HOST", "DEVICE", "MODEL", "THREADS", "MEMORY", "GPU MEMORY", "VERSION",
                            "STANDING", "PLUG-INS", "RUNNING"}};
  for (const v1::Worker& worker : workers) {
    rows.push_back(
        {worker.name(), worker.host(), worker.device(), worker.device_name(), absl::StrCat(worker.threads()),
         FormatGib(static_cast<double>(worker.memory_bytes())),
         worker.gpu_memory_bytes() != 0 ? FormatGib(static_cast<double>(worker.gpu_memory_bytes())) : "",
         worker.code_version(), GetShortName(worker.standing()),
         absl::StrJoin(worker.plugins(), " ", append_plugin), worker.trial()});
  }
  PrintAlignedRows(std::move(rows), out);
}

absl::Status ShowWorkers(Connection& connection, bool json) {
  ASSIGN_OR_RETURN(const std::vector<v1::Worker> workers, connection.ListWorkers());
  if (json) {
    PrintJsonArray(workers, std::cout);
  } else {
    PrintWorkers(workers, std::cout);
  }
  return absl::OkStatus();
}

absl::Status CheckBuiltInCipher(const std::string& name) {
  const absl::Status status = FindByName(ListCiphers(), name, "cipher", "--cipher").status();
  if (status.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(status.message(), " (`discern catalog` lists the ciphers)"));
}

// Returns INVALID_ARGUMENT for an unknown state, verdict or kind.
absl::StatusOr<v1::ListExperimentsRequest> ParseFilters(const ListOptions& options) {
  v1::ListExperimentsRequest request;
  for (const auto& [name, text] : {std::pair("state", options.state), {"verdict", options.verdict}}) {
    if (!text.empty())
      RETURN_IF_ERROR(SetScalar(request, *request.GetDescriptor()->FindFieldByName(name), text,
                                absl::StrCat("--", name)));
  }
  if (!options.kind.empty())
    RETURN_IF_ERROR(FindByName(ListKinds(), options.kind, "kind", "--kind").status());

  request.set_kind(options.kind);
  request.set_cipher(options.cipher);
  request.set_label(options.label);
  return request;
}

}  // namespace

absl::Status ExecuteList(const GlobalOptions& global, const ListOptions& options) {
  ASSIGN_OR_RETURN(const v1::ListExperimentsRequest filters, ParseFilters(options));
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Experiment> experiments,
                   connection->ListExperiments(filters, options.limit == 0 ? SIZE_MAX : options.limit));
  // A cipher that is not built in may be a plug-in's, so its name is an error only if nothing matches it.
  if (experiments.empty() && !filters.cipher().empty()) RETURN_IF_ERROR(CheckBuiltInCipher(filters.cipher()));
  if (const TableFormat format = global.ResolveFormat(options.format); format == TableFormat::kJson) {
    PrintJsonArray(experiments, std::cout);
  } else {
    PrintRows(FormatExperimentRows(experiments), format, std::cout);
  }
  return absl::OkStatus();
}

absl::Status ExecuteMetrics(const GlobalOptions& global, const MetricsOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Event> events,
                   connection->ListEvents(options.id, v1::ListEventsRequest::TYPE_METRIC));
  if (const TableFormat format = global.ResolveFormat(options.format); format == TableFormat::kJson) {
    PrintJsonArray(events, std::cout);
  } else {
    PrintRows(FormatMetricPointRows(events, /*full_precision=*/format == TableFormat::kCsv), format,
              std::cout);
  }
  return absl::OkStatus();
}

absl::Status ExecuteLogs(const GlobalOptions& global, const ExperimentOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Event> events,
                   connection->ListEvents(options.id, v1::ListEventsRequest::TYPE_LOG));
  if (global.json) {
    PrintJsonArray(events, std::cout);
  } else {
    PrintLog(events, std::cout);
  }
  return absl::OkStatus();
}

absl::Status ExecuteWorkers(const GlobalOptions& global) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  return ShowWorkers(*connection, global.json);
}

absl::Status ExecuteDrain(const GlobalOptions& global, const DrainOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  RETURN_IF_ERROR(connection->DrainWorker(options.worker_name));
  return ShowWorkers(*connection, global.json);
}

}  // namespace discern
