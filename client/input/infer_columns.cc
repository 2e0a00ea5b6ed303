#include "client/input/infer_columns.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/schema/names.h"

namespace discern {
namespace {

using Column = TextSample::Column;

constexpr std::array kClassNames = {"y", "label", "class", "target"};
constexpr std::array kIndexNames = {"index", "id", "idx", "unnamed0", "row", "nr", "ts", "time", "timestamp"};

// Recognizes a time by its form, since a time of day decreases at midnight and so has no trend.
bool IsTimeColumn(const Column& column) {
  return !column.is_numeric && std::ranges::count(column.cells[0], ':') <= 3 &&
         column.cells[0].find(':') < 16 && absl::ascii_isdigit(column.cells[0][0]);
}

// Distinct strings of one length, such as base64, are as likely to be the data as numbers are.
bool IsTokenColumn(const Column& column) {
  const size_t length = column.cells[0].size();
  return !column.is_numeric && length >= 12 && !IsIndexName(column.name) && !IsTimeColumn(column) &&
         FindTrend(column) == Trend::kNone &&
         std::ranges::all_of(column.cells, [&](auto cell) { return cell.size() == length; }) &&
         column.CountDistinctCells() == column.cells.size();
}

// Whether the numbers of `column` are distinct, although their range is too narrow for that to be chance.
bool IsShuffledIndex(const Column& column) {
  const auto parse = [](std::string_view cell) { return ParseNumber(cell).value_or(HUGE_VAL); };
  const auto [low, high] = std::ranges::minmax(column.cells | std::views::transform(parse));
  return std::pow(column.cells.size(), 2) > 50 * (high - low) && column.cells.size() >= 20 &&
         column.CountDistinctCells() == column.cells.size();
}

// Returns the column with a usual name for classes, or else the one with two values, or else the last.
absl::StatusOr<size_t> InferClassColumn(const TextSample& sample) {
  const std::vector<Column>& columns = sample.columns;
  const auto get_stem = [&](size_t i) {
    return absl::StrJoin(absl::StrSplit(NormalizeName(columns[i].name), absl::ByAnyChar("0123456789")), "");
  };
  std::map<std::string, size_t> stem_counts;
  std::vector<size_t> candidates;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (std::ranges::contains(kClassNames, NormalizeName(columns[i].name))) return i;
    ++stem_counts[get_stem(i)];
    if (columns[i].CountDistinctCells() <= 2) candidates.push_back(i);
  }
  if (candidates.size() == 1) return candidates[0];
  // The columns of a sample are numbered, as b0 to b63 are.
  std::erase_if(candidates, [&](size_t i) { return stem_counts[get_stem(i)] > 2; });
  if (candidates.size() == 1) return candidates[0];
  if (candidates.empty() || candidates.size() == columns.size()) return columns.size() - 1;
  return AmbiguityError(absl::StrCat("has several columns that could be the class, such as ",
                                     sample.FormatColumn(candidates[0]), " and ",
                                     sample.FormatColumn(candidates[1]),
                                     "; name it with `column`, and any copy of it with `ignore_columns`"));
}

}  // namespace

Trend FindTrend(const Column& column) {
  std::vector<double> numbers;
  for (const std::string_view cell : column.cells) {
    if (const std::optional<double> number = ParseNumber(RemoveKey(cell))) numbers.push_back(*number);
  }
  if (column.cells.size() < 20) return Trend::kNone;
  // A few cells may be a row of totals.
  const bool is_decimal = numbers.size() + 3 >= column.cells.size();
  size_t equal_step_count = 0;
  for (size_t i = 2; is_decimal && i < numbers.size(); ++i)
    equal_step_count +=
        numbers[i] != numbers[i - 1] && numbers[i] - numbers[i - 1] == numbers[i - 1] - numbers[i - 2] ? 1
                                                                                                       : 0;
  if (4 * equal_step_count > 3 * column.cells.size()) return Trend::kCounter;
  if (!(is_decimal ? std::ranges::is_sorted(numbers) : std::ranges::is_sorted(column.cells)))
    return Trend::kNone;
  return column.cells.front() == column.cells.back() ? Trend::kConstant : Trend::kIncreasing;
}

bool IsIndexName(std::string_view name) {
  return std::ranges::contains(kIndexNames, NormalizeName(name)) || absl::EndsWithIgnoreCase(name, "_id");
}

