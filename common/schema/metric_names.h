// The keys of v1::MetricPoint.values that a worker writes and another program interprets. They are stored in
// the database and shown to users, so they must not change.
#pragma once

#include <string_view>

namespace discern {

inline constexpr const char* kSamplesPerSecondMetric = "samples_per_second";
inline constexpr const char* kValidationLossMetric = "validation_loss";
inline constexpr const char* kValidationAccuracyMetric = "validation_accuracy";
inline constexpr const char* kValidationRocAucMetric = "validation_roc_auc";
inline constexpr const char* kValidationMseMetric = "validation_mse";

// Whether the metric `name` is reported only at the steps that are followed by a validation.
constexpr bool IsValidationMetric(std::string_view name) {
  return name == kValidationLossMetric || name == kValidationAccuracyMetric ||
         name == kValidationRocAucMetric || name == kValidationMseMetric;
}

}  // namespace discern
