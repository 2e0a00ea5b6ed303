#include "client/input/infer_rows.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"

namespace discern {
namespace {

// Fewer rows do not show the range of a column.
constexpr size_t kMinRowsForRanges = 40;
// So many adjacent pairs are all in order by chance with a probability of at most 2^-39.
constexpr size_t kMinSortedPairs = 40;

// The complete rows of a stream's sample.
class SampleRows {
 public:
  // `stream` must have rows of two or more values, and outlive this object.
  explicit SampleRows(const MeasuredStream& stream)
      : stream_(stream), sample_(stream.sample), row_length_(stream.values.row_length) {
    for (size_t first = 0; first < row_count_ * row_length_; first += row_length_) {
      std::vector<double> row(&sample_.values()[first], &sample_.values()[first] + row_length_);
      for (size_t i = 0; i < row_length_; ++i)
        column_ranges_[i] = {std::min(column_ranges_[i].min, row[i]),
                             std::max(column_ranges_[i].max, row[i])};
      std::ranges::sort(row);
      has_repeat_in_row_ |= std::ranges::adjacent_find(row) != row.end();
    }
  }

  // Whether no value repeats within a row, although independent values would do so many times.
  bool LooksDrawnWithoutReplacement() const {
    const double pair_count = static_cast<double>(row_count_ * row_length_ * (row_length_ - 1)) / 2;
    const double span = stream_.stats.max_real - stream_.stats.min_real + sample_.min_gap();
    return !has_repeat_in_row_ && pair_count / span * sample_.min_gap() > kMaxGapRatio;
  }

  // Columns with disjoint ranges make sorted rows too, so the first two columns must overlap.
  bool LooksSorted() const {
    const bool do_columns_overlap = std::min(column_ranges_[0].max, column_ranges_[1].max) >=
                                    std::max(column_ranges_[0].min, column_ranges_[1].min);
    return row_count_ * (row_length_ - 1) >= kMinSortedPairs && AreRowsSorted(sample_, row_length_) &&
           (row_count_ < kMinRowsForRanges || do_columns_overlap);
  }

  // Whether the first column is an index, or a column misses one end of the range that all columns cover.
  bool HasDissimilarColumns() const {
    if (row_count_ < kMinRowsForRanges || sample_.distinct_count() <= 2) return false;
    if (std::ranges::is_sorted(sample_.values() | std::views::stride(row_length_)) &&
        column_ranges_[0].min < column_ranges_[0].max)
      return true;
    const auto tail_size = static_cast<ptrdiff_t>(kMaxGapRatio * static_cast<double>(row_length_));
    return std::ranges::any_of(column_ranges_, [&](const ColumnRange& range) {
      return range.min > sample_.sorted().begin()[tail_size] ||
             range.max < sample_.sorted().end()[-1 - tail_size];
    });
  }

 private:
  struct ColumnRange {
    double min;
    double max;
  };

  const MeasuredStream& stream_;
  const ValueSample& sample_;
  const size_t row_length_;
  const size_t row_count_ = sample_.values().size() / row_length_;
  std::vector<ColumnRange> column_ranges_ = std::vector<ColumnRange>(row_length_, {HUGE_VAL, -HUGE_VAL});
  bool has_repeat_in_row_ = false;
};

absl::Status MakeRowStructureError(std::string_view observation, std::string_view rows_option) {
  return AmbiguityError(absl::StrCat(observation, "; if that is by design, give --rows ", rows_option,
                                     ", and if it is a defect, --rows list"));
}

absl::Status MakeColumnChoiceError(size_t column_count) {
  return AmbiguityError(absl::StrCat("has ", column_count,
                                     " columns that could be separate streams; choose one, as with --column ",
                                     column_count, ", or if they are one stream, give --rows list"));
}

}  // namespace

bool AreRowsSorted(const ValueSample& sample, size_t row_length) {
  const auto rows = sample.values() | std::views::chunk(row_length);
  return std::ranges::all_of(rows, [](auto row) { return std::ranges::is_sorted(row); }) ||
         std::ranges::all_of(rows, [](auto row) { return std::ranges::is_sorted(row, std::greater()); });
}

absl::Status CheckRowsAreList(const MeasuredStream& stream) {
  const ValueSample& sample = stream.sample;
  const size_t row_length = stream.values.row_length;
  if (row_length < 2 || sample.values().size() < row_length) return absl::OkStatus();
  bool has_separate_columns = stream.values.has_column_names;
  // A periodic or sorted stream is a finding whatever the structure of its rows.
  if (sample.values().size() >= 2 * row_length && !sample.IsPeriodic() &&
      !std::ranges::is_sorted(sample.values())) {
    const SampleRows rows(stream);
    if (rows.LooksDrawnWithoutReplacement() && (rows.LooksSorted() || !rows.HasDissimilarColumns())) {
      return MakeRowStructureError("has no row in which a value repeats",
                                   row_length == sample.distinct_count() ? "shuffles" : "draws");
    }
    if (rows.LooksSorted()) return MakeRowStructureError("has rows that are all sorted", "sorted");
    has_separate_columns |= rows.HasDissimilarColumns();
  }
  return has_separate_columns ? MakeColumnChoiceError(row_length) : absl::OkStatus();
}

}  // namespace discern
