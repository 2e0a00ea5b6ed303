// The default values of ClientKind's functions, and the parts from which a kind builds its own.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/output/table.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Appends the test estimate ("accuracy" or "mse"), and the "low" and "high" ends of its interval.
void AddEstimateColumns(const v1::Result& result, Record& record);
// The same for the mean of `repeats`. Appends nothing if none has a test.
void AddMeanEstimateColumns(std::span<const v1::Trial> repeats, Record& record);
// Appends "p", the corrected p-value on which the verdict rests.
void AddPValueColumn(const v1::Result& result, Record& record);
// Appends "deviation", the standard deviation of the estimates, if at least two of `repeats` have one.
void AddDeviationColumn(std::span<const v1::Trial> repeats, Record& record);

// The estimate and the p-value.
void AddDefaultTrialColumns(const v1::Result& result, Record& record);
// The mean estimate and the deviation.
void AddDefaultRepeatColumns(std::span<const v1::Trial> repeats, Record& record);

// Returns a text such as "0.9000 (95% interval 0.8900 to 0.9100)".
std::string FormatWithInterval(double value, double low, double high);
// Returns the accuracy with its interval, the sample count and the p-value. `sample_noun` is singular.
std::string FormatTestAccuracy(const v1::TestMetrics& test, std::string_view sample_noun);
// Returns the true positive and true negative rates, the precision, F1 and ROC AUC.
std::string FormatClassifierRates(const v1::TestMetrics& test);

// The rows "Accuracy", "Rates" and "Overlap".
std::vector<Row> FormatClassifierRows(const v1::Result& result);
// The row "Training", or no row if the trial did not train.
std::vector<Row> FormatTrainingSpeedRows(const v1::Result& result);

}  // namespace discern
