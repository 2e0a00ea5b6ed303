// Chooses the columns of a table that hold the data.
#pragma once

#include "client/input/text_sample.h"
#include "client/input/text_values.h"

namespace discern {

enum class Trend : uint8_t {
  kNone,
  kConstant,
  // It never decreases, as a time does.
  kIncreasing,
  // Nearly all steps are equal. It may count down, or wrap around.
  kCounter,
};

// Returns kNone for a column of fewer than 20 cells.
Trend FindTrend(const TextSample::Column& column);

// Whether `name` is a usual header of an index or a time, such as "id".
bool IsIndexName(std::string_view name);

// The next two set `layout.is_selected`, which has an element for each column, and the fields that describe
// that choice.
absl::Status SelectStreamColumns(const TextSample& sample, const v1::DataFile& options, TextLayout& layout);
absl::Status SelectLabelledColumns(const TextSample& sample, const v1::DataFile& options, TextLayout& layout);

}  // namespace discern
