// `discern reproduce`: runs the experiments of a paper, and compares the results with the published ones.

#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "client/commands/commands.h"
#include "client/commands/watch.h"
#include "client/output/text_format.h"
#include "client/papers/paper.h"
#include "client/report/experiment_view.h"
#include "common/base/interrupt.h"
#include "common/base/status.h"

namespace discern {
namespace {

// Prints the specs as a stream of YAML documents, or as a JSON array.
void PrintPartSpecs(std::span<const PaperPart> parts, bool json) {
  std::vector<v1::Spec> specs;
  for (const PaperPart& part : parts) {
    specs.push_back(part.loaded.spec);
    if (json) continue;
    std::cout << "---\n# " << part.description << "\n";
    if (!part.ancestor_name.empty())
      std::cout << "# In start_from, put the id of the part " << part.ancestor_name
                << " in place of the 0.\n";
    std::cout << ToYaml(part.loaded.spec);
  }
  if (json) PrintJsonArray(specs, std::cout);
}

// Runs the parts of a paper. All parts with the same ancestor, or with none, are submitted together, so that
// a cluster can run them in parallel.
class PaperRunner {
 public:
  PaperRunner(Connection& connection, const ServerOptions& server, std::span<const PaperPart> parts,
              int priority)
      : connection_(connection), server_(server), parts_(parts), priority_(priority) {}

  // Returns when every submitted experiment has ended. A failed experiment is not an error here.
  absl::Status RunParts(const std::stop_token& stop) {
    RETURN_IF_ERROR(SubmitDependents(""));
    for (const PaperPart& part : parts_) {
      if (!experiments_by_part_.contains(part.name)) continue;
      v1::Experiment& experiment = experiments_by_part_.at(part.name);
      std::cerr << FormatExperimentTitle(experiment) << ". " << part.description << "\n";
      const absl::StatusOr<v1::Experiment> finished =
          WatchExperiment(connection_, server_, experiment, stop, /*cancel_on_stop=*/connection_.is_local());
      if (!finished.ok() && !stop.stop_requested()) return finished.status();
      if (!finished.ok())
        return absl::CancelledError("detached; the experiments go on, and `discern list` shows them");
      experiment = *finished;
      if (experiment.state() == v1::STATE_SUCCEEDED && !stop.stop_requested())
        RETURN_IF_ERROR(SubmitDependents(part.name));
    }
    return absl::OkStatus();
  }

  // Keyed by part name. A part whose ancestor did not succeed has no entry.
  const std::map<std::string, v1::Experiment>& experiments_by_part() const { return experiments_by_part_; }

 private:
  // Submits the parts that start from the weights of `ancestor_name`, or if that is "", from none.
  absl::Status SubmitDependents(const std::string& ancestor_name) {
    for (const PaperPart& part : parts_) {
      if (part.ancestor_name != ancestor_name) continue;
      v1::Spec spec = part.loaded.spec;
      if (!ancestor_name.empty())
        spec.set_start_from(experiments_by_part_.at(ancestor_name).id() + "/" + part.ancestor_trial);
      ASSIGN_OR_RETURN(v1::Experiment experiment, connection_.SubmitExperiment(spec, priority_));
      experiments_by_part_[part.name] = std::move(experiment);
    }
    return absl::OkStatus();
  }

  Connection& connection_;
  const ServerOptions& server_;
  const std::span<const PaperPart> parts_;
  const int priority_;
  std::map<std::string, v1::Experiment> experiments_by_part_;
};

// Prints how this run differs from the paper, and the command that plots its experiments.
void PrintPaperNotes(const Paper& paper, const ReproduceOptions& options,
                     std::span<const std::string> experiment_ids, std::ostream& out) {
  if (!options.use_full_budget) PrintParagraph("Scaled down: " + paper.scaled_down, out << "\n");
  if (!options.overrides.empty())
    PrintParagraph("Changed: " + absl::StrJoin(options.overrides, "; "), out << "\n");
  PrintParagraph(paper.remarks, out << "\n");
  out << "\nFor plots: discern report " << absl::StrJoin(experiment_ids, " ") << " --out " << paper.name
      << ".html\n";
}

}  // namespace

absl::Status ExecuteReproduce(const GlobalOptions& global, const ReproduceOptions& options) {
  const TableFormat format = global.ResolveFormat(options.format);
  ASSIGN_OR_RETURN(Paper paper, LoadPaper(options.paper_name, options.part_name, options.use_full_budget,
                                          options.overrides));
  // The requested part is the last, after its ancestors.
  if (options.print_only && !options.part_name.empty())
    paper.parts.erase(paper.parts.begin(), paper.parts.end() - 1);
  PrintParagraph(absl::StrCat(paper.title, ". ",
                              options.use_full_budget ? "The paper's own budget" : "The default budget",
                              " is ", DescribeBudget(paper.parts), "."),
                 std::cerr);
  if (options.print_only) {
    PrintPartSpecs(paper.parts, /*json=*/format == TableFormat::kJson);
    return absl::OkStatus();
  }

  const std::stop_token stop = StopOnInterrupt();
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  PaperRunner runner(*connection, global.server, paper.parts, options.priority);
  RETURN_IF_ERROR(runner.RunParts(stop));

  Records records = Records::array();
  std::vector<std::string> experiment_ids;
  absl::Status first_failure;
  for (const PaperPart& part : paper.parts) {
    if (!runner.experiments_by_part().contains(part.name)) continue;
    const v1::Experiment& experiment = runner.experiments_by_part().at(part.name);
    AppendComparisonRecords(part, experiment, records);
    experiment_ids.push_back(experiment.id());
    first_failure.Update(GetOutcomeStatus(experiment));
  }
  PrintRecords(records, format, std::cout);
  // In a machine-readable format, standard output has only the table.
  PrintPaperNotes(paper, options, experiment_ids, format == TableFormat::kText ? std::cout : std::cerr);
  return first_failure;
}

}  // namespace discern
