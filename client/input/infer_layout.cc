#include "client/input/infer_layout.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/input/infer_columns.h"
#include "client/input/infer_notation.h"
#include "client/input/text_sample.h"
#include "common/base/status.h"

namespace discern {
namespace {

using Column = TextSample::Column;
using Line = TextSample::Line;

bool StartsWithDigit(std::string_view cell) { return !cell.empty() && absl::ascii_isdigit(cell[0]); }

// Whether each line is one number that contains the separator, such as 0,25 or 1 002 003. Only the digits
// after a decimal or group mark have leading zeros.
bool IsOneNumberPerLine(const TextSample& sample) {
  size_t number_count = 0;
  bool has_leading_zero = false;
  for (const Line& line : sample.GetBody()) {
    number_count += ParseNumber({line.cells[0].begin(), line.cells.back().end()}) &&
                            (line.cells[0].size() == 1 || line.cells[0][0] != '0')
                        ? 1
                        : 0;
    has_leading_zero |= line.cells.size() > 1 && line.cells[1].size() > 1 && line.cells[1][0] == '0';
  }
  return has_leading_zero && 20 * number_count > 19 * sample.GetBody().size() &&
         FindTrend(sample.columns[0]) <= Trend::kConstant;
}

// Semicolons and tabs come first, since files that have them may have decimal commas.
char InferSeparator(std::string_view text, const v1::DataFile& options, bool is_labelled) {
  if (ExpandAlphabet(options.alphabet()).value_or("").find_first_of("#\",;") != std::string::npos)
    return '\n';
  std::optional<char> text_separator;
  for (const char separator : {';', '\t', ',', ' '}) {
    const TextSample sample(text, separator);
    if (sample.columns.size() < 2) continue;
    if (!is_labelled && options.column().empty() && IsOneNumberPerLine(sample)) return ';';
    if (std::ranges::any_of(sample.columns, IsNumericColumn, &Column::cells)) return separator;
    text_separator = text_separator.value_or(separator);
  }
  return text_separator.value_or(' ');
}

class LayoutInference {
 public:
  LayoutInference(std::string_view text, const v1::DataFile& options, char separator)
      : text_(text), options_(options), sample_(text, separator) {
    layout_.separator = separator;
    // A few long lines are a list, whose cells are all of one kind.
    const bool is_list = !columns_.empty() && columns_[0].cells.size() < 10;
    const bool is_numeric_list = is_list && IsNumericColumn(sample_.GetBody()[0].cells);
    for (Column& column : columns_)
      column.is_numeric = is_list ? is_numeric_list : IsNumericColumn(column.cells);
  }

  absl::StatusOr<TextLayout> Infer(bool is_labelled) {
    if (columns_.empty()) return absl::InvalidArgumentError("has no numbers");
    RETURN_IF_ERROR(ReadHeader());
    std::vector<bool>& is_selected = layout_.is_selected;
    is_selected.resize(columns_.size());
    RETURN_IF_ERROR((is_labelled ? SelectLabelledColumns : SelectStreamColumns)(sample_, options_, layout_));
    std::vector<std::string_view> cells;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (is_selected[i] && i != layout_.class_column)
        std::ranges::copy(columns_[i].cells, std::back_inserter(cells));
    }
    if (cells.empty()) return AmbiguityError("has no column of values; choose one with --column");
    ASSIGN_OR_RETURN(layout_.notation, InferNotation(cells, options_));
    if (is_dieharder_) layout_.notation.format = v1::DataFile::FORMAT_DIEHARDER;
    layout_.has_index = !is_selected[0] && 20 * std::ranges::count_if(columns_[0].cells, StartsWithDigit) >
                                               19 * std::ssize(columns_[0].cells);
    layout_.cells_per_row = std::ranges::count(is_selected, true);
    if (is_labelled || layout_.cells_per_row < columns_.size()) return layout_;
    is_selected.clear();
    if (columns_[0].cells.size() + 1 < sample_.GetBody().size() || sample_.lines.size() < 3)
      layout_.cells_per_row = 0;
    return layout_;
  }

 private:
  // A header has words where data has numbers. Above hex, its names may be hex too, but are shorter.
  bool IsData(const Line& line) const {
    const auto has_hex_letter = [](auto cell) {
      return IsNumericCell(cell) && !ParseNumber(RemoveKey(cell));
    };
    const bool has_numbers = std::ranges::any_of(columns_, &Column::is_numeric);
    for (size_t i = 0; i < line.cells.size(); ++i) {
      const std::string_view cell = line.cells[i];
      const size_t column = std::min(i, columns_.size() - 1);
      const std::vector<std::string_view>& others = columns_[column].cells;
      if (columns_[column].is_numeric) {
        const bool is_hex = IsNumericCell(cell) && 2 * cell.size() > others[0].size() &&
                            (others.size() < 10 || std::ranges::any_of(others, has_hex_letter));
        if (!is_hex && !ParseNumber(RemoveKey(cell))) return false;
      } else if (!has_numbers && !std::ranges::contains(others, cell) &&
                 (cell.size() != others[0].size() || cell.size() < 6)) {
        return false;
      }
    }
    return line.cells.size() >= columns_.size() ||
           (line.cells.size() > 1 && std::ranges::all_of(columns_, &Column::is_numeric));
  }

