#include "client/input/infer_distribution.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/input/infer_integers.h"
#include "client/input/infer_reals.h"
#include "client/input/infer_rows.h"
#include "client/input/row_encoding.h"
#include "common/base/status.h"

namespace discern {
namespace {

// Returns the indexes of the values that `stream.sample` takes for outliers. Returns none if there are so
// many that they are part of the distribution. Adds the number of values read to `value_count`.
absl::StatusOr<std::vector<uint64_t>> FindOutliers(const MeasuredStream& stream, uint64_t& value_count) {
  const uint64_t max_outlier_count = 2 + stream.stats.count / 500;
  std::vector<uint64_t> indexes;
  const absl::Status status = CheckValues(stream.values, "", [&](uint64_t value) {
    if (stream.sample.IsOutlier(ToDouble(value, stream.values.type))) indexes.push_back(value_count);
    ++value_count;
    return indexes.size() <= max_outlier_count;
  });
  if (indexes.size() > max_outlier_count) return std::vector<uint64_t>();
  RETURN_IF_ERROR(status);
  return indexes;
}

// Only the reader knows the line of the value at `index`, so this rejects that value in one more pass.
absl::Status MakeOutlierError(const MeasuredStream& stream, uint64_t index) {
  const std::string problem =
      absl::StrCat("is far from the others, which are from about ", stream.sample.low(), " to ",
                   stream.sample.high(), "; remove it, or if it is valid, give --range");
  uint64_t next_index = 0;
  return AmbiguityError(CheckValues(stream.values, problem, [&](uint64_t /*value*/) {
                          return next_index++ != index;
                        }).message());
}

// Drops an outlier at either end of an otherwise uniform stream: a capture may start or end within a number,
// and a list may start with its count. Any other outlier is an AmbiguityError.
absl::StatusOr<MeasuredStream> RemoveOutliers(MeasuredStream stream) {
  const ValueSample& sample = stream.sample;
  const bool has_outlier = sample.IsOutlier(stream.stats.min_real) || sample.IsOutlier(stream.stats.max_real);
  if (!has_outlier || !sample.IsUniform()) return stream;
  uint64_t value_count = 0;
  ASSIGN_OR_RETURN(std::vector<uint64_t> outliers, FindOutliers(stream, value_count));
  if (outliers.empty()) return stream;
  const bool drops_first = stream.values.row_length <= 1 && std::erase(outliers, 0U) > 0;
  const bool drops_last = std::erase(outliers, value_count - 1) > 0;
  if (!outliers.empty()) return MakeOutlierError(stream, outliers[0]);
  absl::StrAppend(&stream.values.note,
                  drops_first ? " Its first value is far from the others, and was left out." : "",
                  drops_last ? " Its last value is far from the others, and was left out." : "");
  return MeasureStream(
      SliceValues(std::move(stream.values), drops_first ? 1 : 0, value_count - (drops_last ? 1 : 0)));
}

// Encodes each value as one symbol, whatever the structure of the rows.
absl::StatusOr<Symbols> EncodeItems(MeasuredStream stream, const v1::DataFile& options,
                                    bool tests_uniformity) {
  if (options.distribution() == v1::DataFile::DISTRIBUTION_CHOICE) return EncodeChoice(stream.values);
  if (options.distribution() == v1::DataFile::DISTRIBUTION_ANY)
    return EncodeQuantiles(stream.values, stream.sample);
  if (stream.values.storage_bits == 0 && stream.values.alphabet_size == 0 && !options.has_bits() &&
      options.range().empty()) {
    ASSIGN_OR_RETURN(stream, RemoveOutliers(std::move(stream)));
  }
  if (stream.values.type == ValueType::kReal) {
    if (stream.sample.HasFractions()) return EncodeRealStream(stream, options, tests_uniformity);
    ASSIGN_OR_RETURN(stream, MeasureStream(ConvertToIntegers(std::move(stream.values))));
  }
  return EncodeIntegerStream(std::move(stream), options, tests_uniformity);
}

}  // namespace

absl::StatusOr<Symbols> EncodeStream(Values values, const v1::DataFile& options, bool tests_uniformity) {
  ASSIGN_OR_RETURN(MeasuredStream stream, MeasureStream(std::move(values)));
  const v1::DataFile::Rows rows = options.rows();
  if (rows == v1::DataFile::ROWS_UNSPECIFIED) RETURN_IF_ERROR(CheckRowsAreList(stream));
  const bool is_sorted = rows == v1::DataFile::ROWS_SORTED ||
                         (rows == v1::DataFile::ROWS_DRAWS && stream.values.row_length > 1 &&
                          AreRowsSorted(stream.sample, stream.values.row_length));
  ASSIGN_OR_RETURN(Symbols symbols, EncodeItems(std::move(stream), options, tests_uniformity));
  if (rows == v1::DataFile::ROWS_UNSPECIFIED || rows == v1::DataFile::ROWS_LIST) {
    if (symbols.values.row_length > 1 && symbols.values.format != v1::DataFile::FORMAT_TOKENS)
      symbols.values.note += " It was read row by row.";
    return symbols;
  }
  return EncodeRows(symbols, {.has_replacement = rows == v1::DataFile::ROWS_SORTED, .is_sorted = is_sorted});
}

}  // namespace discern
