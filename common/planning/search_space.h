// The space of a hyperparameter search. A point has one coordinate for each dimension, as in v1::SearchPoint:
// the index of a choice, or a position in [0, 1] within a range.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// The coordinate of a dimension that is inactive at a point, and so leaves its field unset.
inline constexpr double kAbsent = -1;

// One searched field: a list of choices, or a numeric range.
struct Dimension {
  // Holds if allowed[choice] is true for the choice of the dimension at index `parent`.
  struct Condition {
    size_t parent;
    std::vector<bool> allowed;
    // Whether the condition holds if the coordinate of `parent` is kAbsent.
    bool holds_without_parent = false;
  };

  // Returns the coordinate of the nearest value that the field can have, which differs from `coordinate` only
  // in an integer range.
  double SnapCoordinate(double coordinate) const;
  google::protobuf::Value GetValue(double coordinate) const;

  std::string path = {};
  // Empty for a range.
  std::vector<google::protobuf::Value> choices = {};
  double min = 0;
  double max = 1;
  bool log = false;
  bool is_integer = false;
  // False if the grid point excludes this dimension.
  bool applies = true;
  std::vector<Condition> conditions = {};
};

// Sorted by path, so that a section is set before a field inside it.
using SearchSpace = std::vector<Dimension>;

// Returns the space of `search` at `grid_trial`, a trial from ForEachGridTrial. Errors are FieldErrors.
absl::StatusOr<SearchSpace> ReadSearchSpace(const v1::Search& search, const v1::Trial& grid_trial);

// Rejects budgets that are out of range, and choices or bounds that their fields cannot hold.
absl::Status CheckSearch(const v1::Search& search);
inline uint32_t GetTrialBudget(const v1::Search& search) {
  return search.has_trials() ? search.trials() : 100;
}

// Sets to kAbsent each coordinate of `point` whose conditions do not hold, until none changes.
void ClearInactiveCoordinates(const SearchSpace& space, std::span<double> point);

// Writes the values of `point` to the parameters and the spec of `grid_trial`. Returns the first error.
absl::Status ApplyPoint(const SearchSpace& space, std::span<const double> point, v1::Trial& grid_trial);

}  // namespace discern
