// The tree-structured Parzen estimator of Bergstra et al. (2011), with kernels over all parameters together.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/planning/search_space.h"

namespace discern {

// A point that has been suggested before.
struct Observation {
  // One coordinate for each dimension, as in v1::SearchPoint.coordinates.
  std::span<const double> point;
  // Higher is better. A point with no score (infeasible or still running) ranks last, which also steers
  // parallel trials away from each other.
  std::optional<double> score;
};

// Returns the next point to try, as a pure function of the arguments. It differs from every point in
// `observed`. Returns std::nullopt if no such point can be found.
std::optional<std::vector<double>> SuggestPoint(const SearchSpace& space,
                                                std::span<const Observation> observed, uint64_t seed);

}  // namespace discern