absl::Status SelectStreamColumns(const TextSample& sample, const v1::DataFile& options, TextLayout& layout) {
  const std::vector<Column>& columns = sample.columns;
  // Indexed by whether the column is numeric.
  std::array<std::vector<size_t>, 2> varying;
  std::vector<size_t> constant;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Trend trend = FindTrend(columns[i]);
    if (columns.size() == 1 || (trend == Trend::kNone && !IsTimeColumn(columns[i]))) {
      varying[columns[i].is_numeric ? 1 : 0].push_back(i);
    } else if (columns[i].is_numeric && columns[i].name.empty() && trend != Trend::kCounter &&
               columns[i].CountDistinctCells() <= 2) {
      constant.push_back(i);
    }
  }
  const bool uses_numbers = !varying[1].empty() && (options.alphabet().empty() || varying[0].empty());
  std::vector<size_t> selected = varying[uses_numbers ? 1 : 0];
  // In a list that was wrapped into rows, a constant column is a defect.
  if (uses_numbers && selected.size() > 1) selected.insert(selected.end(), constant.begin(), constant.end());
  const auto tokens = std::ranges::find_if(columns, IsTokenColumn);
  if (!options.column().empty()) {
    ASSIGN_OR_RETURN(const size_t index, sample.FindColumn(options.column()));
    selected = {index};
  } else if (uses_numbers && tokens != columns.end()) {
    return AmbiguityError(
        absl::StrCat("has tokens and numbers that could be the stream; choose with --column ",
                     tokens - columns.begin() + 1, " or --column ", selected[0] + 1));
  }
  for (const size_t index : selected) {
    layout.is_selected[index] = true;
    layout.has_column_names |= selected.size() > 1 && !columns[index].name.empty();
  }
  if (selected.size() == 1 && columns.size() > 1)
    absl::StrAppend(&layout.note, " The stream is column ", sample.FormatColumn(selected[0]), ".");
  if (selected.size() > 1 && selected.size() < columns.size())
    absl::StrAppend(&layout.note, " Of its ", columns.size(), " columns, ", selected.size(), " were read.");
  return absl::OkStatus();
}

absl::Status SelectLabelledColumns(const TextSample& sample, const v1::DataFile& options,
                                   TextLayout& layout) {
  const std::vector<Column>& columns = sample.columns;
  if (columns.size() < 2)
    return absl::InvalidArgumentError("has one column, and a labelled set needs samples and classes");
  ASSIGN_OR_RETURN(const size_t class_column,
                   options.column().empty() ? InferClassColumn(sample) : sample.FindColumn(options.column()));
  layout.class_column = class_column;
  absl::StrAppend(&layout.note, " The classes are column ", sample.FormatColumn(class_column), ".");
  std::map<size_t, bool> overrides = {{class_column, true}};
  for (const bool is_kept : {true, false}) {
    for (const std::string& name : is_kept ? options.keep_columns() : options.ignore_columns()) {
      ASSIGN_OR_RETURN(const size_t index, sample.FindColumn(name));
      overrides.emplace(index, is_kept);
    }
  }
  const bool has_numbers =
      std::ranges::count_if(columns, &Column::is_numeric) > (columns[class_column].is_numeric ? 1 : 0);
  const size_t bit_column_count =
      std::ranges::count_if(columns, [](const Column& column) { return column.CountDistinctCells() <= 2; });
  for (size_t i = 0; i < columns.size(); ++i) {
    // In a set that was ever sorted by class, an index gives the class away.
    const Column& column = columns[i];
    const bool has_many_values = column.CountDistinctCells() > 2;
    const Trend trend = has_many_values ? FindTrend(column) : Trend::kNone;
    const bool is_index = trend == Trend::kCounter || (has_many_values && sample.has_header &&
                                                       (column.name.empty() || IsIndexName(column.name)));
    const bool is_selected = column.is_numeric == has_numbers && !is_index;
    const bool is_unlike_others =
        has_many_values && bit_column_count > 8 && bit_column_count + 3 >= columns.size();
    if (!overrides.contains(i) &&
        (is_selected ? trend == Trend::kIncreasing || is_unlike_others || IsShuffledIndex(column)
                     : IsTokenColumn(column)))
      return AmbiguityError(
          absl::StrCat("column ", sample.FormatColumn(i),
                       " could be an index or a time; if it is part of the samples, give `keep_columns: [",
                       i + 1, "]`, and if not, `ignore_columns: [", i + 1, "]`"));
    layout.is_selected[i] = overrides.contains(i) ? overrides[i] : is_selected;
    if (!layout.is_selected[i] && layout.note.size() < 500)
      absl::StrAppend(&layout.note, " Column ", sample.FormatColumn(i), " was left out.");
  }
  return absl::OkStatus();
}

}  // namespace discern
