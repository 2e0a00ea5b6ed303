// Experiments and trials as text for the terminal.
#pragma once

#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "client/output/table.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Prints the outcome, the summary and the metric rows, and for a sweep a table of its trials.
void PrintExperiment(const v1::Experiment& experiment, std::ostream& out);

// Prints the same for one trial of the experiment `experiment_id`, with its parameters.
void PrintTrial(const std::string& experiment_id, const v1::Trial& trial, std::ostream& out);

// Returns the table of `discern list`: a header, and a row for each experiment.
std::vector<Row> FormatExperimentRows(std::span<const v1::Experiment> experiments);

// Returns "Experiment 7", or if its spec has a name, "Experiment 7 (NAME)".
std::string FormatExperimentTitle(const v1::Experiment& experiment);

}  // namespace discern