  // A first row with a bad value must be reported as a later one is, and not be skipped as a header.
  bool IsCorruptData(size_t index) const {
    const std::vector<Line>& lines = sample_.lines;
    const bool follows_header =
        index > 0 && columns_.size() > 1 && lines[index - 1].cells.size() == columns_.size();
    const std::vector<std::string_view>& cells = lines[index].cells;
    for (size_t i = 0; i < cells.size() && cells.size() <= columns_.size(); ++i) {
      const std::vector<std::string_view>& others = columns_[i].cells;
      const bool resembles_data = ParseNumber(cells[i]) || std::ranges::contains(others, cells[i]) ||
                                  (StartsWithDigit(cells[i]) && cells[i].size() == others[0].size());
      if (IsMissingValue(cells[i]) || (follows_header && resembles_data)) return true;
    }
    return false;
  }

  absl::Status ReadHeader() {
    const std::vector<Line>& lines = sample_.lines;
    size_t first = 0;
    // pandas names its columns 0, 1, 2 and so on. With two columns, that could be data.
    if (size_t next = 0;
        lines.size() > 1 && columns_.size() > 1 && lines[0].cells.size() == columns_.size() &&
        (columns_.size() > 2 ||
         (FindTrend(columns_[0]) == Trend::kNone && !std::ranges::contains(columns_[0].cells, "0"))) &&
        std::ranges::all_of(lines[0].cells, [&](auto cell) { return cell == absl::StrCat(next++); }))
      ++first;
    while (first < std::min(lines.size(), kMaxTitleLines + 2) && !IsData(lines[first])) ++first;
    if (first == lines.size() || first > kMaxTitleLines + 1) first = 0;
    while (first > 0 && IsCorruptData(first - 1)) --first;
    layout_.first_line = lines[first].number;
    for (const Line& line : std::span(lines).first(first))
      ReadDieharderField(absl::AsciiStrToLower(absl::StrJoin(line.cells, "")));
    if (!is_dieharder_) layout_.declared_count = 0;
    if (options_.format() == v1::DataFile::FORMAT_DIEHARDER && !is_dieharder_)
      return absl::InvalidArgumentError("has no lines of type, count and numbit, as dieharder's format does");
    for (Column& column : columns_)
      column.name = absl::StripSuffix(absl::StripSuffix(column.cells[0], RemoveKey(column.cells[0])), "=");
    if (first == 0 || is_dieharder_) return absl::OkStatus();

    // A table whose values are missing would be read as a counter.
    const size_t end = lines[first].cells[0].end() - text_.begin();
    const bool has_empty_column = text_.find_first_of(",;\t", end - 1) <= end &&
                                  text_.substr(0, end - 1).find_first_of(",;\t") != std::string_view::npos;
    if (columns_.size() == 1 && options_.column().empty() && FindTrend(columns_[0]) > Trend::kConstant &&
        (has_empty_column || IsIndexName(lines[first - 1].cells[0])))
      return absl::InvalidArgumentError("has an index in its first column, and no values beside it");
    // A rule may be between the header and the data.
    const bool has_rule =
        first > 1 && std::ranges::none_of(absl::StrJoin(lines[first - 1].cells, ""), absl::ascii_isalnum);
    const std::vector<std::string_view>& names = lines[first - (has_rule ? 2 : 1)].cells;
    sample_.has_header = names.size() == columns_.size();
    for (size_t i = 0; sample_.has_header && i < names.size(); ++i) columns_[i].name = names[i];
    return absl::OkStatus();
  }

  void ReadDieharderField(std::string_view field) {
    is_dieharder_ |= field.starts_with("numbit:");
    if (uint64_t count = 0; absl::ConsumePrefix(&field, "count:") && absl::SimpleAtoi(field, &count))
      layout_.declared_count = count;
    if (field == "type:x" || field == "type:o")
      options_.set_format(field == "type:x" ? v1::DataFile::FORMAT_HEX : v1::DataFile::FORMAT_OCTAL);
  }

  const std::string_view text_;
  v1::DataFile options_;
  TextSample sample_;
  std::vector<Column>& columns_ = sample_.columns;
  bool is_dieharder_ = false;
  TextLayout layout_;
};

}  // namespace

absl::StatusOr<TextLayout> InferLayout(std::string_view text, const v1::DataFile& options, bool is_labelled,
                                       char separator) {
  return LayoutInference(text, options,
                         separator != 0 ? separator : InferSeparator(text, options, is_labelled))
      .Infer(is_labelled);
}

}  // namespace discern
