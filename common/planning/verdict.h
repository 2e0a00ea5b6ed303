#pragma once

#include <span>
#include <string>

#include "discern/v1/result.pb.h"

namespace discern {

// Sets the evidence, verdict and summary of each of `results`, with its kind's correction (Kind::correction)
// for `trial_count` trials. A trial without a result counts with p = 1. The result of a kind that has no
// verdict is left unchanged.
void AssignVerdicts(std::span<v1::Result* const> results, size_t trial_count);

// Returns the score by which a search ranks trials; higher is better. Unlike the loss, it is comparable
// between models.
inline double GetValidationScore(const v1::Validation& validation) {
  if (validation.has_mse()) return -validation.mse();
  return validation.has_roc_auc() ? validation.roc_auc() : validation.accuracy();
}

}  // namespace discern
