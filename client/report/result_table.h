// Turns experiments into the records of a result table.
#pragma once

#include <span>
#include <string>

#include "client/output/table.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Returns the verdict in upper case, or if there is none, the search outcome (such as "PRUNED") or the state.
std::string FormatOutcome(const v1::Trial& trial);
// Returns the outcome that all `repeats` have, or else a count for each, as in "1 FAILED, 2 MEMORIZED".
std::string FormatOutcome(std::span<const v1::Trial> repeats);
// Returns the verdict of an experiment that succeeded and has one, and otherwise its state.
std::string FormatOutcome(const v1::Experiment& experiment);

// In these two tables, a record has the experiment's id and name if there are several experiments, the swept
// parameters, the other resolved settings that differ between records, the outcome, and the kind's columns.

// Returns a record for each trial.
Records TabulateTrials(std::span<const v1::Experiment> experiments);
// Returns a record for each grid point. Repeats are summarized, and a search is represented by its winner.
Records TabulateGridPoints(std::span<const v1::Experiment> experiments);

// Returns a text such as "cipher=speck32/64, rounds=5". A path is shortened to its last component unless
// that is ambiguous.
std::string FormatParameters(const google::protobuf::Struct& parameters);

}  // namespace discern
