#include "client/input/text_sample.h"

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/input/cell_scanner.h"
#include "common/base/text.h"
#include "common/schema/names.h"

namespace discern {
namespace {

constexpr size_t kTextSampleBytes = 1 << 20;
constexpr size_t kTextSampleLines = 5000;
constexpr size_t kTextSampleCells = 1 << 17;

}  // namespace

TextSample::TextSample(std::string_view text, char separator) {
  CellScanner scanner(text.substr(0, kTextSampleBytes), separator);
  for (size_t cell_count = 0; lines.size() < kTextSampleLines &&
                              (cell_count < kTextSampleCells || lines.size() < 3 * kMaxTitleLines) &&
                              scanner.NextLine();) {
    Line line = {scanner.line(), {}};
    for (std::string_view cell; scanner.NextCell(cell); ++cell_count) line.cells.push_back(cell);
    while (!line.cells.empty() && line.cells.back().empty()) line.cells.pop_back();
    if (!line.cells.empty()) lines.push_back(std::move(line));
  }
  // The sample may end within a line.
  if (text.size() > kTextSampleBytes && lines.size() > 2) lines.pop_back();

  std::map<size_t, size_t, std::greater<>> line_counts;
  for (const Line& line : GetBody()) ++line_counts[line.cells.size()];
  if (line_counts.empty()) return;
  columns.resize(
      std::ranges::max_element(line_counts, {}, [](const auto& entry) { return entry.second; })->first);
  for (const Line& line : GetBody()) {
    for (size_t i = 0; line.cells.size() == columns.size() && i < columns.size(); ++i)
      columns[i].cells.push_back(line.cells[i]);
  }
}

absl::StatusOr<size_t> TextSample::FindColumn(const std::string& name_or_number) const {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  if (const auto named = std::ranges::find(names, name_or_number); named != names.end())
    return named - names.begin();
  if (size_t number = 0; absl::SimpleAtoi(name_or_number, &number) && number >= 1 && number <= names.size())
    return number - 1;
  if (!std::ranges::all_of(names, &std::string::empty)) return FindName(names, name_or_number, "column", "");
  return absl::InvalidArgumentError(absl::StrCat("has no column ", QuoteForMessage(name_or_number),
                                                 "; it has no header, and ",
                                                 FormatCount(names.size(), "column")));
}

std::string TextSample::FormatColumn(size_t index) const {
  return columns[index].name.empty() ? absl::StrCat(index + 1) : QuoteForMessage(columns[index].name);
}

}  // namespace discern
